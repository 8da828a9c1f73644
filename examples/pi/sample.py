#!/usr/bin/env python3
"""Usage: sample.py SEED POINTS. Prints how many random points fell inside the circle, and of how many."""

import random
import sys

seed, points = map(int, sys.argv[1:])
draw = random.Random(seed).random
print(sum(draw() ** 2 + draw() ** 2 < 1 for _ in range(points)), points)

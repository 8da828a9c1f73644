#!/usr/bin/env python3
"""Add up the results of pi.sub."""

import sys
from pathlib import Path

results = [path.read_text().split() for path in Path(__file__).with_name("results").glob("*.out")]
if not results or not all(results):
    sys.exit("Some results are missing. Run: kuntur run examples/pi/pi.sub")
inside, points = (sum(map(int, column)) for column in zip(*results, strict=True))
print(f"pi is about {4 * inside / points:.5f} ({points:,} points from {len(results)} jobs)")

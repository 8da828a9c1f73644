#!/usr/bin/env python3
"""merge.py FILE...: add up the counts, and print the ten commonest words."""

import json
import sys
from collections import Counter
from pathlib import Path

total = sum((Counter(json.loads(Path(name).read_text())) for name in sys.argv[1:]), Counter())
for word, count in sorted(total.items(), key=lambda entry: (-entry[1], entry[0]))[:10]:
    print(count, word)

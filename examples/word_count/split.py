#!/usr/bin/env python3
"""split.py FILE COUNT: deal the file's lines out to part0.txt, part1.txt and so on."""

import sys
from pathlib import Path

lines, count = Path(sys.argv[1]).read_text().splitlines(keepends=True), int(sys.argv[2])
for part in range(count):
    Path(f"part{part}.txt").write_text("".join(lines[part::count]))

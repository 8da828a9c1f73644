#!/usr/bin/env python3
"""Count the words on standard input, and print the counts as JSON."""

import json
import re
import sys
from collections import Counter

json.dump(Counter(re.findall(r"[a-z]+", sys.stdin.read().lower())), sys.stdout)

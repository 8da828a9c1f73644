#!/usr/bin/env python3
"""Check the configuration language of the `condor_config_val` on PATH against a recorded corpus.

A case is one JSON object a line:

  id, group   its name and its subject
  files       path -> text, written byte for byte into an empty folder; `#!` makes one executable
  env         extra environment; CONDOR_CONFIG is <DIR>/condor_config unless it is set here
  args        the arguments of condor_config_val, which runs in that folder
  mentions    words that standard error must hold, in any letter case
  expect      {"exit": status, "stdout": text}; a failure must also say something on standard error

<DIR> stands for the folder everywhere; in output <HOST> and <VERSION> stand for the machine's name
and the version banner, and blanks at the end of a comment line are dropped. Expectations were
recorded from HTCondor 25.7.2; --record rewrites them from the command on PATH, so use it with the
real HTCondor only.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

COMMAND = "condor_config_val"
TIMEOUT = 15


def normalise(raw: bytes, folder: str) -> str:
    text = raw.decode(errors="backslashreplace").replace(folder, "<DIR>")
    text = re.sub(r"(?m)^(# Configuration from machine:).*", r"\1 <HOST>", text)
    text = re.sub(r"\$CondorVersion:[^$]*\$", "<VERSION>", text)
    return re.sub(r"(?m)^( ?#.*?)[ \t]+$", r"\1", text)


def launch(command, **options):
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, **options)


def run(case: dict, launch=launch) -> tuple[dict | None, str]:
    """What the command did, and what is wrong with it whatever the expectation (or "")."""
    with tempfile.TemporaryDirectory() as made:
        folder = os.path.realpath(made)
        for name, text in case["files"].items():
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.replace("<DIR>", folder).encode())
            path.chmod(0o755 if text.startswith("#!") else 0o644)
        env = {k: v for k, v in os.environ.items() if not k.lower().startswith("_condor_")}
        extra = {"CONDOR_CONFIG": "<DIR>/condor_config", "LC_ALL": "C", **case.get("env", {})}
        env.update({name: value.replace("<DIR>", folder) for name, value in extra.items()})
        try:
            done = launch(
                [COMMAND, *(word.replace("<DIR>", folder) for word in case["args"])],
                cwd=folder,
                env=env,
                timeout=TIMEOUT,
            )
        except (subprocess.TimeoutExpired, OSError) as problem:
            return None, type(problem).__name__
    got = {"exit": done.returncode, "stdout": normalise(done.stdout, folder)}
    err = normalise(done.stderr, folder).strip()
    if done.returncode < 0 or "Traceback" in err:
        return got, f"crashed, exit {done.returncode}: {err[-160:]!r}"
    if done.returncode and not err:
        return got, f"exit {done.returncode} without a message"
    if absent := [words for words in case.get("mentions", []) if words.lower() not in err.lower()]:
        return got, f"standard error lacks {absent}: {err[-160:]!r}"
    return got, ""


def show(outcome: dict | None) -> str:
    return f"exit {outcome['exit']} {outcome['stdout'][:300]!r}" if outcome else "(not recorded)"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", nargs="?", type=Path, default=Path(__file__).with_name("config.jsonl"))
    parser.add_argument("--group", help="only the cases of this group")
    parser.add_argument("--record", action="store_true", help="rewrite the expectations")
    options = parser.parse_args()

    corpus = [json.loads(line) for line in options.corpus.read_bytes().splitlines() if line.strip()]
    cases = [case for case in corpus if options.group in (None, case["group"])]
    if not cases:
        print("no such cases; the groups are:", *sorted({case["group"] for case in corpus}))
        return 1
    if not shutil.which(COMMAND):
        print("not on PATH:", COMMAND)
        print(f"0 passed, {len(cases)} failed")
        return 1

    failed = 0
    with ThreadPoolExecutor(4) as threads:
        for case, (got, fault) in zip(cases, threads.map(run, cases), strict=True):
            if options.record and not fault:
                case["expect"] = got
            if not fault and got != case.get("expect"):
                fault = f"expected {show(case.get('expect'))}, got {show(got)}"
            if fault:
                failed += 1
                print(f"FAIL {case['id']}: {fault}")
    if options.record:
        options.corpus.write_text("".join(json.dumps(case) + "\n" for case in corpus))
    print(f"{len(cases) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

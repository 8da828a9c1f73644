#!/usr/bin/env python3
"""Run a corpus of command-line cases against the condor_* commands on PATH.

A corpus (submit.jsonl, transform.jsonl, output.jsonl) has one case per line:

    name, group   what the case is called
    command       the argument list, run in a fresh folder
    files         path -> text; "dir/" makes a folder, text that opens with "#!" is executable
    stdin, env    optional standard input and environment variables
    config        optional lines added to the configuration file
    also          optional attributes to compare although they are in IGNORED
    mask          optional regular expressions for output that follows the clock
    expect        what HTCondor 25.7 did, one of
        refused   the exit status; a message and no Python traceback must come with it
        jobs      condor_submit: the first job whole, each later one as its changes from the first.
                  Extra attributes are allowed, and "undefined" is matched by a missing one.
        ads       condor_transform_ads: every ad whole. Extra attributes are not allowed.
                  The exit status counts only when no ad is printed: any but 0 is then a refusal.
        stdout    the exact output, but for the padding after condor_q's line of totals

<DIR> stands for the folder of the case and <USER> for the login name. Expressions are compared
without regard to white space, letter case outside strings, or the spelling of a number (2.50 is
2.5, but 2.0 is not 2). Arguments are compared as a list of words, the environment as a mapping.

--record overwrites every expectation, so use it only with the real HTCondor on PATH.
"""

import argparse
import copy
import difflib
import json
import os
import pwd
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CONFIG = """\
ARCH = X86_64
OPSYS = LINUX
UID_DOMAIN = example.org
FILESYSTEM_DOMAIN = example.org
"""
DRY_RUN_FILE = "dry-run.ads"
INHERITED = re.compile(r"PATH|PYTHON\w*|VIRTUAL_ENV|LD_LIBRARY_PATH|COVERAGE_\w+|KUNTUR_\w+")
# Dates, versions, sizes, bookkeeping, and the counters that every new job has at zero.
IGNORED = set(
    """QDate EnteredCurrentStatus CondorVersion CondorPlatform ExecutableSize ImageSize DiskUsage
    TransferInputSizeMB Owner MyType TargetType JobSubmitFile JobSubmitMethod NumCkpts NumRestarts
    NumJobStarts NumJobCompletions NumSystemHolds CurrentHosts ExitStatus ExitBySignal RemoteSysCpu
    RemoteUserCpu RemoteWallClockTime CommittedTime CommittedSlotTime CommittedSuspensionTime
    CumulativeSlotTime CumulativeRemoteSysCpu CumulativeRemoteUserCpu CumulativeSuspensionTime
    TotalSuspensions LastSuspensionTime TransformOnEvict
    TransformBody_RequestMemory""".lower().split()
)
WORD = re.compile(r"(?:'(?:''|[^'])*'|\S)+")
STRING = r'"(?:\\"|[^"])*"'
TOKEN = re.compile(
    rf"({STRING})|((?:\d+\.\d*|\.\d+|\d+(?=e))(?:e[-+]?\d+)?(?!\w))|(\d+(?!\w))"
    r"|(\w+|=\?=|=!=|[=!<>]=|&&|\|\||\S)",
    re.IGNORECASE,
)
SYNONYMS = {"is": "=?=", "isnt": "=!="}


def tokens(expression):
    found = []
    for string, real, integer, other in TOKEN.findall(expression):
        if real:
            found.append(f"{float(real):.12e}")
        elif integer:
            found.append(int(integer))
        else:
            found.append(string or SYNONYMS.get(other.lower(), other.lower()))
    return found


def split_words(text):
    """Split on white space; single quotes group, and a doubled one inside them is literal."""
    quoted = re.compile(r"'((?:''|[^'])*)'")
    return [quoted.sub(lambda m: m[1].replace("''", "'"), word) for word in WORD.findall(text)]


def meaning(name, expression):
    if re.fullmatch(STRING, expression):
        text = expression[1:-1]
        if name == "args":
            return text.split()
        if name == "arguments":
            return split_words(text)
        if name == "environment":
            return sorted(split_words(text))
        if name == "env":
            return sorted(text.split(";"))
    return tokens(expression)


def parse_ads(text):
    blocks = [re.findall(r"^(\w+) *= *(.*?) *$", block, re.M) for block in text.split("\n\n")]
    return [dict(block) for block in blocks if block]


def lower(ad):
    return {name.lower(): value for name, value in ad.items()}


def overlay(base, changes):
    replaced = lower(changes)
    return {name: value for name, value in base.items() if name.lower() not in replaced} | changes


def own_variables(environment, case):
    """Keep only the variables that the case names: getenv also picks up the machine's."""
    named = set(re.findall(r"[A-Za-z]\w*", " ".join([*case["files"].values(), *case["env"]])))
    words = WORD.findall(environment[1:-1])
    return '"' + " ".join(w for w in words if split_words(w)[0].split("=")[0] in named) + '"'


def parse_jobs(text, case):
    """A dry run prints a whole ad for each cluster, then only what differs in its later jobs."""
    ignored = IGNORED - {name.lower() for name in case.get("also", [])}
    jobs, cluster = [], {}
    for ad in parse_ads(text):
        if "clusterid" in lower(ad) and "cmd" in lower(ad):
            cluster = ad
        job = {k: v for k, v in overlay(cluster, ad).items() if k.lower() not in ignored}
        if "env" in case and "Environment" in job:
            job["Environment"] = own_variables(job["Environment"], case)
        jobs.append(job)
    return jobs


def launch(command, **options):
    return subprocess.run(command, capture_output=True, **options)


def run(case, folder, launch=launch):
    """Run the case and return what happened, in the shape of an expectation."""
    work = folder / "work"
    work.mkdir()

    def place(text):
        return text.replace("<DIR>", str(work))

    for name, text in case["files"].items():
        path = work / name
        (path if name.endswith("/") else path.parent).mkdir(parents=True, exist_ok=True)
        if not name.endswith("/"):
            path.write_bytes(place(text).encode())
            path.chmod(0o755 if text.startswith("#!") else 0o644)
    (folder / "config").write_text(CONFIG + place(case.get("config", "")))
    env = {name: value for name, value in os.environ.items() if INHERITED.fullmatch(name)}
    env |= {"CONDOR_CONFIG": str(folder / "config"), "HOME": str(work), "TZ": "UTC"}
    env |= {"LC_ALL": "C.UTF-8"} | {k: place(v) for k, v in case.get("env", {}).items()}
    command = [place(word) for word in case["command"]]
    command[0] = os.path.abspath(shutil.which(command[0]))
    stdin = place(case.get("stdin", "")).encode()
    try:
        done = launch(command, cwd=work, env=env, input=stdin, timeout=20)
    except (subprocess.TimeoutExpired, OSError) as error:
        return {"broken": str(error)}

    def read(data):
        return data.decode(errors="replace").replace(str(work), "<DIR>")

    stdout, stderr = read(done.stdout), read(done.stderr)
    message = " ".join((stderr or stdout).split())[-200:]
    if done.returncode < 0 or "Traceback (most recent call last)" in stderr:
        return {"broken": f"crashed with status {done.returncode}: {message}"}
    if case["command"][0] == "condor_transform_ads":  # the real one exits 1 even when it succeeds
        ads = parse_ads(stdout)
        return {"refused": 1, "message": message} if done.returncode and not ads else {"ads": ads}
    if done.returncode:
        return {"refused": done.returncode, "message": message}
    if case["command"][0] == "condor_submit":
        ads = work / DRY_RUN_FILE
        return {"jobs": parse_jobs(read(ads.read_bytes()) if ads.exists() else stdout, case)}
    for pattern in case.get("mask", []):
        stdout = re.sub(pattern, "<CLOCK>", stdout)
    return {"stdout": re.sub(r"(?m)^(Total for query: .*?) +$", r"\1", stdout)}


def login():
    return pwd.getpwuid(os.geteuid()).pw_name


def to_expectation(got):
    if "refused" in got:
        return {"refused": got["refused"]}
    if not got.get("jobs"):
        return got
    user = re.compile(rf'(?<=[".]){re.escape(login())}(?="$)')
    for job in got["jobs"]:
        for name in job.keys() & {"AcctGroupUser", "AccountingGroup"}:
            job[name] = user.sub("<USER>", job[name])
    first, *later = [dict(sorted(job.items())) for job in got["jobs"]]
    blank = dict.fromkeys(first, "undefined")
    later = [{k: v for k, v in overlay(blank, job).items() if first.get(k) != v} for job in later]
    return {"jobs": [first, *later]}


def compare_ads(expected, got, extras_allowed):
    if len(expected) != len(got):
        yield f"expected {len(expected)} ads, got {len(got)}"
    for number, (want, have) in enumerate(zip(expected, got, strict=False)):
        values = lower(have)
        for name, value in want.items():
            value, key = value.replace("<USER>", login()), name.lower()
            other = values.get(key, "undefined" if extras_allowed else "(missing)")
            if meaning(key, value) != meaning(key, other):
                yield f"ad {number} {name}: expected {value}, got {other}"
        if not extras_allowed:
            extras = [name for name in have if name.lower() not in lower(want)]
            yield from (f"ad {number} {name}: not expected" for name in extras)


def differences(expect, got):
    if "broken" in got:
        return [got["broken"]]
    if "refused" in expect:
        if got.get("refused") != expect["refused"]:
            return [f"expected exit status {expect['refused']}, got {got.get('refused', 0)}"]
        return [] if got["message"] else ["refused without a message"]
    if "refused" in got:
        return [f"refused with exit status {got['refused']}: {got['message']}"]
    if "jobs" in expect:
        jobs = [overlay(expect["jobs"][0], job) for job in expect["jobs"]]
        factory = jobs and "ProcId" not in jobs[0]  # only the cluster ad was printed
        return list(compare_ads(jobs, got["jobs"][:1] if factory else got["jobs"], True))
    if "ads" in expect:
        return list(compare_ads(expect["ads"], got["ads"], False))
    lines = difflib.ndiff(expect["stdout"].splitlines(True), got["stdout"].splitlines(True))
    labels = {"-": "expected", "+": "     got"}
    return [f"{labels[line[0]]} {line[2:]!r}" for line in lines if line[0] in labels]


def run_in_fresh_folder(case):
    with tempfile.TemporaryDirectory(prefix="case") as folder:
        return run(case, Path(folder).resolve())


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--group", help="run only this group")
    parser.add_argument("--record", action="store_true", help="store the results as expectations")
    options = parser.parse_args()
    corpus = [json.loads(line) for line in options.corpus.read_bytes().splitlines() if line.strip()]
    cases = [case for case in corpus if options.group in (None, case["group"])]
    if not cases:
        sys.exit("no such cases; the groups are: " + " ".join(sorted({c["group"] for c in corpus})))
    missing = sorted(name for name in {c["command"][0] for c in cases} if not shutil.which(name))
    if missing:
        print(f"not on PATH: {', '.join(missing)}\n0 passed, {len(cases)} failed")
        return 1

    failed = 0
    with ThreadPoolExecutor(4) as pool:
        for case, got in zip(cases, pool.map(run_in_fresh_folder, cases), strict=True):
            if options.record and "broken" not in got:
                case["expect"] = to_expectation(copy.deepcopy(got))
            problems = differences(case["expect"], got) if "expect" in case else ["not recorded"]
            if problems:
                failed += 1
                more = [f"and {len(problems) - 6} more"] if len(problems) > 6 else []
                print(f"FAIL {case['group']}/{case['name']}", *problems[:6], *more, sep="\n    ")
    if options.record:
        options.corpus.write_text("".join(json.dumps(case) + "\n" for case in corpus))
    print(f"{len(cases) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

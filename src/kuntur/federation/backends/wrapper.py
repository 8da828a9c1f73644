"""The shell script that runs a job under another batch system. All of the job's text in it is quoted."""

from __future__ import annotations

import posixpath
import re
from shlex import join, quote

from kuntur.classad import ClassAd
from kuntur.errors import KunturError
from kuntur.jobs.umask import umask_of
from kuntur.jobs.words import job_arguments, job_environment
from kuntur.transfer.rules import CAPTURES, NULL, JobFiles, base_name, capture_target, is_spooled, is_url

SCRATCH = "scratch"
CANNOT_START = f"{SCRATCH}/_condor_cannot_start"
STARTED, STATUS, OBITUARY = "started", "status", "obituary"

_NEEDS_A_STARTER = {
    "ContainerImage": "container_image",
    "SetupCommand": "setup_command",
    "CleanupCommand": "cleanup_command",
    "PreCmd": "PreCmd",
    "PostCmd": "PostCmd",
    "SuccessCheckpointExitCode": "checkpoint_exit_code",
    "DeferralTime": "deferral_time",
}
# A shell refuses or rewrites these variables, or they would change how `env` itself starts.
_SPECIAL = re.compile(
    r"_|PATH|LD_\w+|IFS|PS[0-4]|OPT(IND|ARG|ERR)|(OLD)?PWD|SHLVL|E?UID|PPID|GROUPS|LINENO|S?RANDOM|SECONDS"
    r"|SHELLOPTS|BASH\w*|EPOCH\w+|HIST\w+|FUNCNAME|DIRSTACK|PIPESTATUS|COMP_WORDBREAKS|MAILCHECK|LANG|LC_\w+"
)
# Slurm forgets a job minutes after its end, so the result is written down. A shell gives the same $? for
# a signal as for `exit 137`, but announces only the signal, on its own stderr. The trap keeps the shell
# waiting, and the allocation alive, while a job that was told to stop tidies up.
_RECORDING = """
trap stopped=yes TERM
exec 2>{obituary}
(run)
status=$?
exec 2>&1
[ -n "$stopped" ] || {{ echo $status >{status}.part && mv {status}.part {status}; }}
exit $status
"""


def _can_export(variable: str) -> bool:
    name = variable.partition("=")[0]
    return name.isascii() and name.isidentifier() and not _SPECIAL.fullmatch(name)


def travels(job: ClassAd) -> bool:
    return is_spooled(job) or job.get_str("ShouldTransferFiles", "YES").upper() != "NO"


def refuse_what_needs_a_starter(job: ClassAd) -> None:
    rules = JobFiles.of(job)
    lacking = [command for attribute, command in _NEEDS_A_STARTER.items() if attribute in job]
    lacking += ["stream_output or stream_error"] * bool(rules.streamed)
    destinations = (rules.output_destination, *rules.captures.values(), *rules.remaps.values())
    lacking += ["URLs"] * bool(rules.input_urls() or any(map(is_url, destinations)))
    if lacking:
        raise KunturError(
            f"a job that goes straight to another batch system cannot use {', '.join(lacking)}",
            remedy="Run it as a vanilla job on a glidein there: see `kuntur glidein --help`.",
        )


def wrapper_script(job: ClassAd, *, records_result: bool) -> str:
    """It starts in the parcel's folder. Unless it `records_result`, the program takes its place."""
    program, stdin, out, err = _paths(job)
    if "=" in program:
        raise KunturError(f"the program's path has an = in it: {program}", remedy="Rename it.")
    folder = SCRATCH if travels(job) else job.get_str("RemoteIwd", "") or job.get_str("Iwd", "/")
    variables = [f"{name}={value}" for name, value in job_environment(job).items()]
    # Anybody on that machine can read a command line.
    exports = "".join(f"export {quote(each)}; " for each in variables if _can_export(each))
    command = join([*(each for each in variables if not _can_export(each)), program, *job_arguments(job)])
    error_stream = "2>&1" if err == out else f"2>{quote(err)}"
    stack = job.get_int("StackSize", 0)  # the limits are those that a starter would give
    umask = umask_of(job)
    script = f"""#!/bin/sh
parcel=$PWD
{f"mkdir {STARTED} 2>/dev/null || exit 0" if records_result else ""}
cannot() {{ printf '%s on %s' "$1" "$(uname -n)" >"$parcel/{CANNOT_START}"; exit 126; }}
run() {{
    {"" if umask is None else f"umask {umask:03o}"}
    cd -- {quote(folder)} || cannot {quote(f"cannot enter {folder}")}
    [ -f {quote(program)} ] && [ -x {quote(program)} ] || cannot {quote(f"Failed to execute '{program}'")}
    [ -r {quote(stdin)} ] || cannot {quote(f"cannot read {stdin}")}
    true >{quote(out)} {error_stream} || cannot {quote(f"cannot write {out} or {err}")}
    for limit in t f d s; do ulimit -S -$limit "$(ulimit -H -$limit)"; done
    {f"ulimit -S -s {-(-stack // 1024)} 2>/dev/null" if stack > 0 else ""}
    {exports}exec env -- {command} <{quote(stdin)} >{quote(out)} {error_stream}
}}
"""
    if "\0" in script:
        raise KunturError("the job's command or environment has a NUL in it", remedy="Take it out.")
    return script + (_RECORDING.format(obituary=OBITUARY, status=STATUS) if records_result else "run\n")


def _paths(job: ClassAd) -> tuple[str, str, str, str]:
    """The program, stdin, stdout and stderr, as seen from where the job runs."""
    paths = {name: job.get_str(name, "") or NULL for name in ("Cmd", "In", "Out", "Err")}
    if travels(job):
        rules = JobFiles.of(job)
        captured = {destination: name for name, destination in rules.captures.items()}
        paths["Cmd"] = base_name(rules.executable) or paths["Cmd"]
        paths["In"] = base_name(rules.stdin) or paths["In"]
        for name in paths.keys() & CAPTURES.keys():
            paths[name] = captured.get(capture_target(job, name, rules.remaps), paths[name])
    return posixpath.join(".", paths["Cmd"]), paths["In"], paths["Out"], paths["Err"]

"""The commands around a program: setup_command and PreCmd before it, PostCmd and cleanup_command after."""

from __future__ import annotations

import errno
import os

from kuntur.classad import quote
from kuntur.errors import KunturError
from kuntur.jobs.codes import HoldCode
from kuntur.jobs.words import split_arguments, split_environment
from kuntur.starter import containers
from kuntur.starter.claim import Claim
from kuntur.starter.environment import job_variables
from kuntur.starter.files import with_stderr
from kuntur.starter.launch import CRLF_REMEDY, is_crlf_script
from kuntur.starter.run import Failed, Run, describe_exit
from kuntur.starter.supervise import supervise
from kuntur.starter.tail import read_part

EXPORT_VARIABLE = "KUNTUR_ENV"
MAX_EXPORT_BYTES = 1 << 20

_EXPORT_FILE = "_condor_exported"
_DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin"


def set_up(run: Run, claim: Claim) -> None:
    run.owes_cleanup = True
    for label, words, variables in (_own_command(run, "Setup"), _htcondor_command(run, "Pre")):
        if words:
            variables[EXPORT_VARIABLE] = f"{containers.scratch_inside(run)}/{_EXPORT_FILE}"
            if failure := _run_command(run, claim, "Setup", label, words, variables):
                raise failure
            run.exported = _read_exports(run)


def clean_up(run: Run, claim: Claim) -> None:
    """A failure here is recorded. Only PostCmd's, as in HTCondor, holds a job."""
    if not run.owes_cleanup:
        return
    label, words, variables = _htcondor_command(run, "Post")
    held = None
    if words and run.has_exited and not run.evicted and not run.failure:
        held = _run_command(run, claim, "Cleanup", label, words, variables | _result_variables(run))
    label, words, variables = _own_command(run, "Cleanup")
    if words and (failure := _run_command(run, claim, "Cleanup", label, words, _result_variables(run))):
        run.cleanup_failure = failure.in_phase("cleanup")
    if held:
        raise held


def _own_command(run: Run, stage: str) -> tuple[str, list[str], dict[str, str]]:
    text = run.job.get_str(f"{stage}Command", "")
    return f"{stage.lower()}_command", split_arguments(text) if text else [], {}


def _htcondor_command(run: Run, stage: str) -> tuple[str, list[str], dict[str, str]]:
    job, label = run.job, f"{stage}Cmd"
    program = job.get_str(label, "")
    if not program:
        return label, [], {}
    words = split_arguments(job.get_str(f"{stage}Arguments", ""))
    words = words or split_arguments(job.get_str(f"{stage}Args", ""), v1=True)
    variables = split_environment(job.get_str(f"{stage}Environment", ""))
    return label, [program, *words], variables or split_environment(job.get_str(f"{stage}Env", ""), v1=True)


def _result_variables(run: Run) -> dict[str, str]:
    if run.exit_code is not None:
        return {"_CONDOR_MAINJOB_EXIT_CODE": str(run.exit_code)}
    return {} if run.signal is None else {"_CONDOR_MAINJOB_EXIT_SIGNAL": str(run.signal)}


def _run_command(
    run: Run, claim: Claim, stage: str, label: str, words: list[str], variables: dict[str, str]
) -> Failed | None:
    before = stage == "Setup"
    code = HoldCode.SETUP_FAILED if before else HoldCode.CLEANUP_FAILED
    try:
        path = _find_program(run, claim, words[0])
        exit_code, signal = supervise(
            run, claim, [path, *words[1:]], (f"{stage}Out", f"{stage}Err"), variables
        )
    except Failed as failure:
        if failure.code == HoldCode.OUT_OF_RESOURCES:
            return failure
        # A program that this machine lacks may be on another.
        absent = before and (failure.code, failure.subcode) == (HoldCode.CANNOT_START, errno.ENOENT)
        retry = (failure.retry or absent) and CRLF_REMEDY not in failure.reason
        return Failed(
            "machine" if retry else "job", f"{label}: {failure.reason}", code, failure.subcode, retry
        )
    if exit_code is not None:
        run.attributes[f"{stage}ExitCode"] = str(exit_code)
    if exit_code == 0:
        return None
    reason = with_stderr(run, f"{label} ({words[0]}) {describe_exit(exit_code, signal)}", f"{stage}Err")
    if is_crlf_script(run, path):
        return Failed("job", f"{reason}. {CRLF_REMEDY}", code, exit_code or 0)
    if not before:
        run.attributes["CleanupFailure"] = quote(reason)
    return Failed("machine" if before else "job", reason, code, exit_code or signal or 0, retry=before)


def _find_program(run: Run, claim: Claim, name: str) -> str:
    """In the job's folder first, and then on the job's PATH."""
    if name.startswith("/"):
        return name
    local = os.path.normpath(f"{run.folder}/{name}")
    with run.account:
        if run.sandbox and not (local.startswith(f"{run.folder}/") and os.path.isfile(local)):
            local = f"{run.folder}/{os.path.basename(name)}"  # a transfer drops the folders of a path
        if os.path.isfile(local):
            if run.sandbox and not os.access(local, os.X_OK, effective_ids=True):
                _make_runnable(local)
            return local
    if "/" in name:
        return local
    if containers.image_of(run):
        return name
    search = job_variables(run, claim.slot_variables, run.scratch).get("PATH", _DEFAULT_PATH)
    with run.account:
        for folder in search.split(":"):
            path = os.path.join(run.folder, folder, name)
            if os.path.isfile(path) and os.access(path, os.X_OK, effective_ids=True):
                return path
    reason = f"there is no {name} in the job's folder or on its PATH ({search})"
    raise Failed("job", reason, HoldCode.CANNOT_START, errno.ENOENT)


def _make_runnable(path: str) -> None:
    try:
        os.chmod(path, 0o755)
    except OSError:
        pass  # starting it then fails, and says why


def _read_exports(run: Run) -> dict[str, str]:
    """Lines of NAME=VALUE, with no quoting."""
    try:
        data = read_part(run, f"{run.scratch}/{_EXPORT_FILE}", 0, MAX_EXPORT_BYTES + 1)[0]
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise Failed(
            "job", f"cannot read ${EXPORT_VARIABLE}: {error.strerror}", HoldCode.SETUP_FAILED
        ) from None
    try:
        if len(data) > MAX_EXPORT_BYTES:
            raise KunturError(f"it is over {MAX_EXPORT_BYTES} bytes", file=f"${EXPORT_VARIABLE}")
        lines = enumerate(os.fsdecode(data).split("\n"), 1)
        return dict(_read_export(line, number) for number, line in lines if line.strip() and line[0] != "#")
    except KunturError as error:
        reason = f"the set-up's variables cannot be used: {error}".replace("\n", " ")
        raise Failed("job", reason, HoldCode.SETUP_FAILED) from None


def _read_export(line: str, number: int) -> tuple[str, str]:
    name, equals, value = line.removesuffix("\r").partition("=")
    if not equals or not name.isidentifier() or "\0" in value:
        raise KunturError(
            f"{line[:80]!r} is not NAME=VALUE.",
            file=f"${EXPORT_VARIABLE}",
            line=number,
            remedy="Write one variable on each line, with no `export` and no quotes.",
        )
    return name, value

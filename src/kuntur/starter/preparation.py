"""Making a run's scratch folder, and what is in it before any input arrives."""

from __future__ import annotations

import errno
import os

from kuntur.jobs.codes import HoldCode
from kuntur.starter import containers
from kuntur.starter.claim import Claim
from kuntur.starter.environment import JOB_AD_FILE, MACHINE_AD_FILE
from kuntur.starter.isolation.job import Isolator
from kuntur.starter.log import write_log
from kuntur.starter.messages import SLOT_UID, Isolation
from kuntur.starter.run import Failed, Run
from kuntur.starter.short_path import LONGEST_TMPDIR_BYTES

TEMPORARY_FOLDER = "_condor_tmp"


def make_scratch(run: Run, claim: Claim) -> None:
    name, isolator = run.launch.account, None
    if name == SLOT_UID or run.launch.isolation is not Isolation.NONE:
        isolator = claim.isolator = claim.isolator or Isolator(run.settings.config(), claim.watch.chirp.renew)
    if name is not None:
        run.account = isolator.slot_account(run) if isolator and name == SLOT_UID else claim.account(name)
    try:
        path = run.scratch = claim.folders.make(run.account)
        run.short_scratch = _shorten(run, claim)
        job_file = claim.job_file(run, containers.scratch_inside(run))
        with run.account:
            _write(f"{path}/{JOB_AD_FILE}", job_file)
            _write(f"{path}/{MACHINE_AD_FILE}", claim.slot_file)
    except OSError as error:
        raise _cannot_prepare(run, error) from None
    if isolator:
        isolator.enter(run)


def set_temporary_files_apart(run: Run) -> None:
    """Where the pool chose to transfer, new folders go home, and temporary ones are not to."""
    if _may_bring_folders_home(run):
        run.temporary = f"/{TEMPORARY_FOLDER}"
        try:
            with run.account:
                os.mkdir(run.scratch + run.temporary, 0o700)
        except OSError as error:
            raise _cannot_prepare(run, error) from None


def _may_bring_folders_home(run: Run) -> bool:
    return run.job.get_str("ShouldTransferFiles", "").upper() != "YES" and "TransferOutput" not in run.job


def _cannot_prepare(run: Run, error: OSError) -> Failed:
    reason = f"cannot prepare the scratch folder {run.scratch or error.filename}: {error.strerror}"
    return Failed("machine", reason, HoldCode.INPUT_TRANSFER, error.errno or 0, retry=True)


def _shorten(run: Run, claim: Claim) -> str:
    longest = f"{run.scratch}/{TEMPORARY_FOLDER}" if _may_bring_folders_home(run) else run.scratch
    if len(os.fsencode(longest)) <= LONGEST_TMPDIR_BYTES:
        return run.scratch
    try:
        return claim.short_path.to(run.scratch)
    except OSError as error:
        write_log(run.settings, f"job {run.id}: its TMPDIR stays long, for want of a link in /tmp: {error}")
        return run.scratch


def _write(path: str, data: bytes) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644)
    try:
        if os.write(descriptor, data) < len(data):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    finally:
        os.close(descriptor)

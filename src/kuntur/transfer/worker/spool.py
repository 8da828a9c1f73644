"""The layout of the spool, which is a stored format.

    SPOOL/files/OWNER/CLUSTER.PROC/input/          from condor_submit -spool, as in the scratch folder
                                   output/         for condor_transfer_data, before remaps
                                   checkpoint.N/   the highest N is the current one
                                   *.part/         still arriving, and never read

A worker's current folder is SPOOL/files/OWNER, so its user needs no access to SPOOL itself.
"""

from __future__ import annotations

import os
import shutil

from kuntur.durable import sync_folder

FOLDER = "files"
_CHECKPOINT = "checkpoint."


def latest_checkpoint(job: str) -> str | None:
    numbers = _checkpoint_numbers(job)
    return f"{job}/{_CHECKPOINT}{max(numbers)}" if numbers else None


def promote_checkpoint(job: str, staged: str) -> int:
    """Make a staged folder the current checkpoint, drop the others, and give its number."""
    older = _checkpoint_numbers(job)
    number = max(older, default=-1) + 1
    os.rename(staged, f"{job}/{_CHECKPOINT}{number}")
    sync_folder(job)
    for name in os.listdir(job):
        if name.startswith(_CHECKPOINT) and name != f"{_CHECKPOINT}{number}":
            remove(f"{job}/{name}")
    return number


def staged_checkpoint(job: str, token: str) -> str:
    return f"{job}/{_CHECKPOINT}{token}.part"


def remove(folder: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def _checkpoint_numbers(job: str) -> list[int]:
    try:
        names = os.listdir(job)
    except FileNotFoundError:
        return []
    return [int(number) for name in names if (number := name.removeprefix(_CHECKPOINT)).isdecimal()]

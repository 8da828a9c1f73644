"""What jobs leave when everything that supervised them has died.

Such processes have lost their parents, and may have changed their session, environment and folder. What
they keep is their resource limits. Linux has ignored RLIMIT_LOCKS since 2.4, so the template sets it to a
number that stands for its execute folder, and all its descendants carry that mark at no cost.
"""

from __future__ import annotations

import os
import re
import resource
import signal
import time
import zlib

from kuntur.starter.processes import Process, all_pids, describe, is_running, read_proc, send_signal
from kuntur.starter.scratch import cache_name, remove_tree, scratch_pattern
from kuntur.starter.short_path import sweep_links

_RLIMIT_LOCKS = 10
_PATIENCE_SECONDS = 5.0


def _mark_of(execute: str) -> int:
    status = os.stat(execute)
    path = zlib.crc32(os.fsencode(os.path.realpath(execute)))
    return 1 << 62 | path << 30 | zlib.crc32(f"{status.st_dev}.{status.st_ino}".encode()) >> 2


def mark_descendants(execute: str) -> list[str]:
    """Like the sweeps below, it returns complaints for the daemon's log."""
    try:
        resource.setrlimit(_RLIMIT_LOCKS, (_mark_of(execute), resource.getrlimit(_RLIMIT_LOCKS)[1]))
    except (ValueError, OSError):
        return [
            "`ulimit -Hx` is not unlimited, so jobs that outlive a crash of all daemons will not be found"
        ]
    return []


def sweep_processes(execute: str) -> list[str]:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while found := _marked(_mark_of(execute)):
        if time.monotonic() > deadline:
            return [f"cannot end processes of earlier jobs: {' '.join(str(each.pid) for each in found[:20])}"]
        for process in found:
            send_signal(process, signal.SIGKILL)
        time.sleep(0.01)
    return []


def _marked(mark: int) -> list[Process]:
    text = f" {mark} ".encode()
    found = []
    for pid in all_pids():
        if pid != os.getpid() and text in read_proc(f"{pid}/limits"):
            process = describe(pid)
            # Read again, in case the pid changed hands between the two.
            if process and text in read_proc(f"{pid}/limits") and is_running(process):
                found.append(process)
    return found


def sweep_folders(execute: str, starter_pid: int | None = None) -> list[str]:
    """Remove one starter's scratch folders, or those of all and the cache of inputs, and nothing else."""
    sweep_links(execute)
    complaints = []
    scratch = re.compile(scratch_pattern(starter_pid))
    try:
        names = os.listdir(execute)
    except OSError as error:
        return [f"cannot list {execute}: {error.strerror}"]
    for name in names:
        if scratch.fullmatch(name) or (starter_pid is None and name == cache_name()):
            try:
                remove_tree(f"{execute}/{name}")
            except FileNotFoundError:
                pass
            except OSError as error:
                complaints.append(f"cannot remove {execute}/{name}: {error}")
    return complaints


def list_foreign_folders(execute: str) -> list[str]:
    """A complaint about scratch folders that are not this host's Kuntur's, and so are never removed."""
    try:
        names = sorted(name for name in os.listdir(execute) if name.startswith("dir_"))
    except OSError:
        return []
    if foreign := [name for name in names if not re.fullmatch(scratch_pattern(), name)]:
        return [
            f"leaving alone {len(foreign)} folder(s) in {execute}, such as {foreign[0]}, "
            "which another system, host or release made"
        ]
    return []

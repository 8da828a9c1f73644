"""Finding and signalling all the descendants of this process.

A subreaper inherits every orphan below it, so following parents finds them all, whatever they did to their
session or environment. A process is known by its pid and its start time, since pids are reused.
"""

from __future__ import annotations

import ctypes
import os
import signal
import time
from collections.abc import Collection, Iterable
from typing import NamedTuple

_PR_SET_CHILD_SUBREAPER = 36
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
_KERNEL_LISTS_CHILDREN = os.path.exists("/proc/thread-self/children")
_MAX_FREEZE_ROUNDS = 50
_prctl = ctypes.CDLL(None, use_errno=True).prctl


class Process(NamedTuple):
    pid: int
    parent: int
    started: int
    state: bytes
    user_seconds: float  # these two include the children that it has waited for
    system_seconds: float
    threads: int


def become_subreaper() -> None:
    if _prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0))):
        raise OSError(ctypes.get_errno(), "cannot become a child subreaper")


def read_proc(path: str) -> bytes:
    """A file under /proc; nothing if its process has gone, or is not ours to look at."""
    try:
        descriptor = os.open(f"/proc/{path}", os.O_RDONLY)
        try:
            data = os.read(descriptor, 4096)
            while len(data) > 2048 and (more := os.read(descriptor, 4096)):
                data += more
            return data
        finally:
            os.close(descriptor)
    except OSError:
        return b""


def describe(pid: int) -> Process | None:
    fields = read_proc(f"{pid}/stat").rpartition(b")")[2].split(None, 22)
    if len(fields) < 22:
        return None
    user = (int(fields[11]) + int(fields[13])) / _TICKS_PER_SECOND
    system = (int(fields[12]) + int(fields[14])) / _TICKS_PER_SECOND
    return Process(pid, int(fields[1]), int(fields[19]), fields[0], user, system, int(fields[17]))


def all_pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdecimal()]


def descendants(spare: Collection[int] = ()) -> list[Process]:
    """Parents before children, leaving out the processes in `spare` and all below them."""
    if _KERNEL_LISTS_CHILDREN:
        return _follow_children(spare)
    return _below_us(map(describe, all_pids()), spare)


def _below_us(candidates: Iterable[Process | None], spare: Collection[int] = ()) -> list[Process]:
    children: dict[int, list[Process]] = {}
    for process in candidates:
        if process is not None and process.pid not in spare:
            children.setdefault(process.parent, []).append(process)
    found = children.pop(os.getpid(), [])
    for process in found:
        found += [child for child in children.pop(process.pid, ()) if child.started >= process.started]
    return found


def _follow_children(spare: Collection[int]) -> list[Process]:
    found, parents = [], [os.getpid()]
    for parent in parents:
        try:
            threads = os.listdir(f"/proc/{parent}/task")
        except OSError:
            continue
        for pid in {
            int(word) for thread in threads for word in read_proc(f"{parent}/task/{thread}/children").split()
        }:
            if pid not in spare and (child := describe(pid)) and child.parent == parent:
                found.append(child)
                parents.append(pid)
    return found


class Census:
    """Lists descendants again and again, without rereading the processes that are known to be strangers."""

    def __init__(self) -> None:
        self._strangers: set[int] = set()  # by the inode of /proc/PID, which a reused pid does not keep

    def take(self) -> list[Process]:
        if _KERNEL_LISTS_CHILDREN:
            return descendants()
        with os.scandir("/proc") as entries:
            inodes = {int(entry.name): entry.inode() for entry in entries if entry.name.isdecimal()}
        self._strangers.intersection_update(inodes.values())
        read = [
            found
            for pid, inode in inodes.items()
            if inode not in self._strangers and (found := describe(pid))
        ]
        ours = _below_us(read)
        # One whose parent ended during the reading may yet turn out to be ours, so it is read again.
        settled = {0, *(pid for pid, inode in inodes.items() if inode in self._strangers)}
        for process in sorted(read, key=lambda process: process.started):
            if process.parent in settled and process.pid != os.getpid():
                settled.add(process.pid)
                self._strangers.add(inodes[process.pid])
        return ours


def is_descendant(pid: int) -> bool:
    process = describe(pid)
    while process is not None and process.parent != os.getpid():
        parent = describe(process.parent)
        process = parent if parent and parent.started <= process.started else None
    return process is not None


def is_running(process: Process) -> bool:
    """Whether that very process is still there, and not another that has taken its pid since."""
    current = describe(process.pid)
    if current is None or current.started != process.started:
        return False
    # A process whose first thread has ended looks like a zombie while its other threads run.
    return current.state != b"Z" or b"\nThreads:\t1\n" not in read_proc(f"{process.pid}/status")


def send_signal(process: Process, number: int) -> None:
    """Pids are handed out in a cycle, so none is reused in the instant between the check and the kill."""
    if is_running(process):
        try:
            os.kill(process.pid, number)
        except OSError:
            pass


def signal_descendants(number: int, spare: Collection[int] = ()) -> list[Process]:
    found = descendants(spare)
    for process in found:
        send_signal(process, number)
    return found


def set_descendants_frozen(frozen: bool) -> None:
    """Stop them all, including those that were being forked meanwhile, or let them go on."""
    if not frozen:
        signal_descendants(signal.SIGCONT)
        return
    stopped: set[int] = set()
    for _ in range(_MAX_FREEZE_ROUNDS):
        found = {process.pid for process in signal_descendants(signal.SIGSTOP)}
        if found <= stopped:
            return
        stopped |= found


def kill_orphans(keep: Collection[int], patience: float = 2.0) -> int:
    """Kill and reap every child that is not in `keep`, with all below it. Return how many would not end."""
    deadline = time.monotonic() + patience
    pause = 0.001
    while found := signal_descendants(signal.SIGKILL, keep):
        if time.monotonic() > deadline:
            return len(found)
        time.sleep(pause)
        pause = min(2 * pause, 0.05)
        for process in found:
            try:
                os.waitpid(process.pid, os.WNOHANG)
            except ChildProcessError:
                pass  # it is not ours until its parent has ended
    return 0

"""What a job's whole tree of processes has used."""

from __future__ import annotations

import itertools
import os
import resource
import time
from contextlib import suppress
from functools import lru_cache

from kuntur.classad import AdText
from kuntur.starter.processes import Process, read_proc

SHORTEST_CPU_AVERAGE_SECONDS = 1.0  # over less, starting a program is most of what is measured

_MOST_DESCRIPTORS = 1024  # of each process, that are searched for memfds
_MOST_MEMBERS = 64
_PAGE_KIB = resource.getpagesize() // 1024
_HUGE_PAGE_KIB = _PAGE_KIB * resource.getpagesize() // 8  # what one page of 8-byte entries maps


class Usage:
    def __init__(self) -> None:
        self.user_seconds = 0.0
        self.system_seconds = 0.0
        self.memory_kib = 0  # the peak, as is `disk_kib`
        self.disk_kib = 0
        self.processes = 0
        self.running_seconds = 0.0
        self.own_tmpfs = ""  # a file system in memory that only this job has
        self._reaped_user = 0.0
        self._reaped_system = 0.0
        self._mapped_kib = 0  # the most that one process was seen to hold of files
        self._huge_faults_before = _huge_faults_at(int(time.monotonic()))

    def add_reaped(self, used: resource.struct_rusage) -> None:
        self._reaped_user += used.ru_utime
        self._reaped_system += used.ru_stime
        self._note_cpu(0.0, 0.0)
        # A child's peak starts at its parent's, so a figure near the starter's own says nothing.
        if used.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss + 1024:
            self._note_peak(used.ru_maxrss - self._mapped_kib, used.ru_minflt)

    def _note_peak(self, peak_kib: int, faults: int) -> None:
        """The kernel's peak catches what falls between samples, but it includes mapped files.

        Memory of a process's own takes a fault for each page, and a file's pages come 16 or more to a fault.
        So the peak counts only as far as faults account for it.
        """
        if peak_kib <= self.memory_kib:
            return
        faulted_kib = faults * _PAGE_KIB
        if faulted_kib < peak_kib:
            faulted_kib += (_huge_faults() - self._huge_faults_before) * _HUGE_PAGE_KIB
        if 2 * faulted_kib >= peak_kib:
            self.memory_kib = max(self.memory_kib, min(peak_kib, faulted_kib))

    def sample(self, living: list[Process]) -> int:
        """Take in the processes that have not been reaped, and return the KiB of memory that they hold."""
        self._note_cpu(sum(each.user_seconds for each in living), sum(each.system_seconds for each in living))
        self.processes = len(living)
        private = shared = 0
        memfds: dict[int, int] = {}
        for process in living:
            status = read_proc(f"{process.pid}/status")
            own = _kib(status, b"RssAnon"), _kib(status, b"RssShmem")
            self._mapped_kib = max(self._mapped_kib, _kib(status, b"RssFile"))
            own = own if len(living) == 1 else _share_kib(process, *own)
            private, shared = private + own[0], shared + own[1]
            memfds |= _memfd_kib(process)
        in_files = sum(memfds.values()) + (_used_kib(self.own_tmpfs) if self.own_tmpfs else 0)
        held = private + max(shared, in_files)  # they may be mapped as well
        self.memory_kib = max(self.memory_kib, held)
        return held

    def note_totals(self, user_seconds: float, system_seconds: float, held_kib: int) -> None:
        """A cgroup's figures."""
        if user_seconds + system_seconds > self.user_seconds + self.system_seconds:
            self.user_seconds, self.system_seconds = max(0.0, user_seconds), max(0.0, system_seconds)
        self.memory_kib = max(self.memory_kib, held_kib)

    def note_members(self, pids: list[int]) -> None:
        """Of a cgroup. The files that they map are to be left out of their peaks."""
        self.processes = len(pids)
        for pid in pids[:_MOST_MEMBERS]:
            self._mapped_kib = max(self._mapped_kib, _kib(read_proc(f"{pid}/status"), b"RssFile"))

    def note_disk(self, size: int) -> None:
        self.disk_kib = max(self.disk_kib, -(-size // 1024))

    def _note_cpu(self, user: float, system: float) -> None:
        self.user_seconds = max(self.user_seconds, self._reaped_user + user)
        self.system_seconds = max(self.system_seconds, self._reaped_system + system)

    def attributes(self) -> AdText:
        ad = {"RemoteUserCpu": f"{self.user_seconds:.3f}", "RemoteSysCpu": f"{self.system_seconds:.3f}"}
        ad["ResidentSetSize"] = str(self.memory_kib)
        ad["MemoryUsage"] = str(-(-self.memory_kib // 1024))
        if self.memory_kib:
            ad["ImageSize"] = ad["ResidentSetSize"]
        if self.disk_kib:
            ad["DiskUsage"] = str(self.disk_kib)
        if self.running_seconds > 0:
            seconds = max(self.running_seconds, SHORTEST_CPU_AVERAGE_SECONDS)
            ad["CpusUsage"] = f"{(self.user_seconds + self.system_seconds) / seconds:.3f}"
        return ad


def _share_kib(process: Process, private_kib: int, shared_kib: int) -> tuple[int, int]:
    """Forked workers share most of their pages, which a sum of resident sizes would count many times."""
    rollup = read_proc(f"{process.pid}/smaps_rollup")
    if b"\nPss_Anon:" in rollup:
        return _kib(rollup, b"Pss_Anon"), _kib(rollup, b"Pss_Shmem")
    own_kib = private_kib + shared_kib
    share = min(
        1.0, (_kib(rollup, b"Pss") or own_kib) / max(own_kib, 1)
    )  # before Linux 5.3, Pss is not split
    return int(private_kib * share), int(shared_kib * share)


def _memfd_kib(process: Process) -> dict[int, int]:
    """By inode. What is written to a memfd and not mapped is in no process's resident size."""
    sizes = {}
    with suppress(OSError), os.scandir(f"/proc/{process.pid}/fd") as entries:
        for entry in itertools.islice(entries, _MOST_DESCRIPTORS):
            with suppress(OSError):
                if os.readlink(entry.path).startswith("/memfd:"):
                    status = entry.stat()
                    sizes[status.st_ino] = status.st_blocks // 2
    return sizes


def _used_kib(folder: str) -> int:
    status = os.statvfs(folder)
    return (status.f_blocks - status.f_bfree) * status.f_frsize // 1024


def _kib(text: bytes, name: bytes) -> int:
    words = text.partition(b"\n" + name + b":")[2].split(None, 1)
    return int(words[0]) if words else 0


def _huge_faults() -> int:
    """The transparent huge pages that the whole machine has given out, at one fault each."""
    words = read_proc("vmstat").partition(b"\nthp_fault_alloc ")[2].split(None, 1)
    return int(words[0]) if words else 0


@lru_cache(maxsize=1)
def _huge_faults_at(second: int) -> int:
    """Short jobs share one reading."""
    return _huge_faults()

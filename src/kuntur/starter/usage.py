"""What a job's whole tree of processes has used."""

from __future__ import annotations

import resource

from kuntur.classad import AdText
from kuntur.starter.processes import Process, read_proc


class Usage:
    def __init__(self) -> None:
        self.user_seconds = 0.0
        self.system_seconds = 0.0
        self.memory_kib = 0  # the peak, as is `disk_kib`
        self.disk_kib = 0
        self.processes = 0
        self.running_seconds = 0.0
        self._reaped_user = 0.0
        self._reaped_system = 0.0

    def add_reaped(self, used: resource.struct_rusage) -> None:
        self._reaped_user += used.ru_utime
        self._reaped_system += used.ru_stime
        self._note_cpu(0.0, 0.0)
        # A child's peak starts at its parent's, so a figure near the starter's own says nothing.
        if used.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss + 1024:
            self.memory_kib = max(self.memory_kib, used.ru_maxrss)

    def sample(self, living: list[Process]) -> int:
        """Take in the processes that have not been reaped, and return the KiB of memory that they hold."""
        self._note_cpu(sum(each.user_seconds for each in living), sum(each.system_seconds for each in living))
        self.processes = len(living)
        held = living[0].resident_kib if len(living) == 1 else sum(map(_own_share_kib, living))
        self.memory_kib = max(self.memory_kib, held)
        return held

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
            ad["CpusUsage"] = f"{(self.user_seconds + self.system_seconds) / self.running_seconds:.3f}"
        return ad


def _own_share_kib(process: Process) -> int:
    """Forked workers share most of their pages, which a sum of resident sizes would count many times."""
    share = read_proc(f"{process.pid}/smaps_rollup").partition(b"\nPss:")[2].split(None, 1)
    return int(share[0]) if share else process.resident_kib

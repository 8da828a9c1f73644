"""Whether the machine is really short of memory, whatever its slots say."""

from __future__ import annotations

from pathlib import Path

import psutil

from kuntur.startd.hardware import cgroup_memory

# Jobs are measured every second or so, and what is kept free has to last from one look to the next.
_RESERVE_DIVISOR = 32
_LARGEST_RESERVE_BYTES = 2 << 30


def missing_memory_mib(root: Path = Path("/")) -> int:
    """By how much free memory is under its reserve, in the machine or in a cgroup that holds the startd."""
    whole = psutil.virtual_memory()
    missing = max(
        min(total // _RESERVE_DIVISOR, _LARGEST_RESERVE_BYTES) - (total - in_use)
        for total, in_use in ((whole.total, whole.total - whole.available), *cgroup_memory(root))
    )
    return max(0, missing >> 20)

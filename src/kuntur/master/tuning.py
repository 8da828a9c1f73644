"""Raising the kernel's limits for a large pool, which a master run by root does if it is asked to."""

from __future__ import annotations

import os

# The least value of each setting, by its path under /proc/sys.
FLOORS = {
    "fs/file-max": 1 << 20,
    "fs/inotify/max_user_instances": 1024,
    "kernel/pid_max": 1 << 18,
    "net/core/netdev_max_backlog": 4096,
    "net/core/somaxconn": 4096,
    "net/ipv4/tcp_max_syn_backlog": 4096,
}


def tune_kernel(tree: str, uid: int) -> list[str]:
    """Lower nothing, and return a line for the log about each change or failure."""
    if uid != 0:
        return ["ENABLE_KERNEL_TUNING has no effect, since the master was not started by root"]
    lines = []
    for name, floor in FLOORS.items():
        try:
            with open(os.path.join(tree, name)) as file:
                before = int(file.read())
            if before < floor:
                with open(file.name, "w") as file:
                    file.write(f"{floor}\n")
                lines.append(f"kernel tuning: raised {name} from {before} to {floor}")
        except (OSError, ValueError) as error:
            lines.append(f"kernel tuning: cannot raise {name}: {getattr(error, 'strerror', error)}")
    return lines

"""The files of cgroup v2, as far as jobs need them. Linux 4.18 has all but those that say otherwise."""

from __future__ import annotations

import os
import signal
import time
from contextlib import suppress

MOUNT = "/sys/fs/cgroup"

_REMOVAL_PATIENCE_SECONDS = 2.0


def read(folder: str, name: str) -> str:
    """Nothing if this kernel or this cgroup has no such file."""
    try:
        descriptor = os.open(f"{folder}/{name}", os.O_RDONLY)
        try:
            data = b""
            while more := os.read(descriptor, 1 << 16):
                data += more
        finally:
            os.close(descriptor)
    except OSError:
        return ""
    return data.decode().strip()


def write(folder: str, name: str, value: object) -> None:
    descriptor = os.open(f"{folder}/{name}", os.O_WRONLY)
    try:
        os.write(descriptor, str(value).encode())
    finally:
        os.close(descriptor)


def write_if_present(folder: str, name: str, value: object) -> bool:
    try:
        write(folder, name, value)
    except FileNotFoundError:
        return False
    return True


def number(text: str, key: str) -> int:
    """From a file of lines `KEY NUMBER`."""
    words = f"\n{text}".partition(f"\n{key} ")[2].split(None, 1)
    return int(words[0]) if words else 0


def _bottom_up(folder: str) -> list[str]:
    """A job that runs as the cgroup's owner may have made cgroups of its own, as Podman does."""
    return [path for path, _, _ in os.walk(folder, topdown=False)]


def members(folder: str) -> list[int]:
    """Processes outside this pid namespace are listed as 0, and are left out."""
    return [
        int(word) for path in _bottom_up(folder) for word in read(path, "cgroup.procs").split() if word != "0"
    ]


def kill(folder: str) -> None:
    if write_if_present(folder, "cgroup.kill", 1):  # Linux 5.14
        return
    write_if_present(folder, "pids.max", 0)  # so that nothing forks its way out of the list
    for pid in members(folder):
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, signal.SIGKILL)


def destroy(folder: str) -> bool:
    """Kill all that is in it and remove it. Return whether it has gone."""
    deadline = time.monotonic() + _REMOVAL_PATIENCE_SECONDS
    with suppress(OSError):
        os.rmdir(folder)
    while os.path.exists(folder):
        if time.monotonic() > deadline:
            return False
        try:
            kill(folder)
            for path in _bottom_up(folder):
                os.rmdir(path)
        except OSError:
            time.sleep(0.005)
    return True

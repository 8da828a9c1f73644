"""Process 1 of a lab's host: python host_init.py FOLDER NAME HOSTS_FILE, inside fresh namespaces.

It gives the host an /etc, /home and /var/lib of its own, prints its pid as the lab sees it, and stays
until its standard input closes. The kernel then ends all that runs on the host.
"""

import ctypes
import importlib.util
import os
import signal
import socket
import sys
from pathlib import Path

USERS = {"alice": 61001, "bob": 61002, "carol": 61003}
BIND = 4096 | 16384  # MS_BIND | MS_REC


def mount(source, target, kind="", flags=0, options=""):
    libc = ctypes.CDLL(None, use_errno=True)
    words = [os.fsencode(word) for word in (source, target, kind, options)]
    if libc.mount(*words[:3], ctypes.c_ulong(flags), words[3]):
        raise OSError(ctypes.get_errno(), f"cannot mount {source} on {target}")


def make_own_etc(folder, hosts_file):
    layers = folder / "layers"
    layers.mkdir()
    mount("tmpfs", layers, "tmpfs")
    for name in ("upper", "work"):
        (layers / name).mkdir()
    mount("overlay", "/etc", "overlay", 0, f"lowerdir=/etc,upperdir={layers}/upper,workdir={layers}/work")
    if os.path.isdir("/etc/condor"):
        mount("tmpfs", "/etc/condor", "tmpfs", 0, "mode=755")
    lines = {"passwd": "{0}:x:{1}:{1}::/home/{0}:/bin/sh\n", "group": "{0}:x:{1}:\n"}
    for file, line in lines.items():
        others = [
            old for old in Path("/etc", file).read_text().splitlines() if old.split(":")[0] not in USERS
        ]
        Path("/etc", file).write_text(
            "\n".join(others) + "\n" + "".join(line.format(*u) for u in USERS.items())
        )
    Path("/etc/hosts").touch()
    mount(hosts_file, "/etc/hosts", flags=BIND)


def make_own_folders(folder):
    """The interpreter and Kuntur stay where they are, and become reachable for every user."""
    source = Path(importlib.util.find_spec("kuntur").origin).parents[1]
    kept = sorted({Path(sys.base_prefix).resolve(), Path(sys.prefix).resolve(), source.resolve()})
    handles = {path: os.open(path, os.O_PATH) for path in kept}
    for user, uid in USERS.items():
        (folder / "home" / user).mkdir(0o700)
        os.chown(folder / "home" / user, uid, uid)
    mount(folder / "home", "/home", flags=BIND)
    mount(folder / "state", "/var/lib", flags=BIND)
    for path in kept:
        for parent in reversed(path.parents):
            if parent.exists() and not parent.stat().st_mode & 0o001:
                mount("tmpfs", parent, "tmpfs", 0, "mode=755")
    for path, handle in handles.items():
        if not path.exists():
            path.mkdir(parents=True)
            mount(f"/proc/self/fd/{handle}", path, flags=BIND)


def main(folder, name, hosts_file):
    os.umask(0o022)
    outer_pid = os.readlink("/proc/self")
    mount("proc", "/proc", "proc")
    socket.sethostname(name)
    make_own_etc(Path(folder), hosts_file)
    make_own_folders(Path(folder))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    print(outer_pid, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Getting a cgroup under which the jobs' cgroups may be made, without treading on systemd's.

In a unit with Delegate=yes, or as root without systemd, it is made below the daemons' own. Otherwise systemd
is asked for a delegated scope. Only the template moves into that, with its starters: the daemons stay in the
login session or the service that started them, which keeps a user's systemd alive after logout.
"""

from __future__ import annotations

import glob
import os
import pwd
import subprocess
import time
import zlib
from contextlib import suppress

from kuntur.starter import cgroup_files as files
from kuntur.starter.processes import read_proc

UNIT_VARIABLE = "KUNTUR_DELEGATED_UNIT"  # systemd before 251 does not mark the cgroups that it delegates
CPU_WEIGHT = 20  # of all jobs together, where a desktop's programs have 100

_NEEDED = ("memory", "pids")
_DAEMONS = "daemons"
_PATIENCE_SECONDS = 20.0


class Unavailable(Exception):
    """Why there is no cgroup to be had."""


def obtain(execute: str) -> str:
    """Return the folder for the cgroups of the jobs in `execute`. An earlier template's is destroyed."""
    if not files.read(files.MOUNT, "cgroup.controllers"):
        raise Unavailable(f"{files.MOUNT} is not cgroup v2")
    own = _own_cgroup().removesuffix(f"/{_DAEMONS}")
    prefix = f"kuntur-{zlib.crc32(os.fsencode(os.path.realpath(execute))):08x}-"
    try:
        if is_ours(own):
            _share_out(own)
            os.mkdir(folder := f"{own}/{prefix}{os.getpid()}-{time.time_ns()}")
            files.write_if_present(folder, "cpu.weight", CPU_WEIGHT)
        else:
            folder = _enter_scope(own, f"{prefix}{os.getpid()}.scope")
        _share_out(folder)
    except OSError as error:
        raise Unavailable(f"cannot write below {own}: {error.strerror}") from None
    for earlier in glob.glob(f"{glob.escape(os.path.dirname(folder))}/{prefix}*"):
        if earlier != folder:
            release(earlier)
    return folder


def release(folder: str) -> None:
    """Kill all in it but the caller. A scope's own cgroup is systemd's, which removes it once it is empty."""
    own = _own_cgroup()
    for each in glob.glob(f"{glob.escape(folder)}/*/") if folder.endswith(".scope") else [folder]:
        if each != f"{own}/":
            files.destroy(each)


def _own_cgroup() -> str:
    path = os.fsdecode(read_proc("self/cgroup")).rpartition("0::")[2].strip()
    return files.MOUNT + path.rstrip("/")


def _has_systemd() -> bool:
    return os.path.isdir("/run/systemd/system")


def is_ours(folder: str) -> bool:
    if not _has_systemd():
        return os.getuid() == 0
    if not os.access(f"{folder}/cgroup.subtree_control", os.W_OK):
        return False
    with suppress(OSError):
        return os.getxattr(folder, "user.delegate") == b"1"
    return os.path.basename(folder) == os.environ.get(UNIT_VARIABLE)


def _share_out(folder: str) -> None:
    """Give its children the controllers. Only the machine's root cgroup may also have processes then."""
    offered = files.read(folder, "cgroup.controllers").split()
    if missing := [name for name in _NEEDED if name not in offered]:
        raise Unavailable(f"{folder} was not given the {missing[0]} controller")
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while files.read(folder, "cgroup.type") and (pids := files.read(folder, "cgroup.procs").split()):
        if "0" in pids or time.monotonic() > deadline:
            raise Unavailable(f"{folder} has processes that cannot be moved")
        os.makedirs(f"{folder}/{_DAEMONS}", exist_ok=True)
        for pid in pids:
            with suppress(ProcessLookupError):
                files.write(f"{folder}/{_DAEMONS}", "cgroup.procs", pid)
    files.write(folder, "cgroup.subtree_control", " ".join(f"+{name}" for name in _NEEDED))
    with suppress(OSError):  # users get it only from systemd 252 on
        files.write(folder, "cgroup.subtree_control", "+cpu")


def check_may_leave(own: str) -> None:
    """Jobs must not slip out of a batch job or a container, nor out of the daemons' own limits."""
    folder = own
    while folder != files.MOUNT:
        parent, name = os.path.split(folder)
        is_user_manager = name.startswith("user@")
        if not (name.endswith(".slice") or is_user_manager or (folder == own and _is_unit(name))):
            raise Unavailable(f"the daemons run in {own}, which another system manages")
        if os.getuid() and name in (f"user-{os.getuid()}.slice", f"user@{os.getuid()}.service"):
            return  # the scope will be below it too
        for limit in ("memory.max", "memory.high", "cpu.max", "cpuset.cpus"):
            if files.read(folder, limit)[:1].isdecimal():
                raise Unavailable(f"the daemons run under the {limit} of {name}, which is not delegated")
        folder = parent


def _is_unit(name: str) -> bool:
    return name.endswith((".service", ".scope"))


def _enter_scope(own: str, name: str) -> str:
    if not _has_systemd():
        raise Unavailable("the daemons are not root, and there is no systemd to delegate a cgroup")
    check_may_leave(own)
    properties = [
        ("Description", "s", "Kuntur jobs"),
        ("PIDs", "au", "1", str(os.getpid())),
        ("Delegate", "b", "true"),
        ("Slice", "s", "-.slice"),  # a weight counts only among siblings
        ("CPUWeight", "t", str(CPU_WEIGHT)),
        ("TasksMax", "t", str(2**64 - 1)),
        ("KillMode", "s", "mixed"),  # a SIGTERM to the jobs would pass for their own end
        ("CollectMode", "s", "inactive-or-failed"),
    ]
    if os.getuid() == 0 and _is_unit(unit := os.path.basename(own)):
        properties.append(("Before", "as", "1", unit))  # at shutdown, the daemons stop their jobs first
    _ask_systemd(name, properties)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (folder := _own_cgroup()).endswith(f"/{name}"):
        if time.monotonic() > deadline:
            raise Unavailable(f"systemd did not start {name}")
        time.sleep(0.002)
    return folder


def _ask_systemd(name: str, properties: list[tuple[str, ...]]) -> None:
    manager = ("org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager")
    call = ("StartTransientUnit", "ssa(sv)a(sa(sv))", name, "fail", str(len(properties)))
    words = [word for each in properties for word in each]
    command = ["busctl", "--user" if os.getuid() else "--system", "call", "--", *manager, *call, *words, "0"]
    variables = {"PATH": "/usr/bin:/bin:" + os.environ.get("PATH", "")}
    if os.getuid():
        variables["XDG_RUNTIME_DIR"] = _runtime_folder()
    try:
        result = subprocess.run(command, env=variables, capture_output=True, timeout=_PATIENCE_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(f"cannot ask systemd for a scope: {error}") from None
    if result.returncode:
        raise Unavailable(f"systemd gave no scope: {os.fsdecode(result.stderr).strip()}")


def _runtime_folder() -> str:
    """Outside a session, the user's systemd would stop, with the jobs, when some other session ended."""
    with suppress(KeyError):
        if os.path.exists(f"/var/lib/systemd/linger/{pwd.getpwuid(os.getuid()).pw_name}"):
            return f"/run/user/{os.getuid()}"
    if folder := os.environ.get("XDG_RUNTIME_DIR"):
        return folder
    raise Unavailable("the daemons were started outside a login session, and the user does not linger")

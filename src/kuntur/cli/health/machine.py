"""This machine's configuration, folders, disks and daemons."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator

from kuntur.cli.health import Finding, problem
from kuntur.cli.local_pool import LocalPool
from kuntur.cli.pool_settings import folder_closed_to_jobs
from kuntur.config import Config
from kuntur.config.check import MALFORMED, check_config
from kuntur.daemon.spool_format import check_format
from kuntur.errors import KunturError
from kuntur.master.orders import daemon_list

FOLDERS = ("SPOOL", "LOG", "EXECUTE", "LOCK")
NO_ROOM_BYTES, LITTLE_ROOM_BYTES = 16 << 20, 1 << 30
NO_ROOM_FILES, LITTLE_ROOM_FILES = 100, 10_000
LOG_TAIL_BYTES = 16384


def runs_daemons(config: Config) -> bool:
    return any(name.upper() != "MASTER" for name in config.get_list("DAEMON_LIST"))


def configuration(config: Config) -> Iterator[Finding]:
    yield Finding("ok", f"read from {', '.join(config.files) or 'the defaults'}")
    for found in check_config(config):
        if found.kind != "internal":
            error = KunturError(found.cause, file=found.file, line=found.line, remedy=found.remedy)
            finding = problem(error, "Correct that line, or remove it.")
            yield finding if found.kind == MALFORMED else finding._replace(level="warning")
    daemon_list(config)


def folders(config: Config) -> Iterator[Finding]:
    if not runs_daemons(config):
        yield Finding("ok", "none are needed, since no daemon runs here")
        return
    yield Finding("ok", f"under {config.require('LOCAL_DIR')}")
    for path, knob in {config.require(knob): knob for knob in reversed(FOLDERS)}.items():
        yield from _folder(knob, path)
    if "STARTD" in map(str.upper, config.get_list("DAEMON_LIST")):
        execute = config.require("EXECUTE")
        if os.statvfs(_nearest(execute)).f_flag & os.ST_NOEXEC:
            yield Finding(
                "problem", f"EXECUTE, {execute}, is on a disk mounted noexec", "Set EXECUTE to another disk."
            )
        if not config.personal and (closed := folder_closed_to_jobs(config)):
            yield Finding(
                "warning",
                f"other users' jobs cannot reach EXECUTE, since only its owner may enter {closed}",
                "Set EXECUTE to a folder that all may enter.",
            )
    if os.access(spool := config.require("SPOOL"), os.R_OK | os.X_OK) and os.path.isdir(spool):
        check_format(spool)


def _folder(knob: str, path: str) -> Iterator[Finding]:
    nearest = _nearest(path)
    status = os.stat(nearest)
    is_there = nearest == os.path.abspath(path)
    if not stat.S_ISDIR(status.st_mode):
        yield Finding("problem", f"{knob} is {path}, but {nearest} is not a folder", f"Set {knob} elsewhere.")
    elif os.statvfs(nearest).f_flag & os.ST_RDONLY:
        yield Finding("problem", f"{knob}, {path}, is on a read-only disk", "Mount it for writing.")
    elif is_there and status.st_uid != os.geteuid() and os.geteuid() != 0:
        pass  # the daemons are another user's, whose rights cannot be tried from here
    elif not os.access(nearest, os.W_OK | os.X_OK):
        yield Finding(
            "problem",
            f"{knob} is {path}, and you cannot write in {nearest}",
            f"Change that folder's owner or mode, or set {knob} elsewhere.",
        )
    if is_there and stat.S_ISDIR(status.st_mode) and status.st_mode & 0o1002 == 0o002:
        yield Finding("problem", f"anyone can replace what is in {knob}, {path}", f"chmod o-w {path}")


def _nearest(path: str) -> str:
    """The daemons make a folder that is missing, so it is judged by the one that it will be in."""
    path = os.path.abspath(path)
    while not os.path.exists(path):
        path = os.path.dirname(path)
    return path


def free_space(config: Config) -> Iterator[Finding]:
    disks: dict[int, list[str]] = {}
    for knob in ("SPOOL", "LOG", "EXECUTE") if runs_daemons(config) else ():
        disks.setdefault(os.stat(_nearest(config.require(knob))).st_dev, []).append(knob)
    for knobs in disks.values():
        path = _nearest(config.require(knobs[0]))
        disk = os.statvfs(path)
        room = disk.f_bavail * disk.f_frsize
        files = disk.f_favail if disk.f_files else LITTLE_ROOM_FILES  # some disks set no limit
        text = f"{room / 2**30:.2f} GiB for {', '.join(knobs)}"
        if files < LITTLE_ROOM_FILES:
            text += f", and room for {files} more files"
        if room >= LITTLE_ROOM_BYTES and files >= LITTLE_ROOM_FILES:
            yield Finding("ok", text)
        else:
            is_full = room < NO_ROOM_BYTES or files < NO_ROOM_FILES
            remedy = f"Make room on the disk of {path}, or set {' and '.join(knobs)} to a larger one."
            yield Finding("problem" if is_full else "warning", f"only {text}", remedy)
    if not disks:
        yield Finding("ok", "none is needed")


def daemons(config: Config) -> Iterator[Finding]:
    if not runs_daemons(config):
        yield Finding("ok", "DAEMON_LIST names none")
        return
    if not (state := LocalPool(config).state()):
        yield Finding("problem", "the master is not running", "Start it with: kuntur up")
        return
    yield Finding("ok", ", ".join(["master", *(daemon["name"].lower() for daemon in state["daemons"])]))
    if state["stopping"]:
        yield Finding(
            "warning", "the master is shutting down", "To stop waiting for jobs: kuntur down --fast"
        )
        return
    for daemon in state["daemons"]:
        name = daemon["name"].lower()
        if daemon["off"]:
            yield Finding("warning", f"the {name} was turned off", f"condor_on -daemon {name}")
        elif not daemon["ready"] and daemon["exit_status"] in (None, 0):
            yield Finding("warning", f"the {name} is starting", "Look again in a moment.")
        elif not daemon["ready"]:
            path = config.get(f"{daemon['name']}_LOG") or config.require("LOG")
            why = _why_not_started(path) if daemon["cannot_start"] else ""
            yield Finding(
                "problem",
                f"the {name} is down, with exit status {daemon['exit_status']}{why}",
                f"See {path}, mend the cause, and run: condor_on -daemon {name}",
            )


def _why_not_started(log: str) -> str:
    try:
        with open(log, "rb") as file:
            file.seek(max(0, os.path.getsize(log) - LOG_TAIL_BYTES))
            _, found, rest = file.read().decode(errors="replace").rpartition("cannot start: ")
    except OSError:
        return ""
    return f": {rest.splitlines()[0]}" if found and rest else ""

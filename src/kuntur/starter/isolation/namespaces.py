"""A job's own mounts and IPC objects.

The starter enters the job's namespaces for the whole run, and so the paths and links that a job chooses mean
the same to both. It steps out only for its own business: see `kuntur.transfer.identity`.
"""

from __future__ import annotations

import os
import stat
from contextlib import ExitStack, suppress
from typing import NamedTuple

from kuntur.starter.accounts import Account
from kuntur.starter.isolation.libc import call
from kuntur.starter.isolation.places import SHARED_MEMORY, folder_around
from kuntur.transfer import identity

_CLONE_FS, _CLONE_NEWNS, _CLONE_NEWIPC, _CLONE_NEWUSER = 0x200, 0x20000, 0x8000000, 0x10000000
_MS_RDONLY, _MS_NOSUID, _MS_NODEV, _MS_NOEXEC, _MS_REMOUNT = 1, 2, 4, 8, 32
_MS_BIND, _MS_REC, _MS_SLAVE = 0x1000, 0x4000, 0x80000
_NSCD = "/var/run/nscd"  # glibc believes its answer, and it has not heard of the job's account
_COVER = "mode=755,size=64m"


class View(NamedTuple):
    """Open the paths with `open_path`, once inside the new namespace."""

    account: Account
    private: dict[str, str]  # a folder, and the one that stands in for it; empty for one in memory
    hidden: list[str]
    readable: dict[str, int]
    writable: dict[str, int]
    files: dict[str, bytes]  # with other contents


def enter_user_namespace() -> None:
    """For good. The ids stay as they are, so a program loses the new capabilities as it starts."""
    uid, gid = os.getuid(), os.getgid()
    call("unshare", _CLONE_NEWUSER | _CLONE_NEWNS | _CLONE_NEWIPC)
    for name, text in (("setgroups", "deny"), ("uid_map", f"{uid} {uid} 1"), ("gid_map", f"{gid} {gid} 1")):
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)


class Namespaces:
    """Made anew and entered. They go when this is closed and the job's last process has ended."""

    def __init__(self) -> None:
        self._outer, self._outer_ipc, self._inner = _current("mnt"), _current("ipc"), -1
        try:
            call("unshare", _CLONE_NEWNS | _CLONE_NEWIPC)
            self._inner = _current("mnt")
            _mount("", "/", "", _MS_REC | _MS_SLAVE)  # the host's automounts still arrive, and nothing leaves
        except OSError:
            with suppress(OSError):
                self.close()
            raise
        identity.set_mounts(identity.Mounts(self._outer, self._inner, _switch_mounts))

    def close(self) -> None:
        identity.set_mounts(None)
        try:
            _switch_mounts(self._outer)
            call("setns", self._outer_ipc, _CLONE_NEWIPC)
        finally:
            for descriptor in {self._outer, self._outer_ipc, self._inner} - {-1}:
                os.close(descriptor)


def open_path(path: str, opened: ExitStack) -> int:
    descriptor = os.open(path, os.O_PATH)
    opened.callback(os.close, descriptor)
    return descriptor


def mount_view(view: View, opened: ExitStack) -> None:
    with view.account:
        sources = {folder: open_path(source, opened) for folder, source in view.private.items() if source}
    _replace_files(view.files)
    covers = []
    # The deepest first, so that a folder which is shown again brings their covers along.
    for folder in sorted([*view.hidden, *view.private], reverse=True):
        if folder in sources:
            _bind(sources[folder], folder)
        elif folder in view.private:
            _mount("tmpfs", folder, "tmpfs", _MS_NOSUID | _MS_NODEV, "mode=1777")
        elif os.path.isdir(folder):
            covers.append(_cover(folder, view.account, opened))
    for path, source in sorted((view.readable | view.writable).items()):
        if not _is_at(source, path):
            covers += _make_mount_point(path, source, view, opened)
            _bind(source, path)
        elif path in view.writable or os.getuid() == 0 or not os.access(path, os.W_OK):
            continue
        else:
            _bind(source, path)
        if path not in view.writable:
            _make_read_only(path)
    for cover in covers:
        _mount("", f"/proc/self/fd/{cover}", "", _MS_REMOUNT | _MS_RDONLY | _MS_NOSUID | _MS_NODEV)
    if os.path.ismount("/dev/mqueue"):
        _mount("mqueue", "/dev/mqueue", "mqueue", _MS_NOSUID | _MS_NODEV | _MS_NOEXEC)
    if os.getuid() != 0 and os.path.ismount("/dev/pts"):  # the account's terminals
        _mount("devpts", "/dev/pts", "devpts", _MS_NOSUID | _MS_NOEXEC, "newinstance,ptmxmode=0666")


def _replace_files(files: dict[str, bytes]) -> None:
    """They lie in a file system that is mounted only for as long as it takes to bind them."""
    if not files:
        return
    place = SHARED_MEMORY if os.path.isdir(SHARED_MEMORY) else "/tmp"
    _mount("tmpfs", place, "tmpfs", 0, "mode=700")
    for number, (path, data) in enumerate(files.items()):
        with open(f"{place}/{number}", "xb") as file:
            os.fchmod(file.fileno(), 0o644)
            file.write(data)
        _mount(file.name, path, "", _MS_BIND)
    call("umount", os.fsencode(place), about=place)
    if os.path.isdir(_NSCD):
        _mount("tmpfs", _NSCD, "tmpfs", _MS_RDONLY, _COVER)


def _make_mount_point(path: str, source: int, view: View, opened: ExitStack) -> list[int]:
    """Give any new cover. The way to it must be one that the job cannot rename, as it could in its /tmp.

    It is made with the job's ids, since another job of the same account could put links in the way.
    """
    covers = []
    folder, name = os.path.split(path)
    folder = os.path.realpath(folder)
    if (private := folder_around(folder, view.private)) and folder != private:
        top = f"{private}/{folder[len(private) + 1 :].partition('/')[0]}"
        if not os.path.exists(top):
            with view.account:
                os.mkdir(top)
            covers.append(_cover(top, view.account, opened))
    with view.account:
        os.makedirs(folder, exist_ok=True)
        if not os.path.exists(path := f"{folder}/{name}"):
            if stat.S_ISDIR(os.fstat(source).st_mode):
                os.mkdir(path)
            else:
                os.close(os.open(path, os.O_CREAT | os.O_EXCL))
    return covers


def _is_at(descriptor: int, path: str) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    except OSError:
        return False


def _cover(folder: str, owner: Account, opened: ExitStack) -> int:
    _mount("tmpfs", folder, "tmpfs", _MS_NOSUID | _MS_NODEV, f"{_COVER},uid={owner.uid},gid={owner.gid}")
    return open_path(folder, opened)


def _bind(source: int, target: str) -> None:
    _mount(f"/proc/self/fd/{source}", target, "", _MS_BIND | _MS_REC)


def _make_read_only(path: str) -> None:
    """A user namespace may not drop the flags that the mount came with. statvfs gives them the same bits."""
    kept = os.statvfs(path).f_flag & (_MS_NOSUID | _MS_NODEV | _MS_NOEXEC)
    _mount("", path, "", _MS_REMOUNT | _MS_BIND | _MS_RDONLY | kept)


def _mount(source: str, target: str, kind: str, flags: int, options: str = "") -> None:
    call("mount", *map(os.fsencode, (source, target, kind)), flags, options.encode() or None, about=target)


def _current(kind: str) -> int:
    return os.open(f"/proc/self/ns/{kind}", os.O_RDONLY)


def _switch_mounts(namespace: int) -> None:
    call("unshare", _CLONE_FS)  # setns refuses a thread that shares its root folder with others
    call("setns", namespace, _CLONE_NEWNS)

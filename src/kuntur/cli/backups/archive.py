"""The file of a backup, which is a stored format: a tar.gz of backup.json, and then of spool/."""

from __future__ import annotations

import grp
import gzip
import io
import os
import pwd
import shutil
import stat
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

import msgspec

from kuntur.daemon import spool_format
from kuntur.durable import sync_folder
from kuntur.errors import KunturError
from kuntur.transfer.worker.spool import FOLDER as FILES

MANIFEST = "backup.json"
MAX_MANIFEST_BYTES = 1 << 20
_TOP = "spool"
_PIECE_BYTES = 1 << 20


class Manifest(msgspec.Struct):
    format: int  # the spool's
    release: str
    host: str
    made: int
    live: bool
    queued: int
    finished: int
    pool_settings: str | None = None  # what `kuntur join` or `kuntur up --listen` wrote


def write(path: str, manifest: Manifest, folder: str) -> None:
    """Whole or not at all, durably, and for its owner's eyes only, since it holds keys."""
    draft = f"{path}.{os.urandom(4).hex()}.part"
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            with gzip.GzipFile("", "wb", 1, file) as packed, tarfile.open(fileobj=packed, mode="w|") as tar:
                text, member = msgspec.json.format(msgspec.json.encode(manifest)), tarfile.TarInfo(MANIFEST)
                member.size, member.mtime = len(text), manifest.made
                tar.addfile(member, io.BytesIO(text))
                _add_tree(tar, folder)
            file.flush()
            os.fsync(file.fileno())
        os.rename(draft, path)
        sync_folder(os.path.dirname(os.path.abspath(path)))
    except OSError as error:
        raise KunturError(
            f"cannot write the backup: {error.strerror or error}",
            file=path,
            remedy="Choose a folder that you may write, with room for a copy of SPOOL.",
        ) from error
    finally:
        with suppress(OSError):
            os.unlink(draft)


def _add_tree(tar: tarfile.TarFile, folder: str) -> None:
    pending = sorted(os.listdir(folder), reverse=True)
    while pending:
        name = pending.pop()
        path = f"{folder}/{name}"
        member = tar.gettarinfo(path, f"{_TOP}/{name}")
        if member.isreg() or member.islnk():
            member.type, member.linkname, member.size = tarfile.REGTYPE, "", os.path.getsize(path)
            with open(path, "rb") as file:
                tar.addfile(member, file)
        else:
            tar.addfile(member)
            if member.isdir():
                pending += [f"{name}/{entry}" for entry in sorted(os.listdir(path), reverse=True)]


def unpack(path: str, folder: str) -> Manifest:
    """Into an empty folder. All of the file is read, so that its checksum is tested."""
    try:
        with gzip.open(path) as packed, tarfile.open(fileobj=packed, mode="r|") as tar:
            members = iter(tar)
            manifest = _read_manifest(path, tar, next(members, None))
            _unpack_members(tar, members, folder)
            while packed.read(_PIECE_BYTES):
                pass
        if not os.path.isfile(f"{folder}/{spool_format.FILE_NAME}"):
            raise tarfile.TarError("it holds no spool")
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError, OverflowError) as error:
        raise KunturError(
            f"this is not a whole backup of Kuntur's: {error}",
            file=path,
            remedy="Nothing was changed. Copy the file again, or take another that `kuntur backup` wrote.",
        ) from error
    except OSError as error:
        raise KunturError(
            f"cannot unpack the backup: {error.strerror}",
            file=error.filename or path,
            remedy="Nothing was changed. Check the file's name, and the rights and the room in SPOOL.",
        ) from error
    return manifest


def _read_manifest(path: str, tar: tarfile.TarFile, member: tarfile.TarInfo | None) -> Manifest:
    if not member or member.name != MANIFEST or not member.isreg() or member.size > MAX_MANIFEST_BYTES:
        raise tarfile.TarError(f"it does not begin with {MANIFEST}")
    text = _contents(tar, member).read()
    try:
        number = msgspec.json.decode(text, type=_Versioned).format
        if number > spool_format.FORMAT:
            raise KunturError(
                f"this backup has format {number}, and this release reads up to {spool_format.FORMAT}",
                file=path,
                remedy="Nothing was changed. Install the release that wrote it, or a later one.",
            )
        return msgspec.json.decode(text, type=Manifest)
    except msgspec.DecodeError as error:
        raise tarfile.TarError(f"{MANIFEST}: {error}") from error


class _Versioned(msgspec.Struct):
    format: int


def _contents(tar: tarfile.TarFile, member: tarfile.TarInfo) -> io.BufferedReader:
    file = tar.extractfile(member)
    assert isinstance(file, io.BufferedReader)
    return file


def _unpack_members(tar: tarfile.TarFile, members: Iterator[tarfile.TarInfo], folder: str) -> None:
    """Each entry goes into a folder that an earlier one made, so none leaves by way of a link or of `..`."""
    folders: dict[str, tarfile.TarInfo] = {}
    home = os.stat(folder)
    for member in members:
        parent, _, last = member.name.rpartition("/")
        if (parent != _TOP and parent not in folders) or last in ("", ".", ".."):
            raise tarfile.TarError(f"{member.name!r} is out of place")
        path = folder + member.name.removeprefix(_TOP)
        if member.isdir():
            os.mkdir(path, 0o700)
            folders[member.name] = member
        elif member.issym():
            os.symlink(member.linkname, path)
        elif member.isreg():
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                shutil.copyfileobj(_contents(tar, member), file, _PIECE_BYTES)
                file.flush()
                os.fchmod(file.fileno(), member.mode & 0o777)
                os.utime(file.fileno(), (member.mtime, member.mtime))
                os.fsync(file.fileno())
        else:
            raise tarfile.TarError(f"{member.name!r} is neither a file, a folder nor a symbolic link")
        if os.geteuid() == 0:
            is_a_users = member.name.startswith(f"{_TOP}/{FILES}/")
            os.lchown(path, *(_ids(member) if is_a_users else (home.st_uid, home.st_gid)))
    for name, member in reversed(folders.items()):
        sync_folder(path := folder + name.removeprefix(_TOP))
        os.chmod(path, stat.S_IMODE(member.mode))


def _ids(member: tarfile.TarInfo) -> tuple[int, int]:
    return _ids_here(member.uname, member.uid, member.gname, member.gid)


@cache
def _ids_here(user: str, uid: int, group: str, gid: int) -> tuple[int, int]:
    """By name, since the numbers may differ from host to host."""
    with suppress(KeyError):
        uid = pwd.getpwnam(user).pw_uid
    with suppress(KeyError):
        gid = grp.getgrnam(group).gr_gid
    return uid, gid

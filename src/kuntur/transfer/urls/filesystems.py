"""S3 and the other stores that the optional fsspec package reaches."""

from __future__ import annotations

import errno
import functools
import importlib.util
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import fsspec
from fsspec.registry import known_implementations

from kuntur.jobs.privacy import public_url
from kuntur.transfer.errors import TransferError, scratch_error
from kuntur.transfer.identity import become_job
from kuntur.transfer.urls import in_child
from kuntur.transfer.urls.method import Move, Passing, Retries
from kuntur.transfer.watch import Watch

# fsspec's own implementations are mostly wrappers and caches. These are stores, with what each needs.
_OWN_STORES = {
    "ftp": "ftplib",
    "sftp": "paramiko",
    "ssh": "paramiko",
    "smb": "smbclient",
    "webhdfs": "requests",
}
# Here an object appears only once it is whole, and renaming would copy it
_OBJECT_STORES = ("s3", "s3a", "gs", "gcs", "az", "abfs", "abfss", "oss", "oci")


def installed_schemes() -> list[str]:
    return [scheme for scheme in sorted(known_implementations) if _has_package(scheme)]


def is_installed(scheme: str) -> bool:
    """It imports the scheme's package as well, while the daemon's files can be read."""
    try:
        return _has_package(scheme) and fsspec.get_filesystem_class(scheme) is not None
    except (ImportError, ValueError):
        return False


def _has_package(scheme: str) -> bool:
    package = known_implementations.get(scheme, {}).get("class", "fsspec").partition(".")[0]
    package = _OWN_STORES.get(scheme, package)
    return package != "fsspec" and importlib.util.find_spec(package) is not None


class FileSystems:
    def __init__(self, retries: Retries, environment: dict[str, str]) -> None:
        self._retries = retries
        self._environment = environment

    def fetch(self, moves: list[Move]) -> None:
        self._each("fetch", _fetch, moves)

    def store(self, moves: list[Move]) -> None:
        self._each("store", _store, moves)

    def delete(self, moves: list[Move]) -> None:
        self._each("delete", _delete, moves)

    def _each(self, verb: str, act: Callable[[Any, str, Move], None], moves: list[Move]) -> None:
        """In a child of its own, since the job's variables can make these libraries run programs."""

        def work() -> None:
            become_job()
            os.environ.clear()
            os.environ.update(self._environment)
            os.chdir(self._environment["_CONDOR_SCRATCH_DIR"])
            fsspec.config.conf.clear()  # the daemon's credentials are not the job's
            fsspec.config.set_conf_env(fsspec.config.conf)
            for move in moves:
                self._retries.run(
                    f"{verb} {public_url(move.url)}", functools.partial(_attempt, verb, act, move)
                )

        in_child(Watch(), work)


def _attempt(verb: str, act: Callable[[Any, str, Move], None], move: Move) -> None:
    try:
        store, place = fsspec.core.url_to_fs(move.url)
        act(store, place, move)
    except (ConnectionError, TimeoutError, EOFError) as error:
        raise Passing(str(error) or type(error).__name__, errno.ECONNRESET) from error
    except Exception as error:  # each store's library has its own
        number = errno.ENOENT if isinstance(error, FileNotFoundError) else getattr(error, "errno", None) or 0
        if isinstance(error, OSError) and number in (errno.ENOSPC, errno.EDQUOT) and verb == "fetch":
            raise scratch_error(f"write a copy of {public_url(move.url)}", error) from error
        why = f"{type(error).__name__}: {error}".replace(move.url, public_url(move.url))[:500]
        raise TransferError(f"cannot {verb} {public_url(move.url)}: {why}", number) from error


def _fetch(store: Any, place: str, move: Move) -> None:
    store.get_file(place, move.path)


def _store(store: Any, place: str, move: Move) -> None:
    if move.url.partition("://")[0].lower() in _OBJECT_STORES:
        store.put_file(move.path, place)
        return
    folder = place.rpartition("/")[0]
    with suppress(Exception):  # if it matters, the next step says so
        store.makedirs(folder, exist_ok=True)
    temporary = f"{folder}/.kuntur-{os.urandom(6).hex()}.part"
    try:
        store.put_file(move.path, temporary)
        store.mv(temporary, place)
    except BaseException:
        with suppress(Exception):
            store.rm_file(temporary)
        raise


def _delete(store: Any, place: str, move: Move) -> None:
    with suppress(Exception):
        (store.rmdir if store.isdir(place) else store.rm_file)(place)

"""Which way each URL travels: the job's plugin, else the machine's, else a built-in way, else fsspec."""

from __future__ import annotations

import errno
import functools
import hashlib
import importlib.util
import os
import re
from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from kuntur.jobs.privacy import public_url
from kuntur.jobs.words import job_environment
from kuntur.transfer.errors import TransferError
from kuntur.transfer.identity import own_ids
from kuntur.transfer.listing import name_clash
from kuntur.transfer.rules import base_name, checked_name, job_plugins
from kuntur.transfer.urls import local, plugins
from kuntur.transfer.urls.method import Method, Move, Retries

if TYPE_CHECKING:
    from kuntur.classad import ClassAd
    from kuntur.config import Config
    from kuntur.transfer.cache import Cache

ARCHIVES = ("tar", "zip")
_BUILT_IN = ("file", "http", "https")
_DIGEST = re.compile(r"#sha256=([0-9a-fA-F]{64})$")


class _Wanted(NamedTuple):
    move: Move
    archive: str  # "tar", "zip" or ""
    digest: str


def available_methods(config: Config) -> list[str]:
    """A job's requirements name what follows the last plus sign, so the archives are listed too."""
    methods = [*_BUILT_IN, *ARCHIVES, *plugins.machine_plugins(config)]
    if importlib.util.find_spec("fsspec") is not None:
        from kuntur.transfer.urls.filesystems import installed_schemes

        methods += installed_schemes()
    return list(dict.fromkeys(methods))


class Router:
    def __init__(self, config: Config, job: ClassAd, scratch: str, cache: Cache) -> None:
        if not config.get_bool("ENABLE_URL_TRANSFERS"):
            cause = "this machine transfers no URLs (ENABLE_URL_TRANSFERS is false)"
            raise TransferError(cause, errno.EPROTONOSUPPORT, blame="machine", retry=True)
        self._config = config
        self._job = job
        self._scratch = scratch
        self._cache = cache
        self._digests: dict[str, str] = {}
        self._retries = Retries(
            config.get_int("URL_TRANSFER_TRIES"), config.get_float("URL_TRANSFER_BACKOFF")
        )

    def fetch(self, urls: list[tuple[str, str]]) -> int:
        wanted = [self._wanted(index, url, name) for index, (url, name) in enumerate(urls)]
        self._digests = {item.move.path: item.digest for item in wanted}
        sources = {path: os.path.basename(path) for path in self._digests if os.path.isfile(path)}
        self._each_method([item.move for item in wanted], lambda method, moves: method.fetch(moves))
        size = 0
        for (url, path), archive, digest in wanted:
            if os.path.isfile(path):
                if (first := sources.setdefault(path, url)) != url:
                    remedy = "fetch one in a setup_command"
                    raise name_clash(public_url(first), public_url(url), os.path.basename(path), remedy)
                size += os.path.getsize(path)
            elif digest or archive:
                purpose = "check against its #sha256=" if digest else "unpack"
                raise TransferError(f"fetching {public_url(url)} left no file to {purpose}", errno.ENOENT)
            if digest and (found := self.digest(path)) != digest:
                os.unlink(path)
                raise TransferError(f"{public_url(url)} has the SHA-256 {found}, not {digest}", errno.EBADMSG)
            if archive:
                with own_ids():
                    from kuntur.transfer.urls.archives import unpack
                unpack(archive, path, self._scratch, public_url(url))
                os.unlink(path)
        return size

    def store(self, offered: list[tuple[str, str]]) -> None:
        self._each_method([Move(*pair) for pair in offered], lambda method, moves: method.store(moves))

    def delete(self, urls: list[str]) -> None:
        self._each_method([Move(url, "") for url in urls], lambda method, moves: method.delete(moves))

    def digest(self, path: str) -> str:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def _wanted(self, index: int, url: str, name: str) -> _Wanted:
        digest = found[1].lower() if (found := _DIGEST.search(url)) else ""
        scheme, _, rest = _DIGEST.sub("", url).partition("://")
        if "#sha256=" in rest:
            raise TransferError(f"in {public_url(url)}, #sha256= needs 64 hexadecimal digits", errno.EINVAL)
        carrier, _, archive = scheme.lower().rpartition("+")
        if carrier and archive in ARCHIVES:
            return _Wanted(
                Move(f"{carrier}://{rest}", f"{self._scratch}/_condor_archive.{index}"), archive, digest
            )
        path = f"{self._scratch}/{checked_name(name)}"
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return _Wanted(Move(f"{scheme}://{rest}", path), "", digest)

    def _each_method(self, moves: list[Move], act: Callable[[Method, list[Move]], None]) -> None:
        by_scheme = defaultdict(list)
        for move in moves:
            by_scheme[move.url.partition("://")[0].lower()].append(move)
        for scheme, group in by_scheme.items():
            act(self._method(scheme), group)

    def _method(self, scheme: str) -> Method:
        name = scheme.rpartition("+")[2]
        if (path := job_plugins(self._job).get(name)) is not None:
            inside = self._job.get_bool("PreserveRelativePaths", False) and not path.startswith("/")
            path = os.path.join(self._scratch, path if inside else base_name(path))
            os.chmod(path, os.stat(path).st_mode | 0o500)
            return self._plugin(plugins.Program(path, many_files=True))
        if name in self._machine_plugins:
            return self._plugin(self._machine_plugins[name])
        if scheme == "file":
            return local.LocalFiles()
        with own_ids():
            if scheme in _BUILT_IN:
                from kuntur.transfer.urls.web import Web

                patience = self._config.get_float("URL_TRANSFER_STALL_TIMEOUT")
                return Web(self._retries, patience, self._cache, self._digests)
            if importlib.util.find_spec("fsspec") is not None:
                from kuntur.transfer.urls import filesystems

                if filesystems.is_installed(scheme):
                    return filesystems.FileSystems(self._retries, self._environment())
        cause = f"this machine cannot transfer {scheme}:// URLs. It needs a plugin, or fsspec's package"
        raise TransferError(cause, errno.EPROTONOSUPPORT, blame="machine", retry=True)

    @functools.cached_property
    def _machine_plugins(self) -> dict[str, plugins.Program]:
        return plugins.machine_plugins(self._config)

    def _plugin(self, program: plugins.Program) -> Method:
        lifetime = self._config.get_float("MAX_FILE_TRANSFER_PLUGIN_LIFETIME")
        return plugins.Plugin(program, self._scratch, self._environment(), lifetime, self._retries)

    def _environment(self) -> dict[str, str]:
        """The machine's proxies and the job's own variables, but none of the daemon's secrets."""
        kept = {
            name: text
            for name, text in os.environ.items()
            if name.lower().endswith("_proxy") or name == "PATH"
        }
        own = {
            "HOME": self._scratch,
            "_CONDOR_SCRATCH_DIR": self._scratch,
            "_CONDOR_JOB_AD": f"{self._scratch}/.job.ad",
            "_CONDOR_MACHINE_AD": f"{self._scratch}/.machine.ad",
        }
        job = job_environment(self._job).items()
        return kept | own | {name: text.replace("$$(CondorScratchDir)", self._scratch) for name, text in job}

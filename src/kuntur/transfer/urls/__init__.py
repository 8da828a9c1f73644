"""Transfers between a scratch folder and URLs.

They run in a forked child. So the starter stays small and responsive whatever a library or a plugin
does, and an aborted transfer is simply killed.
"""

from __future__ import annotations

import errno
import gc
import itertools
import json
import os
import select
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn

from kuntur.classad import quote
from kuntur.errors import KunturError
from kuntur.transfer.errors import TransferError, scratch_error
from kuntur.transfer.identity import needed_descriptors, own_ids
from kuntur.transfer.watch import Watch

if TYPE_CHECKING:
    from kuntur.classad import AdText, ClassAd
    from kuntur.config import Config
    from kuntur.transfer.cache import Cache
    from kuntur.transfer.urls.router import Router

_TIDY_SECONDS = 1.0


def capabilities(config: Config) -> AdText:
    """What a slot's ad says about transfers. It runs the machine's plugins, to ask what they serve."""

    def methods() -> list[str]:
        with own_ids():
            from kuntur.transfer.urls.router import available_methods
        return available_methods(config)

    ad = {"HasFileTransfer": "true", "HasSelfCheckpointTransfers": "true"}
    if config.get_bool("ENABLE_URL_TRANSFERS"):
        ad["HasJobTransferPlugins"] = "true"
        ad["HasFileTransferPluginMethods"] = quote(",".join(in_child(Watch(), methods)))
    return ad


class Urls:
    def __init__(self, config: Config, job: ClassAd, scratch: str, cache: Cache, watch: Watch) -> None:
        self._config = config
        self._job = job
        self._scratch = scratch
        self._cache = cache
        self._watch = watch

    def fetch(self, wanted: list[tuple[str, str]]) -> int:
        """Each URL to its name in the scratch folder. Gives the bytes fetched."""
        return int(self._run(lambda router: router.fetch(wanted)))

    def store(self, offered: list[tuple[str, str]]) -> None:
        """Each URL from its path."""
        self._run(lambda router: router.store(offered))

    def delete(self, urls: list[str]) -> None:
        """Where the scheme has a way to."""
        self._run(lambda router: router.delete(urls))

    def digests(self, paths: list[str]) -> list[str]:
        return list(self._run(lambda router: [router.digest(path) for path in paths]))

    def _run(self, work: Callable[[Router], object]) -> Any:
        def run() -> object:
            self._watch.detach()
            with own_ids():
                from kuntur.transfer.urls.router import Router
            return work(Router(self._config, self._job, self._scratch, self._cache))

        return in_child(self._watch, run)


def in_child(watch: Watch, work: Callable[[], object]) -> Any:
    """What `work` gives, as JSON carries it. Nothing that it started outlives the call."""
    ours, theirs = os.pipe()
    try:
        try:
            if (child := os.fork()) == 0:
                _be_child(theirs, work)
        except OSError as error:
            raise TransferError(
                f"cannot start a transfer: {error.strerror}", blame="machine", retry=True
            ) from error
        finally:
            os.close(theirs)
        text = b""
        try:
            while not text.endswith(b"\n"):
                if watch.wait(ours, select.POLLIN, 3600):
                    if not (data := os.read(ours, 1 << 20)):
                        break
                    text += data
        finally:
            _end(child, ours, finished=text.endswith(b"\n"))
    finally:
        os.close(ours)
    if not text.endswith(b"\n"):
        raise TransferError(
            "the process that transfers URLs was killed", errno.ECHILD, blame="machine", retry=True
        )
    if "failure" in (reply := json.loads(text)):
        raise TransferError.from_record(reply)
    return reply["result"]


def _be_child(pipe: int, work: Callable[[], object]) -> NoReturn:
    try:
        os.setsid()
        gc.freeze()  # or the parent's garbage would close descriptors that have new uses
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that temporary files are removed
        kept = sorted([2, pipe, *needed_descriptors(), os.sysconf("SC_OPEN_MAX")])
        for below, above in itertools.pairwise(kept):
            os.closerange(below + 1, above)
        try:
            reply = {"result": work()}
        except TransferError as error:
            reply = error.record()
        except OSError as error:
            reply = scratch_error(f"use {error.filename or 'the scratch folder'}", error).record()
        except KunturError as error:
            reply = TransferError(str(error), blame="machine", retry=True).record()
        except Exception as error:
            reply = TransferError(f"{type(error).__name__}: {error}").record()
        with open(pipe, "w") as file:
            file.write(json.dumps(reply) + "\n")
    finally:
        os._exit(0)


def _end(child: int, pipe: int, *, finished: bool) -> None:
    with own_ids():
        if not finished:
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGTERM)
            Watch().wait(pipe, select.POLLIN, _TIDY_SECONDS)
        for kill in (os.kill, os.killpg):
            with suppress(ProcessLookupError):
                kill(child, signal.SIGKILL)
    with suppress(ChildProcessError):
        os.waitpid(child, 0)

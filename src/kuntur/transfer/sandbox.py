"""The files of one run, as its starter sees them."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from kuntur.jobs.codes import HoldCode
from kuntur.transfer import inbound, outbound, remote_checkpoint
from kuntur.transfer.cache import Cache
from kuntur.transfer.conversation import Conversation
from kuntur.transfer.errors import TransferError, scratch_error
from kuntur.transfer.input_links import link_listed_paths
from kuntur.transfer.landing import create
from kuntur.transfer.listing import Found, open_file
from kuntur.transfer.outputs import Outputs
from kuntur.transfer.rules import (
    CAPTURES,
    NULL,
    JobFiles,
    base_name,
    capture_target,
    is_url,
    output_occasion,
    split_list,
)
from kuntur.transfer.session import Session
from kuntur.transfer.urls import Urls
from kuntur.transfer.watch import Watch

if TYPE_CHECKING:
    from kuntur.classad import ClassAd
    from kuntur.client.connection import Endpoint
    from kuntur.config import Config

LONG_CAPTURE_BYTES = 4 << 20
CAPTURE_END_BYTES = 256 << 10


class Transfers:
    """What a starter keeps from job to job. See Watch for `descriptor` and `attend`."""

    def __init__(
        self, config: Config, cache_folder: str, descriptor: int | None, attend: Callable[[], None]
    ) -> None:
        self._config = config
        self._cache_folder = cache_folder
        self._cache_bytes = config.get_int("TRANSFER_CACHE_MB") << 20
        self._patience = config.get_float("TRANSFER_STALL_TIMEOUT")
        self._watch = Watch(descriptor, attend)
        self._conversation: Conversation | None = None
        self._schedd = ""

    def sandbox(self, job: ClassAd, scratch: str, schedd: Endpoint, ticket: str) -> Sandbox:
        identity = f"{schedd.address}\0{schedd.fingerprint}"
        if self._conversation is None or identity != self._schedd:
            self.close()
            self._conversation, self._schedd = Conversation(schedd, self._watch), identity
        scope = f"{identity}\0{job.text('Owner')}\0{job.text('User')}"
        cache = Cache(self._cache_folder, self._cache_bytes, scope, self._watch)
        session = Session(self._conversation, ticket, self._watch, self._patience)
        return Sandbox(job, scratch, session, cache, Urls(self._config, job, scratch, cache, self._watch))

    def close(self) -> None:
        if self._conversation is not None:
            self._conversation.close()


class Sandbox:
    def __init__(self, job: ClassAd, scratch: str, session: Session, cache: Cache, urls: Urls) -> None:
        self.bytes_in = 0
        self.bytes_out = 0
        self.captures_returned = False
        self.folder_patience: Callable[[], float] = lambda: 0.0  # see Session.wait_for_folder
        self.left_behind: tuple[str, ...] = ()
        self._job = job
        self._scratch = scratch
        self._session = session
        self._cache = cache
        self._urls = urls
        self._rules = rules = JobFiles.of(job)
        self._outputs = Outputs(rules, scratch, session.tick)
        self._streams = [outbound.Stream(session, scratch, name) for name in rules.streamed]
        self._stored: remote_checkpoint.Manifest | None = None
        self.streams = bool(self._streams)
        self.executable = self._arrived(rules.executable) or job.get_str("Cmd", "")
        self.stdin = self._arrived(rules.stdin) or self._in_place("In")

    def capture(self, attribute: str) -> str:
        """The file to append to for "Out", "Err", "SetupOut" and so on."""
        path = capture_target(self._job, attribute, self._rules.remaps)
        if self._rules.captures.get(CAPTURES[attribute]) == path:
            return f"{self._scratch}/{CAPTURES[attribute]}"
        for name, destination in self._rules.captures.items():
            if destination == path:
                return f"{self._scratch}/{name}"
        return self._in_place(attribute)

    def stage_in(self) -> None:
        rules = self._rules
        with self._failing_as(HoldCode.INPUT_TRANSFER, "Transfer input files"):
            if rules.input_items():
                _, self.bytes_in = inbound.receive(self._session, self._cache, self._scratch, "input")
            if urls := rules.input_urls():
                self.bytes_in += self._urls.fetch([(url, base_name(url)) for url in urls])
            if rules.inputs and rules.returns_folders and not rules.preserve_paths:
                arguments = self._job.get_str("Arguments", "") or self._job.get_str("Args", "")
                link_listed_paths(rules, self._scratch, arguments, self._arrived(rules.executable))
            self._outputs.note_start()
            if rules.keeps_state:
                self._restore_checkpoint()
            if rules.executable:
                os.chmod(self.executable, os.stat(self.executable).st_mode | 0o555)

    def stream(self) -> None:
        """What fails here is tried again next time, and reported by the last delivery."""
        for stream in self._streams:
            stream.send_news()

    def save_checkpoint(self) -> None:
        listed = self._job.get_str("TransferCheckpoint", None)
        with self._failing_as(HoldCode.CHECKPOINT_FAILED, "Transfer checkpoint files"):
            files, failure = self._outputs.select(
                self._rules.outputs if listed is None else split_list(listed), in_place=True
            )
            if failure is not None:
                raise failure
            self._store(files)

    def evicted(self) -> None:
        """A job with its own checkpoints keeps the last of those, since a later state may be half written."""
        if output_occasion(self._job) != "ON_EXIT_OR_EVICT" or "SuccessCheckpointExitCode" in self._job:
            self.stream()
            return
        with self._failing_as(HoldCode.OUTPUT_TRANSFER, "Transfer output files"):
            files, failure = self._outputs.select(self._rules.outputs, in_place=True)
            if failure is not None and not failure.missing:
                raise failure
            self._store(files)

    def stage_out(self, succeeded: bool) -> None:
        if not succeeded and output_occasion(self._job) == "ON_SUCCESS":
            self.return_captures()
            return
        with self._failing_as(HoldCode.OUTPUT_TRANSFER, "Transfer output files"):
            files, failure = self._outputs.select(self._rules.outputs)
            self.left_behind = tuple(self._outputs.left_behind)
            self._deliver(files)
            if failure is not None:
                raise failure

    def return_captures(self) -> None:
        """For a run that failed or was stopped. Time may be short, so the end of a long file goes ahead."""
        with self._failing_as(HoldCode.OUTPUT_TRANSFER, "Transfer output files"):
            if any(found.size > LONG_CAPTURE_BYTES for found in self._outputs.captures()):
                self._send_ends(LONG_CAPTURE_BYTES)
            self._deliver([])

    def _deliver(self, files: list[Found]) -> None:
        """Captures go first, shortest foremost, so that they arrive even if another file cannot."""
        for stream in self._streams:
            self._session.wait_for_folder(stream.finish, self.folder_patience)
            self.bytes_out += stream.offset
        try:
            self._send([*_by_size(self._outputs.captures()), *files])
        except TransferError as error:
            if error.hold_code == HoldCode.OUTPUT_TOO_LARGE and files:
                self._deliver([])  # to learn whether the captures alone are over the limit
            elif error.hold_code == HoldCode.OUTPUT_TOO_LARGE:
                self._send_ends(CAPTURE_END_BYTES)
            raise
        self.captures_returned = True

    def _send_ends(self, longest: int) -> None:
        """The captures, with only the ends of those over `longest` bytes. A failure here hides no other."""
        with suppress(OSError, TransferError):
            captures = self._outputs.captures()
            self._send(_by_size(_end_of(found) if found.size > longest else found for found in captures))

    def _send(self, files: list[Found]) -> None:
        home, away = [], []
        for found in files:
            if found.name in self._rules.streamed:
                continue
            if not is_url(destination := self._rules.destination(found.name)):
                home.append(found)
            elif not found.is_folder:
                away.append((destination, found.path if os.path.exists(found.path) else NULL))
            self.bytes_out += found.size
        if home:
            deliver = partial(outbound.deliver, self._session, "output", home)
            self._session.wait_for_folder(deliver, self.folder_patience)
        if away:
            self._urls.store(away)

    def _store(self, files: list[Found]) -> None:
        self.stream()
        files = [*self._outputs.captures(), *files]
        self.bytes_out += sum(found.size for found in files)
        if not (destination := self._job.get_str("CheckpointDestination", "")):
            outbound.deliver(self._session, "checkpoint", files)
            return
        manifest = remote_checkpoint.store(self._urls, self._job, destination, files)
        with remote_checkpoint.as_file(manifest, self._scratch) as pointer:
            outbound.deliver(self._session, "checkpoint", [pointer])
        previous, self._stored = self._stored, manifest
        if previous is not None:
            remote_checkpoint.remove(self._urls, previous)

    def _restore_checkpoint(self) -> None:
        names, size = inbound.receive(self._session, self._cache, self._scratch, "checkpoint")
        if remote_checkpoint.POINTER in names:
            self._stored, size = remote_checkpoint.restore(self._urls, self._scratch)
        self.bytes_in += size

    def _arrived(self, path: str) -> str:
        return f"{self._scratch}/{base_name(path)}" if path else ""

    def _in_place(self, attribute: str) -> str:
        return os.path.join(self._scratch, self._job.get_str(attribute, "") or NULL)

    @contextmanager
    def _failing_as(self, hold_code: HoldCode, what: str) -> Iterator[None]:
        """Scripts look for HTCondor's opening words in a hold reason."""
        try:
            try:
                yield
            except OSError as error:
                raise scratch_error(
                    f"use {os.path.basename(error.filename or self._scratch)}", error
                ) from error
            except ValueError as error:  # a NUL in a path, for one
                raise TransferError(f"a file name cannot be used: {error}", errno.EINVAL) from error
        except TransferError as error:
            error.hold_code = error.hold_code or int(hold_code)
            error.cause = f"{what} failure: {error.cause}"
            raise


def _by_size(files: Iterable[Found]) -> list[Found]:
    return sorted(files, key=lambda found: found.size)


def _end_of(capture: Found) -> Found:
    """A copy of its end, which says that it is one."""
    skipped, path = capture.size - CAPTURE_END_BYTES, f"{capture.path}.end"
    with open(open_file(capture.path)[0], "rb") as whole, open(create(path, 0o600), "wb") as end:
        whole.seek(skipped)
        note = f"[Kuntur: the first {skipped} bytes of this file have not come back]\n"
        size = end.write(note.encode() + whole.read(CAPTURE_END_BYTES))
    return capture._replace(path=path, size=size)

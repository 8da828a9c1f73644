"""Orders that write a user's files. The sender offers names, and the job's ad decides where they land."""

from __future__ import annotations

import errno
import os
import threading
from collections.abc import Callable
from contextlib import suppress

from kuntur.durable import sync_folder
from kuntur.jobs.codes import HoldCode
from kuntur.transfer.errors import Damaged, Record, TransferError, file_error
from kuntur.transfer.frames import FrameReader, field
from kuntur.transfer.landing import Landing, write_all
from kuntur.transfer.listing import MAX_FILES, too_many_files
from kuntur.transfer.rules import JobFiles, checked_name, is_url
from kuntur.transfer.worker import spool
from kuntur.transfer.worker.channel import Exchange


class Upload:
    """What has arrived so far. It outlives a cut connection, until the run resumes it or ends."""

    def __init__(self, order: Record, name: object, staged_folder: str = "") -> None:
        self.name = name
        self.staged_folder = staged_folder
        self.landing = Landing(order["token"], order["umask"])
        self.lock = threading.Lock()
        self.done = 0
        self.size = 0

    def receive(self, reader: FrameReader, place: Callable[[str, bool], str], limit_mb: int = -1) -> None:
        while "name" in (header := reader.record()):
            size, offset, mode = field(header, "size"), field(header, "offset"), field(header, "mode") & 0o777
            path = place(checked_name(header["name"]), bool(header.get("folder")))
            if self.done >= MAX_FILES:
                raise too_many_files()
            if 0 <= limit_mb << 20 < self.size + size:
                cause = f"with {header['name']} the outputs exceed max_transfer_output_mb = {limit_mb}"
                raise TransferError(cause, errno.EFBIG, hold_code=HoldCode.OUTPUT_TOO_LARGE)
            if header.get("folder"):
                self.landing.folder(path, mode)
            elif "same_as" in header and self.name is None:
                self._link(header["same_as"], path)
            else:
                self.landing.file(path, mode, size, reader.blocks(size - offset), offset)
            self.done, self.size = self.done + 1, self.size + size

    def discard(self) -> None:
        self.landing.discard()
        if self.staged_folder:
            spool.remove(self.staged_folder)

    def _link(self, other: object, path: str) -> None:
        """Jobs that are spooled together share one copy of an input."""
        self.landing.folder(os.path.dirname(path))
        with suppress(FileNotFoundError):
            os.unlink(path)
        os.link(checked_name(other), path)


class Receiver:
    def __init__(self) -> None:
        self._uploads: dict[str, Upload] = {}  # by the run's token

    def output(self, exchange: Exchange) -> Record:
        """Files that are whole are kept even if a later one fails: stderr may say why it did."""
        upload = self._resume(exchange)
        with upload.lock:
            failure = None
            try:
                upload.receive(exchange.reader, _output_placer(exchange.order), exchange.order["limit_mb"])
            except TransferError as error:
                failure = error
            exchange.await_commit()
            self._uploads.pop(exchange.order["token"], None)
            upload.landing.commit()
        if failure is not None:
            raise failure
        exchange.writer.record({})
        return {}

    def checkpoint(self, exchange: Exchange) -> Record:
        job, token = exchange.order["job"], exchange.order["token"]
        folder = spool.staged_checkpoint(job, token)
        upload = self._resume(exchange, folder)
        with upload.lock:
            try:
                upload.landing.folder(folder)
                upload.receive(exchange.reader, lambda name, _: f"{folder}/{name}")
                upload.landing.commit()
                exchange.await_commit()
                self._uploads.pop(token, None)
                number = spool.promote_checkpoint(job, folder)
            except (TransferError, OSError) as error:
                self._uploads.pop(token, None)
                upload.discard()
                raise _in_spool(error) from error
        exchange.writer.record({})
        return {"checkpoint": number}

    def spool_input(self, exchange: Exchange) -> Record:
        job, token = exchange.order["job"], exchange.order["token"]
        folder = f"{job}/input.{token}.part"
        upload = Upload(exchange.order, None, folder)
        try:
            exchange.reader.record()
            upload.landing.folder(folder)
            upload.receive(exchange.reader, lambda name, _: f"{folder}/{name}")
            upload.landing.commit()
            sync_folder(folder)
            exchange.await_commit()
            spool.remove(f"{job}/input")
            os.rename(folder, f"{job}/input")
            sync_folder(job)
        except (TransferError, OSError) as error:
            raise _in_spool(error) from error
        finally:
            upload.discard()
        exchange.writer.record({})
        return {"done": True}

    def progress(self, exchange: Exchange) -> Record:
        name = exchange.reader.record().get("upload")
        upload = self._uploads.get(exchange.order["token"])
        if upload is None or upload.name != name:
            exchange.writer.record({})
            return {}
        with upload.lock:  # the request that was cut may still be writing what it had
            exchange.writer.record({"done": upload.done, "offset": upload.landing.partial_bytes})
        return {}

    def discard(self, exchange: Exchange) -> Record:
        self._drop(exchange.order["token"])
        return {}

    def discard_all(self) -> None:
        for upload in list(self._uploads.values()):
            upload.discard()

    def _resume(self, exchange: Exchange, staged_folder: str = "") -> Upload:
        request, token = exchange.reader.record(), exchange.order["token"]
        name = str(request.get("upload"))
        upload = self._uploads.get(token)
        if upload is None or (upload.name, upload.staged_folder) != (name, staged_folder):
            self._drop(token)
            upload = self._uploads[token] = Upload(exchange.order, name, staged_folder)
            upload.discard()  # what a worker before this one left
        if field(request, "done") != upload.done:
            raise Damaged("an upload resumed at the wrong file")
        return upload

    def _drop(self, token: str) -> None:
        if (upload := self._uploads.pop(token, None)) is not None:
            with upload.lock:
                upload.discard()


def append_stream(exchange: Exchange) -> Record:
    """Streamed output grows under its own name, since that is its purpose."""
    request, rules = exchange.reader.record(), JobFiles(*exchange.order["rules"])
    name, offset, size = request.get("name"), field(request, "offset"), field(request, "size")
    if not isinstance(name, str) or name not in rules.streamed:
        raise TransferError(f"the job does not stream {str(name)[:200]!r}", errno.EPERM)
    if 0 <= (limit_mb := exchange.order["limit_mb"]) << 20 < size:
        cause = f"{rules.captures[name]} exceeds max_transfer_output_mb = {limit_mb}"
        raise TransferError(cause, errno.EFBIG, hold_code=HoldCode.OUTPUT_TOO_LARGE)
    path = _output_placer(exchange.order)(name, False)
    umask = exchange.order["umask"]
    Landing("", umask).folder(os.path.dirname(path))
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NONBLOCK, 0o666 & ~umask)
        try:
            if (present := os.fstat(descriptor).st_size) < offset:
                size = present
            else:
                os.ftruncate(descriptor, offset)
                for block in exchange.reader.blocks(size - offset):
                    write_all(descriptor, block)
            if request.get("last"):
                os.fsync(descriptor)
                sync_folder(os.path.dirname(path))
        finally:
            os.close(descriptor)
    except OSError as error:
        raise file_error(f"write {path}", error) from error
    exchange.writer.record({"size": size})
    return {}


def _output_placer(order: Record) -> Callable[[str, bool], str]:
    rules = JobFiles(*order["rules"])
    is_output = rules.output_filter()

    def place(name: str, is_folder: bool) -> str:
        expected = name in rules.captures or is_output(name, is_folder)
        if not expected or is_url(path := rules.destination(name)):
            raise TransferError(f"{name!r} is not among the job's outputs, and is refused", errno.EPERM)
        return f"{order['job']}/output/{name}" if rules.spooled else path

    return place


def _in_spool(error: TransferError | OSError) -> TransferError:
    failure = file_error("store the files", error) if isinstance(error, OSError) else error
    return TransferError(f"in the access point's spool: {failure.cause}", failure.errno)

"""Files from the access point into a scratch folder."""

from __future__ import annotations

import os
from typing import NamedTuple

from kuntur.transfer.cache import Cache, Entry
from kuntur.transfer.errors import Record, scratch_error
from kuntur.transfer.frames import FrameReader, field
from kuntur.transfer.landing import create, write_all
from kuntur.transfer.listing import digest_of
from kuntur.transfer.rules import checked_name
from kuntur.transfer.session import Session

SLOWEST_READ_BYTES_A_SECOND = 1 << 20  # the access point is silent while it makes a digest


class Received(NamedTuple):
    names: set[str]  # at the top of the folder
    size: int


def receive(session: Session, cache: Cache, scratch: str, source: str) -> Received:
    """Fetch the job's "input" or "checkpoint". Small files come with the list, and large ones singly."""
    headers = session.persist(lambda: _receive_list(session.ask("list", {"source": source}), scratch))
    for header in headers:
        if "place" in header:
            _receive_large(session, cache, scratch, source, header)
    return Received({header["name"].partition("/")[0] for header in headers}, sum(h["size"] for h in headers))


def _receive_list(reader: FrameReader, scratch: str) -> list[Record]:
    headers: dict[str, Record] = {}
    while "name" in (header := reader.record()):
        name, mode, size = checked_name(header["name"]), field(header, "mode") & 0o777, field(header, "size")
        headers[name] = header
        try:
            if header.get("folder"):
                os.makedirs(f"{scratch}/{name}", mode | 0o700, exist_ok=True)
            elif "place" not in header:
                descriptor = create(f"{scratch}/{name}", mode | 0o400)
                try:
                    for block in reader.blocks(size):
                        write_all(descriptor, block)
                finally:
                    os.close(descriptor)
        except OSError as error:
            raise scratch_error(f"write {name}", error) from error
    return list(headers.values())


def _receive_large(session: Session, cache: Cache, scratch: str, source: str, header: Record) -> None:
    request, size, digest = {"source": source, "place": header["place"]}, header["size"], None
    patience = session.patience + size / SLOWEST_READ_BYTES_A_SECOND
    if source == "input" and cache.has_room_for(size):
        reply = session.persist(lambda: session.ask("digest", request, patience=patience).record())
        size, digest = field(reply, "size"), str(reply.get("digest"))
    try:
        target = create(f"{scratch}/{header['name']}", header["mode"] & 0o777 | 0o400)
        try:
            with cache.fill(digest, size, target) as entry:
                if entry is not None:
                    session.persist(_Download(session, request, patience, target, entry).resume)
                    entry.seal()
        finally:
            os.close(target)
    except OSError as error:
        raise scratch_error(f"write {header['name']}", error) from error


class _Download:
    def __init__(self, session: Session, request: Record, patience: float, target: int, entry: Entry) -> None:
        self._session = session
        self._request = request
        self._patience = patience
        self._target = target
        self._entry = entry
        self._offset = 0

    def resume(self) -> None:
        so_far = {"offset": self._offset, "digest": digest_of(self._target, self._offset, self._session.tick)}
        patience = self._patience if self._offset else None  # the other end reads that far again
        reader = self._session.ask("file", self._request | so_far, patience=patience)
        header = reader.record()
        self._offset = field(header, "offset")  # 0 if the file changed
        if self._offset or os.fstat(self._target).st_size:  # ext4 flushes a truncated file when it is closed
            os.ftruncate(self._target, self._offset)
        os.lseek(self._target, self._offset, os.SEEK_SET)
        for block in reader.blocks(field(header, "size") - self._offset):
            write_all(self._target, block)
            self._entry.write(self._offset, block)
            self._offset += len(block)

"""Files from the access point into a scratch folder."""

from __future__ import annotations

import os
from typing import NamedTuple

from kuntur.transfer.cache import Cache, Entry
from kuntur.transfer.errors import Record, scratch_error
from kuntur.transfer.frames import FrameReader, field
from kuntur.transfer.landing import create, write_all
from kuntur.transfer.rules import checked_name
from kuntur.transfer.session import Session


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
    try:
        target = create(f"{scratch}/{header['name']}", header["mode"] & 0o777 | 0o400)
        try:
            with cache.fill(header.get("version"), header["size"], target) as entry:
                if entry is not None:
                    session.persist(_Download(session, source, header, target, entry).resume)
        finally:
            os.close(target)
    except OSError as error:
        raise scratch_error(f"write {header['name']}", error) from error


class _Download:
    def __init__(self, session: Session, source: str, header: Record, target: int, entry: Entry) -> None:
        self._session = session
        self._request = {"source": source, "place": header["place"]}
        self._listed_version = header.get("version")
        self._target = target
        self._entry = entry
        self._version = None
        self._offset = 0

    def resume(self) -> None:
        reader = self._session.ask("file", self._request | {"version": self._version, "offset": self._offset})
        header = reader.record()
        self._version, self._offset = header.get("version"), field(header, "offset")  # 0 if the file changed
        if self._offset or os.fstat(self._target).st_size:  # ext4 flushes a truncated file when it is closed
            os.ftruncate(self._target, self._offset)
        os.lseek(self._target, self._offset, os.SEEK_SET)
        for block in reader.blocks(field(header, "size") - self._offset):
            write_all(self._target, block)
            self._entry.write(self._offset, block)
            self._offset += len(block)
        if reader.record().get("version") == self._version == self._listed_version:
            self._entry.seal()

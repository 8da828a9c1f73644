"""Orders that read a user's files."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

from kuntur.jobs.codes import HoldCode
from kuntur.transfer import listing
from kuntur.transfer.errors import Damaged, Record, TransferError, file_error
from kuntur.transfer.frames import field
from kuntur.transfer.rules import Item, JobFiles, checked_name
from kuntur.transfer.worker import spool
from kuntur.transfer.worker.channel import Exchange
from kuntur.transfer.worker.digests import Digests

SMALL_BYTES = 64 << 10  # up to here, asking the cache would cost more than sending

_digests = Digests()


def send_list(exchange: Exchange) -> Record:
    source = exchange.reader.record().get("source")
    items = _items(exchange.order, source)
    found = list(listing.walk_all(items))
    if source == "input":
        _check_size(sum(file.size for _, file in found), exchange.order["limit_mb"])
    for index, file in found:
        if file.size <= SMALL_BYTES:
            listing.send(exchange.writer, file)
            continue
        place = [index, file.path.removeprefix(items[index].path).lstrip("/")]
        exchange.writer.record(file.header() | {"place": place})
    exchange.writer.record({})
    return {}


def send_digest(exchange: Exchange) -> Record:
    with _opened(exchange) as (_, _, descriptor, status):
        exchange.writer.record({"digest": _digests.of(descriptor, status), "size": status.st_size})
    return {}


def send_file(exchange: Exchange) -> Record:
    """It goes on from an offset only if what was sent before is still how the file begins."""
    with _opened(exchange) as (request, path, descriptor, status):
        offset = field(request, "offset")
        if offset and listing.digest_of(descriptor, offset) != request.get("digest"):
            offset = 0
        exchange.writer.record({"offset": offset, "size": status.st_size})
        listing.send_blocks(exchange.writer, descriptor, path, offset, status.st_size)
    return {}


@contextmanager
def _opened(exchange: Exchange) -> Iterator[tuple[Record, str, int, os.stat_result]]:
    request = exchange.reader.record()
    path = _resolve(_items(exchange.order, request.get("source")), request.get("place"))
    descriptor, status = listing.open_file(path)
    try:
        yield request, path, descriptor, status
    except OSError as error:
        raise file_error(f"read {path}", error) from error
    finally:
        os.close(descriptor)


def send_spooled_output(exchange: Exchange) -> Record:
    folder = f"{exchange.order['job']}/output"
    if os.path.isdir(folder):
        for found in listing.walk(Item(folder, "")):
            listing.send(exchange.writer, found)
    exchange.writer.record({})
    return {"done": True}


def _items(order: Record, source: object) -> list[Item]:
    rules = JobFiles(*order["rules"])
    if source == "checkpoint":
        folder = spool.latest_checkpoint(order["job"])
        return [Item(folder, "")] if folder else []
    return [Item(f"{order['job']}/input", "")] if rules.spooled else rules.input_items()


def _resolve(items: list[Item], place: object) -> str:
    """The path of a file that the list would have named, and of no other."""
    match place:
        case [int(index), str(inner)] if 0 <= index < len(items):
            root = items[index].path
        case _:
            raise Damaged("the request names no input")
    if not inner:
        return root
    path = os.path.join(root, checked_name(inner))
    if os.path.realpath(os.path.dirname(path)) != os.path.dirname(
        os.path.join(os.path.realpath(root), inner)
    ):
        raise TransferError(f"{path} is not among the job's inputs", errno.EPERM)
    return path


def _check_size(size: int, limit_mb: int) -> None:
    if 0 <= limit_mb << 20 < size:
        cause = f"the inputs take {size / 2**20:.1f} MiB, over max_transfer_input_mb = {limit_mb}"
        raise TransferError(cause, errno.EFBIG, hold_code=HoldCode.INPUT_TOO_LARGE)

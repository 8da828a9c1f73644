"""The exchanges that spool jobs' inputs and fetch their outputs, recoded as they flow.

The schedd's workers write and read the files, as the job's owner, and confine their names.
"""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from typing import Protocol

from kuntur.cedar.connection import PATIENCE_SECONDS, Connection
from kuntur.cedar.frames import Malformed
from kuntur.cedar.requests import selection_of
from kuntur.cedar.values import ad_of, from_wire
from kuntur.cedar.visitor import Visitor, one_line
from kuntur.classad import ClassAd
from kuntur.errors import KunturError
from kuntur.transfer.errors import Record
from kuntur.transfer.frames import BLOCK_BYTES, FrameSplitter, FrameWriter, field
from kuntur.transfer.rules import JobFiles, base_name, checked_name
from kuntur.wire.access import Caller

MAX_JOBS = 1_000_000
CHUNK_BYTES = 1 << 18
END, FILE, FOLDER = 0, 1, 6
EMPTY_FILE = 666
GO_AHEAD_ALWAYS = 2
OLD_EXECUTABLE_NAME = "condor_exec.exe"
_NOT_SERVED = {2: "per-file encryption", 3: "per-file encryption", 4: "X.509 delegation", 5: "a URL"}


class Spool(Protocol):
    """The bytes are frames of kuntur.transfer.frames."""

    async def take_input(self, caller: Caller, job: str, frames: AsyncIterator[bytes]) -> None: ...

    async def give_output(
        self, caller: Caller, job: str, take: Callable[[bytes], Awaitable[None]]
    ) -> None: ...

    async def confirm_output(self, caller: Caller, job: str) -> None: ...


async def take_inputs(spool: Spool, visitor: Visitor) -> None:
    connection = visitor.connection
    opening = await connection.receive()
    _, count = opening.string(), opening.count(MAX_JOBS, "jobs")
    listing = await connection.receive()
    for name in [f"{listing.integer()}.{listing.integer()}" for _ in range(count)]:
        if not (found := await _jobs(visitor, ids=[name], projection=["Cmd"])):
            raise KunturError(f"job {name} is not in the queue")
        executable = base_name(found[0].get_str("Cmd", ""))
        async with (
            await visitor.server.take_turn("spool", visitor.caller),
            aclosing(_receive_files(connection, executable)) as frames,
        ):
            await spool.take_input(visitor.caller, name, frames)
        connection.send(ad_of(Result=0))
    connection.send(1)


async def give_outputs(spool: Spool, visitor: Visitor) -> None:
    connection = visitor.connection
    opening = await connection.receive()
    _, constraint = opening.string(), from_wire("the constraint", opening.string())
    selection = selection_of(f"StageInFinish > 0 && ({constraint})")
    names = [_name(job) for job in await _jobs(visitor, **selection, projection=["ProcId"], limit=MAX_JOBS)]
    connection.send(len(names))
    for name in names:
        if not (found := await _jobs(visitor, ids=[name])):
            raise KunturError(f"job {name} left the queue while its files were being fetched")
        async with await visitor.server.take_turn("retrieve", visitor.caller):
            sender = _Sender(connection, found[0])
            await spool.give_output(visitor.caller, name, sender.take)
            await sender.finish()
    if (await connection.receive()).integer() == 1:
        for name in names:
            await spool.confirm_output(visitor.caller, name)


async def _jobs(visitor: Visitor, **arguments: object) -> list[ClassAd]:
    jobs = []
    async with aclosing(visitor.parts("jobs", **arguments)) as parts:
        async for part in parts:
            shared = {key: ClassAd(ad) for key, ad in part["shared"].items()}
            jobs += [ClassAd(own, shared[key]) for key, own in part["jobs"]]
    return jobs


def _name(job: ClassAd) -> str:
    return f"{job.get_int('ClusterId')}.{job.get_int('ProcId')}"


async def _receive_files(connection: Connection, executable: str) -> AsyncGenerator[bytes, None]:
    ready: list[bytes] = []
    writer, is_first = FrameWriter(ready.append), True
    writer.record({})
    await connection.receive()  # the sandbox's size
    while kind := (await connection.receive()).integer():
        if kind not in (FILE, FOLDER):
            raise KunturError(f"Kuntur does not support {_NOT_SERVED.get(kind, f'entry {kind}')} in a spool")
        name = checked_name((await connection.receive()).string())
        if is_first:
            await connection.receive()  # how often the client wants a sign of life
            connection.send(ad_of(Result=GO_AHEAD_ALWAYS))
            connection.send(int(PATIENCE_SECONDS))
            await connection.receive()
            is_first = False
        mode = (await connection.receive()).integer() & 0o777
        size = (await connection.receive()).count(1 << 60, "bytes") if kind == FILE else 0
        name = executable if name == OLD_EXECUTABLE_NAME else name
        writer.record({"name": name, "mode": mode, "size": size, "folder": kind == FOLDER})
        if kind == FILE and not size:
            await connection.receive()
        while size:
            if not 0 < len(chunk := await connection.receive_bytes()) <= min(size, BLOCK_BYTES):
                raise Malformed(f"{name!r} is not of the size announced")
            writer.block(chunk)
            size -= len(chunk)
            while ready:
                yield ready.pop(0)
        yield b"".join(ready) + writer.take()
        ready.clear()
    await _hear_verdict(connection, "send")
    writer.record({})
    yield b"".join(ready) + writer.take()


async def _hear_verdict(connection: Connection, deed: str) -> None:
    if (verdict := (await connection.receive()).ad()).get_int("Result", -1) != 0:
        reason = one_line(KunturError(verdict.get_str("HoldReason", "it gave no reason")))
        raise KunturError(f"the client could not {deed} a job's files: {reason}")


class _Sender:
    """One job's outputs. The client places each by its name and the job's ad."""

    def __init__(self, connection: Connection, job: ClassAd) -> None:
        self._connection = connection
        self._splitter = FrameSplitter()
        self._chunk = bytearray()
        self._left = 0  # of the current file
        self._is_first = True
        rules = JobFiles.of(job)
        remaps = [f"{name}={_escaped(path)}" for name, path in rules.captures.items() if path != name]
        remaps += filter(None, [job.get_str("TransferOutputRemaps")])
        job.set("TransferOutputRemaps", ";".join(remaps))
        connection.send(job.texts())
        connection.send(1, ad_of(SandboxSize=0))

    async def take(self, data: bytes) -> None:
        for frame in self._splitter.feed(data):
            if isinstance(frame, bytes):
                self._send_block(frame)
            elif "name" in frame:
                await self._begin_entry(frame)
        await self._connection.flush()

    async def finish(self) -> None:
        self._connection.send(END)
        self._connection.send(ad_of(Result=0))
        await _hear_verdict(self._connection, "store")

    async def _begin_entry(self, header: Record) -> None:
        connection = self._connection
        connection.send(FOLDER if header.get("folder") else FILE)
        connection.send(header["name"])
        if self._is_first:
            self._is_first = False
            connection.send(int(PATIENCE_SECONDS))
            while (result := (await connection.receive()).ad().get_int("Result", -1)) == 0:
                pass
            if result != GO_AHEAD_ALWAYS:
                raise KunturError("the client does not take a job's files")
            await connection.receive()
            connection.send(ad_of(Result=GO_AHEAD_ALWAYS))
        connection.send(field(header, "mode"))
        if not header.get("folder"):
            self._left = field(header, "size")
            connection.send(self._left, CHUNK_BYTES)
            if not self._left:
                connection.send(EMPTY_FILE)

    def _send_block(self, block: bytes) -> None:
        """Each message but a file's last has to be of the announced size."""
        self._chunk += block
        while self._left and len(self._chunk) >= (size := min(self._left, CHUNK_BYTES)):
            self._connection.stream.send(bytes(self._chunk[:size]))
            del self._chunk[:size]
            self._left -= size


def _escaped(path: str) -> str:
    return path.replace("=", "\\=").replace(";", "\\;")

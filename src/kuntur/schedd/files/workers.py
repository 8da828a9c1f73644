"""The worker processes, one for each user, started when wanted and let go when idle."""

from __future__ import annotations

import asyncio
import errno
import json
import os
import socket
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from kuntur.schedd.files.channel import Channel
from kuntur.transfer.errors import Record
from kuntur.transfer.worker.channel import Kind, packet

IDLE_SECONDS = 300.0
EXIT_SECONDS = 4.0
MAX_IDLE_CHANNELS = 16


class Worker:
    def __init__(self, owner: str, folder: str) -> None:
        self.users = 0  # requests under way
        self.used = True  # since the last look for idle workers
        self.ended = asyncio.Event()
        self._idle: list[Channel] = []
        self._control, theirs = socket.socketpair()
        self._control.setblocking(False)
        with theirs:
            # -P, since the schedd's folder is no place to import from
            command = [
                sys.executable,
                "-P",
                "-m",
                "kuntur.transfer.worker",
                owner,
                os.path.join(folder, owner),
            ]
            self._process = subprocess.Popen(command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL)
        self.retired = False
        asyncio.get_running_loop().add_reader(self._control, self._on_exit)

    async def take(self) -> Channel:
        while self._idle:
            if not (channel := self._idle.pop()).closed:
                return channel
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                socket.send_fds(self._control, [b"."], [theirs.fileno()])
            except OSError:
                ours.close()
                raise
        return (await asyncio.get_running_loop().create_unix_connection(Channel, sock=ours))[1]

    def give_back(self, channel: Channel) -> None:
        if self.retired or len(self._idle) >= MAX_IDLE_CHANNELS:
            channel.close()
        else:
            self._idle.append(channel)

    def retire(self) -> None:
        """At the end of its socket, the worker tidies up and exits."""
        if not self.retired:
            self.retired = True
            self._control.shutdown(socket.SHUT_WR)
            while self._idle:
                self._idle.pop().close()

    def kill(self) -> None:
        self._process.kill()

    def _on_exit(self) -> None:
        self.retire()
        asyncio.get_running_loop().remove_reader(self._control)
        self._control.close()
        self._reap()

    def _reap(self) -> None:
        """Its descriptors close a moment before it can be waited for."""
        if self._process.poll() is None:
            asyncio.get_running_loop().call_later(0.005, self._reap)
        else:
            self.ended.set()


class Workers:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._workers: dict[str, Worker] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._closed = False

    def get(self, owner: str) -> Worker:
        worker = self._workers.get(owner)
        if self._closed:
            raise ConnectionAbortedError(errno.ECONNABORTED, "the schedd is stopping")
        if worker is None or worker.retired:
            if owner in ("", ".", "..") or "/" in owner or "\0" in owner:
                raise OSError(errno.EINVAL, f"{owner!r} is not a user's name")
            worker = self._workers[owner] = Worker(owner, self._folder)
            self._arm()
        worker.used = True
        return worker

    @asynccontextmanager
    async def channel(self, owner: str) -> AsyncIterator[Channel]:
        """It is used again, unless the block fails in the middle of an order."""
        worker = self.get(owner)
        worker.users += 1
        try:
            channel = await worker.take()
            try:
                yield channel
            except BaseException:
                channel.close()
                raise
            worker.give_back(channel)
        finally:
            worker.users -= 1

    async def call(self, owner: str, order: Record) -> Record:
        """An order with no body."""
        async with self.channel(owner) as channel:
            channel.write(packet(Kind.ORDER, json.dumps(order).encode()) + packet(Kind.END))
            while (reply := await channel.receive())[0] != Kind.END:
                pass
        return self.result(owner, reply[1])

    def result(self, owner: str, payload: bytes) -> Record:
        result: Record = json.loads(payload)
        if result.get("unfit") and (worker := self._workers.get(owner)) and not worker.users:
            worker.retire()  # the account, or room in the spool, may be there next time
        return result

    async def close(self) -> None:
        self._closed = True
        if self._timer is not None:
            self._timer.cancel()
        for worker in self._workers.values():
            worker.retire()
        try:
            async with asyncio.timeout(EXIT_SECONDS):
                for worker in self._workers.values():
                    await worker.ended.wait()
        except TimeoutError:
            for worker in self._workers.values():
                worker.kill()

    def _arm(self) -> None:
        if self._timer is None and self._workers:
            self._timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._retire_idle)

    def _retire_idle(self) -> None:
        for owner, worker in list(self._workers.items()):
            if not worker.users and not worker.used:
                self._workers.pop(owner).retire()
            worker.used = False
        self._timer = None
        self._arm()

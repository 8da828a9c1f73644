"""The pipe between a master and one of its daemons.

The daemon sends an empty line as its heartbeat, the first once it is ready. To each RECONFIG from the
master it answers with a line that holds a Reconfigured.
"""

from __future__ import annotations

import asyncio
import os
import select
import socket
import threading
import time
from collections.abc import Callable

import msgspec

PIPE_VARIABLE = "KUNTUR_MASTER_PIPE"
RECONFIG = b"r"
HEARTBEAT_SECONDS = 3.0
_LONGEST_PROBLEM = 4000


class Reconfigured(msgspec.Struct, frozen=True):
    needs_restart: list[str] = []
    problem: str = ""  # why the old configuration stays in force


class PipeToMaster:
    def __init__(self, descriptor: int, patience: float) -> None:
        """Once the master is gone, this process has `patience` seconds to end, even if it hangs."""
        self._socket = socket.socket(fileno=descriptor)
        self._socket.set_inheritable(False)
        self._socket.setblocking(False)
        threading.Thread(target=self._end_after_master, args=(patience,), daemon=True).start()

    def attend(self, reconfigure: Callable[[], Reconfigured], on_master_gone: Callable[[], None]) -> None:
        loop = asyncio.get_running_loop()

        def listen() -> None:
            try:
                orders = self._socket.recv(256)
            except BlockingIOError:
                return
            except OSError:
                orders = b""
            if not orders:
                loop.remove_reader(self._socket.fileno())
                on_master_gone()
            elif count := orders.count(RECONFIG):
                outcome = reconfigure()
                problem = outcome.problem[:_LONGEST_PROBLEM].encode(errors="replace").decode()
                self._send(
                    (msgspec.json.encode(Reconfigured(outcome.needs_restart, problem)) + b"\n") * count
                )

        def beat() -> None:
            self._send(b"\n")
            loop.call_later(HEARTBEAT_SECONDS, beat)

        loop.add_reader(self._socket.fileno(), listen)
        beat()

    def _send(self, data: bytes) -> None:
        try:
            self._socket.send(data)
        except OSError:
            pass  # the master is frozen, or it has gone, which `listen` finds

    def _end_after_master(self, patience: float) -> None:
        poller = select.poll()
        poller.register(self._socket, select.POLLRDHUP)
        poller.poll()
        time.sleep(patience)
        os._exit(1)

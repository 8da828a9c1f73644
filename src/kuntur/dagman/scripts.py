"""Running PRE, POST and HOLD scripts. The starter of DAGMan's job ends any that outlive it."""

from __future__ import annotations

import os
import signal
import subprocess
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.dagman.effects import RunScript

CANNOT_START = 127


class Scripts:
    def __init__(self) -> None:
        self._running: dict[subprocess.Popen[bytes], RunScript] = {}
        self._ended: list[tuple[RunScript, int, str]] = []

    def start(self, order: RunScript) -> None:
        folder, script, log = order.node.folder or ".", order.script, None
        try:
            if script.debug_file:
                log = os.open(
                    os.path.join(folder, script.debug_file), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o664
                )
                heading = (
                    f"*** {time.ctime()} Node={order.node.name} Type={order.when}: {' '.join(order.words)}\n"
                )
                os.write(log, heading.encode(errors="surrogateescape"))
            stdout, stderr = (
                log if script.debug_streams in (stream, "ALL") else subprocess.DEVNULL
                for stream in ("STDOUT", "STDERR")
            )
            process = subprocess.Popen(
                order.words,
                executable=os.path.abspath(os.path.join(folder, order.words[0])),
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                process_group=0,
            )
        except OSError as error:
            place = "{}:{}".format(*script.place)
            why = f"{place}: cannot run {order.words[0]}: {error.strerror}: {error.filename}"
            self._ended.append((order, CANNOT_START, why))
        else:
            self._running[process] = order
        finally:
            if log is not None:
                os.close(log)

    def take_ended(self) -> list[tuple[RunScript, int, str]]:
        """Each with its status or minus its signal, and why it could not start."""
        ended, self._ended = self._ended, []
        for process in [process for process in self._running if process.poll() is not None]:
            ended.append((self._running.pop(process), process.returncode, ""))
        return ended

    def kill_all(self) -> None:
        for process in self._running:
            try:
                os.killpg(process.pid, signal.SIGKILL)
            except OSError:
                pass

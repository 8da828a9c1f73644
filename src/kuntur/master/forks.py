"""The first start of the standard daemons, which are forked before the master has threads or an event loop.

They share the memory of the libraries that the master has imported, and the time that took. A restart runs
the daemon afresh, and so takes up a newly installed release.
"""

from __future__ import annotations

import gc
import os
import signal
import socket
import sys
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib import import_module

from kuntur.daemon.pipe import PIPE_VARIABLE
from kuntur.master.orders import DAEMONS

# The slowest to start goes first.
FORKED = ("SCHEDD", "STARTD", "COLLECTOR", "NEGOTIATOR")
_GO = b"g"


class Fork:
    """A child that does nothing but import its daemon until `go`, and ends if `pipe` is closed first."""

    def __init__(self, pid: int, pipe: socket.socket) -> None:
        self.pid = pid
        self.pipe = pipe
        self._is_waiting = True

    def go(self) -> None:
        self._is_waiting = False
        try:
            self.pipe.send(_GO)
        except OSError:
            pass  # it has died, which its exit tells

    def dismiss(self) -> None:
        """End it unless it was started. It would otherwise outlive a refused master, by its imports."""
        if self._is_waiting:
            self._is_waiting = False
            self.pipe.close()
            with suppress(OSError):
                os.kill(self.pid, signal.SIGKILL)
                self.wait()

    def wait(self) -> int:
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


def fork_daemons(listed: Iterable[str]) -> dict[str, Fork]:
    forks: dict[str, Fork] = {}
    sys.stdout.flush()
    gc.freeze()  # so that a collection in a child copies none of the shared pages
    for name in filter(set(listed).__contains__, FORKED):
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                pid = os.fork()
            except OSError:
                ours.close()
                break  # the usual start then names the cause
            if pid == 0:
                for pipe in (ours, *(earlier.pipe for earlier in forks.values())):
                    pipe.close()
                _become(name, theirs)
        forks[name] = Fork(pid, ours)
    return forks


def _become(name: str, pipe: socket.socket) -> None:
    status = 1
    try:
        os.setpgid(0, 0)
        os.dup2(nothing := os.open(os.devnull, os.O_RDONLY), 0)
        os.close(nothing)
        _close_inherited()
        module = f"{DAEMONS[name]}.__main__"
        with suppress(Exception):  # it fails again below, where it cannot be mixed with a master's refusal
            import_module(module)
        if pipe.recv(1) == _GO:
            main: Callable[[], int] = import_module(module).main
            os.environ[PIPE_VARIABLE] = str(pipe.detach())
            status = main()
    except ConnectionError:
        pass
    except BaseException:
        sys.stderr.write(traceback.format_exc())  # in one piece, since several may fail alike
    finally:
        os._exit(status)


def _close_inherited() -> None:
    """What the master's own parent left open. Nothing that Python opens is inheritable."""
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError):
            if descriptor > 2 and os.get_inheritable(descriptor):
                os.close(descriptor)

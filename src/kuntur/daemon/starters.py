"""A daemon's side of its starters: the template that forks them, and a pipe to each."""

from __future__ import annotations

import asyncio
import itertools
import logging
import os
import socket
import sys
from collections import deque
from collections.abc import Callable

import msgspec

from kuntur import transfer
from kuntur.classad import AdText, quote
from kuntur.config import Config
from kuntur.daemon.cores import this_machines_cores
from kuntur.daemon.limits import restore_open_files
from kuntur.daemon.tasks import in_background
from kuntur.errors import KunturError
from kuntur.starter.channel import Channel
from kuntur.starter.container_trial import try_containers
from kuntur.starter.log import write_log
from kuntur.starter.messages import Cores, FromStarter, ToStarter
from kuntur.starter.settings import Settings, read_settings

_RESTART_SECONDS = 1.0
_CLOSE_SECONDS = 30.0
_ALWAYS_ABLE = {"HasJobDeferral": "true", "HasIOProxy": "true"}
_decode = msgspec.msgpack.Decoder(FromStarter).decode

log = logging.getLogger("kuntur.starters")


class Starter:
    def __init__(
        self,
        pipe: socket.socket,
        on_message: Callable[[FromStarter], None],
        on_exit: Callable[[], None],
        on_close: Callable[[], asyncio.TimerHandle],
    ) -> None:
        self.pid = 0  # until it has been forked
        self._on_message = on_message
        self._on_exit = on_exit
        self._on_close = on_close
        self._kill_timer: asyncio.TimerHandle | None = None
        self._loop = asyncio.get_running_loop()
        self._channel: Channel | None = Channel(pipe.detach())
        self._loop.add_reader(self._channel.descriptor, self._read)

    def send(self, message: ToStarter | Settings) -> None:
        if channel := self._channel:
            was_waiting = bool(channel.unsent)
            channel.send(message)
            if channel.unsent and not was_waiting:
                self._loop.add_writer(channel.descriptor, self._flush)

    def close(self) -> None:
        """The starter kills its job, cleans up and exits. No message follows, only `on_exit`."""
        if channel := self._channel:
            self._channel = None
            self._loop.remove_reader(channel.descriptor)
            self._loop.remove_writer(channel.descriptor)
            os.close(channel.descriptor)
            self._kill_timer = self._on_close()

    def _flush(self) -> None:
        if channel := self._channel:
            channel.flush()
            if not channel.unsent:
                self._loop.remove_writer(channel.descriptor)

    def _read(self) -> None:
        if channel := self._channel:
            channel.read()
            while self._channel and (body := channel.frames.take()) is not None:
                self._on_message(_decode(body))
            if channel.closed:
                self.close()

    def _end(self) -> None:
        self._read()  # its last words may still be in the pipe
        self.close()
        if self._kill_timer:
            self._kill_timer.cancel()
        self._on_exit()


class Starters:
    def __init__(self, config: Config, execute_folder: str, *, probe: bool = True) -> None:
        """Without `probe`, nothing is tested at start, and there are no capabilities."""
        self._config = config
        self._execute = os.path.abspath(execute_folder)
        self._probe = probe
        self._settings = read_settings(config)
        self._capabilities: AdText = {}
        self._containment: AdText = {}
        self._cores = this_machines_cores()
        self._numbers = itertools.count(1)
        self._starters: dict[int, Starter] = {}
        self._unforked: deque[tuple[int, socket.socket]] = deque()
        self._control: socket.socket | None = None
        self._keeper: asyncio.Task[None] | None = None
        self._closing = False

    async def start(self) -> None:
        try:
            os.makedirs(self._execute, exist_ok=True)
        except OSError as error:
            raise KunturError(
                f"cannot make the execute folder: {error.strerror}", file=self._execute
            ) from None
        ready: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._keeper = in_background(self._keep_template(ready))
        if self._probe:
            containers = await asyncio.to_thread(self._try_containers)
            # It forks. From another thread, that can crash the child if the loop is starting the template.
            self._capabilities = _ALWAYS_ABLE | containers | transfer.capabilities(self._config)
            write_log(self._settings, f"jobs run under {self._execute}")
        await ready

    def _try_containers(self) -> AdText:
        own, containers = try_containers(self._config, self._settings.container_flags)
        if containers.complaint:
            log.warning("%s", containers.complaint)
        self._settings = msgspec.structs.replace(
            self._settings, container_commands=(own.command, containers.command)
        )
        return containers.attributes

    def reconfigure(self, config: Config) -> None:
        """For the starters that come later. Raises KunturError, and changes nothing, if a knob is faulty."""
        tested = self._settings.container_commands
        self._settings = msgspec.structs.replace(read_settings(config), container_commands=tested)
        self._config = config

    def capabilities(self) -> AdText:
        return self._capabilities | self._containment

    def spawn(
        self, on_message: Callable[[FromStarter], None], on_exit: Callable[[], None], cpus: int = 0
    ) -> Starter:
        """The starter is given `cpus` cores, for those of its jobs that are to be pinned."""
        ours, theirs = socket.socketpair()
        number = next(self._numbers)
        starter = self._starters[number] = Starter(
            ours, on_message, on_exit, lambda: self._kill_later(number)
        )
        starter.send(self._settings)
        if cpus:
            starter.send(Cores(self._cores.assign(number, cpus)))
        self._unforked.append((number, theirs))
        self._request_forks()
        return starter

    async def close(self) -> None:
        self._closing = True
        for starter in self._starters.values():
            starter.close()
        if self._control:
            self._control.shutdown(socket.SHUT_WR)
        if self._keeper:
            _, late = await asyncio.wait([self._keeper], timeout=_CLOSE_SECONDS)
            if late:
                log.warning("scratch folders are still being removed from %s", self._execute)
        while self._unforked:
            self._unforked.pop()[1].close()
        self._end(list(self._starters))
        await asyncio.sleep(0)  # for their on_exit

    def _kill_later(self, number: int) -> asyncio.TimerHandle:
        """A starter that is frozen, or stuck on a file system, never sees its pipe close."""
        return asyncio.get_running_loop().call_later(self._settings.exit_timeout, self._request_kill, number)

    def _request_kill(self, number: int) -> None:
        try:
            if self._control:
                self._control.send(b"kill %d" % number)
        except OSError as error:
            log.warning("cannot have a hung starter killed: %s", error)

    def _request_forks(self) -> None:
        if self._control is None:
            return
        loop = asyncio.get_running_loop()
        while self._unforked:
            number, pipe = self._unforked[0]
            try:
                socket.send_fds(self._control, [b"fork %d" % number], [pipe.fileno()])
            except BlockingIOError:
                loop.add_writer(self._control.fileno(), self._request_forks)
                return
            except OSError:
                break  # the template has died, and the next one is asked
            self._unforked.popleft()
            pipe.close()
        loop.remove_writer(self._control.fileno())

    async def _keep_template(self, ready: asyncio.Future[None]) -> None:
        """A new template first ends all that the last one left, so its starters are gone by then."""
        orphaned: list[int] = []
        while True:
            try:
                await self._attend_template(ready, orphaned)
            except OSError as error:
                log.error("cannot start the starters' template: %s", error)
            if not ready.done():
                ready.set_exception(KunturError("the starters' template process did not start"))
                return
            if self._closing:
                return
            log.warning("the starters' template has died; its starters and their jobs end with it")
            if orphaned:
                await asyncio.sleep(_RESTART_SECONDS)
            orphaned = list(self._starters.keys() - {number for number, _ in self._unforked})
            for number in orphaned:
                self._starters[number].close()

    async def _attend_template(self, ready: asyncio.Future[None], orphaned: list[int]) -> None:
        control, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with control:
            with theirs:
                command = (sys.executable, "-P", "-m", "kuntur.starter", str(theirs.fileno()), self._execute)
                process = await asyncio.create_subprocess_exec(
                    *command,
                    "cgroups" if self._settings.use_cgroups else "sampling",
                    stdin=asyncio.subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            restore_open_files(process.pid)
            control.setblocking(False)
            try:
                while report := await _receive(control):
                    if report == "ready":
                        self._on_ready(control, ready, orphaned)
                    else:
                        self._on_report(*report.split(" ", 1))
            finally:
                asyncio.get_running_loop().remove_writer(control.fileno())
                self._control = None
        await process.wait()

    def _on_ready(self, control: socket.socket, ready: asyncio.Future[None], orphaned: list[int]) -> None:
        self._end(orphaned)
        orphaned.clear()
        if not ready.done():
            ready.set_result(None)
        if self._closing:
            control.shutdown(socket.SHUT_WR)
        else:
            self._control = control
            self._request_forks()

    def _on_report(self, kind: str, text: str) -> None:
        if kind == "forked":
            number, pid = map(int, text.split())
            if starter := self._starters.get(number):
                starter.pid = pid
        elif kind == "gone":
            self._end([int(text)])
        elif kind == "containment":
            name, detail = text.split(" ", 1)
            log.info("jobs are contained by %s: %s", name, detail)
            self._containment = {"Containment": quote(name), "ContainmentDetail": quote(detail)}
        else:
            log.warning("%s", text)

    def _end(self, numbers: list[int]) -> None:
        for number in numbers:
            if starter := self._starters.pop(number, None):
                asyncio.get_running_loop().call_soon(starter._end)
                for other, cores in self._cores.release(number).items():
                    self._starters[other].send(Cores(cores))


async def _receive(control: socket.socket) -> str:
    try:
        return (await asyncio.get_running_loop().sock_recv(control, 8192)).decode()
    except ConnectionError:
        return ""

"""A daemon's logs, under HTCondor's names. Modules log through `logging.getLogger("kuntur...")`.

The logger's name picks the file and, for DEBUG lines, the level that shows them.
"""

from __future__ import annotations

import errno
import logging
import os
import time

from kuntur import logfile
from kuntur.config import Config
from kuntur.config.logs import LEVELS, debug_flags, log_limits
from kuntur.errors import KunturError
from kuntur.privileged import privileged

# By subsystem: the loggers with files of their own, most specific first, and the stems of their knobs.
SIDE_LOGS = {
    "SCHEDD": {"kuntur.shadow.stats": "SHADOW_STATS", "kuntur.shadow": "SHADOW"},
    "NEGOTIATOR": {"kuntur.match": "NEGOTIATOR_MATCH"},
}
LEVEL_LOGGERS = {"kuntur.command": "COMMAND", "kuntur.network": "NETWORK", "kuntur.security": "SECURITY"}

log = logging.getLogger("kuntur.daemon")


def log_stems(config: Config) -> list[str]:
    """Of the knobs that name this daemon's logs."""
    subsystem = config.subsystem
    others = [*SIDE_LOGS.get(subsystem, {}).values(), *(f"{subsystem}_{level}" for level in LEVELS)]
    return [subsystem, *(stem for stem in others if config.get(f"{stem}_LOG"))]


@privileged("log", opens=True)
def _open(path: str, *, with_folder: bool = False) -> int:
    if with_folder:
        os.makedirs(os.path.dirname(path), exist_ok=True)
    return logfile.open_for_append(path)


@privileged("log")
def _rotate_if_full(path: str, limit: int, keep: int) -> None:
    logfile.append(path, b"", limit, keep)


class _Terminal:
    is_full = False

    def write(self, line: bytes, second: int) -> None:
        try:
            os.write(2, line)
        except OSError:
            pass  # there is nowhere else to say so

    def close(self) -> None:
        pass


class _File:
    """A line costs one write. Once a second, it looks whether something else has moved the file."""

    def __init__(self, config: Config, stem: str) -> None:
        self.is_full = False
        self._path = os.path.abspath(config.require(f"{stem}_LOG"))
        self._limit, self._keep = log_limits(config, stem)
        self._checked_at = self._size = 0
        try:
            self._descriptor = _open(self._path, with_folder=True)
        except OSError as error:
            raise KunturError(
                f"cannot write the log: {error.strerror}",
                file=self._path,
                remedy=f"Check its folder's permissions and free space, or change {stem}_LOG.",
            ) from error

    def write(self, line: bytes, second: int) -> None:
        """A full disk does not stop a daemon that has jobs to look after, unless it asks `log_is_full`."""
        try:
            if second != self._checked_at:
                self._checked_at = second
                self._reopen()
            written = os.write(self._descriptor, line)
            self._size += written
            self.is_full = written < len(line)
            if 0 < self._limit <= self._size:
                _rotate_if_full(self._path, self._limit, self._keep)
                self._reopen()
        except OSError as error:
            self.is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)

    def close(self) -> None:
        os.close(self._descriptor)

    def _reopen(self) -> None:
        try:
            descriptor = _open(self._path)
        except OSError:
            return  # the file that is open is better than none
        os.close(self._descriptor)
        self._descriptor, self._size = descriptor, os.fstat(descriptor).st_size


class Logs(logging.Handler):
    """The logs that one configuration asks for. Making them may fail; `install` does not."""

    def __init__(self, config: Config, to_terminal: bool = False) -> None:
        super().__init__()
        subsystem = self._subsystem = config.subsystem
        self._side_logs = SIDE_LOGS.get(subsystem, {})
        self._flags, self._unused = debug_flags(config, subsystem)
        self._shadow_flags = debug_flags(config, "SHADOW")[0] if subsystem == "SCHEDD" else set()
        self._routes: dict[tuple[str, int], list[_File | _Terminal]] = {}
        self._second, self._stamp = 0, ""
        self._files: dict[str, _File | _Terminal] = {}
        try:
            for stem in log_stems(config):
                self._files[stem] = _Terminal() if to_terminal else _File(config, stem)
        except KunturError:
            self.close()
            raise

    @property
    def is_full(self) -> bool:
        return any(file.is_full for file in self._files.values())

    def install(self) -> None:
        # These are most of the cost of a record, and no line shows them.
        logging._srcfile = None
        logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
        logging.basicConfig(handlers=[self], level=logging.WARNING, force=True)
        for name in ("kuntur", *LEVEL_LOGGERS, *self._side_logs):
            wanted = [level for level in (logging.DEBUG, logging.INFO) if self._route(name, level)]
            logging.getLogger(name).setLevel(min(wanted, default=logging.WARNING))
        if self._unused:
            known = ", ".join(f"D_{level}" for level in ("ALL", *LEVELS))
            log.warning("Kuntur has no debug level %s; it has %s", ", ".join(self._unused), known)

    def emit(self, record: logging.LogRecord) -> None:
        key = record.name, record.levelno
        if (files := self._routes.get(key)) is None:
            files = self._routes[key] = self._route(*key)
        if (second := int(record.created)) != self._second:
            self._second, self._stamp = second, time.strftime("%m/%d/%y %H:%M:%S", time.localtime(second))
        head = self._stamp
        if self._flags:
            head += f".{int(record.msecs):03}" if "SUB_SECOND" in self._flags else ""
            head += f" (pid:{os.getpid()})" if "PID" in self._flags else ""
        try:
            text = self.format(record) if record.exc_info else record.getMessage()
        except (TypeError, ValueError):
            text = f"{record.msg!r} % {record.args!r}"
        line = logfile.encode(f"{head} {text}")
        for file in files:
            file.write(line, second)

    def close(self) -> None:
        self.acquire()
        files, self._files, self._routes = self._files, {}, {}
        self.release()
        for file in files.values():
            file.close()
        super().close()

    def _route(self, logger: str, severity: int) -> list[_File | _Terminal]:
        def look_up(table: dict[str, str], default: str) -> str:
            return next((table[name] for name in table if f"{logger}.".startswith(f"{name}.")), default)

        home, level = look_up(self._side_logs, self._subsystem), look_up(LEVEL_LOGGERS, "FULLDEBUG")
        flags = self._shadow_flags if home == "SHADOW" else self._flags
        stems = [home] if severity >= logging.INFO or level in flags else []
        if home == self._subsystem and (severity < logging.INFO or level != "FULLDEBUG"):
            stems.append(f"{home}_{level}")
        return [self._files[stem] for stem in stems if stem in self._files]


def log_is_full() -> bool:
    """Whether the last line could not be written for want of room."""
    return any(isinstance(handler, Logs) and handler.is_full for handler in logging.getLogger().handlers)

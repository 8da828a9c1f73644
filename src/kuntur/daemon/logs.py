"""A daemon's log, under HTCondor's name for it. Modules log through `logging.getLogger("kuntur...")`."""

from __future__ import annotations

import errno
import logging
import os
import sys
from logging.handlers import RotatingFileHandler

from kuntur.config import Config
from kuntur.errors import KunturError


class _LogFile(RotatingFileHandler):
    is_full = False

    def rotation_filename(self, default_name: str) -> str:
        return f"{self.baseFilename}.old"

    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk does not stop a daemon that has jobs to look after, unless it asks `log_is_full`."""
        self.is_full = getattr(sys.exception(), "errno", None) in (errno.ENOSPC, errno.EDQUOT)


def log_is_full() -> bool:
    return any(getattr(handler, "is_full", False) for handler in logging.getLogger().handlers)


def open_log(config: Config, to_terminal: bool = False) -> None:
    subsystem = config.subsystem
    handler: logging.Handler = logging.StreamHandler(sys.stderr)
    if not to_terminal:
        path = config.require(f"{subsystem}_LOG")
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            limit = config.get_size("MAX_DEFAULT_LOG")
            handler = _LogFile(
                path, maxBytes=limit, backupCount=1, encoding="utf-8", errors="backslashreplace"
            )
        except OSError as error:
            raise KunturError(f"cannot write the log: {error.strerror}", file=path) from error
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%m/%d/%y %H:%M:%S"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    flags = f"{config.get('ALL_DEBUG')} {config.get(f'{subsystem}_DEBUG')}".upper()
    verbose = "D_FULLDEBUG" in flags or "D_ALL" in flags
    logging.getLogger("kuntur").setLevel(logging.DEBUG if verbose else logging.INFO)

"""StarterLog. Many starters share it, so each line is one append to the file that has the name just then."""

from __future__ import annotations

import os
import time
from collections import deque

from kuntur import logfile
from kuntur.starter.settings import Settings
from kuntur.transfer.identity import own_ids

_unwritten: deque[bytes] = deque(maxlen=100)  # a thread under Landlock leaves its lines to the main one


def write_log(settings: Settings, text: str) -> None:
    line = f"{time.strftime('%m/%d/%y %H:%M:%S')} (pid:{os.getpid()}) {text}"
    _unwritten.append(logfile.encode(line))
    flush_log(settings)


def flush_log(settings: Settings) -> None:
    try:
        if _unwritten:
            with own_ids():
                logfile.append(settings.log, b"".join(_unwritten), settings.log_limit, settings.logs_kept)
            _unwritten.clear()
    except OSError:
        pass  # a full disk must not keep a starter from its job

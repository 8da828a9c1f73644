"""StarterLog. Many starters share it, so each line is one append to the file that has the name just then."""

from __future__ import annotations

import os
import time

from kuntur import logfile
from kuntur.starter.settings import Settings


def write_log(settings: Settings, text: str) -> None:
    line = f"{time.strftime('%m/%d/%y %H:%M:%S')} (pid:{os.getpid()}) {text}"
    try:
        logfile.append(settings.log, logfile.encode(line), settings.log_limit, settings.logs_kept)
    except OSError:
        pass  # a full disk must not keep a starter from its job

"""StarterLog. Many starters share it, so each line is one append to the file that has the name just then."""

from __future__ import annotations

import fcntl
import os
import time

from kuntur.starter.settings import Settings


def write_log(settings: Settings, text: str) -> None:
    line = f"{time.strftime('%m/%d/%y %H:%M:%S')} (pid:{os.getpid()}) {text}\n"
    try:
        with open(settings.log, "ab", buffering=0) as file:
            file.write(line.encode(errors="backslashreplace"))
            if 0 < settings.log_limit < file.tell():
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.path.samestat(os.fstat(file.fileno()), os.stat(settings.log)):
                    os.rename(settings.log, f"{settings.log}.old")
    except OSError:
        pass  # a full disk must not keep a starter from its job

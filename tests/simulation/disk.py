"""An access point's disks: the real store and real log files, with what a crash or a lack of room does."""

import errno
import os
import sqlite3
from collections import defaultdict
from pathlib import Path

from kuntur.eventlog import append_events
from kuntur.eventlog.events import SEPARATOR
from kuntur.schedd.store import Store
from simulation.world import Violation

HISTORY_LIMIT = 100_000


class Disk:
    def __init__(self, schedd, folder):
        self.spool_is_full = self.home_is_full = False
        self.store = None
        self.jobs = {}  # all that were ever stored, by (cluster, proc)
        self.owed = defaultdict(bytes)  # by log: every event that was ever committed
        self._schedd, self._world, self._folder = schedd, schedd.world, Path(folder)
        self._folder.mkdir()

    def open(self):
        self.close()
        self.store = Store(str(self._folder), HISTORY_LIMIT)

    def close(self):
        if self.store:
            self.store.close()
            self.store = None

    def commit(self, changes):
        """Whether there was room."""
        if self.spool_is_full:
            return False
        try:
            self.store.commit(changes)
        except sqlite3.IntegrityError as error:
            raise Violation("a job completes once", f"the store refuses a commit: {error}") from error
        for row in changes.events:
            self.owed[row.log] += row.text.encode()
        self._schedd.pool.laws.on_commit(self._schedd, changes)
        return True

    def stored_ids(self):
        saved = self.store.load()
        history, _ = self.store.history_page({}, None, True, HISTORY_LIMIT)
        unmade = [
            (row.id, proc)
            for row in saved.clusters
            for each in row.unmade or ()
            for proc in range(each.start, each.stop)
        ]
        return [*((row.cluster, row.proc) for row in [*saved.jobs, *history]), *unmade]

    def read(self, log):
        try:
            with open(self._path(log), "rb", buffering=0) as file:
                return file.read()
        except FileNotFoundError:
            return b""

    def append(self, effect, *, torn=False):
        """The log's new end, or OSError. If `torn`, the writer dies at some byte."""
        before, path = len(self.read(effect.log)), self._path(effect.log)
        end = append_events(path, effect.texts, check_from=effect.check_from, fsync=False)
        if torn or (self.home_is_full and end > before):
            kept = self._world.random.choice([before, self._world.random.randint(before, end), end])
            if not torn:  # a writer that lives takes back the event that did not fit
                last = self.read(effect.log).rfind(SEPARATOR, 0, min(kept, end - 1))
                kept = max(before, last + len(SEPARATOR) if last >= 0 else 0)
            os.truncate(path, kept)
            code = errno.EIO if torn else errno.ENOSPC
            raise OSError(code, os.strerror(code))
        return end

    def _path(self, log):
        return f"{self._folder}/{log.owner}{log.path.replace('/', '-')}"

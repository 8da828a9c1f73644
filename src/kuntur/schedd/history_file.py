"""The HISTORY file: the latest finished jobs as text, for HTCondor's condor_history and for scripts.

The database is the record, and this is a copy. So it is never synced, and after a crash or a full disk it
is brought up to date from the database. Only the store's thread uses it.

If others can read it, it has only what is public. A file `.NAME.public` beside it says that this holds.
"""

from __future__ import annotations

import logging
import os
import re
import sqlite3
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from kuntur.classad import AdText, ClassAd
from kuntur.classad.formats import format_long
from kuntur.config import Config
from kuntur.durable import sync_folder
from kuntur.jobs.privacy import PRIVATE, public_ad, public_expression
from kuntur.schedd.effects import Changes
from kuntur.schedd.store import Store
from kuntur.transfer.landing import create
from kuntur.wire.access import Access

MAX_CATCH_UP_JOBS = 2000
MAX_REMEMBERED_CLUSTERS = 64
MAX_REMEMBERED_SHAPES = 4
TAIL_BYTES = 1 << 20
BATCH_CHARACTERS = 1 << 20
RETRY_SECONDS = 5.0
_BANNER = re.compile(rb"^\*\*\* .*?ClusterId = ([0-9]{1,15}) ProcId = ([0-9]{1,15}) .*\n", re.MULTILINE)

log = logging.getLogger("kuntur.schedd")


class HistorySettings(NamedTuple):
    path: str
    most_bytes: int
    rotations: int
    mode: int

    @property
    def is_public(self) -> bool:
        return bool(self.mode & 0o077)

    @classmethod
    def of(cls, config: Config, access: Access) -> HistorySettings:
        is_public = access.all_local_users_may_read
        size, rotations = config.get_size("MAX_HISTORY_LOG"), config.get_int("MAX_HISTORY_ROTATIONS")
        return cls(config.get("HISTORY") or "", size, max(rotations, 0), 0o644 if is_public else 0o600)


class _Shared:
    """A cluster's part of its jobs' records. They mostly override the same attributes, so it is kept."""

    def __init__(self, ad: AdText) -> None:
        self.owner = ad.get("Owner", '""')
        self._ad = ad
        self._texts: dict[tuple[str, ...], str] = {}

    def inherited_by(self, own: tuple[str, ...]) -> str:
        if (text := self._texts.get(own)) is None:
            if len(self._texts) >= MAX_REMEMBERED_SHAPES:
                self._texts.clear()
            hidden = set(map(str.lower, own))
            text = self._texts[own] = _text({n: t for n, t in self._ad.items() if n.lower() not in hidden})
        return text


class HistoryFile:
    def __init__(self, store: Store, settings: HistorySettings) -> None:
        self.settings = settings  # the event loop may replace it
        self._store = store
        self._clusters: dict[int, _Shared] = {}
        self._opened: HistorySettings | None = None
        self._descriptor = self._size = -1
        self._retry_at = 0.0

    def on_committed(self, changes: Changes) -> None:
        if changes.finished:
            self.bring_up_to_date((job.cluster, job.proc, job.ad) for _, job in changes.finished)

    def bring_up_to_date(self, news: Iterable[tuple[int, int, AdText]] = ()) -> None:
        settings = self.settings
        try:
            if settings == self._opened and os.fstat(self._descriptor).st_nlink:
                self._append(news)
                return
            self.close()
            if settings.path and time.monotonic() >= self._retry_at:
                self._open(settings)
                self._append(self._missing(self._last_job()))
                self._retry_at = 0.0
        except (OSError, sqlite3.Error) as error:
            if not self._retry_at:
                log.warning("cannot write %s: %s. The history itself is safe.", settings.path, error)
            self.close()
            self._retry_at = time.monotonic() + RETRY_SECONDS

    def close(self) -> None:
        if self._descriptor >= 0:
            with suppress(OSError):
                os.close(self._descriptor)
        self._descriptor, self._opened = -1, None
        self._clusters.clear()

    def _open(self, settings: HistorySettings) -> None:
        _prepare(settings)
        flags = os.O_RDWR | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW | os.O_NONBLOCK
        self._descriptor = os.open(settings.path, flags, settings.mode)
        if not os.path.isfile(settings.path):
            raise OSError("it is not a plain file")
        os.fchmod(self._descriptor, settings.mode)
        folder, older = _rotated(settings.path)
        for name in older:
            _set_mode(os.path.join(folder, name), settings.mode)
        self._opened, self._size = settings, os.fstat(self._descriptor).st_size

    def _last_job(self) -> dict[str, int | str] | None:
        """Half a record after it is cut off."""
        start = max(0, self._size - TAIL_BYTES)
        banners = list(_BANNER.finditer(os.pread(self._descriptor, TAIL_BYTES, start)))
        if not banners:
            if self._size:
                self._rotate()
            return None
        self._size = start + banners[-1].end()
        os.ftruncate(self._descriptor, self._size)
        return {"cluster": int(banners[-1][1]), "proc": int(banners[-1][2])}

    def _missing(self, last: dict[str, int | str] | None) -> list[tuple[int, int, AdText]]:
        page = self._store.history_page
        if not (newest := page({}, None, False, 1)[0]):
            return []
        written = page(last, None, True, 1)[0] if last else []
        beyond = max(written[0].number if written else 0, newest[0].number - MAX_CATCH_UP_JOBS)
        return [(row.cluster, row.proc, row.ad) for row in page({}, beyond, True, MAX_CATCH_UP_JOBS)[0]]

    def _append(self, jobs: Iterable[tuple[int, int, AdText]]) -> None:
        records, size = [], 0
        for cluster, proc, ad in jobs:
            if shared := self._clusters.get(cluster) or self._load_cluster(cluster):
                record = shared.inherited_by(tuple(ad)) + _text(self._shown(ad))
                date = ad.get("CompletionDate", "")
                about = f"Owner = {shared.owner} CompletionDate = {date if date.isdecimal() else 0}"
                records.append(f"{record}*** Offset = 0 ClusterId = {cluster} ProcId = {proc} {about}\n")
                if (size := size + len(record)) > BATCH_CHARACTERS:
                    self._write(records)
                    records, size = [], 0
        if records:
            self._write(records)

    def _write(self, records: list[str]) -> None:
        assert self._opened is not None
        data = "".join(records).encode(errors="surrogateescape")
        if self._size and self._size + len(data) > self._opened.most_bytes > 0:
            self._rotate()
        self._size += len(data)
        while data:
            data = data[os.write(self._descriptor, data) :]

    def _load_cluster(self, cluster: int) -> _Shared | None:
        """None if the history has been trimmed past it already."""
        if not (ad := self._store.history_page({"cluster": cluster}, None, False, 1)[1].get(cluster)):
            return None
        if len(self._clusters) >= MAX_REMEMBERED_CLUSTERS:
            del self._clusters[next(iter(self._clusters))]
        shared = self._clusters[cluster] = _Shared(self._shown(ad))
        return shared

    def _shown(self, ad: AdText) -> AdText:
        assert self._opened is not None
        return public_ad(ClassAd(ad)).texts() if self._opened.is_public else ad

    def _rotate(self) -> None:
        """HTCondor's readers find the older files by these names, and order them by their times."""
        settings = self._opened
        assert settings is not None
        (folder, older), name, moment = _rotated(settings.path), os.path.basename(settings.path), time.time()
        with suppress(IndexError, ValueError):
            moment = max(moment, time.mktime(time.strptime(older[-1][-15:], "%Y%m%dT%H%M%S")) + 1)
        older.append(f"{name}.{time.strftime('%Y%m%dT%H%M%S', time.localtime(moment))}")
        os.rename(settings.path, os.path.join(folder, older[-1]))
        self.close()
        self._open(settings)
        for stale in older[: max(0, len(older) - settings.rotations)]:
            os.unlink(os.path.join(folder, stale))


def _rotated(path: str) -> tuple[str, list[str]]:
    """The folder, and the names of the older files there, from the oldest."""
    folder, name = os.path.split(os.path.abspath(path))
    is_rotated = re.compile(rf"{re.escape(name)}\.[0-9]{{8}}T[0-9]{{6}}").fullmatch
    return folder, sorted(filter(is_rotated, os.listdir(folder)))


def _prepare(settings: HistorySettings) -> None:
    """Files that were written whole, for one user or by an earlier release, lose what is private."""
    folder, older = _rotated(settings.path)
    name = os.path.basename(settings.path)
    mark = os.path.join(folder, f".{name}.public")
    if not settings.is_public:
        with suppress(FileNotFoundError):
            os.unlink(mark)
            sync_folder(folder)
    elif not os.path.lexists(mark):
        for each in (*older, name):
            if os.path.isfile(path := os.path.join(folder, each)) and not os.path.islink(path):
                _keep_what_is_public(path, os.path.join(folder, f".{name}.part"))
        sync_folder(folder)
        os.close(os.open(mark, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o644))


def _keep_what_is_public(path: str, draft: str) -> None:
    _set_mode(path, 0o600)
    with (
        open(path, encoding="utf-8", errors="surrogateescape", newline="\n") as lines,
        open(create(draft, 0o600), "w", encoding="utf-8", errors="surrogateescape", newline="\n") as kept,
    ):
        for line in lines:
            name, equals, text = line.partition(" = ")
            if name.lower() not in PRIVATE:
                kept.write(name + equals + _public_value(name.lower(), text))
        kept.flush()
        os.fsync(kept.fileno())
    os.rename(draft, path)


def _public_value(name: str, text: str) -> str:
    """A backslash is no escape here, so a cut may take the closing quote with it."""
    public = public_expression(name, text.rstrip("\n"))
    if public == text.rstrip("\n"):
        return text
    return public + ('"\n' if text.endswith('"\n') and not public.endswith('"') else "\n")


def _set_mode(path: str, mode: int) -> None:
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            os.fchmod(descriptor, mode)
        finally:
            os.close(descriptor)


def _text(ad: AdText) -> str:
    """Both syntaxes read a text alike unless it has an escape, and a line break would forge a line."""
    lines = [f"{name} = {text}\n" for name, text in ad.items()]
    if "\\" not in (whole := "".join(lines)) and whole.count("\n") == len(lines):
        return whole
    return "".join(
        format_long(ClassAd({name: text})) if "\\" in text or "\n" in text else line
        for line, (name, text) in zip(lines, ad.items(), strict=True)
    )

"""Which files in a scratch folder are a job's outputs."""

from __future__ import annotations

import errno
import os
import stat
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from kuntur.transfer.errors import TransferError, scratch_error
from kuntur.transfer.listing import MAX_FILES, Found, too_many_files, walk
from kuntur.transfer.rules import Item, JobFiles, is_starters_own

_BACKDATE_NS = 2_000_000_000


class Selection(NamedTuple):
    files: list[Found]
    failure: TransferError | None = None  # the first; the other files are still worth sending


class Outputs:
    def __init__(self, rules: JobFiles, scratch: str) -> None:
        self._rules = rules
        self._scratch = scratch
        self._inputs: dict[str, tuple[int, int]] = {}
        self._executable = ""

    def note_inputs(self, names: Iterable[str], executable: str) -> None:
        """Inputs are dated back a little, so that even a job that changes one at once changes its date."""
        self._executable = executable
        date = time.time_ns() - _BACKDATE_NS
        for name in names:
            with suppress(OSError):
                if stat.S_ISREG(os.stat(path := f"{self._scratch}/{name}").st_mode):
                    os.utime(path, ns=(date, date))
                    status = os.stat(path)
                    self._inputs[name] = (status.st_size, status.st_mtime_ns)

    def captures(self) -> list[Found]:
        """One that was never opened is empty."""
        found = []
        for name in self._rules.captures:
            size = 0
            with suppress(OSError):
                size = os.stat(f"{self._scratch}/{name}").st_size
            found.append(Found(f"{self._scratch}/{name}", name, stat.S_IFREG | 0o644, size))
        return found

    def select(self, listed: list[str] | None, *, in_place: bool = False) -> Selection:
        """With `in_place`, names are those in the scratch folder, to which the files will return."""
        files: dict[str, Found] = {}
        failure = None
        for path in self._new_or_changed() if listed is None else listed:
            try:
                for found in walk(self._item(path, in_place)):
                    if not found.is_folder and not os.access(found.path, os.R_OK, effective_ids=True):
                        raise TransferError(
                            f"cannot read the output {found.name}: Permission denied", errno.EACCES
                        )
                    if found.name not in self._rules.captures:
                        files[found.name] = found
                    if len(files) > MAX_FILES:
                        return Selection([], too_many_files())
            except TransferError as error:
                if error.errno == errno.ENOENT and not os.path.exists(os.path.join(self._scratch, path)):
                    error = TransferError(
                        f"the job left no file {path} to transfer", errno.ENOENT, missing=True
                    )
                failure = failure or error
        return Selection(list(files.values()), failure)

    def _item(self, path: str, in_place: bool) -> Item:
        inner = os.path.normpath(path.removeprefix(f"{self._scratch}/") or ".")
        if inner.startswith("/") or inner.partition("/")[0] == ".." or "\0" in inner:
            raise TransferError(
                f"the output {path} points outside the scratch folder, and is refused", errno.EPERM
            )
        name = ("" if inner == "." else inner) if in_place else self._rules.name_of(path)
        return Item(os.path.join(self._scratch, path), name)

    def _new_or_changed(self) -> list[str]:
        try:
            names = os.listdir(self._scratch)
        except OSError as error:
            raise scratch_error("read the scratch folder", error) from error
        return sorted(name for name in names if not is_starters_own(name) and self._is_output(name))

    def _is_output(self, name: str) -> bool:
        try:
            status = os.stat(f"{self._scratch}/{name}")
        except OSError:
            return False  # a link to nothing
        changed = self._inputs.get(name) != (status.st_size, status.st_mtime_ns)
        return changed and stat.S_ISREG(status.st_mode) and name != self._executable

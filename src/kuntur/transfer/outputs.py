"""Which files in a scratch folder are a job's outputs."""

from __future__ import annotations

import errno
import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from kuntur.transfer.errors import TransferError, scratch_error
from kuntur.transfer.listing import MAX_FILES, Found, too_many_files, walk
from kuntur.transfer.rules import Item, JobFiles, base_name, is_pattern, is_starters_own, is_under, matches

_BACKDATE_NS = 2_000_000_000
_CACHES = frozenset((".cache", "__pycache__"))


class Selection(NamedTuple):
    files: list[Found]
    failure: TransferError | None = None  # the first; the other files are still worth sending


class _Entry(NamedTuple):
    name: str
    status: os.stat_result  # of a link's target
    is_link: bool
    is_leaf: bool  # all but a folder in which something can be seen

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.status.st_mode)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.status.st_mode)


class Outputs:
    def __init__(
        self, rules: JobFiles, scratch: str, tick: Callable[[], None] = lambda: None, started_ns: int = 0
    ) -> None:
        """`tick` is called often during long work. `note_start` sets `started_ns` anew."""
        self.left_behind: list[str] = []  # by the last `select`, since they lie in folders
        self._rules = rules
        self._scratch = scratch
        self._tick = tick
        self._started_ns = started_ns
        self._inputs: dict[str, tuple[int, int]] = {}
        self._input_inodes: dict[int, int] = {}  # -> mtime
        self._backdated_ns: int | None = None
        self._input_links: dict[str, str] = {}  # -> target
        self._executable = base_name(rules.executable)

    def note_start(self) -> None:
        """Inputs are dated back a little, so that even a job that changes one at once changes its date."""
        if self._rules.outputs is not None and not any(map(is_pattern, self._rules.outputs)):
            return
        os.utime(self._scratch)
        self._started_ns = os.stat(self._scratch).st_mtime_ns  # by the clock that will date the job's files
        date = min(self._started_ns, time.time_ns()) - _BACKDATE_NS
        for entry in self._entries():
            status = entry.status
            if entry.is_link:
                self._input_links[entry.name] = os.readlink(f"{self._scratch}/{entry.name}")
            elif entry.is_file and status.st_mtime_ns > date:
                with suppress(OSError):
                    os.utime(path := f"{self._scratch}/{entry.name}", ns=(date, date))
                    status = os.stat(path)
                    self._backdated_ns = status.st_mtime_ns
            self._inputs[entry.name] = (status.st_size, status.st_mtime_ns)
            self._input_inodes[status.st_ino] = status.st_mtime_ns

    def captures(self) -> list[Found]:
        """One that was never opened is empty."""
        found = []
        for name in self._rules.captures:
            size = 0
            with suppress(OSError):
                size = os.stat(f"{self._scratch}/{name}").st_size
            found.append(Found(f"{self._scratch}/{name}", name, stat.S_IFREG | 0o666, size))
        return found

    def select(self, listed: list[str] | None, *, in_place: bool = False) -> Selection:
        """With `in_place`, names are those in the scratch folder, to which the files will return."""
        files: dict[str, Found] = {}
        failure, self.left_behind = None, []
        is_remapped = bool(self._rules.remaps) and not in_place
        if listed is None:
            in_place, listed = True, []
            for entry in self._new_or_changed():
                if "/" not in entry.name and entry.is_file:
                    listed.append(entry.name)
                elif self._rules.returns_folders:
                    listed.append(entry.name)
                    self._add_folders_above(entry.name, files)
                elif entry.is_file:
                    self.left_behind.append(entry.name)
        for path in listed:
            try:
                for match in self._expand(path):
                    self._add(self._item(match, in_place), files, changed_only=match != path)
            except TransferError as error:
                if error.errno == errno.E2BIG:
                    return Selection([], error)
                if error.errno == errno.ENOENT and not os.path.exists(os.path.join(self._scratch, path)):
                    what = f"that matches {path}" if is_pattern(path) else path
                    cause = f"the job left no file {what} to transfer"
                    error = TransferError(cause, errno.ENOENT, missing=True)
                failure = failure or error
        if is_remapped:
            kept, clash = self._without_clashes(list(files.values()))
            return Selection(kept, failure or clash)
        return Selection(list(files.values()), failure)

    def _without_clashes(self, files: list[Found]) -> Selection:
        """Of the files that remaps send to one place, the first stays."""
        by_place: dict[str, Found] = {}
        kept, failure = [], None
        for found in files:
            place = os.path.normpath(self._rules.destination(found.name))
            first = by_place.setdefault(place, found)
            if first is found or found.is_folder or place == os.devnull:
                kept.append(found)
            elif failure is None:
                cause = f"the outputs {first.name} and {found.name} would both go to one place"
                failure = TransferError(f"{cause}. Give each its own in transfer_output_remaps", errno.EEXIST)
        return Selection(kept, failure)

    def _add(self, item: Item, files: dict[str, Found], *, changed_only: bool) -> None:
        for found in walk(item):
            self._tick()
            if changed_only and not found.is_folder and self._is_as_it_came(found):
                continue  # it would replace a file that its owner may have edited since
            if not found.is_folder and not os.access(found.path, os.R_OK, effective_ids=True):
                raise TransferError(f"cannot read the output {found.name}: Permission denied", errno.EACCES)
            if found.name in self._rules.captures:
                continue
            first = files.setdefault(found.name, found)
            if first is not found and not (first.is_folder and found.is_folder):
                self._refuse_if_different(first, found)
            if len(files) > MAX_FILES:
                raise too_many_files()

    def _is_as_it_came(self, found: Found) -> bool:
        entry = _Entry(
            os.path.relpath(found.path, self._scratch), os.stat(found.path), os.path.islink(found.path), True
        )
        return entry.name in self._inputs and not self._has_changed(entry)

    def _refuse_if_different(self, first: Found, second: Found) -> None:
        if not os.path.samefile(first.path, second.path):
            one, other = (os.path.relpath(found.path, self._scratch) for found in (first, second))
            raise TransferError(
                f"the outputs {one} and {other} would both arrive as {first.name}. "
                "Set preserve_relative_paths = true",
                errno.EEXIST,
            )

    def _add_folders_above(self, name: str, files: dict[str, Found]) -> None:
        """So that they keep their permissions."""
        folder = name.rpartition("/")[0]
        if folder in files:
            return
        above = ""
        for part in folder.split("/") if folder else ():
            above = os.path.join(above, part)
            path = f"{self._scratch}/{above}"
            files.setdefault(above, Found(path, above, os.stat(path).st_mode, 0))

    def _expand(self, path: str) -> list[str]:
        """What a pattern matches, less the inputs that are as they came. A file may have such a name."""
        if not is_pattern(path) or os.path.lexists(os.path.join(self._scratch, path)):
            return [path]
        pattern, slash = self._inner(path), "/" * path.endswith("/")
        found: set[str] = set()
        for entry in self._entries():
            is_wanted = entry.is_folder or (entry.is_file and not slash and self._has_changed(entry))
            if is_wanted and matches(pattern, entry.name) and not is_under(entry.name, found):
                found.add(entry.name)
        return [name + slash for name in sorted(found)] or [f"{pattern}{slash}"]

    def _inner(self, path: str) -> str:
        top = path if path.startswith("/") else ""  # $$(CondorScratchDir) may be a link to the folder
        while top.strip("/") and not (os.path.isdir(top) and os.path.samefile(top, self._scratch)):
            top = os.path.dirname(top)
        inner = os.path.normpath(f"./{path[len(top) :]}" if top.strip("/") else path)
        if inner.startswith("/") or inner.partition("/")[0] == ".." or "\0" in inner:
            raise TransferError(
                f"the output {path} points outside the scratch folder, and is refused", errno.EPERM
            )
        return inner

    def _item(self, path: str, in_place: bool) -> Item:
        inner = self._inner(path)
        name = ("" if inner == "." else inner) if in_place else self._rules.name_of(path)
        return Item(os.path.join(self._scratch, path), name)

    def _new_or_changed(self) -> Iterator[_Entry]:
        """Files, and empty folders. Below the top, what was only unpacked is known by its older date."""
        for entry in self._entries(skipped=_CACHES):
            if entry.name in self._inputs:
                is_output = entry.is_file and self._has_changed(entry)
            elif entry.is_file:
                is_output = entry.name != self._executable and ("/" not in entry.name or self._is_new(entry))
            else:
                is_output = entry.is_folder and entry.is_leaf and not entry.is_link and self._is_new(entry)
            if is_output:
                yield entry

    def _has_changed(self, entry: _Entry) -> bool:
        if entry.is_link and entry.name in self._input_links:  # a changed target returns by its own name
            return os.readlink(f"{self._scratch}/{entry.name}") != self._input_links[entry.name]
        as_it_came = self._inputs.get(entry.name) == (entry.status.st_size, entry.status.st_mtime_ns)
        return not as_it_came and entry.name != self._executable

    def _is_new(self, entry: _Entry) -> bool:
        """Setting a date changes the ctime. So equal times mean a write, even if the clock was set back."""
        status = entry.status
        was_written = status.st_mtime_ns == status.st_ctime_ns
        # mv, gzip and cp -p give their result the date of its input.
        is_from_input = status.st_mtime_ns in (self._backdated_ns, self._input_inodes.get(status.st_ino))
        is_own_work = (was_written or is_from_input) and not entry.is_link
        return is_own_work or status.st_mtime_ns >= self._started_ns

    def _entries(self, skipped: frozenset[str] = frozenset()) -> Iterator[_Entry]:
        """A folder comes before its contents. No link is entered, nor a folder named in `skipped`."""
        try:
            pending = [name for name in os.listdir(self._scratch) if not is_starters_own(name)]
        except OSError as error:
            raise scratch_error("read the scratch folder", error) from error
        pending.sort(reverse=True)
        while pending:
            self._tick()
            name = pending.pop()
            try:
                status = os.lstat(path := f"{self._scratch}/{name}")
                if is_link := stat.S_ISLNK(status.st_mode):
                    status = os.stat(path)
            except OSError:
                continue  # a link to nothing
            children = []
            if stat.S_ISDIR(status.st_mode) and not is_link:
                if os.path.basename(name) in skipped:
                    continue
                with suppress(OSError):  # if it is an output, sending it names the trouble
                    children = os.listdir(path)
            yield _Entry(name, status, is_link, not children)
            pending += [f"{name}/{child}" for child in sorted(children, reverse=True)]

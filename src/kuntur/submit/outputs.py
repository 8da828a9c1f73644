"""Finding jobs that would write the same file, so that only one's output is left."""

from __future__ import annotations

import os

from kuntur.classad import parse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from kuntur.classad import AdText
    from kuntur.submit.draft import Draft

MAX_FILES = 200_000
_STREAMS = (("output", "Out", "TransferOut"), ("error", "Err", "TransferErr"))
_IN_SCRATCH = {"output": "_condor_stdout", "error": "_condor_stderr"}  # the names that a remap may use
_REMAPS, _LISTED = "transfer_output_remaps", "transfer_output_files"


class OutputFiles:
    """The files that the jobs seen so far will write. A DAG has one of these for all its nodes."""

    def __init__(self) -> None:
        self._writers: dict[str, tuple[str, int, int]] = {}  # by path: node, cluster, ProcId
        self._warned: set[tuple[str | None, int | None, str]] = set()

    def review(self, job: Draft, cluster: int, ad: AdText, jobs: Iterable[tuple[int, AdText]]) -> None:
        """Warn through `job`. Each of `jobs` is a ProcId, with its changes to `ad`."""
        if not any(job.setting(command) for command in ("output", "error", _REMAPS, _LISTED)):
            return
        node, writers = job.context.options.node, self._writers
        for proc, changes in jobs:
            if len(writers) >= MAX_FILES:
                return
            writer = (node, cluster, proc)
            for command, path in _destinations(ad, changes):
                first = writers.setdefault(path, writer)
                # A node that is tried again replaces only what it wrote itself.
                if first is not writer and (first[0] != node or not node or first[1] == cluster):
                    self._warn(job, command, path, first, writer)

    def _warn(
        self, job: Draft, command: str, path: str, first: tuple[str, int, int], second: tuple[str, int, int]
    ) -> None:
        setting = job.setting(command) or job.queue_line
        if (place := (setting.file, setting.line, command)) in self._warned:
            return
        if command in (_REMAPS, _LISTED) and os.path.isdir(path):
            return
        self._warned.add(place)
        if first[0] != second[0]:
            who, macro = f"the nodes {first[0]} and {second[0]}", "$(JOB)"
        elif first[1] != second[1]:
            who, macro = "jobs of two clusters", "$(Cluster).$(Process)"
        else:
            who, macro = f"jobs {first[2]} and {second[2]}", "$(Process)"
        cause = f"{who} both write {path}, so one will overwrite the other"
        where = _REMAPS if command == _LISTED else command
        job.warn(command, cause, f"Give each its own name: put {macro} in {where}.", kind="shared")


def _destinations(ad: AdText, changes: AdText) -> Iterator[tuple[str, str]]:
    """Each file that a job's streams, listed outputs and remaps end up in, with the command that names it."""

    def text(name: str) -> str:
        source = changes.get(name) or ad.get(name, "")
        if source[:1] != '"':
            return ""
        return source[1:-1] if "\\" not in source else str(parse(source).literal or "")

    names = [
        (command, name)
        for command, attribute, transfer in _STREAMS
        if (name := text(attribute)) and (changes.get(transfer) or ad.get(transfer)) != "false"
    ]
    folder, listed = text("Iwd"), text("TransferOutputRemaps")
    names = list(_after_remaps(names, listed)) if listed else names
    if (outputs := text("TransferOutput")) and not text("OutputDestination"):
        keeps_folders = (changes.get("PreserveRelativePaths") or ad.get("PreserveRelativePaths")) == "true"
        for name in _listed_files(outputs, listed, keeps_folders):
            names.append((_LISTED, os.path.join(text("OutputDirectory"), name)))
    for command, name in names:
        path = name if name[0] == "/" or "://" in name else f"{folder}/{name}"
        if "/." in path and "://" not in path:
            path = os.path.normpath(path)
        if not path.startswith("/dev/") and "$$(" not in path:
            yield command, path


def _after_remaps(streams: list[tuple[str, str]], listed: str) -> Iterator[tuple[str, str]]:
    from kuntur.jobs.remaps import parse_remaps, remapped

    remaps = parse_remaps(listed)
    yield from ((_REMAPS, target) for target in remaps.values() if not target.endswith("/"))
    for command, name in streams:
        if _IN_SCRATCH[command] not in remaps:
            yield command, remapped(os.path.normpath(name), remaps) or name


def _listed_files(outputs: str, remaps: str, keeps_folders: bool) -> Iterator[str]:
    """Those that no remap takes. A name with no extension may be a folder, which jobs can share."""
    from kuntur.jobs.remaps import parse_remaps, remapped

    targets = parse_remaps(remaps)
    for entry in map(str.strip, outputs.split(",")):
        name = os.path.normpath(entry) if keeps_folders else os.path.basename(entry)
        is_file = not entry.endswith("/") and os.path.splitext(name)[1][1:2].isalpha()
        if is_file and not any(mark in entry for mark in "*?[") and not remapped(name, targets):
            yield name

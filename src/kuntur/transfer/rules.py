"""HTCondor's rules for which files travel, and under what names. Nothing here touches a file."""

from __future__ import annotations

import errno
import posixpath
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import NamedTuple

from kuntur.classad import ClassAd
from kuntur.jobs.codes import Universe
from kuntur.jobs.remaps import base_name as base_name
from kuntur.jobs.remaps import is_url as is_url
from kuntur.jobs.remaps import join_url as join_url
from kuntur.jobs.remaps import parse_remaps, remapped
from kuntur.jobs.words import split_arguments
from kuntur.transfer.errors import TransferError

NULL = "/dev/null"
MAX_NAME_LENGTH = 4000
# The attributes that name captured output, and where it is kept in a scratch folder
CAPTURES = {
    "Out": "_condor_stdout",
    "Err": "_condor_stderr",
    "SetupOut": "_condor_setup_stdout",
    "SetupErr": "_condor_setup_stderr",
    "CleanupOut": "_condor_cleanup_stdout",
    "CleanupErr": "_condor_cleanup_stderr",
}
_OWN_PREFIXES = ("_condor_", ".condor_", ".chirp")
_OWN_FILES = frozenset((".job.ad", ".machine.ad", ".update.ad", ".execution_overlay.ad"))
_PLACE_OUTPUTS = (
    *("TransferOutputRemaps", "OutputDirectory", "OutputDestination"),
    *("TransferCheckpoint", "CheckpointDestination"),
)


class Item(NamedTuple):
    """A path from a transfer list, and its name on the other side: "" for the contents of a folder."""

    path: str
    name: str


class JobFiles(NamedTuple):
    """What a job's ad says about its files, in values that JSON can carry."""

    iwd: str
    executable: str  # "" if it is not transferred
    stdin: str  # likewise
    inputs: list[str]
    outputs: list[str] | None  # None for all that are new or changed
    captures: dict[str, str]  # name in the scratch folder -> where it goes, after remaps
    streamed: list[str]
    remaps: dict[str, str]
    preserve_paths: bool
    output_folder: str
    output_destination: str
    spooled: bool
    keeps_state: bool  # a run may leave files for the next
    returns_folders: bool  # with no list of outputs: transfer was the pool's choice, not the user's

    @classmethod
    def of(cls, job: ClassAd) -> JobFiles:
        captures: dict[str, str] = {}
        streamed = []
        remaps = parse_remaps(job.get_str("TransferOutputRemaps", ""))
        for attribute, name in CAPTURES.items():
            if (path := capture_target(job, attribute, remaps)) and path not in captures.values():
                captures[name] = path
                if job.get_bool(f"Stream{attribute}", False) and not is_url(path):
                    streamed.append(name)
        outputs = job.get_str("TransferOutput", None)
        plugins = list(job_plugins(job).values()) if "TransferPlugins" in job else []
        return cls(
            iwd=job.get_str("Iwd", "/"),
            executable=_transferred(job, "Cmd", "TransferExecutable"),
            stdin=_transferred(job, "In", "TransferIn"),
            inputs=split_list(job.get_str("TransferInput", "")) + plugins,
            outputs=None if outputs is None else split_list(outputs),
            captures=captures,
            streamed=streamed,
            remaps=remaps,
            preserve_paths=job.get_bool("PreserveRelativePaths", False),
            output_folder=job.get_str("OutputDirectory", ""),
            output_destination=job.get_str("OutputDestination", ""),
            spooled=is_spooled(job),
            keeps_state="SuccessCheckpointExitCode" in job or output_occasion(job) == "ON_EXIT_OR_EVICT",
            returns_folders=job.get_str("ShouldTransferFiles", "").upper() == "IF_NEEDED",
        )

    def input_items(self) -> list[Item]:
        """The inputs that come from the access point."""
        items = [Item(path, self.name_of(path)) for path in self.inputs if not is_url(path)]
        for path in (self.stdin, self.executable):
            if path and not is_url(path):
                items.append(Item(path, base_name(path)))
        return [Item(posixpath.join(self.iwd, path), name) for path, name in items]

    def input_urls(self) -> list[str]:
        return list(dict.fromkeys(filter(is_url, (*self.inputs, self.stdin, self.executable))))

    def name_of(self, path: str) -> str:
        """The name on the other side of an entry in a list of inputs or outputs."""
        if self.preserve_paths and not path.startswith("/"):
            name = posixpath.normpath(path)
            return "" if name == "." else checked_name(name)
        name = posixpath.basename(path)
        return "" if name in (".", "..") else name

    def destination(self, name: str) -> str:
        """The path or URL to which an output of that name goes."""
        if (path := self.captures.get(name)) is not None and path == self.output_destination:
            return join_url(path, name)
        if path := path or remapped(name, self.remaps):
            return path if is_url(path) else posixpath.join(self.iwd, path)
        if self.output_destination:
            return join_url(self.output_destination, name)
        return posixpath.join(self.iwd, self.output_folder, name)

    def output_filter(self) -> Callable[[str, bool], bool]:
        """Tells from a name, and whether it is a folder's, if it can be among the outputs."""
        if self.outputs is None:
            return lambda name, is_folder: self.returns_folders or not ("/" in name or is_folder)
        roots = {self.name_of(path) for path in self.outputs}
        patterns = list(filter(is_pattern, roots))
        return lambda name, _: (
            is_under(name, roots) or any(matches(pattern, name, or_above=True) for pattern in patterns)
        )


def uses_transfer(job: ClassAd, slot: ClassAd | None) -> bool:
    """Whether the job's files travel, rather than being reached through a shared file system."""
    if is_spooled(job):
        return True
    wish, universe = job.get_str("ShouldTransferFiles", "IF_NEEDED").upper(), job.get_int("JobUniverse", 0)
    if slot is None or universe == Universe.SCHEDULER or wish not in ("YES", "IF_NEEDED"):
        return False
    if universe == Universe.LOCAL:
        return bool(job.get_str("TransferOutputRemaps", ""))
    if wish == "YES" or _needs_scratch_folder(job):
        return True
    return job.get_str("FileSystemDomain", "?").lower() != slot.get_str("FileSystemDomain", "").lower()


def _needs_scratch_folder(job: ClassAd) -> bool:
    """Whether running in the initial folder, which other jobs share, would give another result."""
    if "TransferOutput" in job and job.get_str("TransferOutput", None) is not None:
        return True
    if any(attribute in job and job.get_str(attribute, "") for attribute in _PLACE_OUTPUTS):
        return True
    if output_occasion(job) == "ON_SUCCESS" or any(is_url(job.get_str(name, "")) for name in ("Out", "Err")):
        return True
    return "TransferInput" in job and _renames_inputs(job)


def _renames_inputs(job: ClassAd) -> bool:
    """The starter finds an image or a set-up program under either name."""
    iwd, preserve = job.get_str("Iwd", "/"), job.get_bool("PreserveRelativePaths", False)

    def place(path: str) -> str:
        return posixpath.normpath(posixpath.join(iwd, path))

    commands = (split_arguments(job.get_str(name, "")) for name in ("SetupCommand", "CleanupCommand"))
    exempt = {place(words[0]) for words in commands if words}
    exempt |= {place(image)} if (image := job.get_str("ContainerImageFullPath", "")) else set()
    for path in split_list(job.get_str("TransferInput", "")):
        keeps_name = (preserve and not path.startswith("/")) or place(path) == place(posixpath.basename(path))
        if is_url(path) or not (keeps_name or place(path) in exempt):
            return True
    return False


def capture_target(job: ClassAd, attribute: str, remaps: dict[str, str]) -> str:
    """The path or URL to which Out, Err and the like are transferred, or "" if they are not."""
    path = _transferred(job, attribute, f"Transfer{attribute}")
    if not path or not remaps or is_url(path):
        return path
    # HTCondor's own clients remap the name in the scratch folder.
    return remaps.get(CAPTURES[attribute]) or remapped(posixpath.normpath(path), remaps) or path


def capture_path(job: ClassAd, attribute: str) -> str:
    """Where its owner finds a job's Out or Err: a URL, or a path that may be relative to Iwd."""
    remaps = parse_remaps(job.get_str("TransferOutputRemaps", ""))
    is_remapped = remaps and uses_transfer(job, ClassAd())  # with remaps, the slot makes no difference
    return (capture_target(job, attribute, remaps) if is_remapped else "") or job.get_str(attribute, NULL)


def is_spooled(job: ClassAd) -> bool:
    return job.get_int("StageInFinish", 0) > 0


def spool_of(job: ClassAd) -> str:
    """A spooled job's folder in its owner's part of the spool. A routed copy uses its original's."""
    if not is_spooled(job):
        return ""
    if re.fullmatch(r"[0-9]{1,18}\.[0-9]{1,18}", original := job.get_str("SpoolOfJob", "")):
        return original
    return f"{job.get_int('ClusterId', 0)}.{job.get_int('ProcId', 0)}"


def output_occasion(job: ClassAd) -> str:
    return job.get_str("WhenToTransferOutput", "ON_EXIT").upper()


def job_plugins(job: ClassAd) -> dict[str, str]:
    """URL scheme -> the plugin that the job brings for it."""
    plugins = {}
    for clause in job.get_str("TransferPlugins", "").split(";"):
        schemes, _, path = clause.partition("=")
        if path.strip():
            plugins.update(dict.fromkeys(split_list(schemes.lower()), path.strip()))
    return plugins


def checked_name(name: object) -> str:
    """A relative path that cannot lead out of the folder that it is joined to."""
    if not isinstance(name, str) or len(name) > MAX_NAME_LENGTH:
        raise TransferError(
            f"a file's name is over the limit of {MAX_NAME_LENGTH} characters", errno.ENAMETOOLONG
        )
    if "\0" in name or not {"", ".", ".."}.isdisjoint(name.split("/")):
        raise TransferError(f"the name {name!r} points outside its folder, and is refused", errno.EPERM)
    return name


def is_under(name: str, roots: set[str]) -> bool:
    while name and name not in roots:
        name = name.rpartition("/")[0]
    return name in roots


def is_pattern(path: str) -> bool:
    return "*" in path or "?" in path or "[" in path


def matches(pattern: str, name: str, *, or_above: bool = False) -> bool:
    """As in a shell, with ** for any folders. `or_above`: a folder above the name may match instead."""
    parts = name.split("/")
    ends = {0}  # how many parts of the name the pattern so far can stand for
    for step in pattern.split("/"):
        if step == "**":
            for index, part in enumerate(parts):
                if index in ends and not part.startswith("."):
                    ends.add(index + 1)
        else:
            ends = {
                index + 1
                for index in ends - {len(parts)}
                if fnmatchcase(parts[index], step) and (step.startswith(".") or parts[index][0] != ".")
            }
    return bool(ends) if or_above else len(parts) in ends


def is_starters_own(name: str) -> bool:
    return name.startswith(_OWN_PREFIXES) or name in _OWN_FILES


def split_list(text: str) -> list[str]:
    return [entry for part in text.split(",") if (entry := part.strip())]


def _transferred(job: ClassAd, attribute: str, switch: str) -> str:
    path = job.get_str(attribute, "")
    return path if path and path != NULL and job.get_bool(switch, True) else ""

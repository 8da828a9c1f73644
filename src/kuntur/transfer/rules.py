"""HTCondor's rules for which files travel, and under what names. Nothing here touches a file."""

from __future__ import annotations

import errno
import posixpath
import re
from typing import TYPE_CHECKING, NamedTuple

from kuntur.jobs.codes import Universe
from kuntur.transfer.errors import TransferError

if TYPE_CHECKING:
    from kuntur.classad import ClassAd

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
_MAY_HOLD_URLS = ("TransferInput", "TransferOutputRemaps", "OutputDestination", "CheckpointDestination")
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+._-]*://")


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
    captures: dict[str, str]  # name in the scratch folder -> where it goes
    streamed: list[str]
    remaps: dict[str, str]
    preserve_paths: bool
    output_folder: str
    output_destination: str
    spooled: bool
    keeps_state: bool  # a run may leave files for the next

    @classmethod
    def of(cls, job: ClassAd) -> JobFiles:
        captures: dict[str, str] = {}
        streamed = []
        for attribute, name in CAPTURES.items():
            if (
                path := _transferred(job, attribute, f"Transfer{attribute}")
            ) and path not in captures.values():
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
            remaps=parse_remaps(job.get_str("TransferOutputRemaps", "")),
            preserve_paths=job.get_bool("PreserveRelativePaths", False),
            output_folder=job.get_str("OutputDirectory", ""),
            output_destination=job.get_str("OutputDestination", ""),
            spooled=is_spooled(job),
            keeps_state="SuccessCheckpointExitCode" in job or output_occasion(job) == "ON_EXIT_OR_EVICT",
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
        # HTCondor's own clients may set Out to the name in the scratch folder, and remap that.
        if (path := self.captures.get(name)) is not None and not (path == name and name in self.remaps):
            if path == self.output_destination:
                return join_url(path, name)
            return path if is_url(path) else posixpath.join(self.iwd, path)
        folder, inner = name, ""
        while folder and self.remaps:
            if (path := self.remaps.get(folder)) is not None:
                if is_url(path):
                    return join_url(path, inner[1:]) if inner else path
                if path.endswith("/") and not inner:
                    path += posixpath.basename(name)
                return posixpath.join(self.iwd, path + inner)
            folder, _, last = folder.rpartition("/")
            inner = f"/{last}{inner}"
        if self.output_destination:
            return join_url(self.output_destination, name)
        return posixpath.join(self.iwd, self.output_folder, name)

    def output_roots(self) -> set[str] | None:
        """The names under which outputs may come, or None if they are files at the top."""
        return None if self.outputs is None else {self.name_of(path) for path in self.outputs}


def uses_transfer(job: ClassAd, slot: ClassAd | None) -> bool:
    """Whether the job's files travel, rather than being reached through a shared file system."""
    if is_spooled(job):
        return True
    if slot is None or job.get_int("JobUniverse", 0) in (Universe.LOCAL, Universe.SCHEDULER):
        return False
    wish = job.get_str("ShouldTransferFiles", "IF_NEEDED").upper()
    if wish != "IF_NEEDED":
        return wish == "YES"
    if any("://" in (job.text(attribute) or "") for attribute in _MAY_HOLD_URLS):
        return True  # no shared file system stands in for a URL
    return job.get_str("FileSystemDomain", "?").lower() != slot.get_str("FileSystemDomain", "").lower()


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


def parse_remaps(text: str) -> dict[str, str]:
    """In `old = new; ...`, a backslash makes an equals sign or a semicolon part of a name."""
    remaps: dict[str, str] = {}
    for clause in re.split(r"(?<!\\);", text) if text else ():
        sides = [
            re.sub(r"\\([=;])", r"\1", side).strip() for side in re.split(r"(?<!\\)=", clause, maxsplit=1)
        ]
        if len(sides) == 2 and all(sides):
            remaps.setdefault(posixpath.normpath(sides[0]), sides[1])
    return remaps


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


def is_starters_own(name: str) -> bool:
    return name.startswith(_OWN_PREFIXES) or name in _OWN_FILES


def is_url(text: str) -> bool:
    return _URL.match(text) is not None


def join_url(folder: str, name: str) -> str:
    address, mark, query = folder.partition("?")
    if address.lower().startswith(("http://", "https://", "file://")):
        name = re.sub(r"[%?#]", lambda found: f"%{ord(found[0]):02X}", name)
    return f"{address}{'' if address.endswith('/') else '/'}{name}{mark}{query}"


def base_name(path: str) -> str:
    """The last part of a path or URL."""
    if is_url(path):
        path = re.split(r"[?#]", path, maxsplit=1)[0].rstrip("/")
    return posixpath.basename(path)


def split_list(text: str) -> list[str]:
    return [entry for part in text.split(",") if (entry := part.strip())]


def _transferred(job: ClassAd, attribute: str, switch: str) -> str:
    path = job.get_str(attribute, "")
    return path if path and path != NULL and job.get_bool(switch, True) else ""

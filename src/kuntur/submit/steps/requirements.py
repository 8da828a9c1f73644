"""A job's Requirements: the user's clause, then one for each thing that the rest of the ad asks for."""

from __future__ import annotations

from kuntur.classad import parse, quote
from kuntur.submit.steps.universe import grid_type, universe
from kuntur.submit.values import is_digits

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.submit.draft import Draft

_NAMES_OF_THE_SYSTEM = {"opsys", "opsysandver", "opsyslongname", "opsysshortname", "opsysname", "opsyslegacy"}
_IMAGE_FORMS = {"wantdockerimage": "HasDockerURL", "wantsif": "HasSIF", "wantsandboximage": "HasSandboxImage"}
_SHARED_FILES = "(TARGET.FileSystemDomain == MY.FileSystemDomain)"
_RECENT_TRANSFER = 'versioncmp(split(TARGET.CondorVersion)[1],"8.9.7") >= 0'
_IN_TIME = (
    "(((time() + ScheddInterval) >= (DeferralTime - DeferralPrepTime))"
    " && (time() < (DeferralTime + DeferralWindow)))"
)
_NOT_RESOURCES = ("cpus", "disk", "memory", "edchroot")
_OTHER_ATTRIBUTES = """wantdocker wantcontainer wantdockerimage wantsif wantsandboximage requiregpus
    scheddinterval cudaversion wantftoncheckpoint shouldtransferfiles transferplugins whentotransferoutput
    preserverelativepaths transfercheckpoint wanttransferpluginmethods"""
_OTHER_ATTRIBUTES_READ = frozenset(_OTHER_ATTRIBUTES.split())


def shapes_requirements(key: str) -> bool:
    return key in _OTHER_ATTRIBUTES_READ or key.startswith("request")


class Requirements:
    """The only step that reads other attributes, so that those which the user sets by name count too."""

    def __init__(self, job: Draft, attributes: dict[str, tuple[str, str]]) -> None:
        self._job = job
        self._attributes = attributes  # lower-case name: name, source
        own = job.expression("requirements")
        self._named = {name for scope, name in parse(own).references if scope != "my"} if own else set()
        self._universe = universe(job)
        extra = job.knob_expression("APPEND_REQ_VANILLA") if self._universe == "vanilla" else ""
        clauses = [
            f"({clause})" for clause in (own, extra or job.knob_expression("APPEND_REQUIREMENTS")) if clause
        ]
        if grid_type(job) in ("", "condor"):
            clauses += self._platform() + self._resources() + self._abilities()
        self.source = " && ".join(clauses) or "true"

    def _get(self, key: str) -> str:
        assert shapes_requirements(key)
        source = self._attributes.get(key, ("", ""))[1]
        return "" if source == "undefined" else source

    def _wants(self, key: str) -> bool:
        return self._get(key) not in ("", "false")

    def _platform(self) -> list[str]:
        knobs = self._job.context.knobs
        if self._universe == "java":
            return ["TARGET.HasJava"]
        clauses = [] if "arch" in self._named else [f"(TARGET.Arch == {quote(knobs.get('ARCH', ''))})"]
        if self._wants("wantdocker"):
            clauses.append("TARGET.HasDocker")
        elif self._wants("wantcontainer"):
            clauses.append("TARGET.HasContainer")
            clauses += [f"TARGET.{ability}" for key, ability in _IMAGE_FORMS.items() if self._wants(key)]
        elif self._named.isdisjoint(_NAMES_OF_THE_SYSTEM):
            clauses.append(f"(TARGET.OpSys == {quote(knobs.get('OPSYS', ''))})")
        return clauses

    def _resources(self) -> list[str]:
        clauses = []
        if _exceeds(self._get("requestdisk"), 0):
            clauses.append("(TARGET.Disk >= RequestDisk)")
        elif not self._get("requestdisk") and "disk" not in self._named:
            clauses.append("(TARGET.Disk >= DiskUsage)")
        if _exceeds(self._get("requestmemory"), 0):
            clauses.append("(TARGET.Memory >= RequestMemory)")
        if _exceeds(self._get("requestcpus"), 1) and "cpus" not in self._named:
            clauses.append("(TARGET.Cpus >= RequestCpus)")
        for key in sorted(key for key in self._attributes if key.startswith("request")):
            name, source = self._attributes[key][0], self._get(key)
            resource = name[len("request") :]
            if len(resource) < 2 or resource[0] == "_" or resource.lower() in (*_NOT_RESOURCES, *self._named):
                continue
            if source.startswith('"'):
                clauses.append(f"regexp({name},TARGET.{resource})")
            elif _exceeds(source, 0) and key == "requestgpus" and self._get("requiregpus"):
                clauses.append("(countMatches(MY.RequireGPUs,TARGET.AvailableGPUs) >= RequestGPUs)")
            elif _exceeds(source, 0):
                clauses.append(f"(TARGET.{resource} >= {name})")
        return clauses

    def _abilities(self) -> list[str]:
        on_a_machine = self._universe not in ("local", "scheduler", "grid")
        clauses = self._file_access() if on_a_machine else []
        if self._get("scheddinterval"):
            clauses += ["TARGET.HasJobDeferral", _IN_TIME] if on_a_machine else [_IN_TIME]
        if on_a_machine and self._wants("wantftoncheckpoint"):
            clauses.append("TARGET.HasSelfCheckpointTransfers")
        if self._get("cudaversion"):
            clauses.append("CUDAVersion <= TARGET.CUDAMaxSupportedVersion")
        return clauses

    def _file_access(self) -> list[str]:
        mode = self._get("shouldtransferfiles").strip('"').upper()
        names_domain = "filesystemdomain" in self._named
        if mode == "NO":
            return [] if names_domain else [_SHARED_FILES]
        if "hasfiletransfer" in self._named:
            return []
        needs = ["TARGET.HasJobTransferPlugins" if self._get("transferplugins") else "TARGET.HasFileTransfer"]
        on_success = self._get("whentotransferoutput").upper() == '"ON_SUCCESS"'
        if on_success or self._wants("preserverelativepaths") or self._get("transfercheckpoint"):
            needs.append(_RECENT_TRANSFER)
        for method in filter(None, self._get("wanttransferpluginmethods").strip('"').split(",")):
            needs.append(f"stringListIMember({quote(method)},TARGET.HasFileTransferPluginMethods)")
        transfer = f"({' && '.join(needs)})"
        return [transfer if mode == "YES" or names_domain else f"({_SHARED_FILES} || {transfer})"]


def _exceeds(source: str, floor: int) -> bool:
    """Whether a request may be for more than `floor`."""
    return int(source) > floor if is_digits(source) else bool(source)

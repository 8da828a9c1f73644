"""What a user or a site's knobs say about glideins, and the configuration that follows from it."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from kuntur.classad import quote
from kuntur.config import Config
from kuntur.config.loading import read_into
from kuntur.errors import KunturError
from kuntur.federation.glidein.orders import config_lines, drain_seconds
from kuntur.jobs.words import split_arguments
from kuntur.submit.context import login_name
from kuntur.textfile import read_text

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}")
MIB_PER_CORE = 1024
MAX_COUNT = 10_000
MAX_CONFIG_BYTES = 1 << 20
_SHORT_FORMS = {"slurm": "batch slurm", "htcondor": "batch condor"}
_RANGES = {
    "cpus": (0, 100_000, ""),
    "memory": (0, 2**31, " MiB"),
    "disk": (0, 2**31, " MiB"),
    "gpus": (0, 1000, ""),
    "seconds": (20, 366 * 86400, " s"),
    "idle_seconds": (1, 366 * 86400, " s"),
}
_LIMIT_NAMES = {"seconds": "time", "idle_seconds": "idle time"}
_JOB_SECONDS = "TARGET.AllowedJobDuration ?: TARGET.AllowedExecuteDuration ?: TARGET.MaxRuntime"


@dataclass(frozen=True, slots=True)
class Terms:
    site: str
    resource: str  # a grid_resource
    cpus: int = 1  # 0 for the whole host
    memory: int = 0  # MiB, as is `disk`; 0 for MIB_PER_CORE
    disk: int = 0
    gpus: int = 0
    seconds: int = 3600
    idle_seconds: int = 300
    start: str = "true"
    bundle: str = ""
    queue: str = ""
    project: str = ""
    submit_arguments: str = ""
    shared_files: bool = False
    extra_config: str = ""

    def __post_init__(self) -> None:
        if not NAME.fullmatch(self.site):
            raise KunturError(
                f"{self.site[:80]!r} cannot be a name", remedy="Use up to 40 letters, digits, - and _."
            )
        for name, (least, most, unit) in _RANGES.items():
            if not least <= (amount := getattr(self, name)) <= most:
                raise KunturError(
                    f"a glidein's {_LIMIT_NAMES.get(name, name)} cannot be {amount}{unit}",
                    remedy=f"Give {least:,} to {most:,}{unit}.",
                )
        if self.bundle and "://" not in self.bundle and not os.path.isfile(self.bundle):
            raise KunturError("there is no such bundle", file=self.bundle, remedy="Make it: kuntur bundle")
        split_arguments(self.submit_arguments)
        Config.from_text(self.extra_config)

    @property
    def memory_mib(self) -> int:
        return self.memory or MIB_PER_CORE * self.cpus

    @property
    def disk_mib(self) -> int:
        return self.disk or MIB_PER_CORE * self.cpus


def full_resource(text: str) -> str:
    words = _SHORT_FORMS.get(text.strip().lower(), text).split()
    is_batch = [word.lower() for word in words] in (["batch", "slurm"], ["batch", "condor"])
    if not is_batch and not (len(words) == 3 and words[0].lower() == "condor"):
        raise KunturError(
            f"glideins cannot run on {text[:100]!r}",
            remedy="Give slurm, htcondor, or for another Kuntur pool 'condor SCHEDD POOL'.",
        )
    return " ".join(words)


def read_extra_config(path: str) -> str:
    """It is tried here, so that a mistake is named with its file."""
    text = read_text(path, limit=MAX_CONFIG_BYTES)
    read_into(Config(), text, path)
    return text


def only_for(owners: Sequence[str]) -> str:
    return " || ".join(f"TARGET.Owner =?= {quote(owner)}" for owner in owners) or "true"


def execute_config(terms: Terms, home: Config, settings: dict[str, str]) -> str:
    """The pilot adds what only it knows. Unless files are shared, no host is taken to have the same."""
    drain = drain_seconds(terms.seconds)
    lines = {
        "DAEMON_LIST": "MASTER STARTD",
        "GLIDEIN_Site": quote(terms.site),
        "STARTD_NOCLAIM_SHUTDOWN": str(terms.idle_seconds),
        "MachineMaxVacateTime": str(drain // 2),
        # A job that does not say how long it takes is given as long as the drain.
        "START": f"({terms.start}) && time() + ({_JOB_SECONDS} ?: {drain}) <= GLIDEIN_ToRetire",
    }
    for knob in ("UID_DOMAIN", "FILESYSTEM_DOMAIN"):
        lines[knob] = home.require(knob) if terms.shared_files else f"{terms.site}.glidein"
    if not terms.shared_files and terms.start != only_for([login_name()]):
        lines["STARTER_HIDE_HOME"] = "true"  # other people's jobs will run under the glidein's account
    listed = ["GLIDEIN_Site", *(name for name in settings if name in ("AnnexName", "IsAnnex"))]
    return config_lines(lines | settings | {"STARTD_ATTRS": " ".join(listed)}) + terms.extra_config + "\n"

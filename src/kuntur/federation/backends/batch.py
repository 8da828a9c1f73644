"""`grid_resource = batch SYSTEM`"""

from __future__ import annotations

from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.federation.backends.htcondor import HTCondorBackend
from kuntur.federation.backends.interface import Backend
from kuntur.federation.backends.slurm import SlurmBackend


def open_batch(config: Config, words: list[str]) -> Backend:
    system, *rest = words or [""]
    if system.lower() == "slurm":
        return SlurmBackend(config, rest)
    if system.lower() == "condor":
        return HTCondorBackend(config, rest)
    raise KunturError(
        f"Kuntur cannot send jobs to the batch system {system[:40]!r}",
        remedy="Write `batch slurm` or `batch condor`.",
    )

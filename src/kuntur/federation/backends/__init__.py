"""The kinds of grid resource, each behind the one interface."""

from __future__ import annotations

from pkgutil import resolve_name

from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.federation.backends.interface import Backend

# By the first word of a grid_resource: the class, in this package, that is given the configuration and
# the words after it.
KINDS: dict[str, str] = {
    "condor": "condor:CondorBackend",
    "batch": "batch:open_batch",
    "slurm": "slurm:SlurmBackend",
    "ec2": "ec2:EC2Backend",
}


def open_backend(config: Config, resource: str) -> Backend:
    """It contacts nothing. The process may then give up root, so a back end imports all it needs now."""
    kind, *words = resource.split() or [""]
    if kind.lower() not in KINDS:
        raise KunturError(
            f"Kuntur cannot send jobs to a grid resource of the type {kind[:40]!r}",
            remedy=f"The types are: {', '.join(KINDS)}.",
        )
    backend: Backend = resolve_name(f"{__name__}.{KINDS[kind.lower()]}")(config, words)
    return backend

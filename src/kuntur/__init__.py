"""Kuntur, a high-throughput batch system that runs HTCondor's files and commands."""

__version__ = "0.2.0"

# Programs parse this banner to learn which of HTCondor's features they may use.
CONDOR_VERSION = f"$CondorVersion: 25.7.2 2026-12-25 BuildID: Kuntur-{__version__} $"

# Every command and daemon imports this package, so the API is loaded only when it is asked for.
_HOMES = {
    "connect": "api.pool",
    "temporary_pool": "api.temporary",
    "Pool": "api.pool",
    "Batch": "api.batch",
    "Event": "api.batch",
    "Job": "api.job",
    "Executor": "api.executor",
    "KunturError": "errors",
    **dict.fromkeys(
        ("PoolUnavailable", "SubmitError", "JobError", "JobFailed", "JobHeld", "JobRemoved"), "api.errors"
    ),
}
__all__ = [*_HOMES]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'kuntur' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"kuntur.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

"""A pool, as a program sees it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from kuntur.api.attributes import Attributes
from kuntur.api.batch import Batch
from kuntur.api.describing import constants, describe
from kuntur.api.errors import PoolUnavailable, SubmitError, contacting
from kuntur.api.job import Job
from kuntur.classad import ClassAd, parse
from kuntur.cli.env import client_variables
from kuntur.cli.submission import submit
from kuntur.client.collector import Collector
from kuntur.client.schedd import Schedd
from kuntur.config import Config, load_config
from kuntur.errors import KunturError

Path = str | os.PathLike[str]


def connect(where: Path | None = None) -> Pool:
    """The pool that the commands would use, or that of a configuration file or a personal pool's folder."""
    chosen = {}
    if where is not None:
        path = os.path.abspath(where)
        chosen = (
            {"CONDOR_CONFIG": "", "KUNTUR_HOME": path} if os.path.isdir(path) else {"CONDOR_CONFIG": path}
        )
    with contacting():
        pool = Pool(load_config("SUBMIT", os.environ | chosen))
        pool._schedd().ping()
    return pool


class Pool:
    """It holds no connection, so it needs no closing, and threads may share it."""

    def __init__(self, config: Config) -> None:
        self._config = config

    def environment(self) -> dict[str, str]:
        """The variables that point commands, and HTCondor's own clients, at this pool."""
        home = self._config.environ.get("KUNTUR_HOME")
        return client_variables(self._config) | ({"KUNTUR_HOME": home} if home else {})

    def submit(
        self,
        description: Path | None = None,
        /,
        *,
        items: Iterable[Any] | None = None,
        count: int | None = None,
        attributes: Mapping[str, Any] | None = None,
        cwd: Path | None = None,
        **commands: Any,
    ) -> Batch:
        """Queue all of the jobs or none. `description` is a submit file's text, or its `Path`."""
        return self._submit(description, commands, items, count, attributes or {}, cwd)

    def job(self, job_id: str) -> Job:
        """From the queue or the history."""
        if "." not in job_id:
            raise KunturError(f"{job_id[:80]!r} is not a job's id", remedy="Write it as in 12.0.")
        with contacting():
            schedd = self._schedd()
            for source in (schedd.jobs, schedd.history):
                for ad in source(ids=[job_id]):
                    return Job(ad, schedd)
        raise KunturError(f"job {job_id} is in neither the queue nor the history")

    def jobs(self, constraint: str = "", *, limit: int | None = None) -> list[Job]:
        """The queued jobs of all users for which the ClassAd expression holds."""
        with contacting():
            schedd = self._schedd()
            return [Job(ad, schedd) for ad in schedd.jobs(constraint=_checked(constraint), limit=limit)]

    def history(self, constraint: str = "", *, limit: int | None = 1000) -> list[Job]:
        """Finished jobs, newest first."""
        with contacting():
            schedd = self._schedd()
            return [Job(ad, schedd) for ad in schedd.history(constraint=_checked(constraint), limit=limit)]

    def slots(self, constraint: str = "") -> list[Mapping[str, Any]]:
        with contacting():
            found = Collector(self._config).ads("Machine", _checked(constraint))
        return [Attributes(ClassAd(texts)) for texts in found]

    def _schedd(self) -> Schedd:
        return Schedd(self._config)

    def _submit(
        self,
        source: Path | None,
        commands: Mapping[str, Any],
        items: Iterable[Any] | None = None,
        count: int | None = None,
        attributes: Mapping[str, Any] | None = None,
        cwd: Path | None = None,
        on_cluster: Callable[[int], None] = lambda cluster: None,
    ) -> Batch:
        """`on_cluster` hears of each id before any of its jobs can run."""
        logs: dict[str, int] = {}

        def on_built(clusters: list[dict[str, Any]]) -> None:
            for cluster in clusters:
                cluster["ad"] |= constants(attributes or {})
                on_cluster(cluster["id"])
                logs.update({path: _size(path) for path in _logs_of(cluster)})

        try:
            with contacting():
                schedd, folder = self._schedd(), None if cwd is None else os.fspath(cwd)
                description = describe(self._config, source, commands, items, count, folder)
                submission = submit(description, self._config, schedd, on_built=on_built)
        except PoolUnavailable:
            raise
        except KunturError as error:
            if error.file == "-append":  # the keywords, which have no file or line
                raise SubmitError(error.cause, remedy=error.remedy) from None
            raise SubmitError(error.cause, file=error.file, line=error.line, remedy=error.remedy) from None
        return Batch(schedd, submission.counts, logs, submission.warnings)


def _checked(constraint: str) -> str:
    return parse(constraint, old=True).text if constraint else ""


def _logs_of(cluster: dict[str, Any]) -> set[str]:
    shared = ClassAd(cluster["ad"])
    ads = [shared, *(ClassAd(job, shared) for job in cluster["jobs"] if "UserLog" in job or "Iwd" in job)]
    paths = {os.path.join(ad.get_str("Iwd", ""), log) for ad in ads if (log := ad.get_str("UserLog"))}
    return paths - {os.devnull}


def _size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except OSError:
        return 0

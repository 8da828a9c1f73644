"""The factory's process, a client of the schedd on its own host."""

from __future__ import annotations

import asyncio
import logging
import os
import pwd
import time
from collections.abc import Iterator
from contextlib import contextmanager

from kuntur.client.schedd import Schedd
from kuntur.config import Config
from kuntur.daemon.base import Daemon
from kuntur.daemon.tasks import in_background
from kuntur.errors import KunturError
from kuntur.federation.factory.core import Plan, plan
from kuntur.federation.factory.sites import Site, read_sites
from kuntur.federation.factory.survey import OF_FACTORY, survey
from kuntur.federation.glidein.launching import SCRIPT, make_kit, submit_glideins
from kuntur.federation.glidein.roster import Stage
from kuntur.jobs.codes import Status

KIT_SECONDS = 3 * 3600  # for which one token is handed to a site's new glideins
REST_FACTOR = 5  # looking through a long queue may take only a part of the schedd's time
LONGEST_REST_SECONDS = 60.0

log = logging.getLogger("kuntur.factory")


class Factory(Daemon):
    subsystem = "FACTORY"

    async def start(self) -> None:
        self._round = Round(self.config)
        self._task = in_background(self._keep_supplying())

    def reconfigure(self, config: Config) -> None:
        self._round = Round(config)

    async def close(self) -> None:
        self._task.cancel()

    async def _keep_supplying(self) -> None:
        told: list[str] = []
        while True:
            problems, looking = await asyncio.to_thread(self._round.run)
            for problem in (problem for problem in problems if problem not in told):
                log.warning("%s", problem)
            told = problems
            await asyncio.sleep(max(self._round.interval, min(REST_FACTOR * looking, LONGEST_REST_SECONDS)))


class Round:
    """One look at the pool under one configuration, and what follows from it. It blocks."""

    def __init__(self, config: Config) -> None:
        self.interval = max(config.get_float("FACTORY_INTERVAL"), 0.1)
        self._config = config.overlay({"SCHEDD_HOST": ""})
        self._sites = read_sites(config)
        self._account = _account(config)
        self._kits: dict[str, tuple[str, float]] = {}
        self._refused: dict[str, tuple[str, float]] = {}

    def run(self) -> tuple[list[str], float]:
        """What is amiss, and the seconds spent on looking."""
        began = time.monotonic()
        try:
            demands, strays, problems = survey(self._config, self._sites)
            looking, is_whole = time.monotonic() - began, not problems
            self._withdraw([each.id for each in strays if each.stage in (Stage.QUEUED, Stage.FAILED)])
            for demand in demands:
                decided, name = plan(demand, time.time()), demand.site.terms.site
                # A glidein may have waited hours for its turn, which a schedd's silence must not cost it.
                self._withdraw(decided.withdraw if is_whole else [])
                if complaint := self._supply(demand.site, decided) or decided.complaint:
                    reasons = {each.reason() for each in demand.glideins if each.stage is Stage.FAILED}
                    problems.append(f"{name}: {complaint}: {'; '.join(sorted(reasons))}".removesuffix(": "))
                problems += {f"{name}: {each.obstacle}" for each in demand.glideins if each.obstacle}
        except KunturError as error:
            return [f"cannot work for now: {error.cause}"], 0.0
        return problems, looking

    def _withdraw(self, ids: list[str]) -> None:
        if ids:
            waiting = f"{OF_FACTORY} && JobStatus != {Status.RUNNING:d}"
            reason = "the factory has no more use for it"
            Schedd(self._config).act("remove", ids=ids, constraint=waiting, reason=reason)
            log.info("withdrew %s", ", ".join(ids))

    def _supply(self, site: Site, decided: Plan) -> str:
        """Why the glideins could not be submitted, if so."""
        name = site.terms.site
        complaint, retry_at = self._refused.get(name, ("", 0.0))
        if time.monotonic() < retry_at:
            return complaint
        if decided.submit:
            try:
                kit, attributes = self._kit(site, decided), {"GlideinTry": str(decided.failures)}
                with self._as_account():
                    cluster = submit_glideins(self._config, site.terms, kit, decided.submit, attributes)
            except (KunturError, OSError) as error:
                complaint = f"cannot submit glideins: {' '.join(str(error).split())}"
                self._refused[name] = complaint, time.monotonic() + site.backoff
                return complaint
            log.info("%s: submitted %d glidein(s), as cluster %d", name, decided.submit, cluster)
        return ""

    def _kit(self, site: Site, decided: Plan) -> str:
        """A site that fails gets a new token now and then, in case the old one was revoked."""
        folder, made = self._kits.get(site.terms.site, ("", 0.0))
        if not 0 <= time.time() - made < KIT_SECONDS or decided.failures == 2 or not os.path.isdir(folder):
            folder = make_kit(self._config, site.terms, KIT_SECONDS)
            for path in (os.path.join(folder, SCRIPT), folder) if self._account else ():
                os.chown(path, self._account, -1)
            self._kits[site.terms.site] = folder, time.time()
        return folder

    @contextmanager
    def _as_account(self) -> Iterator[None]:
        """The schedd takes a job's owner from the effective id of whoever connects."""
        own = os.geteuid()
        os.seteuid(self._account or own)
        try:
            yield
        finally:
            os.seteuid(own)


def _account(config: Config) -> int:
    """0 for the factory's own."""
    if not (name := config.get("FACTORY_USER")):
        return 0
    try:
        uid = pwd.getpwnam(name).pw_uid
    except (KeyError, ValueError):
        raise config.error(
            "FACTORY_USER", f"there is no account {name}", "Make it, or name another."
        ) from None
    if os.getuid() not in (0, uid):
        raise config.error("FACTORY_USER", f"only root can submit as {name}", "Remove the setting.")
    return 0 if uid == os.getuid() else uid

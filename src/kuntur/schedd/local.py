"""Local and scheduler universe jobs, which run under starters of the schedd's own.

To the core this looks like one more startd, with a claim for each job.
"""

from __future__ import annotations

import asyncio
import logging
import os
from collections.abc import Callable

from kuntur.classad import ClassAd
from kuntur.config import Config
from kuntur.daemon.starters import Starter, Starters
from kuntur.daemon.tasks import in_background
from kuntur.errors import KunturError
from kuntur.jobs.codes import Universe
from kuntur.starter.messages import Evict, Launch
from kuntur.wire.messages.base import Message
from kuntur.wire.messages.claims import ClaimClosed, Release
from kuntur.wire.messages.runs import Activate, Answer, Edit, Ended, Failure, Outcome, Pause, Question, Stop
from kuntur.wire.server import Server

GRACE_SECONDS = 600.0

log = logging.getLogger("kuntur.schedd")


class LocalJobs:
    def __init__(self, config: Config, server: Server, report: Callable[[Message], None]) -> None:
        self._folder = config.require("LOCAL_UNIV_EXECUTE")
        if os.path.realpath(self._folder) == os.path.realpath(config.require("EXECUTE")):
            self._folder += "/local_univ_execute"  # or each daemon would sweep away the other's jobs
        self._starters = Starters(config, self._folder, probe=False)
        self._server, self._report = server, report
        self._by_claim: dict[str, Starter] = {}
        self._inbox: asyncio.Queue[Message] = asyncio.Queue()
        self._started = False
        self._task: asyncio.Task[None] | None = None

    async def start(self) -> None:
        """Most schedds never run such a job, so the template waits, unless there may be leavings to sweep."""
        if os.path.isdir(self._folder) and os.listdir(self._folder):
            await self._start_template()
        self._task = in_background(self._serve())

    def reconfigure(self, config: Config) -> None:
        self._starters.reconfigure(config)

    def send(self, message: Message) -> None:
        self._inbox.put_nowait(message)

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
        if self._started:
            await self._starters.close()

    async def _start_template(self) -> None:
        os.makedirs(self._folder, exist_ok=True)
        await self._starters.start()
        self._started = True

    async def _serve(self) -> None:
        while True:
            match message := await self._inbox.get():
                case Activate():
                    await self._launch(message)
                case Release():
                    if starter := self._by_claim.pop(message.claim, None):
                        starter.close()
                case Stop():
                    if starter := self._by_claim.get(message.claim):
                        starter.send(
                            Evict(
                                message.claim,
                                message.run,
                                message.cause,
                                0 if message.fast else GRACE_SECONDS,
                            )
                        )
                case Pause() | Edit() | Question() | Answer():
                    if starter := self._by_claim.get(message.claim):
                        starter.send(message)

    async def _launch(self, job: Activate) -> None:
        def on_exit() -> None:
            if self._by_claim.pop(job.claim, None):
                self._report(ClaimClosed(job.claim, "its starter died"))

        try:
            if not self._started:
                await self._start_template()
        except (KunturError, OSError) as error:
            failure = Failure(
                "launch", "machine", f"The access point cannot run jobs in {self._folder}: {error}"
            )
            self._report(Ended(job.claim, job.run, Outcome.FAILED, failure=failure))
            return
        cluster = ClassAd(job.cluster_ad)
        account = cluster.get_str("Owner") if os.getuid() == 0 else None
        is_local = cluster.get_int("JobUniverse") == Universe.LOCAL
        cpus = max(1, ClassAd(job.job_ad, cluster).get_int("RequestCpus", 1)) if is_local else 0
        starter = self._by_claim[job.claim] = self._starters.spawn(self._report, on_exit, cpus)
        starter.send(Launch(job, {}, self._server.address, self._server.fingerprint, account))

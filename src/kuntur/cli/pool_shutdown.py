"""Stopping a whole pool in the order that loses no work."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator

from kuntur.classad import ClassAd
from kuntur.cli import checkpoint
from kuntur.cli.local_pool import LocalPool
from kuntur.cli.targets import KINDS, Target, ask_each
from kuntur.cli.views.output import printable
from kuntur.cli.views.table import duration
from kuntur.client.collector import Collector
from kuntur.client.connection import Interrupted, Unreachable
from kuntur.client.schedd import Schedd
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.jobs.codes import Status, Universe

_POLL_SECONDS = 0.2
_REMINDER_SECONDS = 10.0
_GO_ON = "What comes later in the order is still up. Run the command again to go on."


class PoolShutdown:
    def __init__(self, config: Config, how: str) -> None:
        self._config, self._how = config, how
        self._collector = Collector(config)
        self._patience = config.get_float("SHUTDOWN_GRACEFUL_TIMEOUT") + 2 * config.get_float(
            "SHUTDOWN_FAST_TIMEOUT"
        )
        self._daemons: dict[Target, set[str]] = {}  # what each master runs
        for master, reply in ask_each(self._targets("MASTER"), lambda master: master.call("daemons")):
            if isinstance(reply, KunturError):
                raise KunturError(f"nothing was stopped, since the {master} does not answer: {reply}")
            self._daemons[master] = {daemon["name"] for daemon in reply["daemons"]}

    def rehearse(self) -> None:
        runs = [run for jobs in self._running_jobs(dry_run=True).values() for run in jobs]
        lost = 0
        for run in runs:
            if self._how == "peaceful":
                checkpoint.say(run, "would finish first")
            elif run["can_checkpoint"] and self._how == "graceful":
                checkpoint.say(run, "would store a checkpoint, and later resume from it")
            else:
                lost += run["unsaved_seconds"]
                fate = "go back to its last checkpoint" if run["checkpoints"] else "start over"
                checkpoint.say(run, f"would stay queued and {fate}, losing {checkpoint.unsaved(run)}")
        local = list(self._local_jobs())
        for name, seconds in local:
            fate = "finish first" if self._how == "peaceful" else f"start over, losing {duration(seconds)}"
            lost += 0 if self._how == "peaceful" else seconds
            print(printable(f"Job {name} on its access point: would {fate}"))
        print(
            f"{len(runs) + len(local)} job(s) are running, and {duration(lost)} of their work would be lost."
        )
        print("Nothing was stopped.")

    def perform(self) -> None:
        if self._how == "graceful":
            print("Checkpoints", flush=True)
            checkpoint.await_checkpoints(self._running_jobs(dry_run=False), checkpoint.WAIT_SECONDS)
        print("Execution points", flush=True)
        self._stop_everywhere("STARTD", later={"SCHEDD", "NEGOTIATOR", "COLLECTOR"})
        print("Access points", flush=True)
        self._stop_everywhere("SCHEDD", later={"NEGOTIATOR", "COLLECTOR"})
        print("Central manager", flush=True)
        self._stop_everywhere("NEGOTIATOR", later={"COLLECTOR"})
        self._stop_central_manager()

    def _names(self, subsystem: str) -> set[str]:
        attribute = "StartdName" if subsystem == "STARTD" else "Name"
        ads = self._collector.ads(KINDS[subsystem], "DynamicSlot =!= true", [attribute])
        return {ClassAd(ad).get_str(attribute, "") for ad in ads}

    def _targets(self, subsystem: str) -> list[Target]:
        return [Target(self._config, subsystem, name) for name in sorted(self._names(subsystem))]

    def _running_jobs(self, *, dry_run: bool) -> dict[Target, list[checkpoint.Run]]:
        runs, refusals = checkpoint.running_jobs(self._targets("STARTD"), dry_run=dry_run)
        if refusals:
            raise KunturError(f"nothing was stopped, since {refusals} startd(s) did not obey")
        return runs

    def _local_jobs(self) -> Iterator[tuple[str, int]]:
        """With the seconds that each has run. A workflow's manager recovers, so it loses nothing."""
        wanted = f"JobUniverse == {int(Universe.LOCAL)} && JobStatus == {int(Status.RUNNING)}"
        for name in sorted(self._names("SCHEDD")):
            attributes = ["ClusterId", "ProcId", "JobCurrentStartDate"]
            for job in Schedd(self._config, name).jobs(constraint=wanted, projection=attributes):
                now = job.get_int("ServerTime", 0)
                job_id = f"{job.get_int('ClusterId')}.{job.get_int('ProcId')}"
                yield f"{job_id} of {name}", max(0, now - job.get_int("JobCurrentStartDate", now))

    def _stop_everywhere(self, subsystem: str, later: set[str]) -> None:
        """A master with nothing to run afterwards goes too."""
        finished = [master for master, daemons in self._daemons.items() if not daemons & later]
        staying = [master for master, runs in self._daemons.items() if subsystem in runs and runs & later]

        def still_up() -> set[str]:
            masters = self._names("MASTER") & {master.name for master in finished}
            return {f"master {name}" for name in masters} | {
                f"{subsystem.lower()} {name}" for name in self._names(subsystem)
            }

        up = still_up()
        self._turn_off(staying, subsystem)
        self._turn_off(finished, "MASTER")
        self._await(up, still_up)
        self._daemons = {master: runs for master, runs in self._daemons.items() if runs & later}

    def _stop_central_manager(self) -> None:
        if not self._daemons:
            raise KunturError(
                "the collector runs under no master of this pool", remedy="Stop it on its machine."
            )

        def still_up() -> set[str]:
            try:
                self._collector.endpoint.call("ping")
            except (Unreachable, Interrupted):
                return set()
            return {"the collector"}

        local = LocalPool(self._config)
        own = local.state()
        self._turn_off(list(self._daemons), "MASTER")
        self._await({"the collector"}, still_up)
        if own and local.state():
            local.stop(self._how)  # to wait until its folders are free

    def _turn_off(self, masters: list[Target], daemon: str) -> None:
        failures = 0
        for master, reply in ask_each(
            masters, lambda one: one.call("turn_off", daemon=daemon, how=self._how)
        ):
            if isinstance(reply, KunturError):
                print(f"ERROR: {master}: {reply}", file=sys.stderr)
                failures += 1
        if failures:
            raise KunturError(f"{failures} master(s) did not obey", remedy=_GO_ON)

    def _await(self, up: set[str], still_up: Callable[[], set[str]]) -> None:
        began = reminded = time.monotonic()
        while up:
            time.sleep(_POLL_SECONDS)
            before, up = up, still_up()
            for name in sorted(before - up, key=lambda name: (name.startswith("master"), name)):
                print(printable(f"  {name} has stopped"), flush=True)
            some = printable(", ".join(sorted(up)[:5]) + (f" and {len(up) - 5} more" if len(up) > 5 else ""))
            if up and self._how != "peaceful" and time.monotonic() - began > self._patience:
                raise KunturError(f"still up after {self._patience:g} s: {some}", remedy=_GO_ON)
            if up and time.monotonic() - reminded > _REMINDER_SECONDS:
                reminded = time.monotonic()
                print(f"  waiting for {some}", flush=True)

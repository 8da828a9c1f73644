"""One run of a DAG: performing the core's effects, and turning the world into its events."""

from __future__ import annotations

import os
import time

from kuntur.classad import quote
from kuntur.client.connection import Interrupted, Unreachable
from kuntur.dagman import debug_log, effects, metrics, notes, reports, rescue
from kuntur.dagman.core import OUTAGE_PAUSE_SECONDS
from kuntur.dagman.files import replace_file
from kuntur.dagman.reporter import Reporter
from kuntur.dagman.scripts import Scripts
from kuntur.dagman.settings import LIMITS
from kuntur.errors import KunturError
from kuntur.eventlog import LogReader, append_events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.config import Config
    from kuntur.dagman.core import DagCore
    from kuntur.dagman.files import Files
    from kuntur.dagman.own_job import OwnJob
    from kuntur.dagman.submitter import Submitter
    from kuntur.dagman.waking import Waker

WRITE_RETRY_SECONDS = 1.0
SHORTEST_INTERVAL_SECONDS = 0.1
HIGHEST_USUAL_STATUS = 2


class Shell:
    def __init__(
        self,
        core: DagCore,
        start: notes.Start,
        config: Config,
        files: Files,
        own: OwnJob,
        submitter: Submitter,
        log: debug_log.DebugLog,
        waker: Waker,
    ) -> None:
        self.keeps_lock = False  # the rescue files could not be brought up to date
        self.scripts = Scripts()
        self._core, self._start, self._files, self._own = core, start, files, own
        self._submitter, self._log, self._waker = submitter, log, waker
        self._reader = LogReader(files.nodes_log)
        self._reporter = Reporter(core, own, log)
        self._chores = {
            self._check_queue: max(
                config.get_float("DAGMAN_CHECK_QUEUE_INTERVAL"), SHORTEST_INTERVAL_SECONDS
            ),
            self._read_limits: max(
                config.get_float("DAGMAN_QUEUE_UPDATE_INTERVAL"), SHORTEST_INTERVAL_SECONDS
            ),
        }
        self._due = {chore: time.monotonic() + seconds for chore, seconds in self._chores.items()}
        self._status: int | None = None
        # A limit that is in the ad already is left there, since condor_qedit may change it at any moment.
        fresh = {
            LIMITS[name][1]: str(most)
            for name, most in core.policy.limits.items()
            if name not in own.first_limits
        }
        self._reporter.attributes = own.batch | fresh | reports.identity(core)
        core.policy.limits |= own.first_limits

    def recover(self) -> None:
        self._log.say("Running in RECOVERY mode... " + ">" * 30)
        queued = self._queued_nodes()
        self._read_log()
        for name, retry in queued:
            self._core.on_found_in_queue(name, retry)
        self._log.say("    ...done with RECOVERY mode " + "<" * 30)
        self._due[self._check_queue] = 0.0

    def run(self) -> int:
        """The DAG's exit status."""
        self._waker.watch(self._files.nodes_log)
        while self._status is None:
            is_busy = self._turn()
            deadline = min(
                self._reporter.update(), self._do_chores(), self._core.next_deadline() or float("inf")
            )
            self._waker.sleep(0 if is_busy else deadline - time.monotonic())
        if self._core.has_succeeded:
            self._retire_rescue_files()
        if self._status > HIGHEST_USUAL_STATUS:
            # Submit files that other programs write take such a status for a crash, and restart DAGMan.
            self._reporter.attributes["OnExitRemove"] = "true"
        self._log.say(*debug_log.failures(self._core) or ["All jobs Completed!"] * (not self._status))
        self._write_metrics()
        self._reporter.finish()
        return self._status

    def _turn(self) -> bool:
        """Whether anything was done, from which more may follow at once."""
        core = self._core
        self._read_log()
        for order, value, why in self.scripts.take_ended():
            core.on_script_ended(order, value, time.monotonic(), why)
        if self._waker.is_removed:
            core.on_removed()
        if (is_halted := os.path.exists(self._files.halt)) != core.is_halted:
            core.is_halted = is_halted
            self._log.say(f"The DAG {'is halted by' if is_halted else 'goes on without'} {self._files.halt}")
        core.advance(time.monotonic())
        wanted = core.take_effects()
        self._log.tell(core.take_lines())
        self._record([effect.note for effect in wanted if isinstance(effect, effects.Record)])
        for effect in wanted:
            self._perform(effect)
        for submission, outcome in self._submitter.submit(
            [e for e in wanted if isinstance(e, effects.Submit)]
        ):
            if isinstance(outcome, list):
                core.on_submitted(submission, outcome)
            else:
                core.on_submit_failed(submission, *outcome, time.monotonic())
        return bool(wanted)

    def _queued_nodes(self) -> list[tuple[str, int]]:
        """The log lags while the schedd cannot write it, and the throttles must count these all the same."""
        while not self._waker.is_removed:
            try:
                return self._submitter.queued()
            except (Unreachable, Interrupted):
                time.sleep(OUTAGE_PAUSE_SECONDS)
        return []

    def _read_log(self) -> None:
        while entries := self._reader.read():
            self._core.on_entries(entries)
            self._log.tell(self._core.take_lines())

    def _perform(self, effect: effects.Effect) -> None:
        match effect:
            case effects.RunScript():
                self.scripts.start(effect)
            case effects.KillScripts():
                self.scripts.kill_all()
            case effects.Remove():
                self._remove(effect)
            case effects.WriteRescue():
                self._write_rescue()
            case effects.Exit():
                self._status = effect.status

    def _record(self, wanted: list[notes.Note]) -> None:
        """Nothing can move on until they are written, so a full disk is waited out here."""
        texts, check_from = [notes.format_note(note, time.time()) for note in wanted], None
        while texts:
            try:
                append_events(self._files.nodes_log, texts, check_from=check_from)
                return
            except OSError as error:
                if self._waker.is_removed:
                    raise
                if check_from is None:
                    self._log.say(f"ERROR: cannot write the nodes log, and will keep trying: {error}")
                check_from = self._reader.offset
                time.sleep(WRITE_RETRY_SECONDS)

    def _remove(self, order: effects.Remove) -> None:
        try:
            self._submitter.remove(order, self._core.ledger.dag.final)
            is_done = True
        except KunturError as error:
            self._log.say(f"ERROR: cannot remove jobs yet: {error.cause}")
            is_done = False
        self._core.on_removal_answered(order, is_done, time.monotonic())

    def _write_rescue(self) -> None:
        if not (path := self._start.rescue_out):
            return
        self._log.say(f"Writing Rescue DAG to {path}...")
        try:
            replace_file(path, rescue.text(self._core.ledger), durably=True)
        except OSError as error:
            self.keeps_lock = True
            problem = f"cannot write {path}: {error.strerror}. The lock file is kept in its place."
            self._log.say(f"ERROR: {problem}")
            self._reporter.attributes["DAG_Error"] = quote(problem)
        else:
            self.keeps_lock = False
            self._reporter.attributes["DAG_RescueFile"] = quote(path)

    def _retire_rescue_files(self) -> None:
        """The note comes first, so that whoever follows a crash finishes this, and resumes from nothing."""
        self._record([notes.Note(notes.SUCCEEDED)])
        try:
            for path in rescue.retire_all(self._files.rescue_stem, self._core.ledger.dag):
                self._log.say(f"The DAG succeeded, so {path} is renamed to {path}.old")
        except OSError as error:
            self.keeps_lock = True
            self._log.say(f"WARNING: cannot rename {error.filename}: {error.strerror}. The next run will.")

    def _write_metrics(self) -> None:
        try:
            replace_file(self._files.metrics, [metrics.text(self._core, self._start, self._own, time.time())])
        except OSError as error:
            self._log.say(f"WARNING: cannot write {self._files.metrics}: {error.strerror}")
        else:
            self._log.say(f"Wrote metrics file {self._files.metrics}.")

    def _do_chores(self) -> float:
        for chore, seconds in self._chores.items():
            if time.monotonic() >= self._due[chore]:
                try:
                    chore()
                except KunturError as error:
                    self._log.say(f"WARNING: {error.cause}")
                self._due[chore] = time.monotonic() + seconds
                return 0.0  # the core may have something new to decide
        return min(self._due.values())

    def _check_queue(self) -> None:
        if (expected := self._core.expected_clusters()) and (gone := self._submitter.absent(expected)):
            self._read_log()
            if not self._reader.problem:  # their ends may be in the log, behind a closed folder
                self._core.on_clusters_gone(gone)

    def _read_limits(self) -> None:
        limits = self._core.policy.limits
        for name, most in self._own.limits().items():
            if limits[name] != most:
                limits[name] = most
                self._log.say(f"{LIMITS[name][1]} is now {most}")

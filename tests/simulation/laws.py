"""The invariants. They compare the disks and what really runs with what users were told.

Those about a moment are checked after every step; those about a change, in the step that makes it.
"""

from kuntur.eventlog import Event
from kuntur.jobs.codes import Status
from simulation.process import MOST_DRIFT, TIMER_SLACK_SECONDS
from simulation.world import Violation

NOTHING_LOST = "no acknowledged job or change is lost"
QUEUED_ONCE = "a submission is queued once"
COMPLETES_ONCE = "a job completes once"
LOGGED_ONCE = "each event is logged once"
NOT_OVERBOOKED = "no slot is overbooked"
GUARANTEED = "a job within its request is not stopped for room"
WITHIN_LEASE = "no job runs past its lease"
ONE_AT_A_TIME = "no job runs twice at once"
RECORDED_FIRST = "no job starts before the commit that records it"
EXACT = "an action reaches exactly the jobs that it names"
COUNTED = "a cluster's counts say how its jobs ended"
FINISHES = "everything finishes"

ONCE_IN_A_LIFE = (Event.SUBMIT, Event.TERMINATE, Event.ABORT)
ONCE_IN_A_RUN = (Event.EXECUTE, Event.EVICT)
STATUS_AFTER = {"hold": Status.HELD, "remove": Status.REMOVED}


class Laws:
    def __init__(self, pool):
        self._pool, self._world = pool, pool.world
        self._runs = []
        self._promised = {}  # acknowledged jobs that are not yet in the history
        self._world.checks += [self._check_leases, self._check_queues]

    # After every step

    def _check_leases(self):
        for run in self._runs:
            if run.phase == "run" and run.slot:
                silence = self._world.now - run.job.schedd.heard[run.daemon]
                if silence > run.order.lease * (1 + 2 * MOST_DRIFT) + 2 * TIMER_SLACK_SECONDS:
                    raise Violation(WITHIN_LEASE, f"{run} still runs, {silence:.1f} s after the last word")

    def _check_queues(self):
        for job, number in self._promised.items():
            schedd = job.schedd
            if schedd.is_up and not schedd.core.queue.job(*number) and not _is_between_places(job):
                raise Violation(NOTHING_LOST, f"{job} is neither in the queue nor on its way to the history")

    # Users

    def on_submission_acknowledged(self, submission, cluster):
        if submission.cluster != cluster:
            raise Violation(
                NOTHING_LOST, f"cluster {cluster} was acknowledged, and {submission.cluster} stored"
            )
        self._promised |= {job: job.id for job in submission.jobs if not job.in_history}
        self._check_store(submission.schedd)

    def on_action_acknowledged(self, job, action, mark=0):
        if action in STATUS_AFTER and job.stored_status != STATUS_AFTER[action]:
            raise Violation(NOTHING_LOST, f"'{action}' of {job} was acknowledged before it was stored")
        job.stays_held |= action == "hold"
        if action == "edit":
            job.marks = {mark}

    # Disks

    def on_commit(self, schedd, changes):
        jobs = schedd.disk.jobs
        for row in changes.clusters:
            submission = self._pool.submissions_by_key[changes.key]
            if submission.cluster is not None:
                raise Violation(QUEUED_ONCE, f"clusters {submission.cluster} and {row.id} are the same")
            submission.cluster = row.id
            jobs |= {job.id: job for job in submission.jobs}
        for row in changes.events:
            if row.proc >= 0:
                self._on_event(jobs[row.cluster, row.proc], Event(int(row.text[:3])))
        for cluster, ranges in changes.unmade.items():
            for each in filter(None, ranges.values()):
                for proc in range(each.start, each.stop):
                    self._on_stored(jobs[cluster, proc], each.status, each.changes)
        for row in changes.jobs:
            self._on_row(jobs[row.cluster, row.proc], row)
        for _, row in changes.finished:
            self._on_row(jobs[row.cluster, row.proc], row)
            self._on_history(jobs[row.cluster, row.proc])
        for row in schedd.disk.store.outcomes([*{row.cluster for _, row in changes.finished}]):
            self._check_outcomes(schedd, row)
        if changes.finished or changes.emptied or changes.unmade:
            self._check_store(schedd)

    def on_append(self, schedd, log):
        if not schedd.disk.owed[log].startswith(schedd.disk.read(log)):
            raise Violation(LOGGED_ONCE, f"{log.owner}'s log on {schedd} repeats, skips or garbles an event")

    def _on_event(self, job, event):
        job.recorded[event] += 1
        most = 1 if event in ONCE_IN_A_LIFE else job.times_started if event in ONCE_IN_A_RUN else None
        if most is not None and job.recorded[event] > most:
            law = COMPLETES_ONCE if event is Event.TERMINATE else LOGGED_ONCE
            raise Violation(
                law, f"{job} has {job.recorded[event]} {event.name} in {job.times_started} starts"
            )

    def _on_row(self, job, row):
        before, status = job.stored_status, Status(int(row.ad.get("JobStatus", Status.IDLE)))
        self._world.note(job.schedd, "stores", job, status.name, row.run or "")
        if job.in_history or (
            before in (Status.COMPLETED, Status.REMOVED) and status not in (before, Status.REMOVED)
        ):
            raise Violation(COMPLETES_ONCE, f"{job} went from {before.name} to {status.name}")
        if status is Status.REMOVED and not job.removal_asked:
            raise Violation(NOTHING_LOST, f"{job} was removed, and nobody asked")
        job.stored = row
        self._on_stored(job, status, row.ad)
        if status is Status.COMPLETED:
            attempt = int(row.ad["NumShadowStarts"])
            if job.delivered[-1:] != [attempt] or int(row.ad["ExitCode"]) != job.exit_code(attempt):
                raise Violation(
                    COMPLETES_ONCE, f"{job} completed in attempt {attempt}; {job.delivered} ended"
                )

    def _on_stored(self, job, status, ad):
        """As a row of its own, or in a range."""
        job.stored_status = status
        if int(ad.get("Mark", 0)) not in job.marks:
            raise Violation(EXACT, f"{job} has Mark = {ad.get('Mark')}, and was given {job.marks}")
        if job.stays_held and status not in (Status.HELD, Status.REMOVED):
            raise Violation(EXACT, f"{job} is {status.name}, and nobody released it")

    def _check_outcomes(self, schedd, row):
        gone = [job for job in schedd.disk.jobs.values() if job.id[0] == row.cluster and job.in_history]
        codes = [int(job.stored.ad["ExitCode"]) for job in gone if job.is_completed()]
        expected = codes.count(0), len(codes) - codes.count(0), len(gone) - len(codes)
        if (row.outcomes.succeeded, row.outcomes.failed, row.outcomes.removed) != expected:
            raise Violation(COUNTED, f"cluster {row.cluster} of {schedd} has {row.outcomes}, not {expected}")

    def _on_history(self, job):
        job.in_history = True
        self._promised.pop(job, None)
        last = Event.TERMINATE if job.stored_status is Status.COMPLETED else Event.ABORT
        events = job.events
        is_forced = job.stored_status is Status.REMOVED and job.removal_forced
        if not is_forced and (len(events) != job.recorded.total() or not {last, Event.TERMINATE} & {*events}):
            raise Violation(
                LOGGED_ONCE, f"{job} left the queue with {[event.name for event in events]} logged"
            )

    def _check_store(self, schedd):
        stored = schedd.disk.stored_ids()
        if len(stored) != len(set(stored)):
            raise Violation(COMPLETES_ONCE, f"a job of {schedd} is stored twice: {sorted(stored)}")
        if lost := schedd.disk.jobs.keys() - stored:
            raise Violation(NOTHING_LOST, f"the store of {schedd} lacks {sorted(lost)}")

    # Starters

    def on_launch(self, run):
        job, machine = run.job, run.daemon
        if job.stored is None or int(job.stored.ad.get("NumShadowStarts", 0)) < run.attempt:
            raise Violation(RECORDED_FIRST, f"{run} is not on disk")
        if run.attempt in job.launches:
            raise Violation(ONE_AT_A_TIME, f"{run} was launched before")
        if run.slot:
            others = [other for other in self._runs if other.daemon is machine]
            plans = [each.job.plan for each in (run, *others)]
            if (
                any(other.slot == run.slot for other in others)
                or sum(plan.cpus for plan in plans) > machine.cpus
                or sum(plan.memory for plan in plans) > machine.memory
            ):
                raise Violation(NOT_OVERBOOKED, f"{run} joins {', '.join(map(str, others))}")
        job.launches.append(run.attempt)
        job.runs.append(run)
        self._runs.append(run)

    def on_start(self, run):
        job = run.job
        if other := next((other for other in job.runs if other is not run and other.phase == "run"), None):
            raise Violation(ONE_AT_A_TIME, f"{run} starts while {other} runs")
        if job.stored_status is Status.COMPLETED:
            raise Violation(COMPLETES_ONCE, f"{run} starts after the job completed")
        job.machines.append(run.daemon)

    def on_eviction(self, run, order):
        asked = int((run.order.cluster_ad | run.order.job_ad)["RequestMemory"])
        if "ran short" in order.reason and run.job.plan.uses <= asked:
            raise Violation(GUARANTEED, f"{run} asked for {asked} MiB, and {order.reason}")

    def on_output(self, run):
        job = run.job
        if job.plan.transfers and any(attempt > run.attempt for attempt in job.delivered):
            raise Violation(COMPLETES_ONCE, f"{run} overwrites the output of a later one")
        if run.attempt > max(job.delivered, default=0):
            job.delivered.append(run.attempt)

    def on_end(self, run):
        run.job.runs.remove(run)
        self._runs.remove(run)

    # Once the faults have stopped

    def unfinished_business(self):
        """What keeps the pool from being as clean as it began."""
        pool = self._pool
        yield from (f"{job} is {job.stored_status!r}" for job in pool.jobs if not job.in_history)
        yield from (f"{run} is alive" for run in self._runs)
        for schedd in pool.schedds:
            disk = schedd.disk
            yield from (f"{log} lacks events" for log, owed in disk.owed.items() if disk.read(log) != owed)
            if schedd.starters or schedd.core.queue.clusters or disk.store.load().events:
                yield f"{schedd} has starters, clusters or events"
        free = {}
        for _, ad in pool.collector.core.ads("Machine"):
            if ad.get_str("State") == "Unclaimed":
                free[ad.get_str("StartdName")] = free.get(ad.get_str("StartdName"), 0) + ad.get_int("Cpus")
        for startd in pool.startds:
            if startd.starters or startd.core.machine.claims or free.get(startd.name) != startd.cpus:
                yield f"{startd} has claims or starters, or does not advertise all its cores as free"
        market = pool.negotiator.core.market
        if market.offers.open or market.demands.waiting or market.ledger.users:
            yield "the negotiator still counts offers, idle jobs or use"


def _is_between_places(job):
    schedd, number = job.schedd, job.id
    cluster = schedd.core.queue.clusters.get(number[0])
    if cluster and cluster.unmade and cluster.unmade.within(job.proc, job.proc + 1, 1):
        return True
    pending = schedd.core.queue.changes.finished + (schedd.writing.finished if schedd.writing else [])
    return any(row[:2] == number for _, row in pending)

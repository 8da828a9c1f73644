"""A random run in which one schedd's jobs are forwarded and routed to the others."""

from dataclasses import replace

from kuntur.classad import ClassAd
from kuntur.jobs.codes import Status
from kuntur.schedd.actions import ActRequest
from simulation import users
from simulation.forwarding import GUEST, Home, Router
from simulation.laws import COMPLETES_ONCE, NOTHING_LOST, ONE_AT_A_TIME, Laws
from simulation.pool import Pool
from simulation.process import Host
from simulation.scenario import ENDLESS, FAULTY_SECONDS, play
from simulation.world import Violation

ONE_COPY = "a job has one live copy at most"
FORWARD = "grid_resource = condor access1 central"
ROUTES = """
JOB_ROUTER_SOURCE_JOB_CONSTRAINT = WantJobRouter =?= true
JOB_ROUTER_ROUND_ROBIN_SELECTION = true
JOB_ROUTER_ROUTE_Afar @=end
    GridResource = "condor access1 central"
    MaxJobs = 2
    SET Requirements true
@end
JOB_ROUTER_ROUTE_Nearby @=end
    UNIVERSE vanilla
    SET Requirements true
@end
JOB_ROUTER_ROUTE_Stalled @=end
    GridResource = "condor access1 central"
    SET Requirements false
    SET PeriodicRemove JobStatus == 1 && GridJobStatus =?= 1
@end
"""
TABLES = ("Afar", "Nearby", "Afar Nearby", "Stalled Afar", "Stalled Nearby Afar")
WAYS = (
    FORWARD,
    f"{FORWARD}\nshould_transfer_files = NO",
    f"{FORWARD}\nmax_retries = 2",
    "+WantJobRouter = true",  # a slot may get it first
    "+WantJobRouter = true\nrequirements = false",
    "+WantJobRouter = true\nrequirements = false\non_exit_hold = ExitCode != 0 && NumJobCompletions < 2",
)


class Traveller(users.Job):
    """A job that may have copies, or is one. Its starts include theirs."""

    def __init__(self, submission, proc, parent=None):
        super().__init__(submission, proc)
        self.parent, self.children, self.was_fetched = parent, [], False
        self.is_forwarded = parent is not None and parent.schedd is not self.schedd
        self.removal_asked = parent is not None
        if parent:
            parent.children.append(self)

    @property
    def times_started(self):
        return len(self.machines) + sum(child.times_started for child in self.children)

    @property
    def root(self):
        return self.parent.root if self.parent else self

    def family(self):
        return [self, *(member for child in self.children for member in child.family())]

    def is_live(self):
        """Whether it could still come to run."""
        if self.stored_status in (None, Status.COMPLETED, Status.REMOVED):
            return False
        return not self.is_forwarded or bool({"ReleaseReason", "LastReleaseReason"} & self.stored.ad.keys())

    def ask_to(self, action):
        """Force gives up the promise that no copy is left."""
        super().ask_to("remove" if action == "remove-force" else action)


class _Departure(users.Submission):
    def _reserve(self):
        if not isinstance(self.jobs[0], Traveller):
            self.jobs = [Traveller(self, proc) for proc in range(self.plan.count)]
        super()._reserve()


class _Copy:
    """Stands for the submission of a copy."""

    def __init__(self, schedd, parent, cluster=None):
        self.schedd, self.plan, self.cluster = schedd, parent.plan, cluster
        self.jobs = [Traveller(self, 0, parent)]


class FederationLaws(Laws):
    def __init__(self, pool):
        super().__init__(pool)
        self.home = None

    def on_forwarded(self, schedd, key, ad):
        if key not in self._pool.submissions_by_key:
            self._pool.submissions_by_key[key] = _Copy(
                schedd, self._at_home(ad.get_str("ForwardedFrom").split("#")[1])
            )

    def on_commit(self, schedd, changes):
        if not changes.key:
            for row in changes.clusters:
                original = self._at_home(ClassAd(row.ad).get_str("RoutedFromJobId"))
                schedd.disk.jobs[row.id, 0] = _Copy(schedd, original, row.id).jobs[0]
            changes = replace(changes, clusters=[])
        super().on_commit(schedd, changes)
        for job in (
            schedd.disk.jobs[row[:2]] for row in [*changes.jobs, *(row for _, row in changes.finished)]
        ):
            if isinstance(job, Traveller):
                self._check_family(job)

    def on_start(self, run):
        if isinstance(run.job, Traveller):
            for other in (other for member in run.job.root.family() for other in member.runs):
                if other is not run and other.phase == "run":
                    raise Violation(ONE_AT_A_TIME, f"{run} starts while {other} runs")
        super().on_start(run)

    def _at_home(self, name):
        return self.home.disk.jobs[tuple(map(int, name.split(".")))]

    def _on_row(self, job, row):
        ran_itself = int(row.ad.get("NumShadowStarts", 0)) in job.launches
        if not isinstance(job, Traveller) or ran_itself or row.ad.get("JobStatus") != "4":
            super()._on_row(job, row)
            return
        self._world.note(job.schedd, "stores", job, "COMPLETED")
        if job.in_history or job.stored_status is Status.REMOVED:
            raise Violation(COMPLETES_ONCE, f"{job} completed after it was over")
        job.stored, job.stored_status = row, Status.COMPLETED

    def _on_history(self, job):
        if isinstance(job, Traveller) and job.parent:
            job.in_history = True  # a copy has no log
        else:
            super()._on_history(job)

    def _check_family(self, job):
        for member in filter(None, (job, job.parent)):
            live = [child for child in member.children if child.is_live()]
            if len(live) > 1 or (live and member.stored.run is None):
                raise Violation(ONE_COPY, f"{member} has no run for {', '.join(map(str, live))}")
        if (
            job.stored_status is Status.COMPLETED
            and int(job.stored.ad["NumShadowStarts"]) not in job.launches
        ):
            last = job.children[-1]
            if not any(member.delivered for member in last.family()):
                raise Violation(COMPLETES_ONCE, f"{job} completed, and {last} has not")
            if (
                last.is_forwarded
                and "should_transfer_files = NO" not in job.plan.commands
                and not last.was_fetched
            ):
                raise Violation(NOTHING_LOST, f"{job} completed without the files of {last}")


def federated_pool(seed=0, trace=None):
    pool = Pool(seed, trace=trace)
    pool.world.checks.clear()
    pool.laws = FederationLaws(pool)
    pool.unfinished = [pool.laws.unfinished_business]
    return pool


def add_home(pool, routes, disk_seconds=0.001):
    host = Host(pool.world, "home")
    home = pool.laws.home = Home(pool, host, f"{pool._folder}/home", disk_seconds)
    pool.schedds.append(home)
    pool.start(home)
    home.router = pool.start(Router(home, f"{ROUTES}JOB_ROUTER_ROUTE_NAMES = {routes}\n"))
    return home


def send(pool, **plan):
    jobs = _Departure(pool.laws.home, users.Plan(**plan)).jobs
    pool.jobs += jobs
    return jobs


def run_seed(seed, trace=None):
    with federated_pool(seed, trace) as pool:
        counts = play(pool, _plan_work)
        copies = [member for job in pool.jobs for member in job.family() if member.parent]
        counts["forwarded"] = sum(copy.is_forwarded for copy in copies)
        counts["routed"] = len(copies) - counts["forwarded"]
        return counts


def _plan_work(pool):
    world, random, seconds = pool.world, pool.world.random, 0.0
    add_home(pool, random.choice(TABLES), random.choice((0.001, 0.02, 0.1)))
    for number in range(random.randint(1, 3)):
        plan = {
            "owner": random.choice(("alice", "bob")),
            "count": random.randint(1, 2),
            "runs_for": random.choice((0.01, 0.5, 3, 8, 25, ENDLESS)),
            "lingers_for": random.choice((0.01, 4)),
            "failures": random.randrange(2),
            "lease": 20,
            "commands": random.choice(WAYS),
        }
        when = random.uniform(0, FAULTY_SECONDS / 2) if number else 0.1
        world.after(when, lambda plan=plan: send(pool, **plan))
        seconds += plan["count"] * (3 * plan["runs_for"] if plan["runs_for"] < ENDLESS else 0) + 30
    for _ in range(random.randrange(6)):
        world.after(random.uniform(0, FAULTY_SECONDS), random.choice((_kill_a_manager, _meddle_afar)), pool)
    world.after(FAULTY_SECONDS, _tidy_afar, pool)
    return seconds


def _kill_a_manager(pool):
    for manager in pool.laws.home.managers.values():
        manager.fuse = pool.world.random.randrange(6)


def _act_afar(pool, action, constraint):
    far = pool.schedds[0]
    if far.is_up:
        far.after(0, lambda: far.act(GUEST, ActRequest(action=action, constraint=constraint), lambda _: None))


def _meddle_afar(pool):
    action = pool.world.random.choice(("hold", "remove", "vacate", "suspend"))
    _act_afar(pool, action, "true")


def _tidy_afar(pool):
    """Copies whose files never came go, as they would after a week. Suspended ones are continued."""
    home = pool.laws.home
    if home.is_up:
        current = " ".join(job.run.claim for job in home.core.jobs() if job.run)
        is_stale = f'!stringListMember(ForwardKey, "{current}")'
        _act_afar(
            pool, "remove", f"JobStatus == 5 && ReleaseReason is undefined && NumHolds == 1 && {is_stale}"
        )
    _act_afar(pool, "continue", "true")
    pool.world.after(10, _tidy_afar, pool)

"""Routing tables, and the router's core against the schedd's."""

import os
import subprocess

import pytest
from schedd.bench import Bench

from kuntur.classad import ClassAd, is_true, parse
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.eventlog import Event
from kuntur.federation.router.core import RouterCore
from kuntur.federation.router.routes import RoutingTable
from kuntur.jobs.codes import Status
from kuntur.wire.messages.runs import Failure, Outcome

OLDER = """
JOB_ROUTER_DEFAULTS = [ MaxIdleJobs = 10; MaxJobs = 200; requirements = target.WantJobRouter is true; \\
    set_Site = "any"; delete_WantJobRouter = true; ]
JOB_ROUTER_ENTRIES = [ GridResource = "condor a pool-a"; name = "Site A"; MaxJobs = 3; set_Site = "a"; ] \\
    [ GridResource = "condor b pool-b"; eval_set_Twice = 2 * target.RequestCpus; ]
"""


def table(text):
    return RoutingTable(Config.from_text(text, "JOB_ROUTER"))


def routes(extra="", **bodies):
    blocks = "".join(
        f"JOB_ROUTER_ROUTE_{name} @=end\nUNIVERSE vanilla\n{body}\n@end\n" for name, body in bodies.items()
    )
    return f"JOB_ROUTER_ROUTE_NAMES = {' '.join(bodies)}\n{blocks}{extra}\n"


class Routed(Bench):
    def __init__(self, folder, text, knobs=""):
        super().__init__(folder, knobs)
        self.router = RouterCore(table(text))

    def cycle(self):
        """The routes of the copies that are in the queue afterwards."""
        routing, steady, refused = self.core.elsewhere.routing, self.now.steady, {}
        jobs = [
            job
            for wanted, most in self.router.on_state(routing.describe(), steady)
            for job in [job.ad for job in self.core.jobs() if is_true(parse(wanted).evaluate(job.ad))][:most]
        ]
        for wish in self.router.on_candidates(jobs, steady):
            try:
                routing.route(wish, self.now)
            except KunturError as error:
                refused[wish.job] = error.cause
        self.router.on_refused(refused, steady)
        self.settle()
        return "".join(copy.ad.get_str("RouteName") for copy in self.copies())

    def copies(self):
        return [job for job in self.core.jobs() if "RouteName" in job.ad]

    def fail_copies(self):
        for copy in self.copies():
            self.core.actions.apply_edit(copy, {"PeriodicRemove": "true"}, self.now)
        self.settle()


def test_the_older_syntax_merges_each_entry_with_the_defaults():
    old = table(OLDER)
    job = ClassAd({"WantJobRouter": "true", "RequestCpus": "4", "UserLog": '"/log"', "ClusterId": "5"})
    assert [(r.name, r.universe, r.max_jobs, r.max_idle_jobs) for r in old.routes] == [
        ("Site A", 9, 3, 10),
        ("condor b pool-b", 9, 200, 10),
    ]
    assert not old.routes_for(ClassAd())
    first, second = (old.copy_for(job, route).texts() for route in old.routes_for(job))
    assert first == {
        "RequestCpus": "4",
        "JobUniverse": "9",
        "GridResource": '"condor a pool-a"',
        "Site": '"a"',
    }
    assert (second["Site"], second["Twice"]) == ('"any"', "8")


def test_common_transforms_come_before_and_after_the_routes_own():
    common = "".join(
        f"JOB_ROUTER_{when}_ROUTE_TRANSFORM_NAMES = {when}\n"
        f'JOB_ROUTER_TRANSFORM_{when} = SET Path "$(MY.Path){when}"\n'
        for when in ("PRE", "POST")
    )
    both = table(routes(common, A='SET Path "$(MY.Path)-$(MY.Owner)-"'))
    assert (
        both.copy_for(ClassAd({"Path": '""', "Owner": '"ana"'}), both.routes[0]).get_str("Path")
        == "PRE-ana-POST"
    )


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("JOB_ROUTER_ROUTE_NAMES = A", "JOB_ROUTER_ROUTE_A is not set"),
        (routes(A="MaxJobs = many"), "MaxJobs = many is not a number"),
        (routes(A="UNIVERSE vm"), "no universe vm"),
        (routes(A="SETT A 1"), r"JOB_ROUTER_ROUTE_A:2: SETT is not a transform command"),
        (routes(A="TRANSFORM 2"), "several copies"),
        ("JOB_ROUTER_ENTRIES = [ MaxJobs = 1 ]", "neither Name nor GridResource"),
        ("JOB_ROUTER_ENTRIES = [ MaxJobs = ", "JOB_ROUTER_ENTRIES"),
        ("JOB_ROUTER_SCHEDD2_NAME = other", "does not act on JOB_ROUTER_SCHEDD2_NAME"),
    ],
)
def test_a_mistake_in_the_table_is_named(text, complaint):
    with pytest.raises(KunturError, match=complaint):
        table(text)


@pytest.mark.parametrize(
    ("extra", "expected"),
    [("", "AABBB"), ("JOB_ROUTER_ROUND_ROBIN_SELECTION = true", "ABABB"), ("JOB_ROUTER_MAX_JOBS = 3", "AAB")],
)
def test_routes_fill_up_to_their_limits(tmp_path, extra, expected):
    home = Routed(tmp_path, routes(extra, A="MaxJobs = 2", B="MaxIdleJobs = 3"))
    home.submit([{}] * 7)
    assert home.cycle() == home.cycle() == expected


def test_a_route_is_known_to_be_full_in_the_cycle_that_fills_it(tmp_path):
    home = Routed(tmp_path, routes(A="MaxJobs = 1"))
    home.submit()
    home.cycle()
    assert home.router.prospects(home.submit().ad) == [
        {"name": "A", "obstacle": "which is full: MaxJobs = 1"}
    ]


def test_a_running_copy_makes_room_under_max_idle_jobs_and_its_end_completes_the_job(tmp_path):
    home = Routed(tmp_path, routes(A="MaxIdleJobs = 1"))
    job = home.submit()
    home.cycle()
    run = home.start()
    assert (job.status, job.ad.get_str("RemoteHost")) == (Status.RUNNING, "slot1@one")
    home.submit(RequestCpus="2")
    assert home.cycle() == "AA"
    home.end(run, exit_code=7)
    assert (job.queued, job.status, job.ad.get_int("ExitCode")) == (False, Status.COMPLETED, 7)
    assert home.events == [Event.SUBMIT, Event.EXECUTE, Event.SUBMIT, Event.TERMINATE]


def test_a_held_copy_holds_its_job_which_tries_another_route_when_released(tmp_path):
    home = Routed(tmp_path, routes(A="", B=""))
    job = home.submit()
    home.cycle()
    home.end(home.start(), Outcome.FAILED, failure=Failure("run", "job", "too much memory", 34))
    assert (job.ad.get_str("HoldReason"), job.ad.get_int("HoldReasonCode")) == (
        "On the route A: too much memory",
        34,
    )
    assert home.cycle() == ""
    home.act("release")
    assert home.cycle() == "B"


def test_a_route_whose_jobs_keep_failing_is_throttled_until_they_are_forgotten(tmp_path):
    home = Routed(tmp_path, routes(A="FailureRateThreshold = 0.01"))
    job = home.submit([{}] * 10)
    assert len(home.cycle()) == 10
    home.fail_copies()
    assert home.cycle() == ""
    assert "throttled" in home.router.prospects(job.ad)[0]["obstacle"]
    home.advance(100)
    assert home.cycle() == home.cycle() == "A"
    home.advance(600)
    assert len(home.cycle()) == 10


def test_a_job_that_a_route_cannot_take_goes_another_way_and_holds_up_no_other(tmp_path):
    rule = 'SUBMIT_REQUIREMENT_NAMES = Small\nSUBMIT_REQUIREMENT_Small = RouteName =!= "A" || Big =!= true'
    home = Routed(tmp_path, routes(A="MaxJobs = 1", B="REQUIREMENTS Big"), rule)
    job = home.submit([{"Big": "true"}, {}])
    assert home.cycle() == ""
    assert "Small not met" in home.router.prospects(job.ad)[0]["obstacle"]
    assert home.cycle() == "BA"


def test_job_router_info_shows_the_table_and_tries_it_on_jobs(tmp_path):
    (tmp_path / "config").write_text(OLDER)
    jobs = "ClusterId = 1\nProcId = 0\nWantJobRouter = true\n\nClusterId = 2\nProcId = 0\n"

    def info(*flags):
        environment = os.environ | {"CONDOR_CONFIG": str(tmp_path / "config")}
        command = ["condor_job_router_info", *flags]
        return subprocess.run(
            command, input=jobs, env=environment, capture_output=True, text=True, check=True
        ).stdout

    assert 'Route 1\nName         : "Site A"\nUniverse     : 9\nMaxJobs      : 3\n' in info("-config")
    assert info("-match-jobs", "-jobads", "-").splitlines() == [
        "Job 1.0 matches the route Site A",
        "Job 2.0 is not routed: it matches no route",
    ]
    assert 'Site = "a"' in info("-route-jobs", "-", "-jobads", "-")

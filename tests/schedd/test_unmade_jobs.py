"""Actions on a cluster that is made late give what they give on one of separate ads."""

import random
from collections import Counter

import pytest
from schedd.bench import ANA, BO, Bench

from kuntur.classad import ClassAd
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.eventlog import Event
from kuntur.jobs.codes import Status
from kuntur.schedd import actions
from kuntur.schedd.actions import ActRequest, EditCommands, EditRequest
from kuntur.schedd.admission import ClusterRequest
from kuntur.submit import Description
from kuntur.submit.factory import Factory

SWEEP = "arguments = $(Process)\n+Part = $(Process)\n"
TOOL = Config.from_text("ARCH = X86_64\nOPSYS = LINUX\nFILESYSTEM_DOMAIN = example.org", "TOOL")
TRANSFORM = """JOB_TRANSFORM_NAMES = Large
JOB_TRANSFORM_Large @=end
  REQUIREMENTS Part > 9
  SET Colour "large"
  SET JobPrio 7
@end
"""


class Sweep(Bench):
    def __init__(self, folder, description, knobs="", **attributes):
        folder.mkdir(exist_ok=True)
        super().__init__(folder, knobs)
        self.id = self.describe(description, **attributes)

    def describe(self, description, **attributes):
        text = f"executable = /bin/true\nlog = /tmp/log\n{description}"
        number = self.core.new_cluster(str(ANA))
        (built,) = Description.from_text(text, TOOL, cwd="/", environ={}).build(lambda: number)
        self.add(ClusterRequest(number, built["ad"] | attributes, built["jobs"], built["factory"]))
        return number

    @property
    def cluster(self):
        return self.core.queue.clusters.get(self.id)

    def steps(self, request, tally, caller=ANA):
        method = self.core.actions.edit if isinstance(request, EditRequest) else self.core.actions.act
        return method(request, caller, lambda: self.now, tally)

    def do(self, request, caller=ANA):
        """The schedd takes a turn after each step."""
        tally = Counter()
        for _ in self.steps(request, tally, caller):
            self.settle()
        self.settle()
        return +tally

    def made(self):
        return [job.proc for job in self.cluster.in_order()] if self.cluster else []

    def make_all(self):
        self.do(EditRequest(changes={"JobMaterializeMaxIdle": "999", "JobMaterializeLimit": "999"}))

    def all_ads(self):
        rows, shared = self.store.history_page({}, None, True, 1000)
        ads = {row.proc: ClassAd(row.ad, ClassAd(shared[row.cluster])) for row in rows}
        ads |= {proc: self.cluster.jobs[proc].ad for proc in self.made()}
        return {
            proc: {name: text for name, text in ad.texts().items() if text != "undefined"}
            for proc, ad in ads.items()
        }

    def outcomes(self):
        return self.store.outcomes([self.id])[0].outcomes


def random_request(draw):
    selection = draw.choice(
        [
            {},
            {"ids": ["1"]},
            {"owners": ["ana"]},
            {"ids": [f"1.{draw.randrange(18)}" for _ in range(3)]},
            {"ids": ["1.9", "1.10"], "constraint": "JobStatus == 1"},
            *(
                {"constraint": text}
                for text in (
                    f"Part != {draw.randrange(16)}",
                    "Part % 3 == 1",
                    "ProcId > 5 && ProcId < 12",
                    'Args == "13" || Arguments == "13"',
                    "JobStatus == 5",
                    "JobStatus == 1 && Part > 7",
                    "HoldReasonCode == 15",
                    "NumHolds > 1",
                    'Colour == "large"',
                    "JobPrio > 6",
                    "Twice > 12",
                    'eval("Part") == 14',
                    'Owner == "bo"',
                )
            ),
        ]
    )
    return draw.choice(
        [
            *(ActRequest(action=action, **selection) for action in ("hold", "release") * 2),
            ActRequest(action="vacate", **selection),
            ActRequest(action="remove" if selection.keys() - {"owners"} else "hold", **selection),
            EditRequest(changes={"Twice": "2 * Part"}, **selection),
            EditRequest(changes={"Part": str(draw.randrange(16)), "colour": '"red"'}, **selection),
            EditRequest(changes={"JobPrio": "(JobPrio ?: 0) + (3)"}, evaluate=True, **selection),
        ]
    )


@pytest.mark.parametrize(
    ("commands", "knobs"),
    [
        ("", ""),
        ("hold = true\npriority = $(Process)\n", ""),
        ("odd = $(Process) % 2\nhold = $CHOICE(odd, true, false)\n", ""),
        ("", TRANSFORM),
    ],
    ids=["plain", "held", "some held", "transformed"],
)
def test_any_series_of_actions_gives_what_it_gives_on_separate_ads(tmp_path, commands, knobs):
    for seed in range(6):
        draw, limit = random.Random(seed), ("max_idle = 2", "max_materialize = 3")[seed % 2]
        separate = Sweep(tmp_path / f"separate{seed}", f"{SWEEP}{commands}queue 16", knobs)
        late = Sweep(tmp_path / f"late{seed}", f"{SWEEP}{commands}{limit}\nqueue 16", knobs)
        for _ in range(12):
            request, caller = random_request(draw), BO if draw.random() < 0.1 else ANA
            assert late.do(request, caller) == separate.do(request, caller), (seed, request)
            assert late.made() or not late.cluster
            if draw.random() < 0.3:
                late.restart()
        late.make_all(), separate.make_all()

        ads = [
            {
                proc: {n.lower(): t for n, t in ad.items() if "Materialize" not in n}
                for proc, ad in each.items()
            }
            for each in (late.all_ads(), separate.all_ads())
        ]
        assert ads[0] == ads[1], seed
        for event in (Event.SUBMIT, Event.ABORT):
            assert late.events.count(event) == separate.events.count(event)


def test_jobs_that_a_person_holds_leave_room_for_the_others(tmp_path):
    sweep = Sweep(tmp_path, f"{SWEEP}max_materialize = 2\nqueue 9")
    sweep.do(ActRequest(action="hold", constraint="Part < 6"))
    assert sweep.made() == [0, 1, 6, 7]
    sweep.restart()
    sweep.do(ActRequest(action="remove", constraint="JobStatus == 1 || Part == 0"))
    assert sweep.made() == [1, 2]
    assert sweep.events.count(Event.HOLD) == 3


def test_one_job_released_from_far_down_a_held_cluster_is_made_at_once(tmp_path):
    sweep = Sweep(tmp_path, f"{SWEEP}hold = true\nmax_idle = 2\nqueue 1000000")
    sweep.do(ActRequest(action="release", ids=["1.999000"]))
    assert sweep.made() == [0, 1, 999000]
    assert sum(sweep.demand().values()) == 1


def test_an_action_meets_each_job_once_while_room_opens_under_it(tmp_path):
    sweep, tally = Sweep(tmp_path, f"{SWEEP}priority = $(Process)\nmax_idle = 2\nqueue 350"), Counter()
    raising = EditRequest(changes={"JobPrio": "JobPrio + 1000"}, evaluate=True)
    for _ in sweep.steps(raising, tally):
        sweep.make_all()
    sweep.settle()
    assert tally == {"done": 350}
    assert [job.ad.get_int("JobPrio") for job in sweep.cluster.in_order()] == [*range(1000, 1350)]


def test_a_job_is_made_with_the_random_values_that_a_constraint_saw(tmp_path):
    sweep = Sweep(tmp_path, "+Seed = $RANDOM_INTEGER(0, 999)\nmax_idle = 1\nqueue 60")
    sweep.do(ActRequest(action="remove", constraint="Seed < 500"))
    sweep.restart()
    sweep.make_all()
    seeds = [job.ad.get_int("Seed") for job in sweep.cluster.in_order()]
    assert min(seeds) >= 500 and len(set(seeds)) > 5


def test_actions_on_a_huge_cluster_look_at_few_jobs_and_leave_few_records(tmp_path, monkeypatch):
    monkeypatch.setattr(actions, "MAX_RECORDS_OF_UNMADE", 5)
    size, looked_at, job = 2_000_000_000, [], Factory.job
    monkeypatch.setattr(Factory, "job", lambda self, proc: looked_at.append(proc) or job(self, proc))
    sweep = Sweep(tmp_path, f"{SWEEP}max_idle = 2\nqueue {size}", TRANSFORM.replace("JobPrio", "Other"))
    for request in (
        ActRequest(action="hold", owners=["ana"]),
        EditRequest(changes={"JobPrio": "JobPrio + 1"}, evaluate=True),
        ActRequest(action="release", constraint="JobStatus == 5 && JobPrio == 1"),
    ):
        assert sweep.do(request) == {"done": size}
    assert len(sweep.store.load().clusters[0].unmade) == 1
    with pytest.raises(KunturError, match="looked at by itself"):
        sweep.do(ActRequest(action="remove", constraint="Part > 0"))
    assert sweep.do(ActRequest(action="remove", constraint="Part > 0 && ClusterId != 1")) == {}
    assert sweep.made() == [0, 1]

    assert sweep.do(ActRequest(action="remove")) == {"done": size}

    assert len(looked_at) < 20 and sweep.cluster is None
    assert [row.proc for row in sweep.history()] == [*range(8)]
    assert sweep.history()[-1].ad["RemovedThroughProcId"] == str(size - 1)
    assert sweep.outcomes().removed == size and sweep.events[-1] == Event.CLUSTER_REMOVE


def test_a_removal_that_is_cut_short_keeps_each_job_in_one_place(tmp_path):
    sweep = Sweep(tmp_path, f"{SWEEP}max_idle = 2\nqueue 30")
    steps = sweep.steps(ActRequest(action="remove"), Counter())
    for _ in range(10):
        next(steps), sweep.settle()
    sweep.restart()
    assert 0 < sweep.outcomes().removed < 28 and len(sweep.made()) == 2
    sweep.do(ActRequest(action="remove"))
    assert sorted(row.proc for row in sweep.history()) == [*range(30)]


def test_the_jobs_that_follow_a_removed_one_are_exactly_those_that_it_names(tmp_path):
    sweep = Sweep(tmp_path, f"{SWEEP}max_idle = 2\nqueue 9")
    leader = sweep.describe("queue", OtherJobRemoveRequirements='"Part != 4"')
    sweep.do(ActRequest(action="remove", ids=[str(leader)]))
    assert sweep.made() == [4] and sweep.outcomes().removed == 8


def test_a_faulty_item_is_held_and_can_be_removed_unmade(tmp_path):
    sweep = Sweep(tmp_path, "priority = $(n)\nmax_idle = 2\nqueue n in (1 many 1 lots 1)")
    assert [job.status for job in sweep.cluster.in_order()] == [Status.IDLE, Status.HELD]
    assert sweep.do(ActRequest(action="remove", constraint="ProcId > 0")) == {"done": 4}
    assert sweep.made() == [0]


def test_outcomes_outlast_the_history_and_a_restart(tmp_path):
    noop = "noop_job = true\nnoop_job_exit_code = $(code)\nsuccess_exit_code = 3\n"
    sweep = Sweep(tmp_path, f"{noop}hold = true\nqueue code in (3 0 3 3 3 3)", "MAX_HISTORY_JOBS = 1")
    sweep.do(ActRequest(action="release", constraint="ProcId < 3"))
    sweep.restart()
    sweep.do(ActRequest(action="remove", ids=["1.3"]))
    sweep.do(ActRequest(action="release"))
    sweep.describe("noop_job = true\nqueue 3")

    outcomes = sweep.outcomes()
    assert [row.cluster for row in sweep.history()] == [2]
    assert (outcomes.succeeded, outcomes.failed, outcomes.removed) == (4, 1, 1)
    assert (outcomes.first_failure["ProcId"], outcomes.first_failure["ExitCode"]) == ("1", "0")


def test_the_limit_of_a_huge_cluster_is_edited_in_one_step(tmp_path):
    sweep = Sweep(tmp_path, SWEEP + "max_idle = 1\nqueue 2000000000")
    request = EditRequest(changes={}, commands=EditCommands({"max_idle": "3"}, "/", {}))
    assert sweep.do(request) == {"done": 2_000_000_000}
    assert sweep.made() == [0, 1, 2]

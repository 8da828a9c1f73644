import pytest

from kuntur.classad import ClassAd
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.federation.factory.core import Demand, plan
from kuntur.federation.factory.sites import read_sites
from kuntur.federation.glidein.roster import Glidein

KNOBS = """FACTORY_SITES = hpc
FACTORY_hpc_RESOURCE = slurm
FACTORY_hpc_CPUS = 4
FACTORY_hpc_MAX_GLIDEINS = 6
FACTORY_hpc_MAX_PENDING = 4
"""
NOW = 10_000


def site(knobs=""):
    return read_sites(Config.from_text(KNOBS + knobs))[0]


def glidein(cluster, state, proc=0, tries=0, since=NOW, free=0):
    status = {"queued": 1, "starting": 2, "joined": 2, "failed": 5}[state]
    numbers = {"ClusterId": cluster, "ProcId": proc, "JobStatus": status, "GlideinTry": tries}
    job = ClassAd({name: str(value) for name, value in (numbers | {"EnteredCurrentStatus": since}).items()})
    return Glidein(job, ClassAd({"Cpus": str(free)}, site().slot) if state == "joined" else None)


def decide(jobs, glideins=(), knobs="", wall=NOW, **attributes):
    demand = Demand(site(knobs), list(glideins))
    job = ClassAd({"Requirements": "true", "RequestCpus": "1", "RequestMemory": "100"} | attributes)
    for _ in range(jobs):
        demand.add(demand.weigh(job))
    return plan(demand, wall)


@pytest.mark.parametrize(
    ("jobs", "attributes", "wanted"),
    [
        (0, {}, 0),
        (4, {}, 1),
        (5, {}, 2),
        (3, {"RequestCpus": "3"}, 3),
        (4, {"RequestMemory": "2000"}, 2),
        (1000, {}, 4),
        (9, {"RequestCpus": "5"}, 0),
        (9, {"RequestGPUs": "1"}, 0),
        (9, {"AllowedJobDuration": "3500"}, 0),
        (9, {"Requirements": "TARGET.HasContainer"}, 0),
        (1, {"Requirements": 'TARGET.GLIDEIN_Site == "hpc"'}, 1),
    ],
)
def test_a_site_gets_what_the_jobs_that_it_could_run_would_fill(jobs, attributes, wanted):
    assert decide(jobs, **attributes).submit == wanted


def test_a_sites_own_policy_and_attributes_count():
    knobs = "FACTORY_hpc_START = TARGET.WantGlidein\n"
    knobs += "FACTORY_hpc_CONFIG @=end\nFast = true\nSTARTD_ATTRS = Fast\n@end"
    assert decide(1, knobs=knobs, Requirements="TARGET.Fast").submit == 0
    assert decide(1, knobs=knobs, Requirements="TARGET.Fast", WantGlidein="true").submit == 1


def test_glideins_on_their_way_count_and_so_does_the_limit():
    assert decide(12, [glidein(1, "queued"), glidein(2, "starting")]).submit == 1
    assert decide(1000, [glidein(1, "joined", proc) for proc in range(5)]).submit == 1


def test_jobs_that_leave_a_fitting_glidein_unused_call_for_no_more():
    decided = decide(1000, [glidein(1, "joined", free=1), glidein(2, "queued")])
    assert (decided.submit, decided.withdraw) == (0, [])


def test_glideins_that_turn_out_not_to_fit_the_jobs_count_as_pending():
    useless = [glidein(1, "joined", proc, free=4) for proc in range(3)]
    for each in useless:
        each.slot.set("Arch", "other")
    assert decide(1000, useless, Requirements='TARGET.Arch != "other"').submit == 1


def test_the_youngest_queued_glideins_are_withdrawn_and_never_one_that_runs():
    glideins = [glidein(1, "queued"), glidein(2, "queued"), glidein(3, "starting"), glidein(4, "joined")]
    assert decide(8, glideins).withdraw == ["2.0"]
    assert decide(0, glideins).withdraw == ["2.0", "1.0"]


def test_a_failing_site_rests_ever_longer_and_is_then_tried_with_one_glidein():
    failed = [glidein(1, "failed"), glidein(2, "failed", tries=2)]
    resting = decide(1000, failed, wall=NOW + 119)
    assert (resting.submit, resting.withdraw) == (0, ["1.0"])
    trying = decide(1000, failed, wall=NOW + 120)
    assert (trying.submit, trying.failures) == (1, 3)
    assert decide(1000, [*failed, glidein(3, "queued")], wall=NOW + 999).submit == 0
    recovered = decide(1000, [failed[1], glidein(3, "joined", tries=3)])
    assert (recovered.submit, recovered.withdraw, recovered.failures) == (4, ["2.0"], 0)


@pytest.mark.parametrize(
    ("knobs", "said"),
    [
        ("FACTORY_hpc_RESOURCE = pbs", "cannot run on 'pbs'"),
        ("FACTORY_hpc_CPUS = 0", "FACTORY_hpc_CPUS cannot be 0"),
        ("FACTORY_hpc_TIME = 5", "time cannot be 5 s"),
        ("FACTORY_hpc_BUNDLE = /no/such", "/no/such: there is no such bundle"),
        ("FACTORY_SITES = hpc other", "FACTORY_other_RESOURCE has no value"),
    ],
)
def test_a_mistake_in_a_site_is_named_with_its_place(knobs, said):
    with pytest.raises(KunturError, match=said) as caught:
        site(knobs)
    assert caught.value.line

import json
import shutil

import pytest
from submit.fixtures import clusters, defined

from kuntur.errors import KunturError
from kuntur.submit.factory import Factory

SWEEP = """
arguments = $(name) $(Step) $(Row) $Ff(name) $ENV(STUDY)
output = $(Cluster).$(Process).out
request_cpus = $(cpus)
getenv = LAB_*
environment = "N=$(name)"
setup_command = prepare $(name)
+Label = "$(name)"
queue 2 name, cpus from [1:] items
"""
ENVIRON = {"STUDY": "tides", "LAB_SITE": "Cusco", "PASSWORD": "secret"}


def stored(text, cwd="/", **more):
    (cluster,) = json.loads(json.dumps(clusters(text, cwd, **more)))
    return cluster


def test_a_factory_makes_the_jobs_of_a_plain_submission_from_its_digest_alone(tmp_path):
    folder = tmp_path / "work"
    folder.mkdir()
    (folder / "items").write_text("name cpus\noak 1\nelm 4\nash 1\n")
    (folder / "prepare").write_text("#!/bin/sh\n")
    plain = stored(SWEEP, folder, environ=ENVIRON)
    late = stored("max_materialize = 2" + SWEEP, folder, environ=ENVIRON)
    shutil.rmtree(folder)

    factory = Factory(late["factory"], late["ad"])
    assert (late["jobs"], factory.count, late["ad"].pop("JobMaterializeLimit")) == ([], 6, "2")
    for proc in (5, 0, 3, 1, 4, 2):
        assert defined(late["ad"] | factory.job(proc)) == defined(plain["ad"] | plain["jobs"][proc])
    assert "secret" not in json.dumps(late)


def test_a_billion_jobs_cost_no_more_than_a_few():
    late = stored("max_idle = 5\narguments = $(Process)\nqueue 1000000000")
    assert Factory(late["factory"], late["ad"]).job(999_999_999) == {"Args": '"999999999"'}


def test_a_fault_in_one_row_is_raised_for_that_job_alone():
    late = stored("max_idle = 1\npriority = $(p)\nqueue p in 1 high 3")
    factory = Factory(late["factory"], late["ad"])
    with pytest.raises(KunturError, match=r"job.sub:3: .*in job 1"):
        factory.job(1)
    assert factory.job(2) == {"JobPrio": "3"}


@pytest.mark.parametrize(
    "damage",
    [
        {"format": 99},
        {"rows": [1]},
        {"repeat": 0},
        {"repeat": -1},
        {"repeat": 2**40},
        {"indices": [0, 9, 1]},
        {"indices": [0, 1, 0]},
        {"indices": []},
        {"settings": {"a": None}},
        {"knobs": []},
        {"variables": ["a b"]},
        {"settings": {}},
        {"cwd": None},
    ],
)
def test_a_damaged_digest_is_refused(damage):
    late = stored("max_idle = 1\nqueue 3")
    with pytest.raises(KunturError):
        Factory(late["factory"] | damage, late["ad"])


def test_late_materialization_is_refused_with_spooling():
    with pytest.raises(KunturError, match="-spool"):
        clusters("max_idle = 1\nqueue 3", spool=True)

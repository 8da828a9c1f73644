"""`kuntur glidein` and the factory, with another Kuntur pool as the engine."""

import os
import subprocess
import sys

import pytest
from pool import CLOCK, Pool, until

HEAD = "MASTER COLLECTOR NEGOTIATOR SCHEDD"


@pytest.fixture(scope="module")
def away(tmp_path_factory):
    clock = " ".join(f"{name}='{value}'" for name, value in CLOCK.items())
    knobs = f'SCHEDD_NAME = away@localhost\nNUM_CPUS = 2\nSTARTER_JOB_ENVIRONMENT = "{clock}"'
    with Pool(tmp_path_factory.mktemp("away"), knobs) as pool:
        yield pool


@pytest.fixture(scope="module")
def home(tmp_path_factory, away):
    knobs = f"""FACTORY_SITES = away
FACTORY_away_RESOURCE = condor away@localhost {away.collector}
FACTORY_away_START = TARGET.WantGlidein =?= true
FACTORY_away_MEMORY = 128
BATCH_SLURM_BIN = /no/such
"""
    with Pool(tmp_path_factory.mktemp("home"), knobs, f"{HEAD} FACTORY") as pool:
        yield pool


def test_the_factory_serves_the_jobs_that_a_site_takes_and_cancelling_leaves_nothing(home, away):
    unwanted = home.submit("shell = true\nqueue")
    home.submit("shell = pwd\noutput = out\nlog = job.log\nrequest_memory = 16\n+WantGlidein = true\nqueue")
    home.wait("job.log", 240)
    assert (home.work / "out").read_text().startswith(str(away.home))
    assert home.out("condor_q", str(unwanted), "-af", "NumJobStarts") == "0"
    assert "the site's START refuses it" in home.out("kuntur", "why", str(unwanted))
    assert "joined" in home.out("kuntur", "glidein", "--list")
    assert home.out("kuntur", "glidein", "--cancel") == "Cancelled 1 glidein(s)."
    until(lambda: home.out("kuntur", "glidein", "--list") == "There are no glideins.", "it to go", 120, 0.5)
    assert not away.out("condor_q", "-af", "ClusterId") and not list(
        away.home.glob("execute/*/kuntur-glidein-*")
    )


def test_a_glidein_waits_for_a_slurm_that_is_not_there_and_says_why(home):
    home.run("kuntur", "glidein", "--on", "slurm")
    until(lambda: "cannot run squeue" in home.out("kuntur", "glidein", "--list"), "the reason", 120, 0.5)
    home.run("kuntur", "glidein", "--cancel", "--name", "slurm")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("", "say where"),
        ("--on pbs", "cannot run on 'pbs'"),
        ("--on slurm -n 0", "-n cannot be 0"),
        ("--on slurm --memory lots", "needs a size"),
        ("--on slurm --name a/b", "cannot be a name"),
        ("--on slurm --bundle absent", "no such bundle"),
    ],
)
def test_a_mistake_is_named_and_queues_nothing(home, words, said):
    refused = home.run("kuntur", "glidein", *words.split(), check=False)
    assert refused.returncode == 1 and said in refused.stderr and "Traceback" not in refused.stderr


def test_a_bundle_runs_wherever_it_is_unpacked_without_this_installation(tmp_path):
    subprocess.run(["kuntur", "bundle"], cwd=tmp_path, check=True)
    (place := tmp_path / "some where").mkdir()
    subprocess.run(["tar", "-xzf", "kuntur-bundle.tar.gz", "-C", place], cwd=tmp_path, check=True)
    variables = {
        "PATH": os.defpath,
        "KUNTUR_PYTHON": os.path.realpath(sys.executable),
        "KUNTUR_HOME": str(tmp_path),
    }
    folder = subprocess.check_output(
        [place / "kuntur/bin/condor_config_val", "BIN"], env=variables, text=True
    )
    assert folder.strip() == str(place / "kuntur/bin")
    ask = (
        "import sys, kuntur.startd.daemon; print(*(getattr(m, '__file__', '') for m in sys.modules.values()))"
    )
    loaded = subprocess.check_output(
        [place / "kuntur/bin/python", "-S", "-P", "-c", ask], env=variables, text=True
    )
    assert f"{place}/kuntur/lib" in loaded and "site-packages" not in loaded

"""What any release stored still opens. spools/make.py wrote these."""

import subprocess
from pathlib import Path

import pytest
from operating.rig import files_of, machine, refusal
from pool import until

from kuntur.daemon.spool_format import FORMAT

SPOOLS = Path(__file__).with_name("spools")
KNOBS = "NETWORK_HOSTNAME = stored.example\nENABLE_PERSISTENT_CONFIG = true"


def unpack(pool, number):
    archive = SPOOLS / f"format-{number}.tar.gz"
    subprocess.run(["tar", "-xpf", archive, "--no-same-owner", "-C", pool.home, "spool"], check=True)
    return pool.home / "spool"


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_spool_of_each_format_opens_whole(tmp_path, number):
    pool = machine(tmp_path, knobs=KNOBS)
    authority = (unpack(pool, number) / "keys/authority.pem").read_bytes()
    with pool:
        assert pool.out("condor_history", "1", "-af", "JobStatus", "ExitCode") == "4 3"
        assert pool.out("condor_q", "3", "-af", "JobStatus", "Note").splitlines() == ["5 café 0", "5 café 1"]
        assert pool.out("condor_config_val", "-schedd", "COLOUR") == "teal"
        factors = ("condor_userprio", "-allusers", "-af", "Name", "PriorityFactor")
        until(lambda: "alice@stored.example 42" in pool.run(*factors, check=False).stdout, "alice's factor")
        tokens = pool.out("condor_token_list", "-issued").splitlines()
        assert [("bob@" in line, "revoked" in line.lower()) for line in tokens if "@stored" in line] == [
            (False, False),
            (True, True),
        ]
        pool.run("condor_rm", "4.0")
        until(lambda: pool.out("condor_q", "4", "-af", "ProcId") == "1", "the factory to make its next job")
        resumed = ("condor_q", "2", "-af", "JobStatus", "ExitCode")
        until(lambda: pool.out(*resumed) == "4 42", "the job to resume from its checkpoint and its input")
        assert pool.submit("executable = /bin/true\nhold = true\nqueue") == 5
    assert (pool.home / "spool/keys/authority.pem").read_bytes() == authority


@pytest.mark.parametrize(
    ("version", "words"),
    [
        (f"kuntur spool format {FORMAT + 1}\n", "Install the release that wrote it"),
        ("minimum compatible spool version 1\ncurrent spool version 1\n", "may be HTCondor's"),
    ],
)
def test_a_spool_of_a_later_release_or_of_htcondor_is_refused_untouched(tmp_path, version, words):
    pool = machine(tmp_path)
    spool = unpack(pool, FORMAT)
    (spool / "spool_version").write_text(version)
    before = files_of(spool)
    for command in (["condor_master", "-f"], ["kuntur", "up"], ["kuntur", "backup", "copy"]):
        assert words in refusal(pool, *command)
    assert files_of(spool) == before

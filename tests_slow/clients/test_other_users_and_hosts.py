"""A pool that root runs for several users, and HTCondor's tools on a laptop."""

import pytest
from lab import until
from shell_user import User

HEAD = "head.example"
HELD = "executable = /bin/true\nhold = true\nqueue\n"
SETTING = "/etc/condor/config.d/20-cedar"


@pytest.fixture(scope="module")
def head(lab):
    head = lab.host(HEAD)
    head.write(SETTING, "")
    head.run("kuntur", "up", "--system", "--listen", head.address)
    return head


@pytest.fixture(scope="module")
def afar(lab, head):
    variables = {"CONDOR_CONFIG": "ONLY_ENV", "_CONDOR_COLLECTOR_HOST": HEAD, "_CONDOR_SCHEDD_HOST": HEAD}
    return User(lab.host("laptop"), "alice", variables)


def test_each_local_user_is_known_and_has_no_power_over_the_other(head):
    alice, bob = User(head, "alice"), User(head, "bob")
    alice.write("job.sub", HELD)
    job = alice.real("condor_submit", "-terse", "job.sub").stdout.split()[0]
    assert "ermission denied" in bob.real("condor_rm", job, check=False).stderr
    assert bob.real("condor_qedit", job, "Mark", "1", check=False).returncode == 1
    assert bob.real("condor_q", "-af", "Owner").stdout == ""
    assert bob.real("condor_q", "-allusers", "-af", "Owner", "Mark").stdout == "alice undefined\n"
    alice.real("condor_rm", job)
    until(lambda: bob.real("condor_history", "-af", "Owner").stdout == "alice\n", "the job in the history")


def test_a_dag_its_scripts_and_its_sub_dag_run_as_their_owner(head):
    bob = User(head, "bob")
    bob.write("who.sh", "#!/bin/sh\nid -un >$1.who\n")
    bob.run("chmod", "+x", "who.sh")
    bob.write("who.sub", "executable = who.sh\narguments = $(JOB)\nrequest_memory = 16\nqueue\n")
    bob.write("inner.dag", "JOB inner who.sub\n")
    bob.write(
        "outer.dag",
        "JOB a who.sub\nSCRIPT POST a who.sh post\nSUBDAG EXTERNAL b inner.dag\nPARENT a CHILD b\n",
    )
    assert "The DAG succeeded" in head.out("kuntur", "run", "outer.dag", user="bob")
    assert [bob.read(f"{name}.who") for name in ("a", "post", "inner")] == ["bob\n"] * 3
    assert set(bob.run("sh", "-c", "stat -c %U *.dag.*").stdout.split()) == {"bob"}


def test_another_host_needs_the_setting_and_a_token_that_is_not_revoked(head, afar):
    def is_served():
        return HEAD in afar.real("condor_status", check=False).stdout

    token = head.out("condor_token_create", "-idtoken", "-identity", "alice")
    afar.run("sh", "-c", f"umask 077; mkdir -p .condor/tokens.d; echo {token} >.condor/tokens.d/head")
    assert not is_served()
    assert "since CEDAR_CLIENTS = local" in head.out("sh", "-c", 'cat "$(condor_config_val COLLECTOR_LOG)"')

    head.write(SETTING, "CEDAR_CLIENTS = all\n")
    head.run("condor_reconfig")
    until(is_served, "the setting to take effect")
    assert afar.real("condor_status", check=False, _CONDOR_SEC_TOKEN_DIRECTORY="/nowhere").returncode == 1

    afar.write("job.sh", "#!/bin/sh\necho $(id -un) $(hostname)\n")
    afar.write("job.sub", "executable = job.sh\noutput = who\nrequest_memory = 16\nqueue\n")
    job = afar.real("condor_submit", "-terse", "-remote", HEAD, "job.sub").stdout.split()[0]
    until(lambda: afar.real("condor_q", job, "-af", "JobStatus").stdout == "4\n", "the job to end")
    afar.real("condor_transfer_data", "-name", HEAD, job)
    assert afar.read("who") == f"alice {HEAD}\n"

    head.run("condor_token_revoke", f"alice@{HEAD}")
    assert not is_served()

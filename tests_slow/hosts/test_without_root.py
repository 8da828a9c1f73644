"""Workstations made into a pool by ordinary users, and a pool made by configuration alone."""

import pytest
from lab import Lab, any_slot, until

JOB = (
    "executable = /bin/sh\narguments = \"-c 'hostname; id -un; cat in'\"\ntransfer_input_files = in\n"
    'output = out\nlog = log\nrequirements = Machine == "worker"\nrequest_memory = 16\nqueue\n'
)


@pytest.fixture
def lab():
    with Lab() as lab:
        yield lab


def run_job(host, user):
    host.write("job.sub", JOB, user)
    host.write("in", "carried\n", user)
    host.run("condor_submit", "job.sub", user=user)
    host.run("condor_wait", "-wait", "120", "log", user=user)
    return any_slot(host.path(f"/home/{user}/out").read_text()).split()


def test_a_personal_pool_opens_over_ipv6_and_takes_jobs_only_from_those_invited(lab):
    head, worker = lab.host("head", ipv4=False), lab.host("worker", ipv4=False)
    head.run("kuntur", "up", user="alice")
    assert "--listen" in head.run("kuntur", "invite", user="alice", check=False).stderr
    head.run("kuntur", "up", "--listen", head.address6, user="alice")
    worker.run("kuntur", "join", head.out("kuntur", "invite", user="alice"), user="bob")
    assert run_job(head, "alice") == ["worker", "bob", "carried"]

    pool = ["-pool", f"[{head.address6}]"]
    assert "alice's personal pool" in head.run("condor_status", *pool, user="bob", check=False).stderr
    head.write("job.sub", "executable = /bin/true\nqueue\n", "bob")
    refused = head.run("condor_submit", *pool, "-remote", "head", "job.sub", user="bob", check=False)
    assert refused.returncode == 1
    assert "bob@head" in refused.stderr
    assert "personal pool" in refused.stderr
    assert "no token" in worker.run("condor_status", *pool, user="carol", check=False).stderr

    head.run("kuntur", "join", head.out("kuntur", "invite", "--client", "bob", user="alice"), user="bob")
    head.run("condor_submit", "-spool", "job.sub", user="bob")
    until(lambda: head.out("condor_q", "-af", "Owner", "JobStatus", user="bob") == "bob 4", "the guest's job")


def test_roles_a_host_name_and_a_token_make_a_pool_which_outlives_a_restart(lab):
    head, worker = lab.host("head"), lab.host("worker")
    common = "LOCAL_DIR = /var/lib/kuntur\nCONDOR_HOST = head\nuse SECURITY : recommended\n"
    roles = "use ROLE : CentralManager\nuse ROLE : Submit\nALLOW_ADVERTISE_STARTD = condor@*/work*\n"
    head.write("/etc/condor/condor_config", common + roles)
    worker.write("/etc/condor/condor_config", common + "use ROLE : Execute\n")
    head.run("condor_master")
    scopes = ["-authz", "ADVERTISE_MASTER", "-authz", "ADVERTISE_STARTD"]
    token = head.out("condor_token_create", "-identity", "condor@pool", *scopes)
    worker.run(
        "install", "-D", "-m", "600", "/dev/stdin", "/var/lib/kuntur/spool/keys/tokens.d/pool", input=token
    )
    worker.run("condor_master")
    assert run_job(head, "alice") == ["worker", "kuntur-slot", "carried"]

    pinned = head.out("condor_status", "-schedd", "-af", "MyAddress", "Fingerprint")
    head.run("kuntur", "down")
    head.run("kuntur", "up")
    assert run_job(head, "bob") == ["worker", "kuntur-slot", "carried"]
    assert head.out("condor_status", "-schedd", "-af", "MyAddress", "Fingerprint") == pinned

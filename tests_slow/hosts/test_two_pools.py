"""Each way of joining two pools, whose hosts, authorities, users and administrators are their own."""

import re

import pytest
from lab import Lab, any_slot, until

# It waits while its gate exists. /tmp is the one folder that the hosts share.
JOB = """#!/bin/sh
hostname >>"$1.starts"
while [ -e "$1" ]; do sleep 0.2; done
tr a-z A-Z <words.txt >"loud.$2"
echo "$(hostname) $(id -un)"
"""
ROUTER = """
DAEMON_LIST = $(DAEMON_LIST) JOB_ROUTER
PERIODIC_EXPR_INTERVAL = 1
JOB_ROUTER_SOURCE_JOB_CONSTRAINT = WantJobRouter =?= true
JOB_ROUTER_ROUTE_NAMES = Closed Away
JOB_ROUTER_ROUTE_Closed @=end
    GridResource = "condor third {third}"
    SET PeriodicRemove JobStatus == 1 && time() - QDate > 5
@end
JOB_ROUTER_ROUTE_Away @=end
    GridResource = "condor away {away}"
    SET Requirements true
@end
"""


class Job:
    def __init__(self, lab, host, name, extra="", user="alice"):
        self.host, self.name, self.user = host, name, user
        gates = lab.folder / "gates"
        gates.mkdir(exist_ok=True)
        gates.chmod(0o777)
        self.gate, self.record = gates / name, gates / f"{name}.starts"
        for path in (self.gate, self.record):
            path.touch()
            path.chmod(0o666)
        host.write("job.sh", JOB, user)
        host.write("words.txt", "from home\n", user)
        text = (
            f"executable = job.sh\narguments = {self.gate} {name}\ntransfer_input_files = words.txt\n"
            f"output = {name}.out\nlog = {name}.log\n"
            f"request_memory = 16\nrequest_disk = 1024\n{extra}\nqueue\n"
        )
        host.write(f"{name}.sub", text, user)
        self.id = host.out("condor_submit", "-terse", f"{name}.sub", user=user).split()[0]

    def starts(self):
        return self.record.read_text().split()

    def why(self):
        return self.host.out("kuntur", "why", self.id, user=self.user)

    def runs_on(self, machine):
        assert until(self.starts, f"{self.name} to start") == [machine]
        query = ("condor_q", self.id, "-af", "JobStatus")
        until(lambda: self.host.out(*query, user=self.user) == "2", f"{self.name} to show as running")
        return self

    def completes(self, machine, account):
        self.gate.unlink(missing_ok=True)
        self.host.run("condor_wait", "-wait", "150", f"{self.name}.log", user=self.user)
        home = self.host.path(f"/home/{self.user}")
        assert any_slot((home / f"{self.name}.out").read_text()) == f"{machine} {account}\n"
        assert (home / f"loud.{self.name}").read_text() == "FROM HOME\n"
        assert (home / f"loud.{self.name}").stat().st_uid == home.stat().st_uid
        assert self.starts() == [machine]


@pytest.fixture
def lab():
    with Lab() as lab:
        yield lab


def pool(lab, name, knobs=""):
    host = lab.host(name)
    host.write("/etc/condor/config.d/10-own", f"NUM_CPUS = 1\n{knobs}\n")
    host.run("kuntur", "up", "--system", "--listen", host.address)
    return host


def machines(host):
    return set(host.out("condor_status", "-af", "Machine").split())


def test_merging_brings_a_pools_machine_and_queue_under_the_other_central_manager(lab):
    home, mover = pool(lab, "home"), pool(lab, "mover")
    line = home.out("kuntur", "invite", "--execute", "--submit")
    mover.run("kuntur", "down")
    mover.run("kuntur", "join", "--system", line)
    assert machines(home) == machines(mover) == {"home", "mover"}

    job = Job(lab, mover, "across", 'requirements = Machine == "home"').runs_on("home")
    until(lambda: "alice@mover" in home.out("condor_userprio", "-allusers"), "one accountant for both")
    job.completes("home", "kuntur-slot")


def test_flocking_takes_an_invitation_and_outlasts_a_partition(lab):
    away = pool(lab, "away")
    home = pool(lab, "home", f"FLOCK_TO = {away.address}:9618")
    first = Job(lab, home, "first").runs_on("home")
    second = Job(lab, home, "second")
    assert re.search(rf"cannot flock to {away.address}:9618 at present: .*no token", second.why())

    home.run("kuntur", "join", away.out("kuntur", "invite", "--flock", "--as", "carol"))
    second.runs_on("away")
    until(lambda: "alice@home" in away.out("condor_userprio", "-allusers"), "usage under the sender's name")
    assert (machines(home), machines(away)) == ({"home"}, {"away"})
    assert away.out("condor_status", "-schedd", "-af", "Name") == "away"
    third = Job(lab, home, "third", user="bob")
    assert f"may flock to {away.address}:9618, where it matches 1 slot, none with room now" in third.why()

    away.unplug()
    until(lambda: "cannot flock" in third.why(), "the partition to be named")
    second.gate.unlink()
    away.plug()
    second.completes("away", "carol")
    third.runs_on("away").completes("away", "carol")

    token = {"_CONDOR_SEC_TOKEN_SYSTEM_DIRECTORY": "/var/lib/kuntur/spool/keys/tokens.d/flock"}
    refused = home.run(
        "condor_submit",
        "-pool",
        away.address,
        "-remote",
        "away",
        "first.sub",
        cwd="/home/alice",
        env=token,
        check=False,
    )
    assert refused.returncode == 1
    assert "WRITE" in refused.stderr

    away.run("condor_token_revoke", "carol@home.flock")
    fourth = Job(lab, home, "fourth")
    until(lambda: "has been revoked" in fourth.why(), "the refusal to be named")
    first.completes("home", "alice")
    fourth.completes("home", "alice")


def test_one_machine_serves_the_second_pool_once_that_lists_it_and_outlasts_a_partition(lab):
    head = "DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD"
    left, right = pool(lab, "left", head), pool(lab, "right", f"{head}\nALLOW_ADVERTISE_STARTD = nobody@*")
    shared = lab.host("shared")
    shared.write("/etc/condor/config.d/10-own", "NUM_CPUS = 1\n")
    shared.run("kuntur", "join", "--system", "--no-start", left.out("kuntur", "invite"))
    token = right.out("condor_token_create", "-identity", "condor@shared", "-authz", "ADVERTISE_STARTD")
    shared.run("install", "-m", "600", "/dev/stdin", "/var/lib/kuntur/spool/keys/tokens.d/right", input=token)
    shared.write("/etc/condor/config.d/90-both", f"COLLECTOR_HOST = $(COLLECTOR_HOST), {right.address}\n")
    shared.run("kuntur", "up")
    log = shared.path("/var/lib/kuntur/log/StartLog")
    until(lambda: "ALLOW_ADVERTISE_STARTD does not list you" in log.read_text(), "the refusal")
    assert not machines(right)

    right.write("/etc/condor/config.d/20-admit", "ALLOW_ADVERTISE_STARTD = condor@shared\n")
    right.run("condor_reconfig")
    until(lambda: machines(left) == machines(right) == {"shared"}, "both pools to list it")
    assert "first of its collectors" in right.run("condor_drain", "shared", check=False).stderr
    first = Job(lab, right, "first").runs_on("shared")
    second = Job(lab, left, "second")
    right.unplug()
    until(lambda: "lost the link" in log.read_text(), "the partition to be noticed")
    assert not second.starts()
    right.plug()
    first.completes("shared", "kuntur-slot")
    second.completes("shared", "kuntur-slot")


def test_forwarding_takes_an_invitation_and_needs_no_link_while_the_job_runs(lab):
    away, home = pool(lab, "away"), lab.host("home", behind_nat=True)
    home.run("kuntur", "up", "--system")
    resource = f"grid_resource = condor away {away.address}:9618"
    job = Job(lab, home, "sent", resource)
    until(lambda: "no token" in job.why(), "the refusal to be named")
    assert away.out("condor_q", "-allusers", "-af", "Owner") == ""

    assert "--as" in away.run("kuntur", "invite", "--forward", check=False).stderr
    assert resource in home.out("kuntur", "join", away.out("kuntur", "invite", "--forward", "--as", "carol"))
    job.runs_on("away")
    assert away.out("condor_q", "-allusers", "-af", "Owner") == "carol"
    until(lambda: "carol@away" in away.out("condor_userprio", "-allusers"), "usage under the local name")
    waiting = Job(lab, home, "waiting", f"{resource}\nremote_RequestCpus = 64", user="bob")
    until(
        lambda: re.search(r"of the schedd away.*\n.*idle(.*\n)*.*64", waiting.why()), "the far pool's reason"
    )

    away.unplug()
    home.run("condor_rm", waiting.id, user="bob")
    job.gate.unlink()
    until(lambda: "4" in away.out("condor_q", "-allusers", "-af", "JobStatus"), "the job to end there")
    until(lambda: "has been unavailable" in job.why(), "the partition to be named")
    assert home.out("condor_q", waiting.id, "-af", "JobStatus", user="bob") == "3"
    away.plug()
    job.completes("away", "carol")
    for host in (home, away):
        until(lambda: not host.out("condor_q", "-allusers", "-af", "Owner"), "the queue to be empty")  # noqa: B023


def test_the_router_leaves_a_pool_that_refuses_for_one_that_invites_and_outlasts_a_partition(lab):
    away, third = pool(lab, "away"), pool(lab, "third")
    home = pool(
        lab, "home", "START = false" + ROUTER.format(away=f"{away.address}:9618", third=third.address)
    )
    home.run("kuntur", "join", away.out("kuntur", "invite", "--forward", "--as", "carol"))
    job = Job(lab, home, "routed", "+WantJobRouter = true").runs_on("away")
    failure = home.out("condor_q", job.id, "-af", "LastRouteFailure", user="alice")
    assert re.match(rf"Closed: .*{third.address}", failure)
    assert re.search(r"via Away(.*\n)*.*of the schedd away(.*\n)*.*running on slot", job.why())

    home.unplug()
    job.gate.unlink()
    until(lambda: away.out("condor_q", "-allusers", "-af", "JobStatus") == "4", "the job to end there")
    home.run("condor_restart", "-fast")
    home.plug()
    job.completes("away", "carol")
    assert third.out("condor_history", "-af", "Owner") == ""

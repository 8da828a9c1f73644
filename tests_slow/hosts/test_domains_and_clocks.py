"""What an execution point believes about accounts and files, and machines whose clocks differ."""

import re
import subprocess
from pathlib import Path

import pytest
from lab import Lab, any_slot, until

WHOAMI = "executable = /usr/bin/id\narguments = -un\noutput = out\nlog = log\nrequest_memory = 16\n"


@pytest.fixture
def lab():
    with Lab() as lab:
        yield lab


def start_pool(lab, **knobs):
    """A central manager, and a machine for each keyword. Those named ap... are access points."""
    cm = lab.host("cm")
    cm.write("/etc/condor/config.d/10-role", "DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR\n")
    cm.run("kuntur", "up", "--system", "--listen", cm.address)
    for name, text in knobs.items():
        host = lab.host(name)
        host.write("/etc/condor/config.d/10-own", f"{text}\n")
        line = cm.out("kuntur", "invite", "--submit" if "ap" in name else "--execute")
        host.run("kuntur", "join", "--system", line)
    return [lab.hosts[name] for name in knobs]


def run_job(host, user, text, folder=None):
    folder = folder or f"/home/{user}"
    host.write(f"{folder}/job.sub", f"{text}queue\n", user)
    host.run("condor_submit", "job.sub", user=user, cwd=folder)
    host.run("condor_wait", "-wait", "120", "log", user=user, cwd=folder)
    return any_slot(host.path(f"{folder}/out").read_text()).strip()


def test_an_access_point_cannot_claim_the_accounts_of_a_machine_that_shares_none(lab):
    same_name = "UID_DOMAIN = ep"
    _, *access_points = start_pool(lab, ep="", ap1=same_name, ap2=f"{same_name}\nNETWORK_HOSTNAME = ap2.ep")
    assert [run_job(host, "alice", WHOAMI) for host in access_points] == ["kuntur-slot", "kuntur-slot"]


def test_within_both_domains_a_job_runs_as_its_owner_in_its_own_folder(lab):
    domains = "UID_DOMAIN = lab.example\nFILESYSTEM_DOMAIN = lab.example"
    _, inside, outside = start_pool(
        lab, ep=domains, ap1=f"{domains}\nNETWORK_HOSTNAME = ap1.lab.example", ap2=""
    )
    shared = lab.folder / "shared"
    shared.mkdir()
    shared.chmod(0o777)
    text = WHOAMI.replace("/usr/bin/id", "/bin/sh").replace("-un", "\"-c 'id -un; pwd'\"")
    assert run_job(inside, "alice", text, shared / "a").split() == ["alice", str(shared / "a")]
    account, folder = run_job(outside, "alice", text, shared / "b").split()
    assert (account, folder.startswith("/var/lib/kuntur/execute/")) == ("kuntur-slot", True)


def test_slot_users_keep_the_jobs_of_strangers_apart(lab):
    ep, ap = start_pool(lab, ep="NUM_CPUS = 2\nSLOT1_1_USER = bob\nSLOT1_2_USER = carol", ap="")
    scratches = {}
    for user in ("alice", "bob"):
        ap.write("job.sh", "#!/bin/sh\necho private >mine\nid -un\npwd\nexec sleep 600\n", user)
        ap.write("job.sub", "executable = job.sh\noutput = out\nrequest_memory = 16\nqueue\n", user)
        job = ap.out("condor_submit", "-terse", "job.sub", user=user).split()[0]

        def words(job=job, user=user):
            return re.findall(r"(\w+)\n(/.*)\n", ap.run("condor_tail", job, user=user, check=False).stdout)

        scratches |= dict(until(words, "the job to speak"))
    assert sorted(scratches) == ["bob", "carol"]
    for account in scratches:
        for owner, scratch in scratches.items():
            read = ep.run("cat", f"{scratch}/mine", user=account, check=False)
            assert read.stdout == ("private\n" if account == owner else "")


def test_machines_whose_clocks_are_months_off_join_and_run_jobs(lab):
    cm, ap, ep = map(lab.host, ("cm", "ap", "ep"))
    for host, days in ((ap, 90), (ep, -90)):
        library, source = host.folder / "wrong_clock.so", Path(__file__).with_name("wrong_clock.c")
        subprocess.run(
            ["gcc", "-shared", "-fPIC", f"-DOFFSET={days * 86400}", "-o", library, source], check=True
        )
        host.environment["LD_PRELOAD"] = str(library)
        assert abs(int(host.out("date", "+%s")) - int(cm.out("date", "+%s"))) > 89 * 86400
    cm.write("/etc/condor/config.d/10-role", "DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR\n")
    cm.run("kuntur", "up", "--system", "--listen", cm.address)
    ap.run("kuntur", "join", "--system", cm.out("kuntur", "invite", "--submit", "--lifetime", "1h"))
    ep.run("kuntur", "join", "--system", cm.out("kuntur", "invite", "--lifetime", "1h"))
    assert run_job(ap, "alice", WHOAMI) == "kuntur-slot"
    history = ("condor_history", "-name", "ap", "-af", "Owner")
    until(lambda: ep.out(*history, user="bob") == "alice", "the job to be seen with a brief token")

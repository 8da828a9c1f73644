"""A central manager, two access points and three execution points, all run by root for two users."""

import re

import pytest
from lab import Lab, any_slot, until

JOB = """#!/bin/sh
tr a-z A-Z <words.txt >loud.txt
head -c 3000000 /dev/urandom >noise && cat noise big >both && sha256sum <both >both.sum
echo "$(hostname) $(id -un)"
"""
SMALL = "request_memory = 16\nrequest_disk = 20000\n"
SAME_ACCOUNTS = "UID_DOMAIN = lab.example\nTRUST_UID_DOMAIN = true\n"


@pytest.fixture(scope="module")
def lab():
    """ep1 and ap1 have the same accounts, as UID_DOMAIN says. No two hosts share a home folder."""
    with Lab() as lab:
        for name in ("cm", "ap1", "ap2", "ep1", "ep2", "laptop"):
            lab.host(name).write("/etc/condor/config.d/10-small", "NUM_CPUS = 2\n")
        lab.host("ep3", behind_nat=True)
        cm = lab.hosts["cm"]
        cm.write("/etc/condor/config.d/20-role", "DAEMON_LIST = MASTER\nuse ROLE : CentralManager\n")
        for name in ("ap1", "ep1"):
            lab.hosts[name].write("/etc/condor/config.d/20-domain", SAME_ACCOUNTS)
        cm.run("kuntur", "up", "--system", "--listen", cm.address)
        for name in ("ap1", "ap2"):
            lab.hosts[name].run(
                "kuntur", "join", "--system", "--submit", cm.out("kuntur", "invite", "--submit")
            )
        line = cm.out("kuntur", "invite")
        for name in ("ep1", "ep2", "ep3"):
            lab.hosts[name].run("kuntur", "join", "--system", line)
        yield lab


def submit(host, user, text, *flags):
    host.write("job.sub", f"{SMALL}{text}\n", user)
    return host.out("condor_submit", "-terse", *flags, "job.sub", user=user).partition(".")[0]


def attribute(host, cluster, name):
    return host.out("condor_q", "-allusers", cluster, "-af", name)


def start_sleeper(host, user, machine):
    host.write("sleep.sh", "#!/bin/sh\necho private >mine\nid -un\npwd\nexec sleep 600\n", user)
    text = f'executable = sleep.sh\noutput = sleep.out\nrequirements = Machine == "{machine}"\nqueue'
    cluster = submit(host, user, text)
    return cluster, until(
        lambda: re.findall(
            r"(\w+)\n(/.*)\n", host.run("condor_tail", cluster, user=user, check=False).stdout
        ),
        "the job to speak",
    )[0]


def test_every_user_of_every_machine_sees_the_whole_pool(lab):
    for name, user in (("cm", "root"), ("ap1", "alice"), ("ep3", "bob")):
        host = lab.hosts[name]
        assert set(host.out("condor_status", "-af", "Machine", user=user).split()) == {"ep1", "ep2", "ep3"}
        assert host.out("condor_status", "-schedd", "-af", "Name", user=user).split() == ["ap1", "ap2"]
    assert "Schedd: ap2" in lab.hosts["ap1"].out("condor_q", "-name", "ap2", user="alice")


@pytest.mark.parametrize(("access_point", "user"), [("ap1", "alice"), ("ap1", "bob"), ("ap2", "bob")])
def test_files_travel_to_each_machine_and_jobs_run_as_their_owner_only_in_their_domain(
    lab, access_point, user
):
    host = lab.hosts[access_point]
    host.write("job.sh", JOB, user)
    host.run("sh", "-c", "head -c 5000000 /dev/urandom >big; mkdir ep1 ep2 ep3", user=user)
    host.write("words.txt", f"from {user}\n", user)
    text = (
        "executable = job.sh\ninitialdir = $(where)\ntransfer_input_files = ../words.txt, ../big\n"
        'output = out\nlog = ../all.log\nrequirements = Machine == "$(where)"\nqueue where in ep1 ep2 ep3'
    )
    submit(host, user, text)
    host.run("condor_wait", "-wait", "150", "all.log", user=user)
    for machine in ("ep1", "ep2", "ep3"):
        folder = host.path(f"/home/{user}/{machine}")
        account = user if (access_point, machine) == ("ap1", "ep1") else "kuntur-slot"
        assert any_slot((folder / "out").read_text()) == f"{machine} {account}\n"
        assert (folder / "loud.txt").read_text() == f"FROM {user.upper()}\n"
        whole = host.out("sh", "-c", f"cat {machine}/noise big | sha256sum", user=user)
        assert (folder / "both.sum").read_text().strip() == whole
        assert {file.stat().st_uid for file in folder.iterdir()} == {folder.stat().st_uid}


def test_an_execution_point_listens_on_no_port(lab):
    for name in ("ep1", "ep3"):
        assert lab.hosts[name].out("ss", "-H", "--listening", "--tcp", "--udp") == ""


def test_a_job_of_roots_runs_as_root_on_no_other_machine(lab):
    ap1 = lab.hosts["ap1"]
    ap1.run("mkdir", "/home/root")
    text = "executable = /usr/bin/id\narguments = -un\noutput = out\nlog = log\n"
    text += 'requirements = Machine == "ep1"\n'
    ap1.write("/home/root/job.sub", f"{SMALL}{text}queue\n")
    ap1.run("condor_submit", "job.sub", cwd="/home/root")
    ap1.run("condor_wait", "-wait", "120", "/home/root/log")
    assert any_slot(ap1.path("/home/root/out").read_text()) == "kuntur-slot\n"


def test_a_user_can_neither_touch_anothers_job_nor_read_its_sandbox(lab):
    ap1, ep1 = lab.hosts["ap1"], lab.hosts["ep1"]
    cluster, (account, scratch) = start_sleeper(ap1, "alice", "ep1")
    assert account == "alice"
    for command in ("condor_rm", "condor_hold", "condor_vacate_job", "condor_tail", "condor_transfer_data"):
        assert ap1.run(command, cluster, user="bob", check=False).returncode, command
    assert ap1.run("condor_qedit", cluster, "Cmd", '"/bin/false"', user="bob", check=False).returncode
    assert attribute(ap1, cluster, "JobStatus") == "2"
    assert ep1.out("cat", f"{scratch}/mine", user="alice") == "private"
    assert "Permission denied" in ep1.run("cat", f"{scratch}/mine", user="bob", check=False).stderr
    ap1.run("condor_rm", cluster, user="alice")


def test_the_schedd_reads_and_writes_only_what_the_owner_could(lab):
    ap1 = lab.hosts["ap1"]
    ap1.write("secret", "for alice only\n", "alice")
    edits = {
        "TransferInput": '"/home/alice/secret"',
        "Out": '"/etc/planted"',
        "UserLog": '"/home/alice/planted.log"',
    }
    text = "executable = /bin/echo\narguments = hi\noutput = o\nshould_transfer_files = YES\n"
    for name, value in edits.items():
        cluster = submit(ap1, "bob", f"{text}+{name} = {value}\nqueue")
        reason = until(
            lambda cluster=cluster: attribute(ap1, cluster, "HoldReason").removeprefix("undefined"), "a hold"
        )
        assert "Permission denied" in reason
        ap1.run("condor_rm", cluster, user="bob")
    assert not ap1.path("/etc/planted").exists()
    assert not ap1.path("/home/alice/planted.log").exists()


def test_an_invited_user_submits_from_afar_only_where_her_name_is_an_account(lab):
    laptop, line = (
        lab.hosts["laptop"],
        lab.hosts["cm"].out("kuntur", "invite", "--client", "alice@lab.example"),
    )
    laptop.run("kuntur", "join", "--schedd", "ap1", line, user="carol")
    laptop.write("words.txt", "far away\n", "carol")
    text = (
        "executable = /bin/sh\narguments = \"-c 'id -un; cat words.txt'\"\ntransfer_input_files = words.txt\n"
        'output = out\nrequirements = Machine == "ep1"\nqueue'
    )
    cluster = submit(laptop, "carol", text, "-spool")
    until(lambda: laptop.out("condor_q", cluster, "-af", "JobStatus", user="carol") == "4", "the job to end")
    laptop.run("condor_transfer_data", cluster, user="carol")
    assert laptop.path("/home/carol/out").read_text() == "alice\nfar away\n"
    refused = laptop.run("condor_submit", "-remote", "ap2", "job.sub", user="carol", check=False)
    assert refused.returncode == 1
    assert (
        "alice@lab.example, who cannot own jobs on this access point: its UID_DOMAIN is ap2" in refused.stderr
    )


def test_the_tools_reach_a_queue_by_its_name_and_pool(lab):
    laptop, cm = lab.hosts["laptop"], lab.hosts["cm"]
    token = cm.out("condor_token_create", "-identity", "alice@ap2")
    laptop.run(
        "sh", "-c", "umask 077; mkdir -p .condor/tokens.d; cat >.condor/tokens.d/t", user="alice", input=token
    )

    def tool(command, *words):
        return laptop.out(command, "-pool", cm.address, "-name", "ap2", *words, user="alice")

    text = "executable = /bin/true\nrequirements = false\nqueue"
    cluster = submit(laptop, "alice", text, "-pool", cm.address, "-remote", "ap2")
    tool("condor_hold", cluster)
    tool("condor_qedit", cluster, "Colour", "7")
    tool("condor_prio", "-p", "3", cluster)
    assert tool("condor_q", cluster, "-af", "JobStatus", "Colour", "JobPrio", "User") == "5 7 3 alice@ap2"
    tool("condor_release", cluster)
    tool("condor_rm", cluster)
    until(lambda: tool("condor_history", cluster, "-af", "JobStatus") == "3", "the job to be in the history")


def test_a_token_fetched_on_an_access_point_writes_there_only(lab):
    laptop, token = lab.hosts["laptop"], lab.hosts["ap2"].out("condor_token_fetch", user="bob")
    laptop.run(
        "sh", "-c", "umask 077; mkdir -p .condor/tokens.d; cat >.condor/tokens.d/t", user="bob", input=token
    )
    ping = ["condor_ping", "-pool", lab.hosts["cm"].address, "-name"]
    assert "succeeded as bob@ap2" in laptop.out(*ping, "ap2", "WRITE", user="bob")
    assert "WRITE failed" in laptop.run(*ping, "ap1", "WRITE", user="bob", check=False).stdout
    lab.hosts["cm"].run("condor_token_revoke", "bob@ap2")
    assert "has been revoked" in laptop.run(*ping, "ap2", "READ", user="bob", check=False).stderr


def test_an_order_through_the_collector_is_judged_by_its_target(lab):
    cm, ping = lab.hosts["cm"], ["condor_ping", "-type", "startd", "-name", "ep3", "ADMINISTRATOR"]
    assert "succeeded as root@cm" in cm.out(*ping)
    for host, user in ((cm, "alice"), (lab.hosts["ep2"], "root")):
        assert "ADMINISTRATOR failed" in host.run(*ping, user=user, check=False).stdout


def test_a_revoked_machine_is_put_out_at_once_and_told_why(lab):
    cm, ep2 = lab.hosts["cm"], lab.hosts["ep2"]
    cm.run("condor_token_revoke", "ep2")
    until(lambda: "ep2" not in cm.out("condor_status", "-af", "Machine"), "the machine to be gone")
    until(lambda: "has been revoked" in ep2.path("/var/lib/kuntur/log/StartLog").read_text(), "the reason")
    ep2.run("kuntur", "down", "--fast")
    assert "ep2 has joined" in ep2.out("kuntur", "join", cm.out("kuntur", "invite"))


def test_secrets_are_private_and_in_no_log_ad_setting_or_environment(lab):
    ap1, seen, secrets = lab.hosts["ap1"], "", []
    submit(
        ap1,
        "alice",
        "executable = /bin/sh\narguments = \"-c 'env; cat .*.ad'\"\noutput = env\nlog = e.log\nqueue",
    )
    ap1.run("condor_wait", "-wait", "120", "e.log", user="alice")
    seen += ap1.path("/home/alice/env").read_text() + ap1.out("condor_status", "-any", "-long")
    for name in ("cm", "ap1", "ep1", "ep3"):
        host = lab.hosts[name]
        keys = host.path("/var/lib/kuntur/spool/keys")
        assert {path.stat().st_mode & 0o077 for path in (keys, *keys.rglob("*"))} == {0}
        secrets += [path.read_text().strip().rpartition(".")[2] for path in keys.glob("tokens.d/*")]
        secrets += [path.read_text().splitlines()[2] for path in keys.glob("*.pem")]
        seen += "".join(path.read_text() for path in host.path("/var/lib/kuntur/log").glob("*Log"))
        seen += host.out("condor_config_val", "-dump")
    assert len(secrets) == 5
    assert [secret for secret in secrets if secret in seen] == []

import json
import os
import signal
import socket
from contextlib import suppress
from pathlib import Path

import pytest
from cedar.client import ACT, ADVERTISE, ANY, HISTORY, JOBS, QUEUE, RETRIEVE, SLOTS, SPOOL, Client
from pool import Pool, until

from kuntur.cedar.values import ad_of

KNOBS = """
NUM_CPUS = 2
HANDSHAKE_TIMEOUT = 5
SUBMIT_REQUIREMENT_NAMES = small
SUBMIT_REQUIREMENT_small = Size =!= "huge"
"""
HELD = {"JobStatus": "5", "HoldReasonCode": "15"}


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    with Pool(tmp_path_factory.mktemp("pool"), KNOBS) as started:
        yield started


def schedd(pool):
    return Client((pool.home / "spool/.schedd_address").read_text().split("\n")[0])


def job(pool, **more):
    small = {"RequestMemory": "16", "RequestDisk": "100", "RequestCpus": "1", "Requirements": "true"}
    return {"Cmd": '"/bin/echo"', "Iwd": f'"{pool.work}"', "TransferExecutable": "false"} | small | more


def submit(pool, count, **more):
    with schedd(pool).begin(QUEUE) as client:
        cluster = client.new_jobs(count, **job(pool, **more))
        assert client.commit() == ""
    return cluster


def shown(pool, cluster, *names):
    return pool.out("condor_q", str(cluster), "-af", *names).splitlines()


def logged(pool, text, log="SchedLog"):
    return until(lambda: text in (pool.home / "log" / log).read_text(), f"{text!r} in {log}")


def token(pool, *flags):
    me = pool.out("id", "-un")
    return pool.out("condor_token_create", "-idtoken", "-identity", f"{me}2", *flags)


def test_the_daemons_start_without_the_adapter(pool):
    source = "import sys, kuntur.schedd.shell, kuntur.collector.shell; print([*sys.modules])"
    assert "kuntur.cedar." not in pool.out("python", "-c", source)


def test_a_job_runs_and_is_in_both_histories_once_it_has_left_the_queue(pool):
    cluster = submit(pool, 1, Args='"a\\b é"', Out='"said"', UserLog='"said.log"', Owner='"somebody"')

    def has_left():
        with schedd(pool).begin(JOBS) as client:
            return not client.jobs(Requirements=f"ClusterId == {cluster}")[0]

    until(has_left, "the job to leave", every=0.01)
    me = pool.out("id", "-un")
    assert f'ClusterId = {cluster} ProcId = 0 Owner = "{me}"' in (pool.home / "spool/history").read_text()
    assert (pool.work / "said").read_text() == "a\\b é\n"
    with schedd(pool).begin(HISTORY) as client:
        reply = client.ask({"Requirements": f"ClusterId == {cluster}", "Projection": '{"Args"}'})
    assert (reply.ad().get_str("Args"), reply.ad().get_int("NumJobMatches")) == ("a\\b é", 1)


def test_a_client_that_leaves_before_its_commit_has_changed_nothing(pool):
    old = submit(pool, 1, **HELD)
    with schedd(pool).begin(QUEUE) as client:
        new = client.new_jobs(2, **job(pool, **HELD))
        assert client.ask(10006, old, 0, "1", "Mark").integer() == 0
        assert client.ask(10021, f"ClusterId == {old}", "2", "Mark").integer() == 1
    assert (shown(pool, old, "Mark"), shown(pool, new, "ProcId")) == (["undefined"], [])


@pytest.mark.parametrize(
    ("proc", "name", "text", "reason"),
    [
        (0, "Owner", '"x"', "cannot be edited"),
        (7, "A", "1", "not in the queue"),
        (0, "A", "1 +", "not given a valid"),
    ],
)
def test_one_refused_edit_fails_the_whole_commit(pool, proc, name, text, reason):
    old = submit(pool, 2, **HELD)
    with schedd(pool).begin(QUEUE) as client:
        new = client.new_jobs(1, **job(pool, **HELD))
        client.set(old, 1, "Mark", "1")
        client.set(old, proc, name, text)
        assert reason in client.commit()
    assert (shown(pool, old, "Mark"), shown(pool, new, "ProcId")) == (["undefined"] * 2, [])


def test_edits_land_on_their_own_jobs_and_in_their_order(pool):
    cluster = submit(pool, 3, **HELD)
    with schedd(pool).begin(QUEUE) as client:
        for proc, name, text in [(0, "A", "1"), (1, "A", "1"), (1, "B", "2"), (1, "A", "3"), (-1, "C", "4")]:
            client.set(cluster, proc, name, text)
        assert client.commit() == ""
    assert shown(pool, cluster, "A", "B", "C") == ["1 undefined 4", "3 2 4", "undefined undefined 4"]


def test_the_access_points_policy_applies_and_what_kuntur_lacks_is_named(pool):
    with schedd(pool).begin(QUEUE) as client:
        client.new_jobs(1, **job(pool, Size='"huge"'))
        assert "SUBMIT_REQUIREMENT_small" in client.commit()
        client.new_jobs(1, **job(pool, **HELD, JobNotification="2", MaxHosts="1"))
        assert client.commit().splitlines() == [
            "Kuntur does not act on notification (the attribute JobNotification). Kuntur sends no e-mail."
        ]


def test_a_factory_varies_what_its_digest_says_and_keeps_the_rest(pool):
    digest = 'FACTORY.Iwd=/\narguments=$(x)\noutput=o.$(y)\nenvironment="A=$(x)"\nQueue 1 x,y from items\n'
    shared = job(
        pool, HoldReasonCode="15", Args='"a"', Out='"o.1"', StreamOut="true", Environment='"A=a B=b"'
    )
    with schedd(pool).begin(QUEUE) as client:
        cluster = client.new_jobs(0, **shared)
        reply = client.ask(10039, cluster, 0, tail=b"a\x1f1\nc\x1f2\nd\x1f3\n")
        assert (reply.string(), reply.integer()) == ("items", 3)
        client.ask(10037, cluster, 2, "", digest)
        assert client.commit() == ""
    names = ("JobStatus", "Args", "Out", "StreamOut", "Environment", "Requirements")
    assert until(lambda: shown(pool, cluster, *names), "its jobs") == [
        "5 a o.1 true A=a B=b true",
        "5 c o.2 true A=c B=b true",
    ]
    with schedd(pool).begin(QUEUE) as client:
        client.set(cluster, 2, "Note", "7")
        assert client.commit() == ""
    assert shown(pool, f"{cluster}.2", "Args", "Note", "JobMaterialized") == ["d 7 false"]
    with schedd(pool).begin(ACT) as client:
        reply = client.ask(ad_of(JobAction=3, ActionResultType=1) | {"ActionConstraint": "Note == 7"}).ad()
        assert (reply.get_int(f"job_{cluster}_2"), client.ask(1).integer()) == (1, 1)
    assert shown(pool, cluster, "ProcId", "Note") == ["0 undefined", "1 undefined"]


def test_a_digest_cannot_have_the_schedd_read_a_file(pool):
    with schedd(pool).begin(QUEUE) as client:
        client.ask(10037, client.new_jobs(0, **job(pool)), 2, "", f"include : {pool.config}\nQueue 1\n")
        assert "sets nothing" in client.commit()


def test_an_action_tells_how_each_job_fared_and_none_means_no_job(pool):
    cluster = submit(pool, 2, **HELD, LeaveJobInQueue="true")

    def remove(**selection):
        with schedd(pool).begin(ACT) as client:
            reply = client.ask(ad_of(JobAction=3, ActionResultType=1, **selection)).ad()
            assert not reply.get_int("ActionResult") or client.ask(1).integer() == 1
        return [reply.get_int(f"job_{cluster}_{proc}") for proc in (0, 1, 9)]

    assert remove() == remove(ActionIds="") == [None] * 3
    assert remove(ActionIds=f"{cluster}.0") == [1, None, None]
    assert remove(ActionIds=f"{cluster}.0,{cluster}.1,{cluster}.9") == [4, 1, 2]


def spool(pool, cluster, name, content):
    with schedd(pool).begin(SPOOL) as client:
        client.send("version", 1), client.send(cluster, 0), client.send(1, ad_of(SandboxSize=0))
        client.send(1), client.send(name), client.ask(300), client.receive(), client.send(ad_of(Result=2))
        client.send(0o4755), client.send(len(content), 1 << 18), client.send(tail=content), client.send(0)
        return client.ask(ad_of(Result=0)).ad().get_int("Result"), client.receive().integer()


def test_spooled_files_stay_in_the_spool_and_the_output_comes_back(pool):
    remap = {"Out": '"_condor_stdout"', "TransferOutputRemaps": '"_condor_stdout=far"'}
    waiting = {"JobStatus": "5", "HoldReasonCode": "16", "LeaveJobInQueue": "true"}
    cluster = submit(pool, 1, Cmd='"/nowhere/run"', TransferExecutable="true", **remap, **waiting)
    for name in ("../escaped", str(pool.home / "escaped")):
        with pytest.raises(ConnectionError):
            spool(pool, cluster, name, b"x")
    assert not list(pool.home.rglob("escaped")) and shown(pool, cluster, "HoldReasonCode") == ["16"]
    assert spool(pool, cluster, "condor_exec.exe", b"#!/bin/sh\necho ran\n") == (0, 1)
    until(lambda: shown(pool, cluster, "JobStatus") == ["4"], "the job to end")

    with schedd(pool).begin(RETRIEVE) as client:
        assert client.ask("version", f"ClusterId == {cluster}").integer() == 1
        _, _, kind, name, _ = (client.receive() for _ in range(5))
        client.send(ad_of(Result=2)), client.ask(300), client.receive(), client.receive()
        assert (kind.integer(), name.string(), client.receive().rest()) == (1, "_condor_stdout", b"ran\n")
    pool.run("condor_transfer_data", str(cluster))
    assert (pool.work / "far").read_text() == "ran\n"


def collect(pool, command, **request):
    with Client(pool.collector).begin(command) as client:
        reply = client.ask(request)
    return [reply.ad() for _ in iter(reply.integer, 0)]


def test_the_collector_answers_and_takes_posted_ads(pool):
    assert [ad.get_int("TotalCpus") for ad in collect(pool, SLOTS, Requirements="PartitionableSlot")] == [2]
    with Client(pool.collector).begin(ADVERTISE) as client:
        client.send(ad_of(MyType="Note", Name="a")), client.send(ADVERTISE, ad_of(MyType="Note", Name="b"))
        client.send(60011)
        until(lambda: len(collect(pool, ANY, TargetType='"Note"')) == 2, "both ads")
    (ad,) = until(lambda: collect(pool, 6, Projection='"ScheddIpAddr CondorVersion"'), "the schedd's ad")
    assert ad.get_str("ScheddIpAddr") == ad.get_str("MyAddress") and "CondorPlatform" in ad


def test_another_command_is_refused_and_logged_by_name(pool):
    with Client(pool.collector) as client, pytest.raises(ConnectionError):
        client.begin(0)
    assert logged(pool, "UPDATE_STARTD_AD (0) is not served", "CollectorLog")


def test_only_a_fresh_private_folder_is_a_proof(pool):
    def link(client, name):
        (own := pool.work / "private").mkdir(0o700)
        os.symlink(own, name)
        try:
            return client.ask(0).integer() == 0
        finally:
            os.unlink(name)

    absent, shared = (lambda c, _: c.ask(0).integer() == 0), (lambda c, n: c.make_folder(n, mode=0o777))
    for prove in (link, absent, shared):
        with schedd(pool) as client, pytest.raises(PermissionError):
            client.begin(JOBS, prove=prove)


def test_who_has_no_right_is_kept_out_even_if_it_ignores_the_verdict(pool):
    for way in ({"methods": "KERBEROS"}, {"token": token(pool, "-authz", "READ")}):
        with schedd(pool).begin(QUEUE, **way) as client, pytest.raises(ConnectionError):
            assert client.session.get_str("ReturnCode") == "DENIED"
            client.ask(10002)


def test_a_token_gives_no_power_over_anothers_jobs_and_ends_when_revoked(pool):
    cluster, text = submit(pool, 1, **HELD), token(pool)
    with schedd(pool).begin(ACT, token=text) as first:
        reply = first.ask(ad_of(JobAction=3, ActionResultType=2, ActionIds=f"{cluster}.0")).ad()
    assert (reply.get_int("result_total_5"), shown(pool, cluster, "JobStatus")) == (1, ["5"])
    with schedd(pool).begin(QUEUE, token=text) as client:
        client.set(cluster, 0, "A", "1")
        assert "may not edit" in client.commit()
    with schedd(pool) as client, pytest.raises(ConnectionError):
        client.begin(JOBS, token=text[:-8] + "A" * 8)

    def is_over():
        with schedd(pool) as client:
            return client.resume(JOBS, first) == "SID_NOT_FOUND"

    assert not is_over()
    pool.run("condor_token_revoke", first.session.get_str("User"))
    until(is_over, "the revocation to reach the schedd")
    with schedd(pool) as client, pytest.raises(PermissionError):
        client.begin(JOBS, token=text)


def test_a_session_outlasts_a_killed_schedd_and_a_silent_stranger_is_dropped(pool):
    with Client(pool.collector) as stranger:
        stranger.socket.sendall(b"\x01\x00\x00")
        cluster = submit(pool, 1, **HELD)
        with schedd(pool).begin(JOBS) as first:
            os.kill(old := pool.pid("schedd"), signal.SIGKILL)
        until(lambda: pool.pid("schedd") not in (None, old), "a new schedd")
        until(lambda: pool.run("condor_q", check=False).returncode == 0, "it to answer")
        with schedd(pool) as client:
            assert client.resume(JOBS, first) == "AUTHORIZED"
            assert len(client.jobs(Requirements=f"ClusterId == {cluster}")[0]) == 1
        with suppress(ConnectionResetError):
            assert stranger.socket.recv(1, socket.MSG_PEEK) == b""


def test_kuntur_env_names_the_files_and_none_turns_clients_away(pool):
    variables = json.loads(pool.out("kuntur", "env", "--json"))
    path = Path(variables["_CONDOR_SCHEDD_ADDRESS_FILE"])
    address, version, platform = path.read_text().splitlines()
    assert version.startswith("$CondorVersion: 25.") and platform.startswith("$CondorPlatform: ")
    script = 'eval "$(kuntur env)"; echo "$_CONDOR_HISTORY"'
    assert pool.out("sh", "-c", script) == str(pool.home / "spool/history")

    before = pool.config.read_text()
    pool.config.write_text(before + "CEDAR_CLIENTS = none\n")
    try:
        pool.run("condor_reconfig")
        until(lambda: not path.exists(), "the address file to go")
        with Client(address) as client, pytest.raises(ConnectionError):
            client.begin(JOBS)
        assert logged(pool, "CEDAR_CLIENTS = none")
        assert "CEDAR_CLIENTS = none" in pool.run("kuntur", "env", check=False).stderr
    finally:
        pool.config.write_text(before)
        pool.run("condor_reconfig")
        until(path.exists, "the address file")


def test_a_startd_has_an_ad_of_its_own_with_what_its_slots_use(pool):
    def startds(**request):
        return collect(pool, 53, TargetType='"StartD"', **request)

    cluster = submit(pool, 1, Cmd='"/bin/sleep"', Args='"600"')
    (ad,) = until(lambda: startds(Requirements="TotalInUseCpus == 1"), "the job to have its slot")
    assert (ad.get_str("MyType"), ad.get_int("TotalCpus")) == ("StartD", 2)
    assert ad.get_str("Name") == pool.out("condor_status", "-af", "StartdName").split()[0]
    assert [sorted(ad.names()) for ad in startds(Projection='"Arch"')] == [["Arch", "MyType"]]
    assert startds(Requirements="TotalCpus > 2") == []
    pool.run("condor_rm", str(cluster))

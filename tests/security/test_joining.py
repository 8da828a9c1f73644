import time
from dataclasses import replace

import pytest
from personal.user import User
from pool import free_port, until

from kuntur.client.invitation import Invitation

JOB = "executable = gate.sh\narguments = $(ProcId)\nrequest_memory = 16\nlog = log\nqueue 3\n"


@pytest.fixture(scope="module")
def head(tmp_path_factory):
    """It has no slots, so that jobs run only on those who join."""
    head = User(tmp_path_factory.mktemp("head"))
    head.env["_CONDOR_DAEMON_LIST"] = "MASTER COLLECTOR NEGOTIATOR SCHEDD"
    try:
        head.out("kuntur", "up", "--listen", f"127.0.0.1:{free_port()}")
        yield head
    finally:
        head.run("kuntur", "down", "--fast")


@pytest.fixture
def guest(open_folder):
    guest = User(open_folder)
    guest.env["_CONDOR_NUM_CPUS"] = "1"
    yield guest
    guest.run("kuntur", "down", "--fast")


def refusal(user, *command):
    done = user.run(*command)
    assert done.returncode == 1
    return done.stderr


def test_a_revoked_machine_finishes_its_job_and_gets_no_other(head, guest):
    machine = guest.out("kuntur", "join", head.out("kuntur", "invite")).split()[0]
    marks = guest.folder / "marks"
    marks.mkdir()
    marks.chmod(0o777)
    head.write("gate.sh", f"#!/bin/sh\ntouch {marks}/$1\nuntil test -e {marks}/go; do sleep 0.1; done\n")
    head.write("job.sub", f"should_transfer_files = YES\n{JOB}")
    head.out("condor_submit", "job.sub")
    until((marks / "0").exists, "the first job")
    head.out("condor_token_revoke", machine)
    until(lambda: not head.out("condor_status", "-af", "Name"), "the machine to be put out")
    (marks / "go").touch()
    until(lambda: head.out("condor_history", "-af", "ProcId"), "the first job to end")
    assert head.out("condor_q", "-af", "JobStatus", "NumShadowStarts ?: 0").split() == ["1", "0"] * 2
    head.out("condor_rm", "-all")
    assert "Left the pool" in guest.out("kuntur", "join", "--leave")
    assert guest.out("condor_token_list") == ""


def test_a_client_gets_its_own_identity_and_the_line_works_once(head, guest):
    line = head.out("kuntur", "invite", "--client", "ana@lab")
    assert "for --client only" in refusal(guest, "kuntur", "join", "--execute", line)
    assert "as ana@lab" in guest.out("kuntur", "join", f"{line[:40]}\r\n {line[40:]}")
    rows = [row.split() for row in guest.run("condor_ping", "-table", "ALL").stdout.splitlines()[1:]]
    assert [row[0] for row in rows if row[4] == "ALLOW"] == ["READ", "WRITE"]
    assert {(row[2], row[5]) for row in rows} == {("TLS1.3", "ana@lab")}
    assert "needs ADMINISTRATOR" in refusal(guest, "kuntur", "invite")
    assert "used up" in refusal(guest, "kuntur", "join", line)


def test_a_line_that_is_cut_expired_cancelled_or_for_another_pool_changes_nothing(head, guest):
    brief, line = head.out("kuntur", "invite", "--expires", "1s"), head.out("kuntur", "invite")
    elsewhere = replace(Invitation.parse(line), authority="A" * 43)
    assert "only a part of one" in refusal(guest, "kuntur", "join", line[:-1])
    assert "not the pool that made this invitation" in refusal(guest, "kuntur", "join", str(elsewhere))
    time.sleep(1)
    assert "expired at" in refusal(guest, "kuntur", "join", brief)
    head.out("kuntur", "invite", "--cancel")
    assert "mistyped or cancelled" in refusal(guest, "kuntur", "join", line)
    assert [path for path in guest.home.rglob("*") if path.is_file()] == []
    stored = "".join(
        path.read_text() for path in (*head.home.glob("log/*"), *head.home.glob("spool/keys/*.*"))
    )
    assert Invitation.parse(line).secret not in stored

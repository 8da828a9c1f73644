"""Without root, joining gives the account away: who is asked, and whom a confined job passes for."""

import io
import os
import pty
import subprocess
import sys
from types import SimpleNamespace

import pytest
from startd.bench import Bench

from kuntur.cli import join
from kuntur.cli.command import Arguments
from kuntur.cli.consent import obtain_consent
from kuntur.client.invitation import Invitation
from kuntur.errors import KunturError
from kuntur.starter.messages import Isolation, Launch
from kuntur.wire.confined import is_confined

LINE = f"kuntur1/127.0.0.1/9618/{'a' * 43}/{'0' * 32}"
USERS = {"root": 0, "alice": 1000, "worker": 2000}


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def answer(monkeypatch):
    """Type at a terminal. It gives what is shown there."""
    keyboard, line = pty.openpty()

    def answer(text):
        os.write(keyboard, text)
        monkeypatch.setattr(sys, "stdin", stdin)
        monkeypatch.setattr(sys, "stderr", Terminal())
        return sys.stderr

    with open(line) as stdin:
        yield answer
    os.close(keyboard)


@pytest.fixture
def spent(monkeypatch, open_folder):
    """The invitations that an ordinary user's `kuntur join` goes on to use."""
    used = []

    def accept(invitation, *_):
        used.append(invitation)
        raise KunturError("there is no such pool")

    monkeypatch.setenv("KUNTUR_HOME", str(open_folder))
    monkeypatch.setattr(join, "os", SimpleNamespace(geteuid=lambda: 1))
    monkeypatch.setattr(Invitation, "accept", accept)
    return used


@pytest.mark.parametrize("typed", [b"\n", b"no\n", b"\x04", b"\xff\n"])
def test_anything_but_yes_leaves_the_invitation_unspent(answer, spent, typed):
    shown = answer(typed)
    with pytest.raises(KunturError, match="nothing was done"):
        join.run(Arguments(["--shared-fs", LINE]))
    assert "whole account" in shown.getvalue() and "all that you can" in shown.getvalue()
    assert spent == []


@pytest.mark.parametrize(
    ("words", "asks"), [(["--shared-fs", LINE], True), (["--yes", LINE], False), ([f"{LINE}/client"], False)]
)
def test_only_a_machine_is_asked(answer, spent, words, asks):
    shown = answer(b" Yes\n")
    with pytest.raises(KunturError, match="no such pool"):
        join.run(Arguments(words))
    assert ("[y/N]" in shown.getvalue(), len(spent)) == (asks, 1)


def test_a_script_is_told_and_goes_on(capsys):
    obtain_consent("this hands it over", given=False)
    said = capsys.readouterr()
    assert (said.out, "this hands it over" in said.err, "y/N" in said.err) == ("", True, False)


@pytest.mark.parametrize(
    ("knobs", "uid_of", "owner", "local", "isolated"),
    [
        ("USERNAME = alice", None, "alice", True, False),
        ("USERNAME = alice", None, "alice", False, True),
        ("USERNAME = alice", None, "bob", True, True),
        ("STARTER_HIDE_HOME = false", None, "bob", False, False),
        ("FILESYSTEM_DOMAIN = lab.example", None, "bob", False, False),
        ("FILESYSTEM_DOMAIN = $(FULL_HOSTNAME)", None, "bob", False, True),
        ("", USERS.get, "alice", True, False),
        ("", USERS.get, "root", True, False),
        ("STARTER_HIDE_HOME = false", USERS.get, "alice", False, True),
        ("SLOT1_USER = worker", USERS.get, "bob", False, True),
    ],
)
def test_which_jobs_are_isolated(knobs, uid_of, owner, local, isolated):
    bench = Bench(f"FILESYSTEM_DOMAIN = $(FULL_HOSTNAME)\n{knobs}", uid_of=uid_of, local=local)
    bench.core.machine.facts["JobIsolation"] = '"namespaces"'
    (launch,) = bench.orders(bench.run_job(owner=owner), Launch)
    assert launch.isolation is (Isolation.NAMESPACES if isolated else Isolation.NONE)


@pytest.mark.parametrize(
    ("knobs", "isolation"), [("", Isolation.NAMESPACES), ("STARTER_HIDE_HOME = false", Isolation.NONE)]
)
def test_sharing_files_within_a_pool_opens_no_home_folder_to_another_pool(knobs, isolation):
    bench = Bench(f"FILESYSTEM_DOMAIN = lab.example\n{knobs}", uid_of=None, local=False)
    bench.core.machine.facts["JobIsolation"] = '"namespaces"'
    (launch,) = bench.orders(bench.run_job(owner="bob", guest="nobody"), Launch)
    assert launch.isolation is isolation


@pytest.mark.parametrize(
    ("command", "confined"),
    [
        ("cat", False),
        ("setpriv --no-new-privs cat", False),
        ("prlimit --locks=9223372036854775806 setpriv --no-new-privs cat", True),
        ("prlimit --locks=0 setpriv --no-new-privs cat", True),
    ],
)
def test_a_confined_caller_is_known_and_so_is_one_that_has_gone(command, confined):
    with subprocess.Popen(
        command.split(), stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as caller:
        caller.stdin.write(b"\n")
        caller.stdout.read(1)
        assert is_confined(caller.pid) is confined
    assert is_confined(caller.pid)

import asyncio
import os

import pytest

from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.wire.access import Access, Caller, Denied, Grant, anonymous
from kuntur.wire.levels import GRANTABLE, included_in
from kuntur.wire.operations import Level

STRANGER_UID = 61234


def access(knobs):
    return Access(Config.from_text(f"UID_DOMAIN = lab\n{knobs}", "SCHEDD"))


def remote(identity="ana@lab", host="10.1.0.7"):
    return Caller(*identity.split("@"), host, None, included_in([Level.WRITE]), Grant(("id",)))


@pytest.mark.parametrize(
    ("entry", "host", "listed"),
    [
        ("ana@lab", "10.1.0.7", True),
        ("ana@LAB", "10.1.0.7", True),
        ("Ana@lab", "10.1.0.7", False),
        ("bea@lab, *@lab", "10.1.0.7", True),
        ("ana@elsewhere", "10.1.0.7", False),
        ("10.1.*", "10.1.0.7", True),
        ("10.1.*", "10.1.example.org", False),
        ("10.1.0.0/16", "10.1.0.7", True),
        ("10.1.0.0/255.255.0.0", "10.2.0.7", False),
        ("ana@lab/10.1.0.0/16", "10.1.0.7", True),
        ("bea@lab/10.1.0.0/16", "10.1.0.7", False),
        ("*/fd77::/64", "fd77::3", True),
        ("[fd77::3]", "fd77::4", False),
    ],
)
@pytest.mark.parametrize("prefix", ["", "HOST"])
def test_entries_name_users_hosts_and_networks(prefix, entry, host, listed):
    caller = remote(host=host)
    assert access(f"{prefix}ALLOW_ADMINISTRATOR = {entry}").allows(caller, Level.ADMINISTRATOR) is listed
    assert access(f"{prefix}DENY_WRITE = {entry}").allows(caller, Level.WRITE) is not listed


@pytest.mark.parametrize(
    ("knobs", "levels"),
    [
        ("", "READ WRITE"),
        ("ALLOW_WRITE = bea@lab", "READ"),
        ("ALLOW_WRITE = bea@lab\nHOSTALLOW_WRITE = 10.1.*", "READ WRITE"),
        ("ALLOW_WRITE = ana@lab\nALLOW_WRITE_SCHEDD = bea@lab", "READ"),
        ("ALLOW_WRITE_STARTD = bea@lab", "READ WRITE"),
        ("ALLOW_READ = bea@lab\nALLOW_WRITE = bea@lab\nALLOW_ADMINISTRATOR = *", "READ WRITE ADMINISTRATOR"),
        ("ALLOW_ADMINISTRATOR = *\nDENY_WRITE = ana@lab", "READ"),
        ("ALLOW_WRITE = *\nDENY_READ = ana@lab", ""),
        (
            "ALLOW_DAEMON = *\nDENY_ADVERTISE_SCHEDD = *",
            "READ WRITE DAEMON ADVERTISE_MASTER ADVERTISE_STARTD",
        ),
    ],
)
def test_levels_include_each_other_and_a_denial_wins(knobs, levels):
    assert {level.value for level in access(knobs).levels_of(remote())} == set(levels.split())


def test_a_star_gives_a_caller_with_no_token_read_at_most():
    everything = "".join(f"ALLOW_{level.value} = *\n" for level in GRANTABLE)
    assert access(everything).levels_of(anonymous("10.1.0.7")) == {Level.READ}
    assert access("").levels_of(anonymous("10.1.0.7")) == set()


def test_other_local_users_may_only_look_at_a_pool_without_root(monkeypatch):
    monkeypatch.setattr(os, "getuid", lambda: STRANGER_UID + 1)
    rules = access("")
    assert rules.levels_of(rules.local_caller(STRANGER_UID)) == {Level.READ}
    assert rules.levels_of(rules.local_caller(STRANGER_UID + 1)) == set(GRANTABLE)


@pytest.mark.parametrize(
    ("identity", "why"),
    [("root@lab", "from this host only"), ("nobody@far", "UID_DOMAIN is lab"), ("ghost-1@lab", "no account")],
)
def test_a_root_schedd_takes_jobs_from_afar_only_for_its_ordinary_accounts(monkeypatch, identity, why):
    monkeypatch.setattr(os, "getuid", lambda: 0)
    access("").check(remote("nobody@lab"), "submit")
    with pytest.raises(Denied, match=why):
        access("").check(remote(identity), "submit")


def test_a_host_is_listed_by_a_name_that_resolves_to_it():
    rules, caller = access("ALLOW_CONFIG = localhost"), remote(host="127.0.0.1")
    asyncio.run(rules.learn_names(caller))
    assert rules.allows(caller, Level.CONFIG)
    assert not rules.allows(remote(), Level.CONFIG)


@pytest.mark.parametrize(("entry", "why"), [("+staff", "no netgroups"), ("a@b/c/d", "neither a user nor")])
def test_an_entry_that_could_never_match_is_refused_with_its_line(entry, why):
    with pytest.raises(KunturError, match=why) as caught:
        access(f"DENY_READ = {entry}")
    assert caught.value.line == 2

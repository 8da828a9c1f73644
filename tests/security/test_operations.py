"""Every row of the table of operations, at every daemon. A new row is walked with no change here."""

import time

import pytest
from pool import until
from security.site import LISTENERS, RELAYED, USER, Site

from kuntur.wire.levels import GRANTABLE, including
from kuntur.wire.operations import OPERATIONS, Level
from kuntur.wire.trust.office import Office
from kuntur.wire.trust.terms import Terms
from kuntur.wire.trust.wallet import Token

DAEMONS = (*LISTENERS, *RELAYED)
GUARDED = {name: level for name, level in OPERATIONS.items() if level is not Level.SECRET}
# No operation takes a list, so one that is admitted by mistake still does nothing.
HARMLESS = []


def outcast(level, daemon):
    return f"no-{level.value}-{daemon}@lab"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    knobs = "".join(
        f"DENY_{level.value}_{daemon.upper()} = {outcast(level, daemon)}\n"
        for level in GRANTABLE
        for daemon in DAEMONS
    )
    with Site(tmp_path_factory.mktemp("site"), knobs) as site:
        for daemon in RELAYED:
            until(lambda daemon=daemon: site.ask(daemon, "ping", site.token()).status == 200, daemon)
        yield site


def assert_refused(reply, operation, *words):
    assert reply.status == 403, (operation, reply)
    assert [word for word in words if word not in reply.text] == [], (operation, reply)


@pytest.mark.parametrize("daemon", DAEMONS)
def test_its_level_alone_admits_to_each_operation(site, daemon):
    tokens = {level: site.token(USER, [level]) for level in GRANTABLE}
    for operation, level in GUARDED.items():
        reply = site.ask(daemon, operation, tokens[level], HARMLESS)
        assert reply.status in (200, 400), (operation, reply)


@pytest.mark.parametrize("daemon", DAEMONS)
def test_all_other_levels_together_do_not(site, daemon):
    above_read = set(GRANTABLE) - {Level.READ}  # every token has that one
    tokens = {level: site.token(USER, set(GRANTABLE) - set(including(level))) for level in above_read}
    for operation, level in GUARDED.items():
        if level in above_read:
            reply = site.ask(daemon, operation, tokens[level], HARMLESS)
            needed = f"{operation} needs {level.value} access to the {daemon}"
            assert_refused(reply, operation, f"taken for {USER}", needed, f"ALLOW_{level.value}")


@pytest.mark.parametrize("daemon", DAEMONS)
def test_a_deny_list_refuses_each_operation_whatever_the_token_says(site, daemon):
    tokens = {level: site.token(outcast(level, daemon), GRANTABLE) for level in GRANTABLE}
    for operation, level in GUARDED.items():
        reply = site.ask(daemon, operation, tokens[level], HARMLESS)
        knob = f"DENY_{level.value}_{daemon.upper()}"
        assert_refused(reply, operation, outcast(level, daemon), knob, f"{site.config}:")


@pytest.mark.parametrize("daemon", LISTENERS)
def test_each_operation_is_refused_with_no_token(site, daemon):
    for operation, level in GUARDED.items():
        reply = site.ask(daemon, operation, None, HARMLESS)
        assert_refused(reply, operation, "unauthenticated@unmapped", f"needs {level.value}", "no token")


def expired(site):
    return site.token("condor@lab", expires=int(time.time()) - 1), "expired at"


def revoked(site):
    token = site.token("condor@lab")
    assert site.ask("schedd", "ping", token).status == 200
    site.run("condor_token_revoke", Token(token).claims["jti"])
    until(lambda: site.ask("schedd", "ping", token).status != 200, "the schedd to hear of it")
    return token, "has been revoked"


def foreign(site):
    return Office(str(site.home / "other"), "other").issue(Terms("condor@lab")), "from another pool"


def altered(site):
    head, _, signature = site.token().split(".")
    return f"{head}.{site.token('condor@lab').split('.')[1]}.{signature}", "not signed by this pool"


@pytest.mark.parametrize("kind", [expired, revoked, foreign, altered])
def test_each_operation_is_refused_with_a_bad_token(site, kind):
    token, why = kind(site)
    for operation in OPERATIONS:
        for daemon in LISTENERS:
            assert_refused(site.ask(daemon, operation, token, HARMLESS), operation, why)
    for daemon in RELAYED:
        assert_refused(site.ask(daemon, "ping", token), daemon, why)


def test_the_operations_that_need_no_token_give_nothing_without_their_secret(site):
    for operation in OPERATIONS.keys() - GUARDED.keys() - {"authority"}:
        for daemon in LISTENERS:
            assert site.ask(daemon, operation).status in (400, 403), operation
    assert site.ask("collector", "authority").json() == {"authority": site.office.public_certificate()}
    guess = {"secret": "0" * 32, "machine": "node"}
    assert_refused(site.ask("collector", "join", None, guess), "join", "does not know this invitation")

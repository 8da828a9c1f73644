import asyncio
import os
import re
import stat
import time
from pathlib import Path

import pytest
from pool import until
from security.site import USER, Site

from kuntur.config import Config
from kuntur.wire.operations import Level
from kuntur.wire.server import Server
from kuntur.wire.trust import keeper, tls
from kuntur.wire.trust.ledger import read_ledger
from kuntur.wire.trust.office import Office
from kuntur.wire.trust.routes import Route
from kuntur.wire.trust.wallet import Token

ACCESS_POINT = (Level.ADVERTISE_MASTER, Level.ADVERTISE_SCHEDD)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    home = tmp_path_factory.mktemp("site")
    with Site(home, f"SEC_TOKEN_DIRECTORY = {home}/tokens\nALL_DEBUG = D_ALL") as site:
        yield site


def refusal(site, *command):
    done = site.run(*command, check=False)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    return done.stderr


def test_a_token_is_created_listed_used_and_revoked(site):
    site.run(
        "condor_token_create", "-identity", "ana", "-authz", "READ", "-lifetime", "600", "-token", "mine"
    )
    path = site.home / "tokens/mine"
    token, listed = path.read_text().strip(), site.out("condor_token_list")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert '"sub":"ana@lab"' in listed and '"scope":"condor:/READ"' in listed
    assert token.rpartition(".")[2] not in listed
    assert site.levels("schedd", token) == {"READ"}
    assert "of ana@lab" in site.out("condor_token_revoke", "ana@lab")
    assert re.search("ana@lab +revoked", site.out("condor_token_list", "-issued"))
    assert "has been revoked" in site.ask("collector", "ping", token).text
    assert token.rpartition(".")[2] not in site.logs()
    path.unlink()


def test_a_fetched_token_names_its_fetcher(site):
    me = site.out("condor_ping", "WRITE").split(" succeeded as ")[1].split()[0]
    token = site.out("condor_token_fetch", "-authz", "WRITE")
    assert site.ask("schedd", "ping", token).json()["caller"] == me
    assert site.levels("schedd", token) == {"READ", "WRITE"}


def test_a_token_got_with_another_never_outranks_or_outlives_it(site):
    parent = site.token(USER, [Level.WRITE], expires=int(time.time()) + 600)
    assert "lacks ADMINISTRATOR" in site.ask("collector", "token", parent, {"scopes": ["ADMINISTRATOR"]}).text
    child = site.ask("collector", "token", parent, {"lifetime": 86400}).json()["token"]
    assert Token(child).claims["exp"] == Token(parent).claims["exp"]
    assert site.levels("collector", child) == {"READ", "WRITE"}
    site.run("condor_token_revoke", Token(parent).claims["jti"])
    assert "has been revoked" in site.ask("collector", "ping", child).text


def test_what_a_schedd_is_shown_is_good_nowhere_else(site):
    wish = {"brief": True, "audience": site.doors["schedd"][2].fingerprint}
    token = site.ask("collector", "token", site.token(), wish).json()["token"]
    assert site.ask("schedd", "ping", token).status == 200
    assert "meant for another daemon" in site.ask("collector", "ping", token).text


def test_a_machine_cannot_vouch_its_way_into_another_queue(site):
    def vouch(machine, **wanted):
        return site.ask(
            "collector", "vouch", machine, {"identity": USER, "may_write": True, "wanted": wanted}
        )

    worker = site.token("condor@ep", [Level.ADVERTISE_MASTER, Level.ADVERTISE_STARTD], machine="ep")
    assert vouch(worker).status == 403
    assert site.levels("schedd", vouch(worker, brief=True).json()["token"]) == {"READ"}
    token = vouch(site.token("condor@ap", ACCESS_POINT, machine="ap")).json()["token"]
    assert site.levels("schedd", token) == {"READ"}
    assert site.levels("schedd", site.ask("collector", "token", token).json()["token"]) == {"READ"}


def test_a_user_from_afar_cannot_act_on_anothers_job(site):
    cluster = str(site.submit("executable = /bin/true\nhold = true\nqueue"))
    token = site.token()
    tally = site.ask("schedd", "act", token, {"action": "remove", "ids": [cluster]}).json()
    assert {outcome for outcome, count in tally.items() if count} == {"denied"}
    for operation in ("spool", "retrieve"):
        assert site.ask("schedd", operation, token, headers={"Job": f"{cluster}.0"}).status == 403
    guess = {"Ticket": f"{cluster}.0.1.{'0' * 32}", "Action": "list"}
    assert site.ask("schedd", "sandbox", headers=guess).status == 403
    assert site.out("condor_q", cluster, "-af", "JobStatus") == "5"


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        ("-identity a;b@lab", "is not an identity"),
        ("-identity ana -authz ROOT", "is not a level"),
        ("-identity ana -lifetime 0", "is not possible"),
        ("-identity ana -token ../x", "a plain name"),
    ],
)
def test_a_mistaken_wish_makes_no_token(site, flags, why):
    before = site.office.issued()
    assert why in refusal(site, "condor_token_create", *flags.split())
    assert site.office.issued() == before


def test_a_file_of_tokens_has_to_be_private_and_whole(site):
    token = site.token()
    path = site.write("t", f"\ufeff# mine\r\n{token}  \r\n\r\n{token[:50]}\r\n")
    path.chmod(0o644)
    assert "chmod 600" in refusal(site, "condor_token_list", "-file", "t")
    path.chmod(0o600)
    said = refusal(site, "condor_token_list", "-file", "t")
    assert "t:4" in said and "not a token" in said and token[:50] not in said


def test_a_schedd_goes_by_its_last_list_while_the_collector_is_away(tmp_path):
    with Site(tmp_path, daemons="MASTER COLLECTOR SCHEDD") as site:
        good, bad = site.token(), site.token("bea@lab")
        site.run("condor_token_revoke", "bea@lab")
        assert "has been revoked" in site.ask("schedd", "ping", bad).text
        site.run("condor_off", "-collector")
        until(lambda: not site.pid("collector"), "the collector to stop")
        time.sleep(1.1)  # the list is then due for renewal
        assert site.ask("schedd", "ping", good).status == 200
        assert "has been revoked" in site.ask("schedd", "ping", bad).text
        assert {path.stat().st_mode & 0o077 for path in (site.keys, *site.keys.rglob("*"))} == {0}


def test_a_certificate_is_renewed_under_the_same_authority_with_no_restart(tmp_path, monkeypatch):
    config = Config.from_text(
        f"SPOOL = {tmp_path}\nLOCK = {tmp_path}\nCOLLECTOR_HOST = 127.0.0.1", "COLLECTOR"
    )
    route = Route(authority=Office(str(tmp_path / "keys"), "head").authority.certificate)

    def certificate(port):
        with tls.connect("127.0.0.1", port, route, 60) as connection:
            return connection.getpeercert(True)

    async def story():
        server = Server(config)
        port = await server.listen_on_network(0)
        await server.serve()
        try:
            first = await asyncio.to_thread(certificate, port)
            assert await asyncio.to_thread(certificate, port) == first
            monkeypatch.setattr(keeper, "RENEW_SECONDS", 0)
            assert await asyncio.to_thread(certificate, port) != first
        finally:
            await server.close()

    asyncio.run(story())


def test_a_ledger_of_format_1_opens(tmp_path):
    text = Path(__file__).with_name("ledger-format-1.json").read_bytes()
    with open(os.open(tmp_path / "ledger.json", os.O_CREAT | os.O_WRONLY, 0o600), "wb") as file:
        file.write(text)
    ledger = read_ledger(str(tmp_path))
    assert [token.identity for token in ledger.tokens] == ["condor@node", "ana@lab"]
    assert ledger.revoked() == ledger.barred_from_claims() == {"00112233445566aa"}
    assert ledger.invitations[0].uses_left == 999


def test_with_local_sockets_off_a_pools_own_commands_and_jobs_go_over_tls(tmp_path):
    with Site(tmp_path, "USE_LOCAL_SOCKETS = false") as site:
        for daemon in ("schedd", "collector"):
            assert "using (TLS1.3" in site.out("condor_ping", "-type", daemon, "ADMINISTRATOR")
        site.submit(
            "executable = /bin/echo\narguments = hi\noutput = o\nlog = l\nshould_transfer_files = YES\nqueue"
        )
        site.wait("l", 120)
        assert (site.work / "o").read_text() == "hi\n"

"""Whatever one caller sends, the daemons go on answering the others."""

import asyncio
import json
import random
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import aiohttp
import msgspec
import pytest
from pool import until
from security.site import LISTENERS, Site, is_closed

from kuntur.classad import ERROR, ClassAd, parse, pcre
from kuntur.config import Config
from kuntur.wire.address import PROTOCOL
from kuntur.wire.limits import Limits, TooMany
from kuntur.wire.messages.claims import Ping, Resume
from kuntur.wire.messages.pool import Hello
from kuntur.wire.operations import Level
from kuntur.wire.trust import tls

POST = f"POST /v{PROTOCOL}/".encode()
RUNAWAY_PATTERN = f'regexp("^(a|aa)+$", strcat("{"a" * 80}", ProcId))'
DOUBLING = "; ".join(f"a{n + 1} = a{n} + a{n}" for n in range(50))
RUNAWAY_SUM = f"[a0 = ProcId ?: 1; {DOUBLING}].a50 > 0"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    knobs = "HANDSHAKE_TIMEOUT = 8\nMAX_CONNECTIONS_PER_USER = 20\nNUM_CPUS = 200\nNUM_SLOTS = 200"
    knobs += "\nLINK_HEARTBEAT = 60"  # on a loaded machine, one runaway evaluation outlasts the usual one
    with Site(tmp_path_factory.mktemp("site"), knobs) as site:
        pids = {daemon: site.pid(daemon) for daemon in (*LISTENERS, "startd")}
        yield site
        assert {daemon: site.pid(daemon) for daemon in pids} == pids
        assert "Traceback" not in site.logs()


def plain(site, daemon):
    return socket.create_connection(site.doors[daemon][:2], 60)


def hangs_up_on(site, daemon, role, token, *frames):
    async def story():
        host, port, route = site.doors[daemon]
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        url, context = f"https://{host}:{port}/v{PROTOCOL}/link/{role}", tls.client_context(route)
        async with (
            aiohttp.ClientSession() as session,
            session.ws_connect(url, ssl=context, headers=headers) as link,
        ):
            for frame in frames:
                await link.send_bytes(frame if isinstance(frame, bytes) else msgspec.msgpack.encode([frame]))
            async with asyncio.timeout(60):
                return [message async for message in link] == []

    return asyncio.run(story())


@pytest.mark.parametrize("daemon", LISTENERS)
def test_only_tls_1_3_is_spoken(site, daemon):
    with site.connect(daemon) as connection:
        assert connection.version() == "TLSv1.3"
    older = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    older.check_hostname, older.verify_mode, older.maximum_version = (
        False,
        ssl.CERT_NONE,
        ssl.TLSVersion.TLSv1_2,
    )
    with plain(site, daemon) as connection, pytest.raises((ssl.SSLError, ConnectionError)):
        older.wrap_socket(connection)
    with plain(site, daemon) as connection:
        connection.sendall(POST + b"ping HTTP/1.0\r\n\r\n")
        assert b"TLS 1.3 only" in connection.recv(1000)


def test_a_peer_with_another_protocol_is_told_both_versions(site):
    for operation in ("ping", "link/startd"):
        reply = site.ask("collector", operation, site.token(), version=7)
        assert (
            f"speaks protocol v{PROTOCOL}, and the caller 'v7'" in reply.text and "same release" in reply.text
        )


@pytest.mark.parametrize("daemon", LISTENERS)
def test_malformed_bytes_close_their_own_connection_only(site, daemon):
    chance, token = random.Random(5), site.token()
    head = f"POST /v{PROTOCOL}/ping HTTP/1.0\r\nAuthorization: Bearer {token}\r\n".encode()
    inside = [
        chance.randbytes(3000),
        head + b"Content-Length: -1\r\n\r\n",
        head + b"X: " + b"y" * 100_000 + b"\r\n\r\n",
        head + b"Content-Length: 100000\r\n\r\n" + b"[" * 100_000,
        head + b"Content-Length: 4\r\n\r\n\xff\xfe\x00{",
        POST + b"\xff%ff HTTP/1.0\r\nAuthorization: Bearer \xff.\xfe.\r\n\r\n",
    ]
    outside = [b"\x16" + chance.randbytes(3000), b"\xff" + chance.randbytes(3000)]
    for connect, samples in ((site.connect, inside), (lambda name: plain(site, name), outside)):
        for sample in samples:
            with connect(daemon) as connection:
                with suppress(OSError):
                    connection.sendall(sample)
                assert is_closed(connection)
    assert site.ask(daemon, "ping", token).status == 200
    assert token.rpartition(".")[2] not in site.logs()


def test_a_request_over_its_limit_is_refused_before_it_is_read(site):
    token = site.token()
    for operation, bearer, size in (("join", None, 64 << 10), ("ads", token, 16 << 20)):
        reply = site.ask("collector", operation, bearer, headers={"Content-Length": str(size + 1)})
        assert f"over the limit of {size >> 10:,} KiB" in reply.text


def test_who_shows_nothing_is_not_waited_for(site):
    with ExitStack() as stack:
        silent = [stack.enter_context(plain(site, "collector"))]
        for daemon, words in [
            ("collector", b""),
            ("collector", POST + b"join HTTP/1.1\r\nHost: k\r\nContent-Length: 9\r\n\r\n{"),
            ("collector", POST + b"authority HTTP/1.1\r\nHost: k\r\n\r\n"),
            ("schedd", POST + b"sandbox HTTP/1.1\r\nHost: k\r\n\r\n"),
        ]:
            silent.append(stack.enter_context(site.connect(daemon)))
            silent[-1].sendall(words)
        assert hangs_up_on(site, "schedd", "claims", None)
        assert all(map(is_closed, silent))


@pytest.mark.parametrize("first", [b"\xc1", Ping(0.0), Resume("node", "guess", 0.0, [])], ids=repr)
def test_a_link_to_the_schedd_has_to_open_with_a_claims_secret(site, first):
    assert hangs_up_on(site, "schedd", "claims", None, first)


def test_a_machine_cannot_take_anothers_name(site):
    victim = site.out("condor_status", "-limit", "1", "-af", "Machine")
    token = site.token("condor@other", [Level.ADVERTISE_STARTD], machine="other")
    assert hangs_up_on(site, "collector", "startd", token, Hello("STARTD", victim, "new"))
    assert "its token is for names that end in @other" in site.logs()
    assert site.out("condor_status", "-limit", "1", "-af", "Machine") == victim


def test_a_host_with_too_many_connections_is_turned_away_and_locks_nobody_out(site):
    with ExitStack() as stack:
        for _ in range(30):
            stack.enter_context(plain(site, "schedd"))
        until(lambda: "turning away 127.0.0.1, who has 20" in site.logs(), "the complaint")
        site.run("condor_q")


def test_a_user_past_the_rate_waits_and_then_is_refused_while_others_are_not():
    async def story():
        limits = Limits(Config.from_text("MAX_REQUESTS_PER_SECOND = 1", "SCHEDD"))
        flood = [asyncio.create_task(limits.pace("ana")) for _ in range(30)]
        await asyncio.wait([flood[-1]])
        assert isinstance(flood[-1].exception(), TooMany)
        assert [task.done() for task in flood[:4] + flood[8:14]] == [True] * 4 + [False] * 6
        await asyncio.wait_for(limits.pace("bea"), 60)
        assert not flood[13].done()
        for task in flood:
            task.cancel()
        await asyncio.gather(*flood, return_exceptions=True)

    asyncio.run(story())


@pytest.fixture(scope="module")
def long_queue(site):
    """With a policy that would take the schedd some minutes, if each job got its full time."""
    site.submit(f"executable = /bin/true\nhold = true\nperiodic_remove = {RUNAWAY_PATTERN}\nqueue 2000")


@pytest.mark.timeout(200)
@pytest.mark.parametrize(("daemon", "operation"), [("schedd", "jobs"), ("collector", "ads")])
def test_others_are_answered_during_a_constraint_that_runs_away(site, long_queue, daemon, operation):
    token, body = site.token(), json.dumps({"constraint": RUNAWAY_SUM})
    fields = f"Authorization: Bearer {token}\r\nContent-Length: {len(body)}"
    head = f"POST /v{PROTOCOL}/{operation} HTTP/1.0\r\n{fields}"
    with site.connect(daemon) as greedy:
        greedy.sendall(f"{head}\r\n\r\n{body}".encode())
        assert greedy.recv(1000).startswith(b"HTTP/1.0 200")
        assert site.ask(daemon, "ping", token).status == 200
        greedy.setblocking(False)
        with pytest.raises(BlockingIOError):
            greedy.recv(1000)


def test_a_startd_gives_up_on_a_constraint_that_runs_away(site):
    token = site.token()
    with ThreadPoolExecutor() as threads:
        greedy = threads.submit(site.ask, "startd", "slots", token, {"constraint": RUNAWAY_SUM})
        assert site.ask("startd", "ping", token).status == 200
        assert "too costly" in greedy.result().text


def test_a_pattern_that_has_run_away_still_matches_where_it_is_quick():
    match = parse('regexp("^(b|bb)+$", Text)')
    assert match.evaluate(ClassAd({"Text": f'"{"b" * 80}c"'})) is ERROR
    assert b"^(b|bb)+$" in pcre._suspects
    assert match.evaluate(ClassAd({"Text": '"bbb"'})) is True

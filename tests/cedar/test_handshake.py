import base64
import json
from dataclasses import replace
from pathlib import Path

import pytest
from cedar.client import hello
from cedar.targets import GREETINGS, TERMS, TICKETS, TOKEN_TEXT, framed, greet

from kuntur.cedar import idtokens
from kuntur.cedar.frames import Malformed, Stream
from kuntur.cedar.handshake import FS, TOKEN
from kuntur.cedar.keys import KeyShare, token_proof, token_signature
from kuntur.cedar.tickets import Identity, Session, Tickets
from kuntur.cedar.values import Reader, ad_of, pack
from kuntur.errors import KunturError

HELLO = hello(516, KeyShare(bytes(32)))


def say(*messages, terms=TERMS):
    return greet(framed(pack(*items, sealed=False) for items in messages), terms)


def test_what_htcondors_own_tool_sent_proves_its_token_and_opens_with_our_key():
    recorded = json.loads(Path(__file__).with_name("recorded.json").read_text())
    key_file, secret, theirs, ours = (
        base64.b64decode(recorded[name])
        for name in ("key_file", "server_secret", "client_sent", "server_sent")
    )
    token, _, signed = recorded["token"].rpartition(".")
    signature = token_signature(key_file, token)
    assert signature == base64.urlsafe_b64decode(signed + "==")
    assert idtokens.read_claims(token, "example.org").sub == "ann@example.org"

    server, replies = Stream(), Stream()
    server.feed(theirs), replies.feed(ours)
    greeting, _, _, answer = (Reader(server.next_message(), sealed=False) for _ in range(4))
    for _ in range(4):
        server.send(replies.next_message())
    answer.integer(), answer.integer()
    subject, challenge, proof = answer.string(), answer.blob(), answer.blob()
    assert proof == token_proof(signature, token, subject.encode() + b"\0" + challenge)

    greeting.integer()
    server.seal(KeyShare(secret).agree(greeting.ad().get_str("ECDHPublicKey")), bytes(16))
    assert Reader(server.next_message()).ad().text("Requirements") == r'((Name == "a\\b"))'


def test_an_old_client_sends_no_suffix_and_a_new_one_the_address_that_it_dialled():
    for reply in ([0], [0, "127.0.0.1:1"]):
        assert say([60010, HELLO], [FS], reply) == (516, Identity(uid=1000))


@pytest.mark.parametrize(
    "reply", [[-1], [0, "127.0.0.1:2"], [0, "/../../home/ann"], [0, "127.0.0.1:1?sock=x"]]
)
def test_a_folder_made_for_another_server_proves_nothing(reply):
    assert say([60010, HELLO], [FS], reply, [0]) is None


def test_a_shared_ports_name_cannot_lead_out_of_the_folder():
    name = "/../ann"
    assert say([75, name, "me", 0, 0], [60010, HELLO], [FS], [0, f"127.0.0.1:1?sock={name}"], [0]) is None


def test_each_method_is_tried_once():
    assert say([60010, HELLO], [FS], [-1], [FS], [0]) is None


def test_a_client_on_another_host_cannot_use_a_folder():
    afar = replace(TERMS, proof_folder="")
    assert say([60010, HELLO], [FS], [0], terms=afar) is None
    assert say([60010, HELLO | ad_of(AuthMethods="FS")], terms=afar) == (516, Identity())


def test_a_token_without_its_signature_proves_nothing():
    claim = [0, 1, "a", TOKEN_TEXT, bytes(256)]
    proofs = [token_proof(known, TOKEN_TEXT, b"a\0" + bytes(256)) for known in (b"signature", b"guess")]
    outcomes = [say([60010, HELLO], [TOKEN], claim, [0, 1, "a", bytes(256), proof]) for proof in proofs]
    assert outcomes == [(516, Identity(token=TOKEN_TEXT)), None]


@pytest.mark.parametrize(
    "change",
    [ad_of(Command=1111), ad_of(CryptoMethods="3DES"), ad_of(Encryption="NEVER"), ad_of(ECDHPublicKey="")],
)
def test_no_command_is_served_that_is_unknown_or_would_be_unsealed(change):
    assert say([60010, HELLO | change], [FS], [0]) is None


def test_a_ticket_is_good_for_its_daemon_its_host_and_its_time_only():
    session = Session(bytes(32), Identity(1000), "10.0.0.1", 100.0)
    ticket = TICKETS.seal(session, bytes(12))
    assert Tickets(bytes(32), "SCHEDD").open(ticket, "10.0.0.1", 99.0) == session
    assert Tickets(bytes(32), "COLLECTOR").open(ticket, "10.0.0.1", 99.0) is None
    assert TICKETS.open(ticket, "10.0.0.2", 99.0) is TICKETS.open(ticket, "10.0.0.1", 100.0) is None
    assert greet(framed(GREETINGS[2]), replace(TERMS, now=2.0)) is None


@pytest.mark.parametrize(
    "data",
    [
        b"\x01\x7f\xff\xff\xff",
        b"\x01\x00\x02\x00\x00",
        b"\x07\x00\x00\x00\x00",
        (b"\0\0\0\x10\0" + bytes(4096)) * 17,
    ],
    ids=["huge frame", "large greeting", "bad flag", "endless message"],
)
def test_a_stranger_cannot_make_the_daemon_keep_much(data):
    stream = Stream()
    stream.feed(data)
    with pytest.raises(Malformed):
        stream.next_message()


@pytest.mark.parametrize(
    "message", [pack(-1), pack(1 << 40), pack(1, -5), pack(1, "no sign"), pack(1, "A = (")]
)
def test_an_unsound_ad_is_refused(message):
    with pytest.raises(KunturError):
        Reader(message).ad()

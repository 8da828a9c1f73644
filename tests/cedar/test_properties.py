import pytest
from cedar import targets
from hypothesis import given, settings
from hypothesis import strategies as st

from kuntur.cedar.frames import Malformed, Stream
from kuntur.cedar.values import Reader, pack
from kuntur.classad import quote

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
messages = st.lists(st.binary(max_size=200), min_size=1, max_size=5)


def sealed_pair():
    sender, receiver = Stream(), Stream()
    sender.seal(bytes(32), b"\xff" * 16)  # so that the counter in the nonce wraps at once
    receiver.seal(bytes(32), bytes(16))
    return sender, receiver


def read_all(stream):
    return list(iter(stream.next_message, None))


@seeded
@given(messages, st.integers(1, 50), st.booleans())
def test_messages_come_out_whole_however_frames_and_packets_cut_them(sent, step, is_sealed):
    sender, receiver = sealed_pair() if is_sealed else (Stream(), Stream())
    for message in sent:
        sender.send(message[:step], more=True)
        sender.send(message[step:])
    data, received = sender.take_output(), []
    for start in range(0, len(data), step):
        receiver.feed(data[start : start + step])
        received += read_all(receiver)
    assert received == sent


@seeded
@given(messages, st.integers(0), st.integers(0, 7))
def test_a_flipped_bit_never_gives_another_message(sent, place, bit):
    sender, receiver = sealed_pair()
    for message in sent:
        sender.send(message)
    data, received = bytearray(sender.take_output()), []
    data[place % len(data)] ^= 1 << bit
    receiver.feed(bytes(data))
    try:
        received.extend(iter(receiver.next_message, None))
    except Malformed:
        pass
    assert len(received) < len(sent) and received == sent[: len(received)]


@seeded
@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from('\\"\n')), st.booleans()
)
def test_any_string_crosses_the_wire_unchanged(text, is_sealed):
    packed = pack({"A": quote(text), "B": "1"}, 7, sealed=is_sealed)
    reader = Reader(packed, sealed=is_sealed)
    ad = reader.ad()
    assert (ad.evaluate("A"), ad.evaluate("B"), reader.integer(), reader.at_end) == (text, 1, 7, True)


def test_what_the_old_syntax_cannot_say_spoils_only_its_own_attribute():
    ad = Reader(pack({"A": r'strcat("a\\", "b")', "B": r'strcat("a\\b", "c")', "not a name": "1"})).ad()
    assert (ad.text("A"), ad.evaluate("B"), ad.names()) == ("error", "a\\bc", ["A", "B"])


def test_the_fuzzers_seeds_reach_the_end_of_each_exchange():
    assert all(targets.greet(targets.framed(greeting)) for greeting in targets.GREETINGS)
    assert all(targets.converse(index, script) for index, script in enumerate(targets.CONVERSATIONS))


@pytest.mark.parametrize("seed", list(targets.seeds()), ids=lambda seed: f"target{seed[0]}")
@settings(seeded, max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 9999), st.integers(0, 9), st.binary(max_size=9)), max_size=3))
def test_a_damaged_conversation_ends_in_a_refusal_at_worst(seed, changes):
    data = bytearray(seed[1:])
    for place, length, replacement in changes:
        start = place % len(data)
        data[start : start + length] = replacement
    assert targets.feed(seed[:1] + data) is None

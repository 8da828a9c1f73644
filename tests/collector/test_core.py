import pytest

from kuntur.classad import quote
from kuntur.collector import core as collector
from kuntur.collector.core import CollectorCore, HangUp, Log, OrderEnded, Send
from kuntur.collector.peers import Role
from kuntur.daemon.clock import Now
from kuntur.errors import KunturError
from kuntur.wire.access import Caller
from kuntur.wire.claim_secrets import claim_secret
from kuntur.wire.messages import matching, pool

NOW = Now(1.8e9, 50.0)
CALLER = Caller("alice", "site", "host", 1000)
JOB = {"Requirements": "true"}


class Hub:
    def __init__(self):
        self.core = CollectorCore(NOW)
        self.links = 0
        self.effects = []

    def join(self, role, name, incarnation="first", **more):
        self.links += 1
        self.core.on_connect(self.links, Role(role), f"host{self.links}")
        self.say(self.links, pool.Hello(role.upper(), name, incarnation, **more))
        return self.links

    def say(self, link, message):
        self.core.on_message(link, message, NOW)

    def take(self, wanted):
        self.effects += self.core.take_effects()
        taken = list(filter(wanted, self.effects))
        self.effects = [effect for effect in self.effects if not wanted(effect)]
        return taken

    def sent(self, link):
        return [
            send.message for send in self.take(lambda effect: type(effect) is Send and effect.link == link)
        ]

    def warnings(self):
        return [log.text for log in self.take(lambda effect: type(effect) is Log and effect.warning)]

    def names(self, kind=""):
        return sorted(name for name, _ in self.core.ads(kind))


@pytest.fixture
def hub():
    return Hub()


def ad(kind, name, **more):
    return {"MyType": quote(kind), "Name": quote(name)} | more


def test_ads_belong_to_their_link(hub):
    startd = hub.join("startd", "node")
    hub.say(startd, pool.Advertise([ad("Machine", "slot1@node"), ad("Machine", "slot2@node")]))
    hub.say(startd, pool.Advertise(gone=[("Machine", "slot2@node")]))
    hub.say(hub.join("startd", "other"), pool.Advertise(gone=[("Machine", "slot1@node")]))
    assert (hub.names("machine"), hub.names("Scheduler")) == (["slot1@node"], [])
    hub.core.on_close(startd, NOW)
    assert hub.names() == []


@pytest.mark.parametrize(
    ("role", "foreign"),
    [
        ("startd", ad("Machine", "slot1@other")),
        ("startd", ad("Machine", "slot1@other@node")),
        ("startd", ad("Scheduler", "node")),
        ("startd", {"MyType": '"Machine"', "Name": 'strcat("slot1@", "node")'}),
        ("schedd", ad("Scheduler", "other")),
        ("master", ad("Machine", "slot1@node")),
        ("master", {}),
    ],
)
def test_a_daemon_advertises_only_its_own_kinds_under_its_own_names(hub, role, foreign):
    hub.say(hub.join(role, "node"), pool.Advertise([foreign, foreign]))
    assert hub.names() == []
    assert len(hub.warnings()) == 1


def test_two_schedds_may_have_the_same_submitter_and_neither_can_pose_as_the_other(hub):
    for name in ("left", "right"):
        hub.say(
            hub.join("schedd", name), pool.Advertise([ad("Submitter", "alice@site", ScheddName='"left"')])
        )
    assert [found.get_str("ScheddName") for _, found in hub.core.ads("Submitter")] == ["left", "right"]


def test_a_link_that_does_not_name_itself_in_its_role_is_dropped(hub):
    hub.core.on_connect(7, Role.STARTD, "host")
    hub.say(7, pool.Hello("SCHEDD", "node", "first"))
    hub.say(7, pool.Advertise([ad("Machine", "slot1@node")]))
    assert HangUp(7) in hub.core.take_effects()
    assert hub.names() == []


def test_a_newer_hello_replaces_the_older_link(hub):
    old = hub.join("startd", "node")
    hub.say(old, pool.Advertise([ad("Machine", "slot1@node")]))
    new = hub.join("startd", "node", "second")
    hub.say(new, pool.Advertise([ad("Machine", "slot2@node")]))
    hub.core.on_close(old, NOW)
    assert hub.names() == ["slot2@node"]
    assert hub.take(lambda effect: type(effect) is HangUp) == [HangUp(old)]
    assert hub.warnings() == []


def test_two_live_daemons_with_one_name_are_named_once(hub):
    for incarnation in "ababab":
        hub.join("startd", "node", incarnation)
    [warning] = hub.warnings()
    assert "two live daemons" in warning and "STARTD_NAME" in warning


def test_the_negotiator_gets_a_snapshot_in_parts_and_then_the_changes(hub, monkeypatch):
    monkeypatch.setattr(collector, "SNAPSHOT_PART_ADS", 1)
    startd, schedd = hub.join("startd", "node"), hub.join("schedd", "access")
    hub.say(schedd, pool.Demand([pool.ClassDemand(1, 5, "alice@site", ad=JOB)], significant_version=4))
    hub.say(schedd, pool.Demand([pool.ClassDemand(1, 3, order=(0, 1, 2))], significant_version=4))
    negotiator = hub.join("negotiator", "central")
    whole = pool.Demand([pool.ClassDemand(1, 3, "alice@site", (0, 1, 2), JOB)], [], True, 4)
    assert hub.sent(negotiator) == [matching.ScheddDemand("access", whole), matching.SnapshotPaused()]

    hub.say(startd, pool.Advertise([ad("Machine", "slot1@node")]))
    assert hub.sent(negotiator) == []
    hub.say(negotiator, matching.ContinueSnapshot())
    slots, end = hub.sent(negotiator)
    assert (slots.ads[0]["Name"], end) == ('"slot1@node"', matching.SnapshotEnded(0))

    hub.core.on_close(startd, NOW)
    hub.core.on_close(schedd, NOW)
    assert hub.sent(negotiator) == [matching.StartdGone("node"), matching.ScheddGone("access")]


def test_a_match_becomes_an_offer_or_is_refused_if_the_jobs_have_gone(hub):
    startd, negotiator = hub.join("startd", "node"), hub.join("negotiator", "central")
    schedd = hub.join("schedd", "access", address="127.0.0.1:1", fingerprint="f", match_key=b"key")
    hub.say(schedd, pool.Demand([pool.ClassDemand(1, 5, "alice@site", ad=JOB)]))
    match = matching.Match("c1", "node", "slot1@node", "access", "alice@site", 1)
    hub.say(negotiator, match)
    hub.say(negotiator, matching.EndClaimAt("node", "c1", "why"))
    secret = claim_secret(b"key", "c1", "alice@site", "node")
    offer = pool.Offer("c1", secret, "slot1@node", "access", "127.0.0.1:1", "f", "alice@site", 1, JOB)
    assert hub.sent(startd) == [offer, pool.EndClaim("c1", "why")]

    hub.say(schedd, pool.Demand([pool.ClassDemand(1, 0)]))
    hub.say(negotiator, match)
    assert hub.sent(startd) == []
    assert hub.sent(negotiator)[-1].answers[0].refusal


def test_a_second_negotiator_stands_by_until_the_first_leaves(hub):
    first, second = hub.join("negotiator", "first"), hub.join("negotiator", "second")
    schedd = hub.join("schedd", "access")
    hub.say(second, pool.Significant(2, ["b"]))
    assert (hub.sent(second), hub.sent(schedd)) == ([], [])
    hub.core.on_close(first, NOW)
    assert hub.sent(second)[-1] == matching.SnapshotEnded(0)


def test_every_schedd_hears_what_is_significant_also_a_late_one(hub):
    early, negotiator = hub.join("schedd", "early"), hub.join("negotiator", "central")
    significant = pool.Significant(9, ["project"])
    hub.say(negotiator, significant)
    assert hub.sent(early) == hub.sent(hub.join("schedd", "late")) == [significant]


def test_a_schedd_learns_each_incarnation_of_a_startd_and_can_blame_it(hub):
    hub.join("startd", "node")
    schedd = hub.join("schedd", "access")
    hub.say(schedd, pool.WatchStartd("node"))
    startd = hub.join("startd", "node", "second")
    assert hub.sent(schedd) == [pool.Incarnation("node", "first"), pool.Incarnation("node", "second")]
    hub.say(schedd, blame := pool.Blame("node", "1.0", "no disk"))
    assert hub.sent(startd) == [blame]


def test_an_order_is_answered_by_its_addressee_alone_or_ends_with_its_link(hub):
    startd, other = hub.join("startd", "node"), hub.join("startd", "other")
    first, second = (hub.core.on_order("STARTD", "node", "drain", b"{}", CALLER) for _ in range(2))
    assert hub.sent(startd)[0] == pool.Order(first, "drain", b"{}", CALLER)
    hub.say(other, pool.OrderReply(second, 200, b"1"))
    hub.say(startd, reply := pool.OrderReply(first, 200, b"2"))
    hub.core.on_close(startd, NOW)
    ended = hub.take(lambda effect: type(effect) is OrderEnded)
    assert ended == [OrderEnded(first, reply), OrderEnded(second, None)]


@pytest.mark.parametrize(
    ("subsystem", "name", "words"),
    [
        ("STARTD", "", "one must be named"),
        ("STARTD", "typo", "no startd named 'typo'"),
        ("NEGOTIATOR", "", "no negotiator is in the pool"),
        ("TOASTER", "", "cannot pass an order"),
    ],
)
def test_an_order_with_no_addressee_says_why(hub, subsystem, name, words):
    hub.join("startd", "node")
    hub.join("startd", "other")
    with pytest.raises(KunturError, match=words):
        hub.core.on_order(subsystem, name, "ping", b"{}", CALLER)

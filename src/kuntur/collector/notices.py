"""Ads that condor_advertise posts. They belong to no daemon, so they last for a time and not for a link."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from kuntur.classad import AdText, ClassAd, is_true, parse
from kuntur.collector.peers import KINDS, MAX_ATTRIBUTES, MAX_NAME_LENGTH
from kuntur.daemon.clock import Now
from kuntur.errors import KunturError
from kuntur.wire.messages.base import Request

MAX_NOTICES = 10_000
MAX_NOTICE_CHARACTERS = 1 << 16
_DAEMONS_KINDS = {"collector", *(kind.lower() for kinds in KINDS.values() for kind in kinds)}


class Post(Request, frozen=True):
    """With `withdraw`, each ad picks those to drop: by its Requirements, or else by its Name."""

    kind: Annotated[str, Meta(max_length=MAX_NAME_LENGTH)]  # an ad of the kind Generic may have any MyType
    ads: Annotated[list[AdText], Meta(max_length=MAX_NOTICES)]
    withdraw: bool = False


class Notices:
    def __init__(self) -> None:
        self._posted: dict[tuple[str, str], tuple[str, ClassAd, float]] = {}  # kind as posted, ad and expiry

    def ads(self, kind: str, now: Now) -> list[tuple[str, ClassAd]]:
        if kind.lower() in _DAEMONS_KINDS:
            return []
        self._expire(now)
        return [
            (name, ad)
            for (own_kind, name), (posted_as, ad, _) in self._posted.items()
            if kind.lower() in ("", own_kind, posted_as)
        ]

    def take(self, post: Post, lifetime: float, now: Now) -> int:
        """All of the ads or, with a KunturError, none. It returns how many were stored or dropped."""
        self._expire(now)
        if post.withdraw:
            return self._withdraw(post)
        checked = [_checked(texts, post.kind) for texts in post.ads]
        if len(self._posted.keys() | {key for key, _ in checked}) > MAX_NOTICES:
            raise KunturError(
                f"the collector keeps at most {MAX_NOTICES} posted ads", remedy="Withdraw some."
            )
        for key, ad in checked:
            ad.set("LastHeardFrom", int(now.wall))
            self._posted[key] = post.kind.lower(), ad, now.steady + ad.get_float("ClassAdLifetime", lifetime)
        return len(checked)

    def _withdraw(self, post: Post) -> int:
        gone = set()
        for query in map(ClassAd, post.ads):
            if "Requirements" not in query and "Name" not in query:
                raise KunturError("the ad picks none to withdraw", remedy="Give it a Name or Requirements.")
            test = query.lookup("Requirements") or parse(f"Name == {query.text('Name')}")
            gone |= {
                key
                for key, (posted_as, ad, _) in self._posted.items()
                if posted_as == post.kind.lower() and is_true(test.evaluate(ad, ad))
            }
        for key in gone:
            del self._posted[key]
        return len(gone)

    def _expire(self, now: Now) -> None:
        self._posted = {key: entry for key, entry in self._posted.items() if entry[2] > now.steady}


def _checked(texts: AdText, default_kind: str) -> tuple[tuple[str, str], ClassAd]:
    size = sum(len(name) + len(text) for name, text in texts.items())
    if len(texts) > MAX_ATTRIBUTES or size > MAX_NOTICE_CHARACTERS:
        raise KunturError(
            f"an ad is over the limit of {MAX_NOTICE_CHARACTERS} characters", remedy="Split it."
        )
    ad = ClassAd(texts)
    kind, name = ad.get_str("MyType", default_kind), ad.get_str("Name", "")
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise KunturError(
            f"an ad needs a Name of 1 to {MAX_NAME_LENGTH} characters", remedy='Add: Name = "x"'
        )
    if kind.lower() in _DAEMONS_KINDS:
        raise KunturError(f"only a daemon can advertise the MyType {kind}", remedy="Choose another.")
    ad.set("MyType", kind)
    ad.set("Name", name)
    return (kind.lower(), name), ad

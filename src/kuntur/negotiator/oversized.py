"""Finding the jobs whose request was raised to more than any machine has, so that their schedd holds them."""

from __future__ import annotations

from kuntur.classad import is_true
from kuntur.jobs.resources import whole_size
from kuntur.negotiator.demand import JobClass
from kuntur.negotiator.market import Market
from kuntur.wire.messages.pool import TooLarge


def too_large(market: Market, jobs: JobClass) -> TooLarge | None:
    """A machine that is closed or busy for now still counts, and so does one that a policy keeps from it."""
    if not jobs.raised or market.could_run(jobs):
        return None
    suitable = [
        room.ad
        for room in market.slots.whole.rooms.values()
        if is_true(jobs.ad.evaluate("Requirements", room.ad))
        and whole_size(room.ad, "Cpus") >= jobs.ad.get_int("RequestCpus", 1, room.ad)
    ]
    for resource in jobs.raised:
        largest = max((whole_size(slot, resource) for slot in suitable), default=0)
        if 0 < largest < jobs.ad.get_int(f"Request{resource}", 0):
            return TooLarge(resource, largest)
    return None

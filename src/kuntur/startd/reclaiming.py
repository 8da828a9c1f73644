"""When memory or disk runs short, the job furthest over its request is stopped, and is to ask for more."""

from __future__ import annotations

from math import ceil, inf

from msgspec.structs import replace

from kuntur.classad import ClassAd
from kuntur.jobs.codes import OUT_OF_SUBCODE, HoldCode
from kuntur.jobs.requests import is_raised
from kuntur.jobs.resources import BORROWABLE, USABLE_PART, size_text
from kuntur.startd import borrowing
from kuntur.startd.borrowing import booked, borrowed, used
from kuntur.startd.policing import evict
from kuntur.startd.state import Claim, Machine, Run
from kuntur.starter.messages import Footprint
from kuntur.wire.messages.runs import Ended, Failure, LargerRequest, Outcome

GRACE_SECONDS = 0.01  # with none at all, the job's clean-up would not run
# A job is stopped on its way up, so it gets more than it had reached.
FIRST_HEADROOM, LATER_HEADROOM = 1.25, 2.0
LARGER_MACHINE_FACTOR = 1.1  # or a job would try each of many machines that are nearly alike
_OUT_OF_MEMORY = (HoldCode.OUT_OF_RESOURCES.value, OUT_OF_SUBCODE["Memory"])


def on_footprint(machine: Machine, claim: Claim, run: Run, report: Footprint) -> None:
    run.footprint = {"Memory": report.memory_mib, "Disk": report.disk_kib}
    borrowing.recount(machine, claim)
    end_overbooking(machine)


def end_overbooking(machine: Machine) -> None:
    if machine.borrowers:
        for resource in BORROWABLE:
            _reclaim(machine, resource, -borrowing.unbooked(machine, resource))


def on_memory_reading(machine: Machine, missing_mib: int) -> None:
    """Other programs use memory too, so it can run out before it is all booked."""
    if missing_mib > 0 and not _reclaim(machine, "Memory", missing_mib, is_measured=True):
        _fail_if_raised_in_vain(machine)


def on_disk_reading(machine: Machine, free_kib: int, *, is_full: bool) -> None:
    """What jobs have asked for and not yet written must still be there."""
    if machine.borrowers:
        promised = sum(booked(claim, "Disk") - used(claim, "Disk") for claim in machine.claims.values())
        _reclaim(machine, "Disk", max(promised - free_kib, int(is_full)), is_measured=True)


def with_larger_request(machine: Machine, claim: Claim, run: Run, ended: Ended) -> Ended:
    """The report of a run's end, with what its job is to ask for if it lost what it had borrowed."""
    failure = ended.failure
    if ended.outcome is Outcome.EVICTED and (run.reclaimed or claim.successor):
        resources = BORROWABLE
    elif failure and (failure.disk_full or _was_killed_for_memory(failure)):
        resources = ("Disk",) if failure.disk_full else ("Memory",)
    else:
        return ended
    peaks, requests = ClassAd(ended.attributes), []
    for resource in resources:
        peak = max(used(claim, resource), peaks.get_int(f"{resource}Usage", 0))
        if peak > claim.slot.share.amounts[resource]:
            requests.append(LargerRequest(resource, peak, _request_for(machine, run, resource, peak)))
    if requests and failure and not failure.disk_full:
        ended = replace(ended, outcome=Outcome.EVICTED, failure=None, signal=None, reason=failure.reason)
    return replace(ended, larger_requests=requests)


def _was_killed_for_memory(failure: Failure) -> bool:
    """By the kernel. A job that passed a limit of its own is not to be tried again."""
    return failure.retry and (failure.hold_code, failure.hold_subcode) == _OUT_OF_MEMORY


def _reclaim(machine: Machine, resource: str, missing: int, *, is_measured: bool = False) -> bool:
    """Stop borrowers until so much is on its way back. False if there are too few of them."""
    if missing <= 0:
        return True
    staying = []
    for claim in machine.claims.values():
        if not (run := claim.live_run):
            continue
        if run.reclaimed or claim.closed or "TransferOutStarted" in run.usage:
            missing -= used(claim, resource) if is_measured else booked(claim, resource)
        elif borrowed(claim, resource):
            staying.append((claim, run))
    for claim, run in sorted(staying, key=lambda each: -borrowed(each[0], resource)):
        if missing <= 0:
            break
        missing -= used(claim, resource) if is_measured else booked(claim, resource)
        _stop(machine, claim, run, f"{machine.name} ran short of {resource.lower()}")
    return missing <= 0


def _fail_if_raised_in_vain(machine: Machine) -> None:
    """A raised request would otherwise let a job that grows without end take the machine down."""
    claim = max(machine.claims.values(), key=lambda claim: used(claim, "Memory"), default=None)
    if not (claim and (run := claim.live_run)) or run.reclaimed or run.kill_at < inf:
        return
    held = used(claim, "Memory")
    if is_raised(run.job, "Memory") and held > run.job.get_int("MemoryUsageWhenRaised", 0):
        reason = (
            f"{machine.name} ran out of memory when the job had grown to {size_text('Memory', held)}. It was "
            "stopped for that before, and asking for more did not help. Make it use less, or close other "
            "programs on that machine, or set a request_memory that only a larger machine has."
        )
        run.hold = Failure("run", "job", reason, *_OUT_OF_MEMORY, retry=True)
        _stop(machine, claim, run, reason)


def _stop(machine: Machine, claim: Claim, run: Run, reason: str) -> None:
    run.reclaimed = True
    evict(machine, claim, reason, longest_grace=GRACE_SECONDS)


def _request_for(machine: Machine, run: Run, resource: str, peak: int) -> int:
    """As much as this machine could give, unless the job has outgrown that too."""
    largest = max(plan.share.amounts[resource] for plan in machine.layout.slots)
    usable = int(largest * USABLE_PART[resource])
    # A disk can be full for a moment, so a job that filled it has one more run.
    if peak > usable and (resource == "Memory" or is_raised(run.job, resource)):
        return max(peak, ceil(largest * LARGER_MACHINE_FACTOR))
    return min(usable, ceil(peak * (LATER_HEADROOM if is_raised(run.job, resource) else FIRST_HEADROOM)))

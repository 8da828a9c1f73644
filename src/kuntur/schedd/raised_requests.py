"""A job that lost what it had borrowed asks for more, and is held if no machine has that much."""

from __future__ import annotations

from kuntur.classad import ClassAd
from kuntur.jobs.requests import HOW_TO_RELEASE, is_raised, is_stated
from kuntur.jobs.resources import BORROWABLE, size_text
from kuntur.schedd.model import Job
from kuntur.wire.messages.pool import TooLarge
from kuntur.wire.messages.runs import LargerRequest

MAX_REQUEST = 2**53


def raise_requests(job: Job, requests: list[LargerRequest]) -> str:
    """Returns what to add to the reason for the run's end."""
    ad, sentences = job.ad, ""
    for resource, used, amount in {request.resource: request for request in requests}.values():
        if resource not in BORROWABLE or not (0 < used < MAX_REQUEST and amount < MAX_REQUEST):
            continue
        name = f"Request{resource}"
        asked = ad.get_int(name, 0)
        if amount <= asked:
            continue  # it was edited meanwhile
        if resource == "Memory" and not is_stated(ad, name):
            ad.set(f"Implicit{name}", amount)  # so that it does not become a limit
        if f"Original{name}" not in ad:
            ad.set(f"Original{name}", asked)
        ad.update({name: str(amount), f"Raised{name}": str(amount), f"{resource}UsageWhenRaised": str(used)})
        sentences += (
            f" It had asked for {size_text(resource, asked)} of {resource.lower()} and used "
            f"{size_text(resource, used)}, so it now asks for {size_text(resource, amount)}."
        )
    return sentences


def reason_to_hold(job: Job, finding: TooLarge) -> str:
    """Empty for a job whose request is its owner's own, which waits for a larger machine."""
    resource, ad = finding.resource, job.ad
    if resource not in BORROWABLE or not is_raised(ad, resource):
        return ""
    return (
        f"The job was stopped when it used {size_text(resource, _reached(ad, resource))} of "
        f"{resource.lower()}, and no machine has enough to run it again: the largest that suits it has "
        f"{size_text(resource, finding.largest)}. Make it use less.{HOW_TO_RELEASE}condor_qedit {job} "
        f"Request{resource} {suggested_request(resource, finding.largest)} && condor_release {job}. "
        "Or only release it, and it waits for a larger machine."
    )


def suggested_request(resource: str, largest: int) -> int:
    """Free disk space drifts, so all of it is too much to ask for."""
    return largest if resource == "Memory" else largest * 4 // 5


def _reached(ad: ClassAd, resource: str) -> int:
    return ad.get_int(f"{resource}UsageWhenRaised", 0)

"""Who has how much of the pool, and how much they are due."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Any

from kuntur.classad import ClassAd
from kuntur.client.collector import Collector
from kuntur.insight.job import amount

_JOBS = {"running": "RunningJobs", "idle": "IdleJobs", "held": "HeldJobs"}


def users(collector: Collector) -> list[dict[str, Any]]:
    """The submitters that the negotiator has an account for, or that have jobs; the busiest first."""
    jobs: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for ad in map(ClassAd, collector.ads("Submitter", projection=["Name", *_JOBS.values()])):
        jobs[ad.get_str("Name", "")].update({state: ad.get_int(name, 0) for state, name in _JOBS.items()})
    accounts = {
        ad.get_str("Name", ""): ad
        for ad in map(ClassAd, collector.relay("NEGOTIATOR", "", "priorities"))
        if not ad.get_bool("IsAccountingGroup", False)
    }
    found = [
        _user(name, accounts.get(name) or ClassAd(), jobs[name]) for name in accounts.keys() | jobs.keys()
    ]
    return sorted(found, key=lambda user: (-user["cores"], -user["idle"], -user["core_hours"], user["name"]))


def _user(name: str, account: ClassAd, jobs: Counter[str]) -> dict[str, Any]:
    return {
        "name": name,
        **{state: jobs[state] for state in _JOBS},
        "cores": amount(account, "WeightedResourcesUsed") or 0,
        "cores_due": round(amount(account, "SubmitterLimit") or 0, 2),
        "share": round(amount(account, "SubmitterShare") or 0, 4),
        "priority": amount(account, "Priority"),
        "core_hours": round((amount(account, "WeightedAccumulatedUsage") or 0) / 3600, 3),
    }

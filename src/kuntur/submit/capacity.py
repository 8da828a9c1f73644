"""Comparing what jobs ask for with the machines that a pool has now."""

from __future__ import annotations

from kuntur.classad import ClassAd
from kuntur.submit.commands import BY_NAME
from kuntur.submit.settings import Finding, Setting
from kuntur.submit.values import is_digits

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from kuntur.classad import AdText
    from kuntur.submit.clusters import Cluster
    from kuntur.submit.description import Description

_UNITS = {"memory": " MiB", "disk": " KiB"}
_ANY_MACHINE_HAS = {"cpus": 1, "memory": 128, "disk": 1024}


def largest_requests(clusters: list[Cluster]) -> dict[str, int]:
    """The most that any job asks of each resource, as a plain number, where some machine might lack it."""
    largest: dict[str, int] = {}
    for cluster in clusters:
        if cluster["ad"].get("JobUniverse") != "5":
            continue
        for ad in (cluster["ad"], *cluster["jobs"]):
            for name, source in ad.items():
                if name.startswith("Request") and is_digits(source):
                    resource = name.removeprefix("Request").lower()
                    if int(source) > largest.get(resource, _ANY_MACHINE_HAS.get(resource, 0)):
                        largest[resource] = int(source)
    return largest


def attributes_needed(resources: Iterable[str]) -> list[str]:
    return ["Machine", *(prefix + resource for resource in resources for prefix in ("", "TotalSlot"))]


def review(description: Description, requests: dict[str, int], slots: list[AdText]) -> list[Finding]:
    """The description's warnings, corrected by what the pool offers. An empty pool proves nothing."""
    findings = description.warnings
    ads = [ClassAd(slot) for slot in slots]
    for resource, amount in requests.items() if ads else ():
        # A partitionable slot advertises what it has left, and beside that what it has in all.
        most, machine = max(
            (ad.get_int(f"TotalSlot{resource}", None) or ad.get_int(resource, 0), ad.get_str("Machine", "?"))
            for ad in ads
        )
        line = _line_of(description, resource)
        if most:
            findings = [f for f in findings if f.kind != "misspelt" or f.name != line.name]
        if most < amount:
            findings.append(_too_large(line, resource, amount, most, machine))
    return findings


def _line_of(description: Description, resource: str) -> Setting:
    name = f"request_{resource}"
    keys = [f"my.request{resource}", *(BY_NAME[name].keys if name in BY_NAME else [name])]
    given = (
        batch.settings[key] for batch in description.batches[::-1] for key in keys if key in batch.settings
    )
    return next(given, Setting(name, "", description.name))


def _too_large(line: Setting, resource: str, amount: int, most: int, machine: str) -> Finding:
    unit = _UNITS.get(resource, "")
    cause = f"{line.name} = {amount}{unit} fits no machine now in the pool; "
    if most:
        cause += f"the largest, {machine}, has {most}{unit}"
        remedy = f"The job will wait for a larger one. To run it now, lower it to {most} with condor_qedit."
    else:
        cause += f"none has any {resource}"
        remedy = "The job will wait for one that has."
    return Finding("suspect", line.name, cause, line.file, line.line, remedy)

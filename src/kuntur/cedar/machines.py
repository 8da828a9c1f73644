"""HTCondor's StartD ads, one for each startd. Kuntur's startds post only slots, so they are made of those."""

from __future__ import annotations

from contextlib import aclosing

from kuntur.cedar.visitor import Visitor
from kuntur.classad import AdText, ClassAd, is_true, parse, references

KIND = "StartD"
_RESOURCES = ("Cpus", "Memory", "Disk", "GPUs")
_OF_THE_MACHINE = (
    *("StartdName", "Machine", "Arch", "Microarch", "OpSys", "OpSysAndVer", "OpSysLongName", "OpSysMajorVer"),
    *("OpSysName", "OpSysShortName", "OpSysVer", "CondorVersion", "DaemonStartTime", "LastHeardFrom"),
    *("MyCurrentTime", "DetectedCpus", "DetectedMemory", "DetectedGPUs", "TotalLoadAvg", "TotalSlots"),
    *("TotalCondorLoadAvg", "UidDomain", "FileSystemDomain", *(f"Total{name}" for name in _RESOURCES)),
)


async def startd_ads(
    visitor: Visitor, constraint: str, projection: list[str], limit: int | None
) -> list[AdText]:
    test = parse(constraint or "true")
    chosen = [ad for _, ad in sorted((await _startds(visitor)).items()) if is_true(test.evaluate(ad))]
    return [_project(ad, projection) for ad in chosen[:limit]]


async def _startds(visitor: Visitor) -> dict[str, ClassAd]:
    startds: dict[str, ClassAd] = {}
    parts = visitor.parts("ads", kind="Machine", projection=[*_OF_THE_MACHINE, *_RESOURCES, "State"])
    async with aclosing(parts):
        async for slots in parts:
            for slot in map(ClassAd, slots):
                if (ad := startds.get(name := slot.get_str("StartdName", ""))) is None:
                    ad = startds[name] = ClassAd(
                        {key: text for key in _OF_THE_MACHINE if (text := slot.text(key))}
                    )
                    ad.set("MyType", KIND)
                    ad.set("Name", name)
                is_used = slot.get_str("State") in ("Claimed", "Preempting")
                for resource in _RESOURCES:
                    total = f"TotalInUse{resource}"
                    ad.set(total, ad.get_int(total, 0) + is_used * slot.get_int(resource, 0))
    return startds


def _project(ad: ClassAd, names: list[str]) -> AdText:
    if not names:
        return ad.texts()
    wanted = references(ad, names).own
    return {key.spelling: text for key, text in ad.own.items() if key in wanted}

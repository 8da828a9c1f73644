"""kuntur report"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from typing import Any

from kuntur.cli.command import Arguments
from kuntur.cli.selection import PLACE_USAGE, Place, as_job_id, query_config
from kuntur.cli.views.figures import lasting, listed, size
from kuntur.cli.views.output import printable
from kuntur.cli.views.table import Column, numbers, render
from kuntur.errors import KunturError
from kuntur.insight.mismatch import count
from kuntur.insight.report import report

USAGE = f"""
Usage: kuntur report [FLAG]... CLUSTER...

Say how the jobs of a cluster or of a DAG have fared: how long they waited and ran, what went wrong,
and the request_memory and request_cpus that would have been enough.

  --json                  a line of JSON for each cluster
{PLACE_USAGE}
"""


def run(arguments: Arguments) -> int:
    place, clusters, as_json = Place(), [], False
    while arguments.advance():
        if arguments.flag("json"):
            as_json = True
        elif not arguments.is_flag and (name := as_job_id(arguments.word)):
            if "." in name:
                remedy = f"Write kuntur report {name.partition('.')[0]}, or kuntur why {name} for that job."
                raise KunturError("a report is of a whole cluster", remedy=remedy)
            clusters.append(int(name))
        elif not place.take(arguments):
            raise arguments.unknown()
    if not clusters:
        raise KunturError("name the cluster", remedy="For example: kuntur report 12. condor_q lists the ids.")
    schedd = place.schedd(query_config())
    for number, cluster in enumerate(clusters):
        found = report(schedd, cluster)
        print(json.dumps(found) if as_json else "\n" * bool(number) + "\n".join(map(printable, lines(found))))
    return 0


def lines(found: dict[str, Any]) -> Iterator[str]:
    name = f" ({found['name']})" if found["name"] else ""
    yield f"Cluster {found['id']}{name} of {found['owner']}"
    yield count(found["total"], "job") + (f": {listed(found['counts'])}" if found["total"] else "")
    if found["examined"] < found["total"]:
        yield (
            f"What follows is from {count(found['examined'], 'job')}: "
            "the others are not materialized, or not in the history."
        )
    yield ""
    yield from _measures(found)
    if found["causes"]:
        yield from ("", "What went wrong")
        yield from _causes(found)
    if advice := [*_advice(found["memory"], found["cpus"])]:
        yield from (
            "",
            "Enough for every job so far" if not found["memory"]["stopped"] else "To try next",
            *advice,
        )


def _measures(found: dict[str, Any]) -> Iterator[str]:
    measures: list[tuple[str, Any, Callable[[float], str]]] = [
        ("Waiting", found["waiting"], lasting),
        ("Running", found["running"], lasting),
        ("Peak memory", found["memory"]["used"], size),
        ("Cores used", found["cpus"]["used"], "{:.2f}".format),
    ]
    rows = [
        [label, f"{spread['jobs']:,}", *(show(spread[rank]) for rank in ("median", "p90", "most"))]
        for label, spread, show in measures
        if spread
    ]
    if not rows and (found["counts"]["succeeded"] or found["counts"]["failed"]):
        yield "No record of a run is left."
        return
    if not rows:
        yield f"No job has started, so nothing is measured yet. See: kuntur why {found['id']}"
        return
    yield from render(
        [Column(""), *numbers("    JOBS", "      MEDIAN", "         90%", "        MOST")], rows
    )
    repeated = found["repeated_seconds"]
    again = f"; runs that had to be repeated took {lasting(repeated)}" if repeated else ""
    yield from ("", f"They held their cores for {lasting(found['core_seconds'])} in all{again}.")


def _causes(found: dict[str, Any]) -> Iterator[str]:
    width = len(f"{found['causes'][0]['jobs']:,}")
    for cause in found["causes"]:
        phase = f" in {cause['phase']}" if cause["phase"] not in (None, "run") else ""
        yield f"  {cause['jobs']:>{width},} {cause['state']}{phase}: {cause['text']}"
        yield f"  {'':>{width}} See: kuntur why {cause['example']}"
    if others := found["jobs_of_other_causes"]:
        yield f"  {count(others, 'more job')} had other causes."


def _advice(memory: dict[str, Any], cpus: dict[str, Any]) -> Iterator[str]:
    """Submit files have no comments at the end of a line, so each stands above its command."""
    if memory["enough"]:
        stopped = memory["stopped"]
        guess = f"; {count(stopped, 'job')} outgrew that, so the true peak is not known" if stopped else ""
        yield f"  # {_asked(memory, size)}{guess}"
        yield f"  request_memory = {memory['enough']} MB"
    if cpus["enough"]:
        yield f"  # {_asked(cpus, '{:g}'.format)}"
        yield f"  request_cpus = {cpus['enough']}"


def _asked(use: dict[str, Any], show: Callable[[float], str]) -> str:
    if not use["requested"]:
        return "They asked for none"
    return "They asked for " + " to ".join(dict.fromkeys(map(show, use["requested"].values())))

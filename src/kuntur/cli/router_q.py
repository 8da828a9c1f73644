"""condor_router_q: the copies that the job router has made."""

from __future__ import annotations

import sys
from collections import Counter

from kuntur.classad import quote
from kuntur.cli import q
from kuntur.cli.command import Arguments, HelpWanted, command
from kuntur.cli.selection import Place, Selection, query_config
from kuntur.cli.views.output import printable

USAGE = """
Usage: condor_router_q [FLAG]... [FLAG OF condor_q]...

List the routed copies of jobs, as condor_q does.

  -S                      count them by route and state
  -R, -I, -H              the same for those that run, that do not, or that are held
  -route NAME             only those on this route
"""
_SUMMARIES = {"-S": "true", "-R": "JobStatus == 2", "-I": "JobStatus != 2", "-H": "JobStatus == 5"}
_LETTERS = "UIRXCHES"


@command(USAGE)
def main(arguments: Arguments) -> int:
    constraints, others, summarizes = ["RouteName =!= undefined"], [], False
    while arguments.advance():
        if arguments.word in _SUMMARIES:
            constraints.append(_SUMMARIES[arguments.word])
            summarizes = True
        elif arguments.word in ("-route", "-site"):
            constraints.append(f"RouteName =?= {quote(arguments.value('the name of a route'))}")
        elif arguments.word in ("-idle", "-held"):
            constraints.append(f"JobStatus == {1 if arguments.word == '-idle' else 5}")
        elif arguments.word in ("-h", "-help", "--help"):
            raise HelpWanted
        else:
            others.append(arguments.word)
    if summarizes:
        return _summarize(Arguments(others), constraints)
    sys.argv[1:] = ["-constraint", " && ".join(constraints), *others]
    return q.main()


def _summarize(arguments: Arguments, constraints: list[str]) -> int:
    selection, place = Selection(constraints=constraints), Place()
    while arguments.advance():
        if not (selection.take(arguments) or place.take(arguments) or arguments.flag("allusers", 3)):
            raise arguments.unknown()
    ads = place.schedd(query_config()).jobs(
        **selection.arguments, projection=["JobStatus", "RouteName", "GridResource"]
    )
    counts = Counter(
        (ad.get_str("RouteName", ""), _LETTERS[ad.get_int("JobStatus", 0)], ad.get_str("GridResource", ""))
        for ad in ads
    )
    print(f"{'JOBS':>7} ST {'Route':<20} GridResource")
    for (route, letter, resource), number in sorted(counts.items()):
        print(printable(f"{number:>7} {letter:>2} {route:<20} {resource}").rstrip())
    return 0

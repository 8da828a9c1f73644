"""condor_job_router_info: what the router's configuration means, and what it would do with given jobs."""

from __future__ import annotations

from kuntur.classad import ClassAd
from kuntur.classad.files import read_ads
from kuntur.classad.formats import format_long
from kuntur.cli.command import Arguments, command, warn
from kuntur.cli.version import take_common
from kuntur.cli.views.output import printable
from kuntur.config import load_config
from kuntur.errors import KunturError
from kuntur.federation.router.routes import Route, RoutingTable
from kuntur.jobs.codes import Status, Universe

USAGE = """
Usage: condor_job_router_info -config
       condor_job_router_info (-match-jobs | -route-jobs FILE) -jobads FILE [-ignore-prior-routing]

Read the job router's configuration, and try it out. No daemon is asked, and no job is changed.

  -config                 print the routes
  -match-jobs             print the first route that each job matches
  -route-jobs FILE        write the copies that would be queued to FILE; - is standard output
  -jobads FILE            the jobs, as condor_q -long prints them; - is standard input
  -ignore-prior-routing   take each job for idle and not yet routed
"""


@command(USAGE)
def main(arguments: Arguments) -> int:
    shows_routes = matches = is_fresh = False
    source = target = ""
    while arguments.advance():
        if arguments.flag("config"):
            shows_routes = True
        elif arguments.flag("match-jobs"):
            matches = True
        elif arguments.flag("route-jobs"):
            matches, target = True, arguments.value("a file to write")
        elif arguments.flag("jobads") or arguments.flag("job-ads"):
            source = arguments.value("a file of job ads")
        elif arguments.flag("ignore-prior-routing"):
            is_fresh = True
        elif not take_common(arguments):
            raise arguments.unknown(["log-steps"])
    if not (shows_routes or matches) or (matches and not source):
        raise KunturError("give -config, or -match-jobs with -jobads FILE", remedy="See -help.")
    table = RoutingTable(load_config("JOB_ROUTER"))
    for warning in table.warnings:
        warn(warning)
    if not table.routes:
        raise KunturError("no route is configured", remedy="List some in JOB_ROUTER_ROUTE_NAMES.")
    if shows_routes:
        for number, route in enumerate(table.routes, 1):
            _show(number, route)
    copies = []
    for job in read_ads(source) if matches else ():
        name = f"{job.get_int('ClusterId', 0)}.{job.get_int('ProcId', 0)}"
        routes = table.routes_for(job)
        obstacle = _obstacle(job, is_fresh) or ("" if routes else "it matches no route")
        if target != "-":
            verdict = f"is not routed: {obstacle}" if obstacle else f"matches the route {routes[0].name}"
            print(printable(f"Job {name} {verdict}"))
        if target and not obstacle:
            copies.append(format_long(table.copy_for(job, routes[0])).rstrip("\n") + "\n\n")
    if target == "-":
        print("".join(copies), end="")
    elif target:
        with open(target, "w", errors="surrogateescape") as file:
            file.writelines(copies)
    return 0


def _show(number: int, route: Route) -> None:
    fields = {
        "Name": f'"{route.name}"',
        "Universe": route.universe,
        "MaxJobs": route.max_jobs,
        "MaxIdleJobs": route.max_idle_jobs,
        "GridResource": route.resource,
        "Requirements": route.requirements,
    }
    print(f"Route {number}", *(f"{name:<13}: {value}" for name, value in fields.items()), "", sep="\n")


def _obstacle(job: ClassAd, is_fresh: bool) -> str:
    if job.get_int("JobUniverse", Universe.VANILLA) != Universe.VANILLA:
        return "it is not a vanilla job"
    if is_fresh:
        return ""
    if job.get_str("Managed") == "External" or "RoutedFromJobId" in job:
        return "it has been routed already"
    return "" if job.get_int("JobStatus", Status.IDLE) == Status.IDLE else "it is not idle"

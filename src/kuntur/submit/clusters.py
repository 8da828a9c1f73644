"""Grouping batches into clusters, in the form that the schedd takes."""

from __future__ import annotations

from kuntur import CONDOR_VERSION
from kuntur.classad import ParseError, quote
from kuntur.errors import KunturError
from kuntur.jobs import umask
from kuntur.submit.commands import BY_NAME
from kuntur.submit.draft import normalize
from kuntur.submit.outputs import OutputFiles
from kuntur.submit.recipe import Recipe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from kuntur.classad import AdText
    from kuntur.config import Config
    from kuntur.submit.context import Context
    from kuntur.submit.recipe import Batch

    Cluster = dict[str, Any]  # id, ad, jobs (each as its changes to `ad`; the index is its ProcId), factory

MAX_JOBS_AT_ONCE = 2_000_000  # without late materialization
MAX_JOBS_IN_FACTORY = 2**31 - 1
UNMADE_JOBS_REVIEWED = 1000  # of a cluster with late materialization
_COUNTERS = """NumCkpts NumRestarts NumJobStarts NumJobCompletions NumSystemHolds CurrentHosts ExitStatus
    CommittedTime CommittedSlotTime CommittedSuspensionTime CumulativeSlotTime CumulativeSuspensionTime
    TotalSuspensions LastSuspensionTime"""
_TIMERS = "RemoteWallClockTime RemoteUserCpu RemoteSysCpu CumulativeRemoteUserCpu CumulativeRemoteSysCpu"
_FACTORY_LIMITS = {"max_materialize": "JobMaterializeLimit", "max_idle": "JobMaterializeMaxIdle"}


def build_clusters(
    batches: list[Batch], context: Context, config: Config, new_cluster: Callable[[], int]
) -> list[Cluster]:
    late_by_default = config.get_bool("SUBMIT_FACTORY_JOBS_BY_DEFAULT") and not context.options.spool
    groups = _group([batch for batch in batches if batch.count], context.options.factory or late_by_default)
    _check_limits(groups, context, config.get_int("SUBMIT_MAX_PROCS_IN_CLUSTER"))
    base = _base_ad(context, config)
    outputs = context.options.outputs or OutputFiles()
    clusters = []
    for late, group in groups:
        number = new_cluster()
        start = base | {"ClusterId": str(number), "JobSubmitFile": quote(group[0].line.file or "")}
        if late:
            clusters.append(_factory(group[0], context, start, number, outputs))
        else:
            clusters.append(_jobs(group, context, start, number, outputs))
    return clusters


def _given(batch: Batch, command: str) -> str:
    return next((batch.settings[key].value for key in BY_NAME[command].keys if key in batch.settings), "")


def _group(batches: list[Batch], always_late: bool) -> list[tuple[bool, list[Batch]]]:
    """Statements share a cluster until the program or the universe changes. A factory has its own."""
    groups: list[tuple[bool, list[Batch]]] = []
    previous = None
    for batch in batches:
        late = always_late or any(_given(batch, command) for command in _FACTORY_LIMITS)
        identity = None if late else (_given(batch, "executable"), _given(batch, "universe"))
        if late or identity != previous:
            groups.append((late, []))
        groups[-1][1].append(batch)
        previous = identity
    return groups


def _check_limits(groups: list[tuple[bool, list[Batch]]], context: Context, cluster_limit: int) -> None:
    options = context.options
    total = at_once = 0
    for late, group in groups:
        line, count = group[-1].line, sum(batch.count for batch in group)
        total += count
        at_once += 0 if late else count
        if late and options.spool:
            raise line.error(
                "late materialization cannot go with -spool or -remote",
                "Remove max_materialize and max_idle.",
            )
        if options.single_cluster and group is not groups[0][1]:
            raise line.error(
                "this makes a second cluster, but -single-cluster is given", "Keep to one executable."
            )
        for number, limit, source, remedy in (
            (total, options.max_jobs, "-maxjobs", "Queue fewer, or raise it."),
            (count, cluster_limit, "SUBMIT_MAX_PROCS_IN_CLUSTER", "Split them among several submissions."),
            (count, MAX_JOBS_IN_FACTORY, "a cluster's limit", "Split them among several submissions."),
            (
                at_once,
                MAX_JOBS_AT_ONCE,
                "the limit of one submission",
                "Set max_idle, to make them as needed.",
            ),
        ):
            if 0 < limit < number:
                raise line.error(f"{number:,} jobs exceed {source}, which is {limit:,}", remedy)


def _base_ad(context: Context, config: Config) -> AdText:
    ad = {"MyType": '"Job"', "TargetType": '"Machine"', "ExitBySignal": "false"}
    ad |= dict.fromkeys(_COUNTERS.split(), "0") | dict.fromkeys(_TIMERS.split(), "0.0")
    platform = f"$CondorPlatform: {context.knobs.get('ARCH')}-{context.knobs.get('OPSYS')} $"
    ad |= {"CondorVersion": quote(CONDOR_VERSION), "CondorPlatform": quote(platform), "JobSubmitMethod": "0"}
    ad[umask.ATTRIBUTE] = umask.umask_text(umask.own_umask())
    for listed in (*config.get_list("SUBMIT_ATTRS"), *config.get_list("SUBMIT_EXPRS")):
        name = listed.removeprefix("+")
        if text := config.get(name):
            try:
                ad[name] = normalize(text)
            except ParseError as error:
                file, line = config.source(name) or (None, None)
                cause = f"{name} = {text}, named in SUBMIT_ATTRS, is not a ClassAd expression: {error.cause}"
                raise KunturError(
                    cause, file=file, line=line, remedy="A string needs double quotes."
                ) from None
    return ad


def _jobs(batches: list[Batch], context: Context, base: AdText, number: int, outputs: OutputFiles) -> Cluster:
    ad: AdText = {}
    jobs: list[AdText] = []
    for batch in batches:
        first_proc = len(jobs)
        recipe = Recipe(batch, context, base, number, first_proc)
        ad = ad or recipe.first
        shared = _difference(recipe.first, ad)
        jobs.append(shared)
        later = map(recipe.changes, range(1, batch.count))
        jobs.extend((shared | changes for changes in later) if shared else later)
        outputs.review(
            recipe.draft, number, ad, ((proc, jobs[proc]) for proc in range(first_proc, len(jobs)))
        )
    return {"id": number, "ad": ad, "jobs": jobs, "factory": None}


def _difference(ad: AdText, base: AdText) -> AdText:
    if ad is base:
        return {}
    names = {name.lower() for name in ad}
    lost = {name: "undefined" for name in base if name.lower() not in names}
    return lost | {name: source for name, source in ad.items() if base.get(name) != source}


def _factory(batch: Batch, context: Context, base: AdText, number: int, outputs: OutputFiles) -> Cluster:
    from kuntur.submit.factory import make_digest

    recipe = Recipe(batch, context, base, number, 0)
    for command, attribute in _FACTORY_LIMITS.items():
        if (limit := recipe.draft.integer(command)) is not None:
            recipe.first[attribute] = str(limit)
    if int(recipe.first.get("JobMaterializeMaxIdle", 1)) < 1:
        recipe.draft.warn("max_idle", "with max_idle below 1, no job is made", "Set it to 1 or more.")
    # A fault that shows only far down the list is better found now than in the schedd.
    recipe.changes(batch.count - 1)
    outputs.review(recipe.draft, number, recipe.first, _first_jobs(recipe, batch.count))
    return {"id": number, "ad": recipe.first, "jobs": [], "factory": make_digest(batch, recipe.draft)}


def _first_jobs(recipe: Recipe, count: int) -> Iterator[tuple[int, AdText]]:
    for proc in range(min(count, UNMADE_JOBS_REVIEWED)):
        try:
            yield proc, recipe.changes(proc)
        except KunturError:
            continue  # the schedd reports it, for that job alone

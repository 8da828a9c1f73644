"""The jobs of one queue statement.

Every step runs for the first job. For the others, only the steps that read something which varies run again,
so the cost of a job follows what differs in it.
"""

from __future__ import annotations

from kuntur.errors import KunturError
from kuntur.submit.commands import BY_NAME
from kuntur.submit.draft import Draft
from kuntur.submit.queues import show_row, split_row
from kuntur.submit.settings import Setting, key_of
from kuntur.submit.steps import direct, files, policy, program, resources, universe
from kuntur.submit.steps.requirements import Requirements, shapes_requirements

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from kuntur.classad import AdText
    from kuntur.submit.context import Context
    from kuntur.submit.settings import Settings

    Step = Callable[[Draft], None]

_STEPS: tuple[Step, ...] = (
    universe.set_universe,
    universe.set_container,
    program.set_initial_dir,
    program.set_executable,
    program.set_arguments,
    program.set_environment,
    program.set_phases,
    files.set_stdin,
    files.set_stdout,
    files.set_stderr,
    files.set_transfer_mode,
    files.check_startable,
    files.set_input_files,
    files.set_output_files,
    files.set_sizes,
    resources.set_cpus,
    resources.set_memory,
    resources.set_memory_retries,
    resources.set_disk,
    resources.set_gpus,
    policy.set_status,
    policy.set_lease,
    policy.set_exit_policy,
    policy.set_deferral,
    policy.set_accounting,
    policy.set_concurrency_limits,
    policy.set_priority,
    policy.set_rank,
)
_SET_BY_THE_SCHEDD = ("my.clusterid", "my.procid")
_MAX_REQUIREMENTS_KEPT = 1000


class Batch:
    """A queue statement with its items, and the settings in force at its line."""

    __slots__ = ("indices", "line", "repeat", "rows", "settings", "variables")

    def __init__(
        self,
        settings: Settings,
        line: Setting,
        variables: list[str],
        rows: list[str],
        indices: range,
        repeat: int,
    ) -> None:
        self.settings = settings
        self.line = line
        self.variables = variables
        self.rows = rows
        self.indices = indices  # of the rows that the statement's slice selects
        self.repeat = repeat

    @property
    def count(self) -> int:
        return len(self.indices) * self.repeat


class Recipe:
    """`first` is the whole ad of the batch's first job, and `changes` tells how another differs from it."""

    def __init__(
        self, batch: Batch, context: Context, base: AdText, cluster_id: int, first_proc: int
    ) -> None:
        self._batch = batch
        self._first_proc = first_proc
        self._proc, self._step, self._row = (
            Setting(name, "", varies=True) for name in ("ProcId", "Step", "Row")
        )
        self._items = [
            Setting(name, "", batch.line.file, batch.line.line, varies=True) for name in batch.variables
        ]
        cluster = Setting("ClusterId", str(cluster_id))
        settings = {"cluster": cluster, "clusterid": cluster, "process": self._proc, "procid": self._proc}
        settings |= {"step": self._step, "row": self._row, "itemindex": self._row}
        settings["jobid"] = Setting("JobId", "$(ClusterId).$(ProcId)")
        settings |= batch.settings | {key_of(item.name): item for item in self._items}
        self.draft = Draft(settings, batch.line, context)
        self._attributes = {name.lower(): (name, source) for name, source in base.items()}
        self._varying_steps: list[Step] = []
        self._varying_ad: AdText = {}  # what those steps gave the first job
        self._requirements_kept: dict[tuple[tuple[str, str], ...], str] = {}
        self._move_to(0)
        self._run_all_steps()
        self.first: AdText = dict(self._attributes.values())
        self._harmless = {name for name in self._varying_ad if not shapes_requirements(name.lower())}

    def _move_to(self, number: int) -> None:
        batch = self._batch
        position, step = divmod(number, batch.repeat)
        index = batch.indices[position]
        self._proc.value = str(self._first_proc + number)
        self._step.value = str(step)
        self._row.value = str(index)
        if self._items:
            fields = split_row(batch.rows[index], len(self._items))
            for column, item in enumerate(self._items):
                item.value = fields[column] if column < len(fields) else ""

    def _run_all_steps(self) -> None:
        job = self.draft
        keys = list(job.settings)
        named = {key: direct.attribute_name(job, key) for key in keys if key.startswith("my.")}
        for key in _SET_BY_THE_SCHEDD:
            if named.pop(key, None):
                job.warn(key, f"{job.settings[key].name} has no effect: the schedd numbers the jobs")
        commands = dict.fromkeys(BY_NAME[key] for key in keys if key in BY_NAME and BY_NAME[key].direct)
        overridden = {key.removeprefix("my.") for key in named}
        for step in (
            *_STEPS,
            *(_bind(direct.set_direct, command) for command in commands),
            *(_bind(resources.set_custom_request, key) for key in keys if resources.is_custom_request(key)),
            *(
                _bind(universe.set_remote, key)
                for key in keys
                if key.startswith("remote_") and key not in BY_NAME
            ),
        ):
            self._run(step, overridden)
        for key, name in named.items():
            self._run(_bind(direct.set_attribute, key, name), set())
        self._requirements_vary = False
        self._generates_requirements = "my.requirements" not in named
        if self._generates_requirements:
            job.varied = False
            self._attributes["requirements"] = ("Requirements", Requirements(job, self._attributes).source)
            self._requirements_vary = job.varied

    def _run(self, step: Step, overridden: set[str]) -> None:
        job = self.draft
        job.ad, job.varied = {}, False
        step(job)
        if job.varied:
            step = _without(step, overridden) if overridden else step
            self._varying_steps.append(step)
        for name, source in job.ad.items():
            if name.lower() not in overridden:
                self._attributes[name.lower()] = (name, source)
                if job.varied:
                    self._varying_ad[name] = source

    def compare_with(self, ad: AdText) -> None:
        """Give changes against this earlier `first`, whose random values were others."""
        self._varying_ad = {name: ad.get(name, "undefined") for name in self._varying_ad}
        if "Requirements" in ad:
            self.first["Requirements"] = ad["Requirements"]

    def changes(self, number: int) -> AdText:
        """The attributes of the batch's job `number` that differ; one that it lacks is `undefined`."""
        if not self._varying_steps and not self._requirements_vary:
            return {}
        self._move_to(number)
        job = self.draft
        ad = job.ad = {}
        try:
            for step in self._varying_steps:
                step(job)
            changes = self._differences(ad)
        except KunturError as error:
            item = f", for the item {show_row(self._batch.rows[int(self._row.value)])}" if self._items else ""
            cause = f"{error.cause} (in job {self._proc.value}{item})"
            raise KunturError(cause, file=error.file, line=error.line, remedy=error.remedy) from None
        return changes

    def _differences(self, ad: AdText) -> AdText:
        first = self._varying_ad
        changes = {name: source for name, source in ad.items() if first.get(name) != source}
        if ad.keys() != first.keys():
            changes |= {name: "undefined" for name in first if name not in ad}
        if self._generates_requirements and (
            self._requirements_vary or not self._harmless.issuperset(changes)
        ):
            self._follow_with_requirements(changes)
        return changes

    def _follow_with_requirements(self, changes: AdText) -> None:
        causes = tuple([change for change in changes.items() if shapes_requirements(change[0].lower())])
        if not causes and not self._requirements_vary:
            return
        source = self._requirements_kept.get(causes)
        if source is None:
            attributes = self._attributes | {name.lower(): (name, source) for name, source in causes}
            self.draft.varied = False
            source = Requirements(self.draft, attributes).source
            if not self.draft.varied and len(self._requirements_kept) < _MAX_REQUIREMENTS_KEPT:
                self._requirements_kept[causes] = source
        if source != self.first["Requirements"]:
            changes["Requirements"] = source


def _bind(step: Callable[..., None], *arguments: object) -> Step:
    return lambda job: step(job, *arguments)


def _without(step: Step, overridden: set[str]) -> Step:
    """The step, less the attributes that the user sets by name."""

    def run(job: Draft) -> None:
        ad, job.ad = job.ad, {}
        step(job)
        for name, source in job.ad.items():
            if name.lower() not in overridden:
                ad[name] = source
        job.ad = ad

    return run

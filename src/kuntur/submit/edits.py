"""Submit commands applied to a job that is already queued, by the same steps that read them at submission."""

from __future__ import annotations

import os

from kuntur.classad import ClassAd, nodes, parse, quote
from kuntur.classad.unparser import tree_text
from kuntur.config.macros import macro_names
from kuntur.errors import KunturError
from kuntur.jobs.words import job_environment, join_environment, split_arguments
from kuntur.submit.commands import BY_NAME
from kuntur.submit.context import Context, Options
from kuntur.submit.draft import Draft
from kuntur.submit.edit_rules import rule_for
from kuntur.submit.quoting import split_list
from kuntur.submit.settings import Setting, shorten
from kuntur.submit.shells import is_shell
from kuntur.submit.steps import files
from kuntur.submit.steps.program import PHASES
from kuntur.submit.steps.requirements import Requirements, shapes_requirements
from kuntur.submit.steps.resources import GPU_CLAUSES, has_loose_operator

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from kuntur.classad import AdText
    from kuntur.submit.disk import Disk
    from kuntur.submit.settings import Finding, Settings

_MACROS = {"cluster": "ClusterId", "clusterid": "ClusterId", "process": "ProcId", "procid": "ProcId"}
_RETRY_CLAUSES = ("NumJobCompletions > JobMaxRetries", "ExitCode =?= 0", "ExitCode =?= JobSuccessExitCode")
# What is read besides a rule's context, by the attribute that the rule sets.
_ALSO_READ = {
    "TransferInput": ("TransferInput", "ContainerImageFullPath", *PHASES.values()),
    "WantTransferPluginMethods": ("ContainerImageFullPath",),
    "Environment": ("Environment", "EnvDelim"),
    "AccountingGroup": ("Owner",),
    "JobMaterializeLimit": ("JobMaterializeMaxIdle", "JobMaterializeLimit"),
    "JobMaterializeMaxIdle": ("JobMaterializeMaxIdle", "JobMaterializeLimit"),
}
_MAX_RESULTS_KEPT = 1000


class CommandEdit:
    """Touches no file, so the schedd can apply it to each job. `cwd` and `knobs` are the submitter's."""

    def __init__(self, commands: Mapping[str, str], cwd: str, knobs: Mapping[str, str]) -> None:
        self._rules = {name: rule_for(name) for name in commands}
        self._values = commands
        self._given = {BY_NAME[key].name if key in BY_NAME else key for key in map(str.lower, commands)}
        self._cwd = cwd
        # The sizes that `kuntur why` advises have no unit.
        self._knobs = {name: value for name, value in knobs.items() if name != "SUBMIT_REQUEST_MISSING_UNITS"}
        self._results: dict[tuple[str | None, ...], AdText] = {}
        rules = self._rules.values()
        self.attributes = list(dict.fromkeys(name for rule in rules for name in rule.attributes))
        self._context = {name for rule in rules for name in rule.context} - self._given | {"universe"}
        reads = {BY_NAME[name].attribute for name in self._context} | self._attributes_of_macros()
        reads.update(*(rule.attributes[1:] for rule in rules))
        reads.update(*(_ALSO_READ.get(name, ()) for name in self.attributes))
        if any(shapes_requirements(name.lower()) for name in self.attributes):
            reads |= {"Requirements", "GridResource"}
        self.reads = sorted(reads)  # jobs that agree on these get the same changes

    def changes_for(self, ad: ClassAd) -> AdText:
        """Raises KunturError for a value that is faulty, or would have no effect on this job."""
        key = tuple(map(ad.text, self.reads))
        if key not in self._results:
            if len(self._results) >= _MAX_RESULTS_KEPT:
                del self._results[next(iter(self._results))]
            job = self._draft(ad, None)
            changes = self._changes(job, ad)
            for finding in job.context.findings.sorted():
                if finding.name.lower() in map(str.lower, self._values):
                    raise finding
            self._results[key] = changes
        return self._results[key]

    def review_files(self, ad: ClassAd, disk: Disk) -> list[Finding]:
        """What submission would say of the files that the commands name, for this job."""
        job = self._draft(ad, disk)
        self._changes(job, ad)
        if not self._given.isdisjoint(("input", "transfer_input_files", "container_image")):
            files.set_sizes(job)
        names = set(map(str.lower, self._values))
        return [finding for finding in job.context.findings.sorted() if finding.name.lower() in names]

    def _attributes_of_macros(self) -> set[str]:
        attributes = set()
        for name, value in self._values.items():
            if not value.strip():
                raise KunturError(
                    f"{name} has no value", remedy="To clear an attribute, set it to undefined."
                )
            used = macro_names(value) - {"dollar"}
            attributes |= {_MACROS[macro] for macro in used & _MACROS.keys()}
            is_for_shell = name.lower() == "shell" or any(map(is_shell, value.split()))
            if used - _MACROS.keys() and not (is_for_shell and all(map(str.isidentifier, used))):
                raise KunturError(
                    f"{name} = {shorten(value)} has a macro that a queued job no longer knows",
                    remedy="Only $(Cluster) and $(Process) are known. For a plain $, write $(DOLLAR).",
                )
        return attributes

    def _draft(self, ad: ClassAd, disk: Disk | None) -> Draft:
        settings: Settings = {
            macro: Setting(macro, ad.text(attribute) or "0") for macro, attribute in _MACROS.items()
        }
        for name in self._context:
            if value := self._own_value(name, ad):
                settings[name] = Setting(name, value.replace("$", "$(DOLLAR)"))
        if resource := ad.get_str("GridResource", ""):
            settings["grid_resource"] = Setting("grid_resource", resource)
        settings |= {name.lower(): Setting(name, value) for name, value in self._values.items()}
        context = Context(self._cwd, ad.get_str("Owner", ""), {}, self._knobs, Options(), disk)
        return Draft(settings, Setting("", ""), context)

    def _own_value(self, command: str, ad: ClassAd) -> str:
        """The value of the command that would give the job what it has."""
        attribute = BY_NAME[command].attribute
        if command == "container_image":
            return ad.get_str("ContainerImageFullPath", "")
        if command == "transfer_input_files":
            image = ad.get_str("ContainerImageFullPath", "").rstrip("/")
            return ",".join(name for name in split_list(ad.get_str(attribute, "")) if name != image)
        if command == "require_gpus":
            return " && ".join(_operands(ad.text(attribute), "&&", but=GPU_CLAUSES, old=True))
        if command in ("retry_until", "on_exit_remove"):
            return self._own_exit_condition(command, ad)
        if command == "when_to_transfer_output" and ad.get_str(attribute, "") == "ON_EXIT":
            return ""  # the default, which contradicts nothing
        if command == "should_transfer_files" and "when_to_transfer_output" in self._given:
            return ad.get_str(attribute, "").replace("IF_NEEDED", "")  # ON_EXIT_OR_EVICT makes it YES
        expression = ad.lookup(attribute)
        if expression is None or expression.text == "undefined":
            return ""
        return expression.literal if isinstance(expression.literal, str) else expression.old_text

    def _own_exit_condition(self, command: str, ad: ClassAd) -> str:
        """The ad does not say which of the two commands gave a clause, so all count as on_exit_remove."""
        has_retries = ad.text("JobMaxRetries") not in (None, "undefined")
        own = _operands(
            ad.text("OnExitRemove"), "||", but=_RETRY_CLAUSES if has_retries else ("true",), old=True
        )
        if own and has_retries and not self._given.isdisjoint(("retry_until", "on_exit_remove")):
            raise KunturError(
                f"this job's retries already end when {shorten(' || '.join(own))}",
                remedy="To change that, set the attribute OnExitRemove.",
            )
        return " || ".join(own) if command == "on_exit_remove" else ""

    def _changes(self, job: Draft, ad: ClassAd) -> AdText:
        changes: AdText = {}
        for rule in self._rules.values():
            job.ad = {}
            for step in rule.steps:
                step(job)
            for name in rule.attributes:
                if name in job.ad or name == rule.attributes[0] or name in ad:
                    changes[name] = job.ad.get(name, "undefined")
        if "Environment" in changes:
            variables = job_environment(ad) | job_environment(ClassAd(changes))
            changes["Environment"] = quote(join_environment(variables))
        if "transfer_input_files" in self._given:
            changes["TransferInput"] = _with_phase_programs(changes, ad)
        limits = ("JobMaterializeLimit", "JobMaterializeMaxIdle")
        if any(name in changes for name in limits) and not any(name in ad for name in limits):
            raise KunturError(
                "only a cluster that was submitted with max_idle or max_materialize has such a limit",
                remedy="Submit the jobs again with it.",
            )
        return changes | _requirements_after(changes, ad, job)


def _with_phase_programs(changes: AdText, ad: ClassAd) -> str:
    """A set-up or clean-up program stays among the inputs, where submission put it."""
    commands = [split_arguments(ad.get_str(attribute, "")) for attribute in PHASES.values()]
    programs = {os.path.basename(words[0]) for words in commands if words}
    kept = [
        name for name in split_list(ad.get_str("TransferInput", "")) if os.path.basename(name) in programs
    ]
    return quote(",".join(dict.fromkeys([*split_list(ClassAd(changes).get_str("TransferInput", "")), *kept])))


def _requirements_after(changes: AdText, ad: ClassAd, job: Draft) -> AdText:
    """The clauses that submission generates follow the changes. All others stay."""
    if not any(shapes_requirements(name.lower()) for name in changes):
        return {}

    def generated(texts: AdText) -> list[str]:
        attributes = {name.lower(): (name, text) for name, text in texts.items()}
        return _operands(Requirements(job, attributes).source, "&&", but=("true",))

    texts = ad.texts()
    before, after = generated(texts), generated(texts | changes)
    present = _operands(ad.text("Requirements"), "&&")
    clauses = [clause for clause in present if clause in after or clause not in before]
    clauses += [clause for clause in after if clause not in before and clause not in present]
    return {} if clauses == present else {"Requirements": " && ".join(clauses) or "true"}


def _operands(
    source: str | None, operator: str, *, but: tuple[str, ...] = (), old: bool = False
) -> list[str]:
    """The parts of an expression that `operator` joins, in a form that it can join again."""
    if not source or source == "undefined":
        return []
    node = parse(source).node
    is_chain = isinstance(node, nodes.Chain) and node.operators[0] == operator
    texts = [tree_text(child, old) for child in (node.children if is_chain else [node])]
    loose = ("?", "||") if operator == "&&" else ("?",)
    return [f"({text})" if has_loose_operator(text, loose) else text for text in texts if text not in but]

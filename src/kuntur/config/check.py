"""Find the settings of a configuration that will not do what their author meant."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from typing import NamedTuple

from kuntur.config.detected import DETECTED_NAMES
from kuntur.config.knobs import Knob, all_knobs, area_knobs, default_of, find_knob
from kuntur.config.knobs.foreign import FOREIGN, INTERNAL, UNSUPPORTED, foreign_kind
from kuntur.config.macros import Expansion, FunctionError, MacroError, macro_names
from kuntur.config.settings import DEFAULT, ENVIRONMENT, Config, Setting
from kuntur.errors import KunturError

MALFORMED, MISSPELT, UNKNOWN, WARNING = "malformed", "misspelt", "unknown", "warning"

# Both cost milliseconds each, and after this many the reader has enough to do.
_MAX_SUGGESTIONS = 100
_MAX_MACRO_ERRORS = 3
_SUBSYSTEMS = (
    "master collector negotiator schedd startd starter shadow submit tool dagman "
    "gridmanager job_router defrag credd shared_port my"
)
_SLOT_PREFIX = re.compile(r"^slot(_type_)?\d+_")
# These hold programs of their own, whose references are expanded for each job.
_EXPANDED_LATER = ("job_transform_", "submit_template_", "job_router_")


class Finding(NamedTuple):
    """`kind` is malformed, misspelt, unknown, unsupported, warning, or internal, which is harmless."""

    kind: str
    name: str
    cause: str
    remedy: str | None
    file: str | None
    line: int | None

    def __str__(self) -> str:
        return str(KunturError(self.cause, file=self.file, line=self.line, remedy=self.remedy))


def check_config(config: Config) -> list[Finding]:
    """The findings, in the order that their settings were read."""
    return list(dict.fromkeys(_Check(config).findings()))


class _Check:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._settings = [setting for setting in config.settings.values() if setting.file != DEFAULT]
        self._used = set(config.used_while_reading)
        self._macro_errors: dict[str, KunturError] = {}
        self._suggestions = 0
        self._prefixes = {*_SUBSYSTEMS.split(), (config.local_name or "").lower()}
        known = [*FOREIGN, *(knob[0] for knob in all_knobs())]
        self._spellings = {name.lower(): name for name in known if "*" not in name}
        for setting in self._settings:
            self._note_uses(setting)

    def _lookup(self, name: str) -> str | None:
        self._used.add(name)
        return self._config.raw(name)

    def _note_uses(self, setting: Setting) -> None:
        key, bare = setting.name.lower(), _bare(setting)
        try:
            self._used |= macro_names(setting.raw)
            if bare.startswith(_EXPANDED_LATER) or len(self._macro_errors) >= _MAX_MACRO_ERRORS:
                return
            value = Expansion(self._lookup, self._config.environ, key).run(setting.raw)
        except MacroError as error:
            # A user's macro may be meant for a submit file, where its functions have their arguments.
            if find_knob(bare) or not isinstance(error, FunctionError):
                self._macro_errors[key] = error
            return
        if bare.endswith(("_attrs", "_exprs")):
            self._used.update(word.removeprefix("+") for word in value.lower().replace(",", " ").split())
        elif bare == "daemon_list":
            self._prefixes.update(value.lower().replace(",", " ").split())

    def findings(self) -> Iterator[Finding]:
        for warning in self._config.warnings:
            yield Finding(WARNING, "", warning.cause, warning.remedy, warning.file, warning.line)
        for setting in self._settings:
            if problem := self._problem(setting):
                kind, cause, remedy = problem
                yield Finding(kind, setting.name, cause, remedy, setting.file, setting.line or None)

    def _problem(self, setting: Setting) -> tuple[str, str, str | None] | None:
        key, bare = setting.name.lower(), _bare(setting)
        if error := self._macro_errors.get(key):
            return MALFORMED, f"{setting.name}: {error.cause}", error.remedy
        prefix = key.partition(".")[0]
        knob = find_knob(bare) or _policy_of_one_slot(bare)
        if knob and bare != key and prefix not in self._prefixes and key not in self._used:
            near = get_close_matches(prefix, self._prefixes, 1)
            remedy = f"Did you mean {near[0].upper()}.{bare.upper()}?" if near else "Remove the prefix."
            return (
                MISSPELT if near else UNKNOWN,
                f"{setting.name}: no daemon is named {prefix.upper()}",
                remedy,
            )
        if knob:
            return self._bad_value(setting, knob)
        kind = foreign_kind(bare)
        if kind == INTERNAL:
            # A template's author cannot take the advice.
            cause = f"{setting.name} only tunes HTCondor's insides, and has no effect"
            return None if setting.template else (INTERNAL, cause, "It can be removed.")
        if kind == UNSUPPORTED:
            origin = f" (from `use {setting.template.partition('+')[0]}`)" if setting.template else ""
            return UNSUPPORTED, f"Kuntur does not support {setting.name}{origin}", "It has no effect."
        return _typing_slip(setting) if self._is_macro(setting) else self._unknown(setting)

    def _is_macro(self, setting: Setting) -> bool:
        bare = _bare(setting)
        names = {setting.name.lower(), bare, _SLOT_PREFIX.sub("", bare)}
        return bool(setting.template or bare in DETECTED_NAMES or default_of(bare) or names & self._used)

    def _unknown(self, setting: Setting) -> tuple[str, str, str | None] | None:
        self._suggestions += 1
        if self._suggestions <= _MAX_SUGGESTIONS:
            for near in get_close_matches(_bare(setting), self._spellings, 1, 0.8):
                return MISSPELT, f"{setting.name} is not a knob", f"Did you mean {self._spellings[near]}?"
        if setting.file == ENVIRONMENT:
            # A job's environment is full of these, such as _CONDOR_SCRATCH_DIR.
            return None
        return (
            UNKNOWN,
            f"{setting.name} is not a knob, and nothing refers to it",
            "Remove it, or, to publish it as an attribute, list it in STARTD_ATTRS or SUBMIT_ATTRS.",
        )

    def _bad_value(self, setting: Setting, knob: Knob) -> tuple[str, str, str | None] | None:
        config = self._config
        if _bare(setting).startswith(_EXPANDED_LATER) or len(self._macro_errors) >= _MAX_MACRO_ERRORS:
            return None
        readers: dict[str, Callable[[str], object]] = {
            "int": config.get_int,
            "float": config.get_float,
            "size": config.get_size,
            "bool": config.get_bool,
            "expr": config.get_expr,
        }
        try:
            if config.get(setting.name) and knob[1] in readers:
                readers[knob[1]](setting.name)
        except KunturError as error:
            return MALFORMED, error.cause, error.remedy
        return _typing_slip(setting)


def _policy_of_one_slot(name: str) -> Knob | None:
    """The knob behind a name such as SLOT2_START."""
    knob = find_knob(_SLOT_PREFIX.sub("", name))
    return knob if knob and knob[1] == "expr" and knob in area_knobs("startd") else None


def _typing_slip(setting: Setting) -> tuple[str, str, str | None] | None:
    if re.search(r"[ \t]#", re.sub(r'"[^"]*"', "", setting.raw)):
        return WARNING, f"the value of {setting.name} includes its # comment", "Move that to its own line."
    if re.search("[\u201c\u201d\u2018\u2019]", setting.raw):
        return WARNING, f"the value of {setting.name} has curly quotes", "Use straight ones."
    return None


def _bare(setting: Setting) -> str:
    """The lower-case name, without a subsystem's prefix. The name of a group may hold dots of its own."""
    key = setting.name.lower()
    prefix, _, rest = key.partition(".")
    if prefix not in _SUBSYSTEMS.split() and (find_knob(prefix) or foreign_kind(prefix)):
        return key
    return key if not rest else rest if find_knob(rest) else key.rpartition(".")[2]

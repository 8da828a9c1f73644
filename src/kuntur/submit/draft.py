"""A job's ad in the making, with typed access to the commands that shape it."""

from __future__ import annotations

from kuntur.classad import ParseError, parse, quote
from kuntur.config.knobs.submit import KNOBS
from kuntur.config.macros import expand
from kuntur.errors import KunturError
from kuntur.submit import values
from kuntur.submit.commands import BY_NAME
from kuntur.submit.settings import Setting, shorten
from kuntur.submit.shells import SHELL_PREFIX
from kuntur.submit.spelling import syntax_remedy
from kuntur.submit.templates import make_template

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    from kuntur.classad import AdText
    from kuntur.submit.context import Context
    from kuntur.submit.settings import Settings
    from kuntur.submit.templates import Template

    T = TypeVar("T")

_BLANKS = " \t\n"
_KNOB_DEFAULTS = {name: default for name, _, default, _ in KNOBS}


class Draft:
    """Commands are asked for by their name in the table; any other setting by its key.

    Reading anything that can differ from job to job raises `varied`. That is how a recipe learns which steps
    to repeat, so a step must get all that it depends on from here.
    """

    __slots__ = ("_constants", "_found", "_templates", "ad", "context", "queue_line", "settings", "varied")

    def __init__(self, settings: Settings, queue_line: Setting, context: Context) -> None:
        self.settings = settings
        self.queue_line = queue_line  # blamed for what no one line causes
        self.context = context
        self.ad: AdText = {}
        self.varied = False
        self._constants: dict[str, str] = {}
        self._found: dict[str, Setting] = {}
        self._templates: dict[str, Template | None] = {}

    def lookup(self, key: str) -> str | None:
        setting = self.settings.get(key)
        if setting is None:
            return None
        setting.used = True
        if setting.varies:
            self.varied = True
        return setting.value

    def setting(self, name: str) -> Setting | None:
        """The line that gives a command, under any of its names."""
        if name not in self._found:
            keys = BY_NAME[name].keys if name in BY_NAME else [name]
            given = [self.settings[key] for key in keys if key in self.settings]
            if not given:
                return None
            self._found[name] = given[0]
        return self._found[name]

    def text(self, name: str) -> str:
        """A command's expanded value; empty if it is not given."""
        text = self._constants.get(name)
        if text is not None:
            return text
        if template := self._templates.get(name):
            self.varied = True
            if "$" not in (text := template[0].format(*template[1])):
                return text.strip(_BLANKS)
        return self._expand(name)

    def _expand(self, name: str) -> str:
        setting = self.setting(name)
        if setting is None:
            self._constants[name] = ""
            return ""
        setting.used = True
        earlier, self.varied = self.varied, setting.varies
        text = self._expanded(setting, for_shell=name == "shell")
        if not self.varied:
            self._constants[name] = text
            self.varied = earlier
        elif name not in self._templates:
            self._templates[name] = make_template(setting, self.settings, for_shell=name == "shell")
        return text

    def text_for_shell(self, name: str) -> str:
        """As `text`, with each $(word) that is no macro left as it stands."""
        setting = self.setting(name)
        return self._expanded(setting, for_shell=True) if setting else ""

    def _expanded(self, setting: Setting, *, for_shell: bool) -> str:
        context, lookup = self.context, self._lookup_for_shell if for_shell else self.lookup
        try:
            text = expand(
                setting.value, lookup, environ=context.environ, cwd=context.cwd, keep_undefined=for_shell
            )
        except KunturError as error:
            raise setting.error(error.cause, error.remedy) from None
        return text.strip(_BLANKS)

    def _lookup_for_shell(self, key: str) -> str | None:
        value = self.lookup(key)
        return self.lookup(SHELL_PREFIX + key) or value

    def read(self, name: str, reader: Callable[[str], T | None], kind: str, remedy: str) -> T | None:
        """A command's value as `reader` gives it; None if the command is not given."""
        if not (text := self.text(name)):
            return None
        if (value := reader(text)) is None:
            raise self.bad_value(name, f"is not {kind}", syntax_remedy(text) or remedy)
        return value

    def flag(self, name: str, default: bool = False) -> bool:
        if self._constants.get(name) == "":
            return default
        value = self.read(name, values.truth, "true or false", "Write true or false.")
        return default if value is None else value

    def integer(self, name: str) -> int | None:
        return self.read(name, values.whole_number, "a whole number", "Write one, without a unit or quotes.")

    def choice(self, name: str, choices: dict[str, T], default: str) -> T:
        """The meaning of the command's word, or of `default` (which may come from a knob)."""
        text = self.text(name) or default
        word = text.strip('"').lower()
        if word not in choices:
            remedy = syntax_remedy(text) or f"Write one of: {', '.join(choices)}."
            raise self.error(name, f"{name} = {shorten(text)} is not known", remedy)
        return choices[word]

    def expression(self, name: str, remedy: str = "") -> str:
        """A command's value as source in the new ClassAd syntax; empty if it is not given."""
        text = self.text(name)
        try:
            return normalize(text)
        except ParseError as error:
            remedy = (
                syntax_remedy(text)
                or remedy
                or "Compare with ==, close each (, and put strings in double quotes."
            )
            raise self.bad_value(name, f"is not a ClassAd expression: {error.cause}", remedy) from None

    def knob_expression(self, knob: str) -> str:
        text = self.context.knobs.get(knob, "")
        if text == _KNOB_DEFAULTS.get(knob):
            return text  # known to be sound, so an ordinary submission need not load the parser
        try:
            return normalize(text)
        except ParseError as error:
            raise KunturError(
                f"the knob {knob} = {shorten(text)} is not a ClassAd expression: {error.cause}",
                remedy=f"Find where it is set with: condor_config_val -v {knob}",
            ) from None

    def converted(self, name: str, convert: Callable[[str], T]) -> T:
        """`convert` of the command's value; an error that it raises is placed at the command's line."""
        text = self.text(name)
        try:
            return convert(text)
        except KunturError as error:
            raise self.error(
                name, f"{name} = {shorten(text)}: {shorten(error.cause)}", error.remedy
            ) from None

    def error(self, name: str, cause: str, remedy: str | None) -> KunturError:
        return (self.setting(name) or self.queue_line).error(cause, remedy)

    def bad_value(self, name: str, complaint: str, remedy: str) -> KunturError:
        setting = self.setting(name) or self.queue_line
        return setting.error(f"{setting.name} = {shorten(self.text(name))} {complaint}", remedy)

    def warn(self, name: str, cause: str, remedy: str | None = None, kind: str = "suspect") -> None:
        self.context.findings.add(kind, self.setting(name) or self.queue_line, cause, remedy)


def normalize(text: str) -> str:
    if not text or (values.is_digits(text) and (text[0] != "0" or text == "0")):
        return text
    if text[0] == '"' and text == quote(text[1:-1]):
        return text
    return parse(text, old=True).text


def boolean(value: bool) -> str:
    return "true" if value else "false"

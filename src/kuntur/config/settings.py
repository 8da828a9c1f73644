"""A loaded configuration: settings over defaults, seen as one subsystem sees them."""

from __future__ import annotations

from kuntur.config.detected import DETECTED, DETECTED_NAMES
from kuntur.config.knobs import default_names, default_of
from kuntur.config.macros import Expansion, MacroError, Verbatim, substitute_self
from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from kuntur.classad import Expr

DEFAULT, DETECTED_ORIGIN, ENVIRONMENT, OVERRIDE = "<Default>", "<Detected>", "<Environment>", "<Override>"
_MAX_CACHED = 4096
_MAX_APPENDED = 1 << 30


class Setting:
    """One name's unexpanded value, and where it came from. `file` may be a word such as <Default>."""

    __slots__ = ("file", "last_line", "line", "name", "raw", "template")

    def __init__(
        self, name: str, raw: str, file: str, line: int = 0, last_line: int = 0, template: str | None = None
    ) -> None:
        self.name = name
        self.raw = raw
        self.file = file
        self.line = line
        self.last_line = last_line
        self.template = template


class Config:
    def __init__(
        self, subsystem: str = "TOOL", environ: Mapping[str, str] | None = None, local_name: str | None = None
    ) -> None:
        self.subsystem: str = subsystem.upper()
        self.local_name: str | None = local_name
        self.environ: Mapping[str, str] = {} if environ is None else environ
        self.personal = False
        self.root_folder: str = ""
        self.files: list[str] = []  # in the order read
        self.warnings: list[KunturError] = []
        self.settings: dict[str, Setting] = {}  # by lower-case name, in the order last set
        self.used_while_reading: set[str] = set()
        prefixes = [f"{subsystem}.{local_name}.", f"{local_name}."] if local_name else []
        self.prefixes = [prefix.lower() for prefix in (*prefixes, f"{subsystem}.", "")]
        self._values: dict[str, str | None] = {}
        self._detected: dict[str, Setting] = {}
        self._detecting: list[str] = []
        self._appended = 0

    @classmethod
    def from_text(cls, text: str, subsystem: str = "TOOL") -> Config:
        """The defaults and `text`, with no other file and no environment."""
        from kuntur.config.loading import read_into

        config = cls(subsystem)
        read_into(config, text, "<text>")
        return config

    def overlay(self, values: Mapping[str, object]) -> Config:
        """A copy in which `values` hold, even over settings that carry this subsystem's prefix."""
        copy = Config(self.subsystem, self.environ, self.local_name)
        copy.personal, copy.root_folder = self.personal, self.root_folder
        copy.files, copy.warnings = self.files, self.warnings
        copy.used_while_reading = self.used_while_reading
        copy.settings = dict(self.settings)
        for name, value in values.items():
            raw = substitute_self(str(value), (name.lower(),), self.raw(name))
            for prefix in self.prefixes:
                copy.settings.pop(prefix + name.lower(), None)
            copy.assign(Setting(name, raw, OVERRIDE))
        return copy

    def assign(self, setting: Setting) -> None:
        key = setting.name.lower()
        if "$(" in setting.raw:
            # For the schedd, $(K) inside SCHEDD.K is a reference to itself too.
            for name in (key.removeprefix(prefix) for prefix in self.prefixes if key.startswith(prefix)):
                if f"$({name}" in setting.raw.lower():
                    previous = self.settings.get(key) or self.settings.get(name) or self.default(name)
                    setting.raw = substitute_self(setting.raw, (name,), previous.raw if previous else None)
                    self._appended += len(setting.raw)
            if self._appended > _MAX_APPENDED:
                raise MacroError(
                    f"adding to values has copied more than 1 GiB, through {setting.name} -> {setting.name}",
                    remedy="Write a long list as one value.",
                )
        if replaced := self.settings.pop(key, None):
            setting.name = replaced.name
        self.settings[key] = setting
        self._values.clear()
        self._detected.clear()

    def find(self, name: str) -> Setting | None:
        """The setting or default that gives `name` its value."""
        key = name.lower()
        for prefix in self.prefixes:
            if setting := self.settings.get(prefix + key):
                return setting
        return self.default(key)

    def default(self, name: str) -> Setting | None:
        key = name.lower()
        if spelled := DETECTED_NAMES.get(key):
            return self._detected.get(key) or self._detect(spelled)
        default = default_of(key)
        return Setting(*default, DEFAULT) if default else None

    def _detect(self, name: str) -> Setting:
        if name in self._detecting:
            raise MacroError(
                f"macros refer to each other in a loop: {' -> '.join([*self._detecting, name])}, "
                f"through a knob from which {name} is worked out",
                remedy="Give that knob a literal value.",
            )
        self._detecting.append(name)
        try:
            value = DETECTED[name][1](self)
        finally:
            self._detecting.pop()
        text = str(value).lower() if isinstance(value, bool) else str(value)
        setting = self._detected[name.lower()] = Setting(name, Verbatim(text), DETECTED_ORIGIN)
        return setting

    def raw(self, name: str) -> str | None:
        setting = self.find(name)
        return setting.raw if setting else None

    def expand(self, text: str) -> str:
        return Expansion(self.raw, self.environ).run(text)

    def expanded(self, setting: Setting) -> str:
        """A setting's value with its references replaced, and its blanks kept."""
        if "$" not in setting.raw or isinstance(setting.raw, Verbatim):
            return setting.raw
        try:
            return Expansion(self.raw, self.environ, setting.name.lower()).run(setting.raw)
        except MacroError as error:
            if error.file is None:
                error.cause = f"{setting.name}: {error.cause}"
                error.file, error.line = setting.file, setting.line or None
            raise

    def get(self, name: str) -> str | None:
        """The expanded value, or None if it is unset or empty."""
        if name not in self._values:
            setting = self.find(name)
            value = self.expanded(setting).strip() if setting else None
            if value is None and len(self._values) >= _MAX_CACHED:
                return None
            self._values[name] = value or None
        return self._values[name]

    def require(self, name: str) -> str:
        value = self.get(name)
        if value is None:
            raise self.error(name, f"{name} has no value", "Set it in the configuration.")
        return value

    def get_int(self, name: str, default: int | None = None) -> int:
        text = self._text(name, default)
        if text is None:
            return default or 0
        if text.isascii() and text.isdigit() and len(text) < 19:
            return int(text)
        number = self._number(name, text, "an integer")
        if not -(2**63) <= number < 2**63:
            raise self.error(name, f"{name} = {text} does not fit in an integer", "Give a smaller number.")
        return int(number)

    def get_float(self, name: str, default: float | None = None) -> float:
        text = self._text(name, default)
        if text is None:
            return default or 0.0
        if text.isascii() and text.replace(".", "", 1).isdigit():
            return float(text)
        return float(self._number(name, text, "a number"))

    def get_size(self, name: str, default: int | None = None) -> int:
        """A number of bytes, which may end in K, M, G or T, with or without B."""
        number = (self._text(name, default) or "").lower().removesuffix("b").removesuffix("i")
        power = "kmgt".find(number[-1:] or "?") + 1
        digits = (number[:-1] if power else number).strip()
        if digits.replace(".", "", 1).isdecimal() and len(digits) < 19:
            return int(float(digits) * (1 << 10 * power))
        return self.get_int(name, default)

    def get_bool(self, name: str, default: bool | None = None) -> bool:
        text = self._text(name, default)
        if text is None:
            return bool(default)
        if text.lower() in ("true", "t", "yes", "1"):
            return True
        if text.lower() in ("false", "f", "no", "0"):
            return False
        return self._number(name, text, "true or false") != 0

    def _text(self, name: str, default: object) -> str | None:
        """As in HTCondor, an emptied number or switch goes back to its built-in default."""
        text = self.get(name)
        if text is not None or default is not None:
            return text
        built_in = self.default(name)
        return (built_in and self.expanded(built_in).strip()) or self.require(name)

    def _number(self, name: str, text: str, kind: str) -> float:
        from kuntur.classad import parse

        try:
            value = parse(text, old=True).evaluate()
        except KunturError:
            value = text
        if isinstance(value, int | float):
            return value
        raise self.error(
            name,
            f"{name} = {text[:200]} is not {kind}",
            _comment_remedy(text) or f"Give {kind}, or a ClassAd expression with that value.",
        )

    def get_list(self, name: str) -> list[str]:
        """The words of a list, which commas or blanks separate."""
        return (self.get(name) or "").replace(",", " ").split()

    def get_expr(self, name: str) -> Expr | None:
        text = self.get(name)
        if text is None:
            return None
        from kuntur.classad import parse

        try:
            return parse(text, old=True)
        except KunturError as error:
            raise self.error(
                name,
                f"{name} is not a valid expression: {error.cause}",
                _comment_remedy(text) or error.remedy or f"`condor_config_val {name}` shows it expanded.",
            ) from error

    def names(self, prefix: str = "") -> list[str]:
        """The names that are set or have a default, as spelled, without this subsystem's prefix."""
        found = {name.lower(): name for name in default_names()}
        for key, setting in self.settings.items():
            own = next(own for own in self.prefixes if key.startswith(own))
            found[key[len(own) :]] = setting.name[len(own) :]
        return [found[key] for key in sorted(found) if key.startswith(prefix.lower())]

    def source(self, name: str) -> tuple[str, int] | None:
        """The file and line that set `name`, if a file did."""
        setting = self.find(name)
        return (setting.file, setting.line) if setting and setting.line else None

    def is_set(self, name: str) -> bool:
        """Whether `name` was set, even to nothing, and is not left to its default."""
        setting = self.find(name)
        return setting is not None and setting.file not in (DEFAULT, DETECTED_ORIGIN)

    def error(self, name: str, cause: str, remedy: str | None = None) -> KunturError:
        """An error about the knob `name`, placed where it was set."""
        setting = self.find(name)
        if setting is None or not self.is_set(name):
            return KunturError(cause, remedy=remedy)
        return KunturError(cause, file=setting.file, line=setting.line or None, remedy=remedy)


def _comment_remedy(text: str) -> str | None:
    return "A # after a value is part of it: put comments on lines of their own." if "#" in text else None

"""The lines of a description that set something, and the remarks made about them."""

from __future__ import annotations

from kuntur.errors import KunturError

MAX_FINDINGS = 200


class Setting:
    """One `name = value`, unexpanded. Those that a queue statement sets get a new value for each job."""

    __slots__ = ("file", "line", "name", "used", "value", "varies")

    def __init__(
        self, name: str, value: str, file: str | None = None, line: int | None = None, *, varies: bool = False
    ) -> None:
        self.name = name
        self.value = value
        self.file = file  # None for the variables that Kuntur provides
        self.line = line
        self.varies = varies or "random" in value.lower()  # $RANDOM_CHOICE(), or random() inside $INT()
        self.used = False

    def error(self, cause: str, remedy: str | None = None) -> KunturError:
        return KunturError(cause, file=self.file, line=self.line, remedy=remedy)


Settings = dict[str, Setting]  # by `key_of` their names


def key_of(name: str) -> str:
    """`+Attr` and `MY.Attr` are one setting."""
    return ("my." + name[1:] if name.startswith("+") else name).lower()


class Finding(KunturError):
    """A remark on a description. Its kind is unknown, misspelt, unsupported, suspect, shared or error."""

    def __init__(
        self, kind: str, name: str, cause: str, file: str | None, line: int | None, remedy: str | None = None
    ) -> None:
        super().__init__(cause, file=file, line=line, remedy=remedy)
        self.kind = kind
        self.name = name


class Findings:
    """Remarks, at most one of a kind for each line, however many jobs the line makes."""

    __slots__ = ("_by_place",)

    def __init__(self) -> None:
        self._by_place: dict[tuple[object, ...], Finding] = {}

    def add(self, kind: str, setting: Setting, cause: str, remedy: str | None = None) -> None:
        place = (kind, setting.file, setting.line, setting.name)
        if place not in self._by_place and len(self._by_place) < MAX_FINDINGS:
            self._by_place[place] = Finding(kind, setting.name, cause, setting.file, setting.line, remedy)

    def sorted(self) -> list[Finding]:
        return sorted(self._by_place.values(), key=lambda finding: (finding.file or "", finding.line or 0))


def shorten(text: str) -> str:
    """A user's value, as long as a message can bear."""
    return text if len(text) <= 200 else text[:200] + "..."

"""The table of the knobs that Kuntur acts on, one module for each area."""

from __future__ import annotations

# Name, type, default and one line of help. A `*` in a name stands for any text.
Knob = tuple[str, str, str | None, str]

TYPES = ("string", "path", "int", "float", "size", "bool", "list", "expr")
AREAS = {
    "core": "Files, hosts and configuration",
    "master": "The master and all daemons",
    "wire": "Network and security",
    "cedar": "HTCondor's own clients",
    "negotiator": "The negotiator",
    "schedd": "The schedd",
    "startd": "The startd",
    "starter": "The starter",
    "isolation": "Accounts and isolation",
    "transfer": "File transfer",
    "submit": "Submitting",
    "dagman": "Workflows",
    "engines": "Other engines: Slurm, HTCondor, glideins and the annex",
    "federation": "Flocking, forwarding and routing",
    "tools": "Commands",
}

_exact: dict[str, Knob] = {}
_families: list[Knob] = []
_constants: dict[str, tuple[str, str]] = {}


def area_knobs(area: str) -> tuple[Knob, ...]:
    knobs: tuple[Knob, ...] = __import__(f"{__name__}.{area}", fromlist=["KNOBS"]).KNOBS
    return knobs


def _table() -> dict[str, Knob]:
    if not _exact:
        from kuntur.config.knobs.core import CONSTANTS

        _constants.update({name.lower(): (name, value) for name, value in CONSTANTS.items()})
        knobs = [knob for area in AREAS for knob in area_knobs(area)]
        # The longest pattern is the most specific.
        _families[:] = sorted((knob for knob in knobs if "*" in knob[0]), key=lambda knob: -len(knob[0]))
        _exact.update({knob[0].lower(): knob for knob in knobs if "*" not in knob[0]})
    return _exact


def all_knobs() -> list[Knob]:
    return [*_table().values(), *_families]


def in_family(name: str, pattern: str) -> bool:
    """Whether `name` fits `pattern`, in which each `*` stands for one character or more."""
    first, *middle, last = pattern.split("*")
    if not (name.startswith(first) and name.endswith(last)):
        return False
    position = len(first)
    for piece in middle:
        position = name.find(piece, position + 1)
        if position < 0:
            return False
        position += len(piece)
    return position < len(name) - len(last)


def find_knob(name: str) -> Knob | None:
    name = name.lower()
    return _table().get(name) or next((knob for knob in _families if in_family(name, knob[0].lower())), None)


def default_of(name: str) -> tuple[str, str] | None:
    """The spelling and the default of a lower-case name."""
    if knob := _table().get(name):
        return None if knob[2] is None else (knob[0], knob[2])
    if name in _constants:
        return _constants[name]
    if any(knob[2] is not None and in_family(name, knob[0].lower()) for knob in _families):
        knob = find_knob(name)
        if knob and knob[2] is not None:
            return name.upper(), knob[2]
    return None


def default_names() -> list[str]:
    names = [knob[0] for knob in _table().values() if knob[2] is not None]
    return names + [name for name, _ in _constants.values()]

"""How the configuration divides a machine's resources among its slots."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from fractions import Fraction

from kuntur.classad import AdText, parse
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.jobs.resources import STANDARD, Share

MAX_SLOTS = 10_000

_BY_INITIAL = {"c": "Cpus", "m": "Memory", "r": "Memory", "d": "Disk", "s": "Swap", "v": "Swap"}
_SYNTAX = "Write shares as in: cpus=2, memory=25%, disk=1/4, gpus=auto"

Want = int | Fraction | None  # so much, such a part of the whole, or an equal part of what is left


@dataclass(frozen=True, slots=True)
class Inventory:
    """All that the slots share, and the properties of named units by (resource, unit)."""

    total: Share
    properties: dict[tuple[str, str], AdText] = field(default_factory=dict)
    facts: AdText = field(default_factory=dict)  # for every slot's ad


@dataclass(frozen=True, slots=True)
class SlotPlan:
    number: int
    type_number: int
    partitionable: bool
    share: Share


@dataclass(frozen=True, slots=True)
class Layout:
    inventory: Inventory
    slots: tuple[SlotPlan, ...]
    warnings: tuple[str, ...] = field(default=(), compare=False)


@dataclass(frozen=True, slots=True)
class _SlotType:
    number: int
    count: int
    partitionable: bool
    wants: dict[str, Want]
    knob: str  # the one to blame


def plan_layout(config: Config, inventory: Inventory) -> Layout:
    total = inventory.total
    types = _slot_types(config, list(total.amounts))
    if sum(kind.count for kind in types) > MAX_SLOTS:
        raise config.error(types[-1].knob, f"a machine has at most {MAX_SLOTS} slots", "Ask for fewer.")
    amounts = {name: _divide(config, types, name, whole) for name, whole in total.amounts.items()}
    unassigned = {name: iter(units) for name, units in total.units.items()}
    slots: list[SlotPlan] = []
    for kind in types:
        for _ in range(kind.count):
            own = {name: each[len(slots)] for name, each in amounts.items()}
            units = {name: [next(rest) for _ in range(own[name])] for name, rest in unassigned.items()}
            slots.append(SlotPlan(len(slots) + 1, kind.number, kind.partitionable, Share(own, units)))
    swappers = [kind.knob for kind in types if "Swap" in kind.wants]
    warnings = tuple(f"{knob} gives a share of swap, which has no effect" for knob in swappers)
    return Layout(inventory, tuple(slots), warnings)


def _slot_types(config: Config, resources: list[str]) -> list[_SlotType]:
    types = []
    suffixes = (name[len("NUM_SLOTS_TYPE_") :] for name in config.names("NUM_SLOTS_TYPE_"))
    for number in sorted(int(suffix) for suffix in suffixes if suffix.isdecimal()):
        if (count := config.get_int(f"NUM_SLOTS_TYPE_{number}", 0)) > 0:
            knob = f"SLOT_TYPE_{number}"
            partitionable = config.get_bool(f"{knob}_PARTITIONABLE", False)
            blamed = knob if config.get(knob) else f"NUM_SLOTS_TYPE_{number}"
            types.append(_SlotType(number, count, partitionable, _wants(config, knob, resources), blamed))
    if types:
        return types
    count = config.get_int("NUM_SLOTS", 0)
    return [_SlotType(0, max(count, 1), count <= 0, dict.fromkeys(resources), "NUM_SLOTS")]


def _wants(config: Config, knob: str, resources: list[str]) -> dict[str, Want]:
    spelled = {name.lower(): name for name in resources}
    wants: dict[str, Want] = {}
    otherwise: Want = None
    text = re.sub(r"\s+(?=[A-Za-z]\w*\s*=)", ",", config.get(knob) or "")
    for item in filter(None, map(str.strip, re.split(r"[,\n]", text))):
        word, equals, value = (part.strip() for part in item.rpartition("="))
        if ":" in item:
            raise config.error(
                knob, f"{knob}: choosing units by a constraint, as in {item!r}, is not supported"
            )
        want = _want(config, knob, value)
        if not equals and isinstance(want, int):
            raise config.error(knob, f"{knob}: {item!r} does not say of which resource", _SYNTAX)
        if not equals:
            otherwise = want
        elif name := spelled.get(word.lower()) or _standard_name(word.lower()):
            wants[name] = want
        else:
            remedy = f"Define it with MACHINE_RESOURCE_{word}, or name one of: {', '.join(resources)}."
            raise config.error(knob, f"{knob}: this machine has no resource {word!r}", remedy)
    return dict.fromkeys(resources, otherwise) | wants


def _standard_name(word: str) -> str | None:
    names = ("cpus", "cores", "memory", "ram", "disk", "swap", "virtualmemory")
    return _BY_INITIAL[word[0]] if word and any(name.startswith(word) for name in names) else None


def _want(config: Config, knob: str, text: str) -> Want:
    if text.lower() == "auto":
        return None
    if part := re.fullmatch(r"(\d{1,9}(?:\.\d{0,9})?)\s*(?:%|/\s*([1-9]\d{0,8}))", text):
        return Fraction(part[1]) / int(part[2] or 100)
    try:
        value = parse(text, old=True).evaluate()
    except KunturError:
        value = text
    if isinstance(value, int | float) and 0 <= value < 2**63:
        return int(value)
    raise config.error(knob, f"{knob}: {text!r} is not an amount, a fraction or a percentage", _SYNTAX)


def _divide(config: Config, types: list[_SlotType], resource: str, whole: int) -> list[int]:
    """How much of a resource each slot gets."""
    wants = [kind.wants[resource] for kind in types]
    fixed = [
        None if want is None else int(want * whole) if isinstance(want, Fraction) else want for want in wants
    ]
    left = whole - sum(kind.count * (amount or 0) for kind, amount in zip(types, fixed, strict=True))
    sharers = sum(kind.count for kind, amount in zip(types, fixed, strict=True) if amount is None)
    amounts = [max(left, 0) // sharers if amount is None else amount for amount in fixed]
    knob = {"Cpus": "NUM_CPUS"}.get(resource, resource.upper()) if resource in STANDARD else None
    remedy = f"Ask for less, or raise {knob or f'MACHINE_RESOURCE_{resource}'}."
    if left < 0:
        culprit = next(kind for kind, amount in zip(types[::-1], fixed[::-1], strict=True) if amount)
        cause = f"the slots need {whole - left} of {resource}, and the machine has {whole}"
        raise config.error(culprit.knob, cause, remedy)
    for kind, amount in zip(types, amounts, strict=True):
        if amount == 0 and resource in ("Cpus", "Memory"):
            cause = f"{kind.knob} leaves a slot no {resource}; the machine has {whole} in all"
            raise config.error(kind.knob, cause, remedy)
    each = [amount for kind, amount in zip(types, amounts, strict=True) for _ in range(kind.count)]
    if resource not in STANDARD:
        # Units that do not divide evenly go to the first slots, so that none is lost to rounding.
        exact = [
            Fraction(left, sharers) if want is None else want * whole if isinstance(want, Fraction) else want
            for kind, want in zip(types, wants, strict=True)
            for _ in range(kind.count)
        ]
        rounded_down = [index for index, amount in enumerate(each) if amount < exact[index]]
        for index in rounded_down[: min(int(sum(exact)), whole) - sum(each)]:
            each[index] += 1
    return each

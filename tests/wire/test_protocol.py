"""Builds that share a protocol number share their messages. `make protocol` records those of a new number."""

import pkgutil
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import msgspec
from msgspec import inspect

import kuntur
from kuntur.errors import KunturError
from kuntur.wire.address import PROTOCOL
from kuntur.wire.messages.base import Message, Record, Request
from kuntur.wire.operations import OPERATIONS

RECORDED = Path(__file__).with_name(f"protocol-{PROTOCOL}.txt")
REMEDY = "Raise PROTOCOL in src/kuntur/wire/address.py, and run: make protocol"


def descendants(base):
    for kind in base.__subclasses__():
        if kind.__module__.startswith("kuntur."):
            yield kind
        yield from descendants(kind)


def spell(kind, lines):
    """A type as it travels. Each structure that it contains gets a line of its own in `lines`."""
    if isinstance(kind, tuple):
        return ", ".join(spell(part, lines) for part in kind)
    if not isinstance(kind, inspect.Type):
        return repr(kind)
    if isinstance(kind, inspect.EnumType):
        return f"Enum({', '.join(repr(member.value) for member in kind.cls)})"
    if hasattr(kind, "fields"):
        name = kind.cls.__name__
        if kind.cls not in lines:
            lines[kind.cls] = ""  # it may contain itself
            form = "array" if getattr(kind, "array_like", True) else "map"
            fields = "; ".join(spell_field(field, lines) for field in kind.fields)
            lines[kind.cls] = f"{name}: {form}, tag {getattr(kind, 'tag', None)}: {fields}".strip()
        return name
    details = (getattr(kind, name) for name in kind.__struct_fields__)
    inside = spell(tuple(detail for detail in details if detail is not None), lines)
    return type(kind).__name__.removesuffix("Type") + (f"({inside})" if inside else "")


def spell_field(field, lines):
    """A field at its default is left out of a message, so both sides must agree on defaults too."""
    text = f"{field.encode_name} {spell(field.type, lines)}"
    if field.required:
        return text
    default = field.default_factory() if field.default is inspect.NODEFAULT else field.default
    return f"{text} = {msgspec.json.encode(default).decode()}"


def describe(kinds):
    lines = {}
    for kind in kinds:
        spell(inspect.type_info(kind), lines)
    return sorted(lines.values())


def protocol():
    for module in pkgutil.walk_packages(kuntur.__path__, "kuntur."):
        if not module.name.endswith("__main__"):
            with suppress(KunturError, ModuleNotFoundError):  # it needs an optional package
                import_module(module.name)
    kinds = {kind for base in (Message, Record, Request) for kind in descendants(base)}
    return [*describe(kinds), *(f"operation {name}" for name in sorted(OPERATIONS))]


def test_no_message_changes_unless_the_protocol_number_does():
    assert RECORDED.exists(), "run: make protocol"
    assert protocol() == RECORDED.read_text().splitlines(), REMEDY


def test_a_new_field_a_new_type_and_a_new_default_are_all_changes():
    def versions(*fields):
        inner = [msgspec.defstruct("Inner", each, bases=(Record,)) for each in fields]
        return [msgspec.defstruct("Outer", [("parts", list[kind])], bases=(Record,)) for kind in inner]

    same, *others = versions(
        [("a", int, 0)], [("a", int, 0)], [("a", int, 1)], [("a", float, 0)], [("a", int, 0), ("b", str, "")]
    )
    assert [describe([other]) == describe([same]) for other in others] == [True, False, False, False]


if __name__ == "__main__":
    if RECORDED.exists():
        raise SystemExit(f"Protocol {PROTOCOL} is recorded already. {REMEDY}")
    for earlier in RECORDED.parent.glob("protocol-*.txt"):
        earlier.unlink()
    RECORDED.write_text("\n".join(protocol()) + "\n")

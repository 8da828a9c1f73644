"""Values of the right type that no sound peer would send."""

from enum import Enum
from math import inf, nan

import msgspec

INTEGERS = (0, -1, 1, 2**31, 2**63 - 1, 2**64 - 1, -(2**63))
FLOATS = (0.0, -1.0, 1e308, -1e308, nan, inf, -inf)
TEXTS = ("", "\0", "\n", "@", "a.b@c via d", "1.0", "9" * 5000, "ñ" * 3, "[::", "a:99999", "../..", "²")
EXPRESSIONS = (
    *("", "(((", '"open', "undefined", "error", "true", '"text"', '""', "-1", "0", "1.5", "{1}", "[a=1]"),
    *("9223372036854775807", "-9223372036854775807", "1e308", 'real("NaN")', 'real("INF")', "time()"),
    *('"\\377"', '"\\000"', "Memory + Cpus", "TARGET.X"),
)


def spoil(value, random):
    """A copy with one part changed."""
    if isinstance(value, msgspec.Struct) and value.__struct_fields__:
        name = random.choice(value.__struct_fields__)
        return msgspec.structs.replace(value, **{name: spoil(getattr(value, name), random)})
    if isinstance(value, dict) and value:
        key, choice = random.choice([*value]), random.random()
        rest = {name: each for name, each in value.items() if name != key}
        if choice < 0.2:
            return random.choice((rest, {}, rest | {spoil(key, random): value[key]}))
        is_ad = isinstance(value[key], str)
        return value | {key: random.choice(EXPRESSIONS) if is_ad else spoil(value[key], random)}
    if isinstance(value, list | tuple) and value:
        items, place = [*value], random.randrange(len(value))
        if isinstance(value, list) and random.random() < 0.2:
            return random.choice(([], value * 2))
        items[place] = spoil(items[place], random)
        return items
    if isinstance(value, Enum):
        return random.choice([*type(value)])
    odd = {bool: (True, False), int: INTEGERS, float: FLOATS, str: TEXTS, bytes: (b"", b"\xff" * 200)}
    return random.choice((*odd.get(type(value), (value,)), None))

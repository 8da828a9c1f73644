"""The maps behind userMap(). They come from the configuration, and are read when first used."""

from __future__ import annotations

from kuntur.classad.limits import GaveUp
from kuntur.classad.values import from_bytes, to_bytes
from kuntur.errors import KunturError
from kuntur.privileged import privileged
from kuntur.textfile import read_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Protocol

    class Settings(Protocol):
        @property
        def subsystem(self) -> str: ...
        def get(self, name: str, /) -> str | None: ...


_LINE = (
    r'(?m)^[ \t]*([^#\s]\S*)[ \t]+(?:/((?:\\.|[^/\n])*+)/(\w*)|"([^"\n]*)"|(\S+))[ \t]+(?:"([^"\n]*)"|(\S+))'
)


class UserMap:
    """Lines of `method key result`, where a key is a name or a /pattern/. The first line that fits wins."""

    def __init__(self, text: str) -> None:
        import re

        self._names: dict[tuple[str, str], tuple[int, str]] = {}
        self._patterns: list[tuple[int, str, str, str, str]] = []
        for order, line in enumerate(re.finditer(_LINE, text)):
            method, result = line[1].lower(), line[7] or line[6]
            if line[2] is None:
                self._names.setdefault((method, line[5] or line[4]), (order, result))
            else:
                self._patterns.append((order, method, line[2], line[3], result))

    def look_up(self, method: str, user: str) -> str | None:
        named = self._names.get((method, user))
        for order, line_method, source, options, result in self._patterns:
            if named and named[0] < order:
                break
            if line_method == method and (filled := _substituted(source, options, user, result)) is not None:
                return filled
        return named[1] if named else None


def _substituted(source: str, options: str, user: str, result: str) -> str | None:
    from kuntur.classad import pcre

    pattern = pcre.compile_pattern(source, options)
    match = pcre.search(pattern, to_bytes(user)) if pattern else None
    pieces = pcre.fill(to_bytes(result), match) if match else None
    return None if pieces is None else from_bytes(b"".join(pieces))


_settings: Settings | None = None
_maps: dict[str, UserMap] = {}


def use_config(config: Settings | None) -> None:
    """Take the maps from this configuration from now on, reading their files afresh."""
    global _settings
    _settings = config
    _maps.clear()


@privileged("map")
def _read(path: str) -> str:
    return read_text(path)


def look_up(name: str, user: str) -> str | None:
    """The user's entry in the map `name`, or in `name.method`."""
    name, _, method = name.lower().partition(".")
    if name not in _maps:
        if _settings is None:
            return None
        listed = _settings.get(f"{_settings.subsystem}_CLASSAD_USER_MAP_NAMES") or ""
        if name not in listed.lower().replace(",", " ").split():
            return None
        try:
            path = _settings.get(f"CLASSAD_USER_MAPFILE_{name}")
            _maps[name] = UserMap(
                _read(path) if path else _settings.get(f"CLASSAD_USER_MAPDATA_{name}") or ""
            )
        except KunturError as error:
            # A map that cannot be read must not pass for one that lists nobody.
            raise GaveUp from error
    return _maps[name].look_up(method or "*", user)

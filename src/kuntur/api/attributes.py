"""An ad as a Python mapping."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from kuntur.classad import ERROR, UNDEFINED, AbsTime, ClassAd, RelTime, Value


class Attributes(Mapping[str, Any]):
    """Names are in any case. Values are evaluated, and one that is undefined or an error is None."""

    def __init__(self, ad: ClassAd) -> None:
        self._ad = ad

    def __getitem__(self, name: str) -> Any:
        if name not in self._ad:
            raise KeyError(name)
        return _plain(self._ad.evaluate(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self._ad.names())

    def __len__(self) -> int:
        return len(self._ad.names())

    def __repr__(self) -> str:
        return f"<{self.get('MyType', 'ad')} {self.get('Name', '')}>"


def _plain(value: Value) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, ClassAd):
        return dict(Attributes(value))
    if isinstance(value, AbsTime | RelTime):
        return value.seconds
    return None if value is UNDEFINED or value is ERROR else value

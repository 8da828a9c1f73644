"""Marking the functions that a daemon which has given up root has its root helper perform.

Everywhere else they are plain calls. Commands import this, so it stays light.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, ParamSpec, TypeVar

    Arguments = ParamSpec("Arguments")
    Result = TypeVar("Result")

# By full name: the function, what kind of thing its first argument names, and whether it opens a file.
FUNCTIONS: dict[str, tuple[Callable[..., Any], str, bool]] = {}

_helper: Callable[[str, tuple[Any, ...], dict[str, Any]], Any] | None = None


def privileged(
    kind: str, *, opens: bool = False
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """`kuntur.daemon.root_helper` says which things of each kind a daemon may name."""

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        name = f"{function.__module__}.{function.__name__}"
        FUNCTIONS[name] = function, kind, opens

        def call(*values: Arguments.args, **named: Arguments.kwargs) -> Result:
            result: Result = _helper(name, values, named) if _helper else function(*values, **named)
            return result

        return call

    return decorate


def use_helper(helper: Callable[[str, tuple[Any, ...], dict[str, Any]], Any]) -> None:
    global _helper
    _helper = helper


def starting_uid() -> int:
    """Of whoever started this process, though it may have given up root since."""
    return 0 if _helper else os.getuid()


@privileged("read")
def exists(path: str) -> bool:
    return os.path.exists(path)

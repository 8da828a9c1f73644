"""$(pwd) and $(HOME) where no shell fills them in: left empty, they would turn $(pwd)/tmp into /tmp."""

from __future__ import annotations

from contextlib import suppress

from kuntur.config.macros import macro_names
from kuntur.errors import KunturError
from kuntur.submit.commands import BY_NAME
from kuntur.submit.settings import key_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from kuntur.submit.settings import Setting, Settings

_REMEDIES = {
    "pwd": "Give a relative path or a full one, or use it in a `shell` command.",
    "home": "Write $ENV(HOME) for your home folder.",
}
_MAY_HOLD_A_SCRIPT = ("shell", "arguments", "setup_command", "cleanup_command")


def refuse_shell_folders(
    settings: Settings, variables: list[str], may_run_a_shell: Callable[[], bool]
) -> None:
    items = set(map(key_of, variables))
    with_macros = {key: each for key, each in settings.items() if "$(" in each.value and key not in items}
    for name, remedy in _REMEDIES.items():
        if name in settings or name in items or not any(_has(each, name) for each in with_macros.values()):
            continue
        skipped = _MAY_HOLD_A_SCRIPT if may_run_a_shell() else ()
        # A command that is nothing else is merely left out, as `initialdir = $(pwd)` may well be.
        commands = [
            key
            for key, each in with_macros.items()
            if key in BY_NAME and BY_NAME[key].name not in skipped and each.value.lower() != f"$({name})"
        ]
        for setting in _reached_from(commands, with_macros):
            if _has(setting, name):
                cause = f"$({name}) is not a macro, and no shell fills it in here, so it would be empty"
                raise setting.error(cause, remedy)


def _reached_from(keys: list[str], settings: Settings) -> Iterator[Setting]:
    unseen = dict(settings)
    while keys:
        if setting := unseen.pop(keys.pop(), None):
            yield setting
            with suppress(KunturError):  # expanding it says what is wrong
                keys += macro_names(setting.value)


def _has(setting: Setting, name: str) -> bool:
    """$$(Home) is an attribute of the machine."""
    return f"$({name})" in setting.value.lower().replace("$$(", "")

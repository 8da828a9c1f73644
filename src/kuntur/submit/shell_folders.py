"""$(pwd) and $(HOME) where no shell fills them in. As undefined macros, they would turn $(pwd)/tmp into /tmp."""

from __future__ import annotations

from kuntur.config.macros import macro_names
from kuntur.errors import KunturError
from kuntur.submit.commands import BY_NAME
from kuntur.submit.settings import key_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from kuntur.submit.settings import Setting, Settings

_MAY_HOLD_A_SCRIPT = ("shell", "arguments", "setup_command", "cleanup_command")


def refuse_shell_folders(
    settings: Settings, variables: list[str], may_run_a_shell: Callable[[], bool]
) -> None:
    items = set(map(key_of, variables))
    with_macros = {key: each for key, each in settings.items() if "$(" in each.value and key not in items}
    for name in ("pwd", "home"):
        if name in settings or name in items or not any(_has(each, name) for each in with_macros.values()):
            continue
        skipped = _MAY_HOLD_A_SCRIPT if may_run_a_shell() else ()
        pending = [key for key in with_macros if key in BY_NAME and BY_NAME[key].name not in skipped]
        while pending:
            key = pending.pop()
            # A command that is nothing else is merely left out, as `initialdir = $(pwd)` may well be.
            if not (setting := with_macros.pop(key, None)) or (
                key in BY_NAME and setting.value.lower() == f"$({name})"
            ):
                continue
            if _has(setting, name):
                raise setting.error(
                    f"$({name}) is not a macro, and no shell fills it in here, so it would be empty",
                    f"For that folder as it is at submission, write $ENV({name.upper()}).",
                )
            try:
                pending += macro_names(setting.value)
            except KunturError:
                pass  # expanding it says what is wrong


def _has(setting: Setting, name: str) -> bool:
    """$$(Home) is an attribute of the machine."""
    return f"$({name})" in setting.value.lower().replace("$$(", "")

"""Text that a shell will run. In it, a $(word) that is no macro is the shell's own."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

SHELLS = frozenset(("sh", "ash", "bash", "dash", "ksh", "mksh", "zsh", "csh", "tcsh", "fish"))
# After `pwd = $(pwd)/a` with no earlier pwd, the setting of this prefix holds the value that a shell gets.
SHELL_PREFIX = "for_shell."
_FLAGS_WITH_A_VALUE = ("o", "O", "--rcfile", "--init-file")


def is_shell(program: str) -> bool:
    return program.strip("\"'").rpartition("/")[2] in SHELLS


def script_position(words: Sequence[str]) -> int | None:
    """Where a command line such as `env bash -l -c SCRIPT` has its script, if it has one."""
    for start, program in enumerate(words):
        if not is_shell(program):
            continue
        position, takes_script = start + 1, False
        while position < len(words) and (flag := words[position]).startswith(("-", "+")):
            is_long = flag.startswith("--")
            takes_script |= not is_long and "c" in flag
            position += 2 if (flag if is_long else flag[-1]) in _FLAGS_WITH_A_VALUE else 1
        if takes_script:
            return position
    return None

"""kuntur completion"""

from __future__ import annotations

import re
import shlex
from importlib import import_module

from kuntur.cli.command import Arguments
from kuntur.cli.kuntur import SUBCOMMANDS
from kuntur.errors import KunturError

USAGE = """
Usage: kuntur completion bash | zsh | fish

Print a script that completes kuntur's commands and their flags. Save it where your shell looks:

    kuntur completion bash > ~/.local/share/bash-completion/completions/kuntur
    kuntur completion zsh > ~/.kuntur.zsh                 and source that in ~/.zshrc, after compinit
    kuntur completion fish > ~/.config/fish/completions/kuntur.fish
"""
_BASH = """_kuntur() {{
    local word=${{COMP_WORDS[COMP_CWORD]}} choices=
    if [ "$COMP_CWORD" -eq 1 ]; then
        choices="{commands}"
    elif [[ $word == -* ]]; then
        case ${{COMP_WORDS[1]}} in
{cases}
        esac
    fi
    COMPREPLY=($(compgen -W "$choices" -- "$word"))
}}
complete -o default -F _kuntur kuntur"""


def run(arguments: Arguments) -> int:
    if arguments.advance() and arguments.is_flag:
        raise arguments.unknown()
    if arguments.word not in ("bash", "zsh", "fish") or arguments.peek() is not None:
        raise KunturError("name one shell: bash, zsh or fish", remedy="See --help.")
    flags = {name: _flags_of(module) for name, (module, _) in SUBCOMMANDS.items()}
    if arguments.word == "fish":
        for name, (_, summary) in SUBCOMMANDS.items():
            print(f"complete -c kuntur -f -n __fish_use_subcommand -a {name} -d {shlex.quote(summary)}")
            print(
                f"complete -c kuntur -n '__fish_seen_subcommand_from {name}'",
                *map("-l {}".format, flags[name]),
            )
        return 0
    if arguments.word == "zsh":
        print("autoload -U +X bashcompinit && bashcompinit")
    cases = [f'{name}) choices="--{" --".join(its)}" ;;' for name, its in flags.items()]
    print(_BASH.format(commands=" ".join(SUBCOMMANDS), cases="\n".join(" " * 12 + case for case in cases)))
    return 0


def _flags_of(module: str) -> list[str]:
    """Those in its synopsis, and those that open a line of its help."""
    synopsis, _, rest = import_module(f"kuntur.cli.{module}").USAGE.strip().partition("\n\n")
    listed = re.findall(r"^ +(-[^\n]*?)(?:  |$)", rest, re.MULTILINE)
    return sorted({"help", *re.findall(r"--([a-z][a-z-]*)", " ".join([synopsis, *listed]))})

"""The reference page of submit commands."""

from __future__ import annotations

from kuntur.submit.commands import COMMANDS, Command

_INTRODUCTION = """# Submit commands

Letter case does not count. Further names in a row are aliases or siblings, and a `*` stands for any text.
The language around these commands is in [Submitting jobs](../submitting.md).
"""
_NOTES = {
    False: "Each draws a warning, unless it is set to its default.\n\n",
    None: "These are accepted without a warning, since Kuntur has no need of them.\n\n",
    True: "",
}


def _code(text: str) -> str:
    return f"`{text}`" if text else ""


def _row(command: Command) -> str:
    names = ", ".join(map(_code, command.names))
    cells = (names, command.type, _code(command.default), _code(command.attribute), command.help)
    return f"| {' | '.join(cells)} |\n"


def reference() -> str:
    page, section = _INTRODUCTION, ""
    for command in COMMANDS:
        if command.section != section:
            section = command.section
            page += f"\n## {section}\n\n{_NOTES[command.acted_on]}"
            page += "| Command | Type | Default | Attribute | Meaning |\n|---|---|---|---|---|\n"
        page += _row(command)
    return page

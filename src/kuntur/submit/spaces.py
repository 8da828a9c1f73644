"""No-break spaces that are typed or pasted into a command's value.

They part words and entries as blanks do. In quotes, inside a file's name, or from an item, they are data.
"""

from __future__ import annotations

import re

from kuntur.config.lines import with_plain_spaces
from kuntur.submit.commands import BY_NAME
from kuntur.textfile import ODD_SPACES

_OF_WORDS = ("getenv", "concurrency_limits", "grid_resource", "job_machine_attrs", "batch_extra_submit_args")
_OF_ENTRIES = ("transfer_output_remaps", "transfer_plugins", "transfer_checkpoint_files")
_BESIDE_A_SEPARATOR = re.compile(f"[{ODD_SPACES}]+ *(?=[,;=])|(?<=[,;=]) *[{ODD_SPACES}]+")


def part_words(key: str, value: str) -> str:
    command = BY_NAME.get(key)
    if command is None:
        return value
    if command.name == "shell":
        return with_plain_spaces(value)
    is_old_environment = command.name == "environment" and not value.startswith('"')
    if command.name in _OF_WORDS or (command.type == "words" and not is_old_environment):
        return with_plain_spaces(value, quotes="'")
    if is_old_environment:
        return re.sub(f"; *[{ODD_SPACES}]+", "; ", value)
    if command.name in _OF_ENTRIES or command.type in ("list", "cron"):
        return _BESIDE_A_SEPARATOR.sub(" ", value)
    return value

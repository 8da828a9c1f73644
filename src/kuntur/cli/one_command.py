"""One command line as a job, which runs in this folder and prints to this terminal."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from typing import Self

from kuntur.classad import quote
from kuntur.cli import hang_up
from kuntur.cli.command import warn
from kuntur.cli.relay import Relay
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.jobs.words import join_arguments
from kuntur.submit.description import Description
from kuntur.submit.whole_environment import with_environment


class OneCommand:
    def __init__(self, words: list[str]) -> None:
        if not words:
            raise KunturError("no command follows --", remedy="For example: kuntur run -- echo hello")
        if (program := shutil.which(words[0])) is None:
            raise KunturError(f"{words[0]}: no such command", remedy="Check its name, its run bit and PATH.")
        self._program, self._arguments = os.path.abspath(program), words[1:]

    def __enter__(self) -> Self:
        self._folder = tempfile.mkdtemp(prefix="kuntur-run-")
        self._outputs = {
            name: Relay(open(os.path.join(self._folder, name), "w+b"), stream, f"standard {name}")  # noqa: SIM115
            for name, stream in (("output", sys.stdout), ("error", sys.stderr))
        }
        return self

    def __exit__(self, *_: object) -> None:
        for relay in self._outputs.values():
            relay.file.close()
        if not hang_up.dropped_output:  # else this is the only copy, and the job's ad says where it is
            shutil.rmtree(self._folder, ignore_errors=True)

    def description(self, config: Config, appends: list[str]) -> Description:
        lines = [f"{name} = {_literal(relay.file.name)}" for name, relay in self._outputs.items()]
        lines += ["should_transfer_files = NO", "transfer_executable = false"]
        lines += [f"executable = {_literal(self._program)}", "queue"]
        appends, warning = with_environment(config, appends, "kuntur run getenv=NAME,PREFIX_* -- COMMAND")
        if warning:
            warn(warning)
        return Description.from_text("\n".join(lines), config, name="the command", appends=appends)

    def attributes(self) -> dict[str, str]:
        """Set directly, since a submit file cannot hold some arguments, such as one with a line end."""
        return {"Arguments": quote(join_arguments(self._arguments).replace("$$(", "$$(DOLLARDOLLAR)("))}

    def relay_output(self, *, is_last: bool = False) -> None:
        for relay in self._outputs.values():
            relay.copy(is_last=is_last)


def _literal(path: str) -> str:
    if "\n" in path:
        raise KunturError(f"{path!r} has a line end in its name", remedy="Rename it.")
    return path.replace("$", "$(DOLLAR)")

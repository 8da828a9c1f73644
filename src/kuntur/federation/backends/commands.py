"""Calling another batch system's commands: never through a shell, and never without a time limit."""

from __future__ import annotations

import os
import pwd
import subprocess
from collections.abc import Mapping
from typing import NamedTuple

from kuntur.classad import ClassAd
from kuntur.errors import KunturError
from kuntur.federation.backends.interface import Unavailable
from kuntur.jobs.words import split_arguments

COMMAND_SECONDS = 90.0
COMPLAINT_CHARACTERS = 1000


class Result(NamedTuple):
    output: str
    complaint: str  # empty if the command succeeded


class Commands:
    def __init__(self, folder: str, knob: str, variables: Mapping[str, str]) -> None:
        """`folder` holds the commands, as `knob` says; if it is empty, PATH is searched."""
        self._folder, self._knob = folder, knob
        self._variables = {"PATH": os.environ.get("PATH", os.defpath), **variables}

    def attempt(self, name: str, *words: str, folder: str = "/") -> Result:
        user = pwd.getpwuid(os.getuid())
        try:
            done = subprocess.run(
                [os.path.join(self._folder, name), *words],
                env={"HOME": user.pw_dir, "USER": user.pw_name, "LOGNAME": user.pw_name} | self._variables,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=COMMAND_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise Unavailable(f"{name} gave no answer in {COMMAND_SECONDS:g} s") from None
        except OSError as error:
            raise Unavailable(
                f"cannot run {name}: {error.strerror}", remedy=f"Set {self._knob} to the folder that has it."
            ) from error
        except ValueError as error:
            raise KunturError(f"cannot run {name}: {error}") from error
        if done.returncode == 0:
            return Result(done.stdout, "")
        said = " ".join((done.stderr or done.stdout).split())[:COMPLAINT_CHARACTERS]
        return Result(done.stdout, said or f"{name} exited with status {done.returncode}")

    def run(self, name: str, *words: str) -> str:
        """For a command whose failure is never a job's own fault."""
        output, complaint = self.attempt(name, *words)
        if complaint:
            raise Unavailable(complaint)
        return output


def extra_arguments(job: ClassAd) -> list[str]:
    return split_arguments(job.get_str("BatchExtraSubmitArgs", ""))

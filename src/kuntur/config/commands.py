"""Configuration text that a command prints."""

from __future__ import annotations

import os
import selectors
import shlex
import signal
import subprocess
import time
from collections.abc import Mapping
from typing import IO

from kuntur.config.lines import with_plain_spaces
from kuntur.errors import KunturError, describe_exit
from kuntur.textfile import decode, read_text

MAX_SECONDS = 60
MAX_OUTPUT_BYTES = 16 << 20


class NoSuchCommand(KunturError):
    pass


def command_output(
    command: str, environ: Mapping[str, str] | None, cwd: str | None, seconds: float = MAX_SECONDS
) -> str:
    """What `command` prints. It is split into words and run with no shell."""
    try:
        words = shlex.split(with_plain_spaces(command))
        if not words:
            raise ValueError("it is empty")
        process = subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, env=environ, cwd=cwd, process_group=0
        )
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise (NoSuchCommand if isinstance(error, FileNotFoundError) else KunturError)(
            f"cannot run the command `{command}`: {cause}", remedy="Check its name, quotes and permissions."
        ) from error
    deadline = time.monotonic() + seconds
    with process:
        assert process.stdout
        try:
            output = _read(process.stdout, command, deadline)
            status = process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            raise KunturError(
                f"the command `{command}` ran past the limit of {seconds:g} seconds",
                remedy="Run it beforehand, and include the file that it writes.",
            ) from None
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
    if status:
        ending = describe_exit(status)
        raise KunturError(f"the command `{command}` {ending}", remedy="Run it by hand to see why.")
    return decode(output, command)


def _read(pipe: IO[bytes], command: str, deadline: float) -> bytes:
    output = bytearray()
    with selectors.PollSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        while len(output) <= MAX_OUTPUT_BYTES:
            left = deadline - time.monotonic()
            if left <= 0 or not selector.select(left):
                raise subprocess.TimeoutExpired(command, left)
            if not (chunk := os.read(pipe.fileno(), 1 << 16)):
                return bytes(output)
            output += chunk
    raise KunturError(
        f"the command `{command}` printed more than the limit of {MAX_OUTPUT_BYTES >> 20} MiB",
        remedy="Run it by hand to see why.",
    )


def cached_output(command: str, cache: str, environ: Mapping[str, str] | None, cwd: str | None) -> str:
    """The text of the file `cache`, which the command's output fills if it is absent or empty."""
    if os.path.exists(cache) and (text := read_text(cache)):
        return text
    text = command_output(command, environ, cwd)
    partial = f"{cache}.{os.getpid()}.partial"
    try:
        with open(partial, "x", encoding="utf-8", errors="surrogateescape") as file:
            file.write(text)
        os.replace(partial, cache)
    except OSError as error:
        raise KunturError(
            f"cannot write {cache}: {error.strerror}", remedy="Name a file in a folder that you can write."
        ) from error
    return text

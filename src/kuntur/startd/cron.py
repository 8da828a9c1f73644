"""STARTD_CRON: an administrator's probes, whose output becomes attributes of the slots."""

from __future__ import annotations

import asyncio
import logging
import os
import re
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from kuntur.classad import AdText, ClassAd, quote
from kuntur.config import Config
from kuntur.daemon.tasks import in_background
from kuntur.errors import KunturError
from kuntur.jobs.words import job_environment, split_arguments
from kuntur.startd.probe_output import read_attribute
from kuntur.startd.state import CronOutput

MAX_LINE_BYTES = 64 << 10
MAX_ATTRIBUTES = 1000
SHORTEST_PAUSE_SECONDS = 1.0
MODES = ("periodic", "waitforexit", "oneshot")

log = logging.getLogger("kuntur.startd")


@dataclass(frozen=True, slots=True)
class Probe:
    name: str
    command: tuple[str, ...]
    environment: dict[str, str]
    folder: str | None
    mode: str
    period: float
    prefix: str
    kill: bool
    rerun: bool
    slots: frozenset[int]


def read_probes(config: Config) -> dict[str, Probe]:
    return {name.lower(): _read_probe(config, name) for name in config.get_list("STARTD_CRON_JOBLIST")}


def _read_probe(config: Config, name: str) -> Probe:
    stem = f"STARTD_CRON_{name.upper()}"
    executable = config.get(f"{stem}_EXECUTABLE")
    if executable is None:
        raise config.error(
            "STARTD_CRON_JOBLIST", f"the probe {name} has no program", f"Set {stem}_EXECUTABLE."
        )
    mode = config.get(f"{stem}_MODE") or "Periodic"
    if mode.lower() not in MODES:
        remedy = "Use Periodic, WaitForExit or OneShot."
        raise config.error(f"{stem}_MODE", f"{stem}_MODE = {mode} is not supported", remedy)
    prefix, slots = config.get(f"{stem}_PREFIX") or "", config.get_list(f"{stem}_SLOTS")
    if not re.fullmatch(r"([A-Za-z_][A-Za-z0-9_]*)?", prefix):
        raise config.error(
            f"{stem}_PREFIX", f"{prefix!r} cannot begin an attribute name", "Use letters and digits."
        )
    if not all(slot.isdecimal() for slot in slots):
        raise config.error(
            f"{stem}_SLOTS", f"{stem}_SLOTS is not a list of slot numbers", "Write it as: 1, 2"
        )
    arguments, environment = _words(config, stem)
    return Probe(
        name=name,
        command=(executable, *arguments),
        environment=environment,
        folder=config.get(f"{stem}_CWD"),
        mode=mode.lower(),
        period=_period(config, f"{stem}_PERIOD", required=mode.lower() == "periodic"),
        prefix=prefix,
        kill=config.get_bool(f"{stem}_KILL", False),
        rerun=config.get_bool(f"{stem}_RECONFIG_RERUN", False),
        slots=frozenset(map(int, slots)),
    )


def _words(config: Config, stem: str) -> tuple[list[str], dict[str, str]]:
    """Arguments and environment, each in either quoting of a submit file."""
    knob = f"{stem}_ARGS"
    try:
        text, quoted = _unquoted(config.get(knob) or "")
        arguments = split_arguments(text, v1=not quoted)
        knob = f"{stem}_ENV"
        text, quoted = _unquoted(config.get(knob) or "")
        return arguments, job_environment(ClassAd({"Environment" if quoted else "Env": quote(text)}))
    except KunturError as error:
        raise config.error(knob, f"{knob}: {error.cause}", error.remedy) from error


def _unquoted(text: str) -> tuple[str, bool]:
    quoted = len(text) > 1 and text[0] == text[-1] == '"'
    return text[1:-1].replace('""', '"') if quoted else text, quoted


def _period(config: Config, knob: str, required: bool) -> float:
    text = config.get(knob) or "0"
    found = re.fullmatch(r"(\d{1,9})\s*([smh]?)", text.lower())
    if found is None or (required and int(found[1]) == 0):
        cause = f"{knob} = {text} is not a period" if config.get(knob) else f"{knob} is not set"
        blamed = knob if config.get(knob) else "STARTD_CRON_JOBLIST"
        raise config.error(blamed, cause, "Give one such as 30s, 5m or 1h.")
    return int(found[1]) * {"m": 60, "h": 3600}.get(found[2], 1)


class Cron:
    def __init__(self, publish: Callable[[str, CronOutput | None], None]) -> None:
        self._publish = publish
        self._running: dict[str, tuple[Probe, asyncio.Task[None]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def configure(self, probes: dict[str, Probe]) -> None:
        """A probe that has not changed keeps its rhythm."""
        for key, (probe, task) in list(self._running.items()):
            if probes.get(key) != probe or probe.rerun:
                task.cancel()
                del self._running[key]
            if key not in probes:
                self._publish(key, None)
        for key, probe in probes.items():
            if key not in self._running:
                task = in_background(self._repeat(key, probe))
                self._running[key] = probe, task
                self._tasks.add(task)
                task.add_done_callback(self._tasks.discard)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _repeat(self, key: str, probe: Probe) -> None:
        clock = asyncio.get_running_loop().time
        last_problem = ""
        while True:
            began = clock()
            problem = await self._attempt(key, probe)
            if problem and problem != last_problem:
                log.warning("STARTD_CRON probe %s: %s", probe.name, problem)
            last_problem = problem
            if probe.mode == "oneshot":
                return
            since = began if probe.mode == "periodic" else clock()
            await asyncio.sleep(max(since + probe.period, began + SHORTEST_PAUSE_SECONDS) - clock())

    async def _attempt(self, key: str, probe: Probe) -> str:
        """Run the probe once, and say what went wrong."""
        try:
            process = await asyncio.create_subprocess_exec(
                *probe.command,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.DEVNULL,
                env=os.environ | probe.environment,
                cwd=probe.folder,
                start_new_session=True,
                limit=MAX_LINE_BYTES,
            )
        except OSError as error:
            return f"cannot run {probe.command[0]}: {error.strerror}"
        assert process.stdout is not None
        try:
            async with asyncio.timeout(probe.period if probe.kill and probe.mode == "periodic" else None):
                problem = await self._read(key, probe, process.stdout)
                status = await process.wait()
            return problem or (f"it exited with status {status}" if status else "")
        except TimeoutError:
            return "it outlasted its period, and was killed"
        except ValueError:
            return f"it printed a line of over {MAX_LINE_BYTES} bytes, and was killed"
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)

    async def _read(self, key: str, probe: Probe, output: asyncio.StreamReader) -> str:
        """A line that starts with a dash, or the end of the output, publishes what came before it."""
        attributes: AdText = {}
        problem = ""
        while True:
            line = await output.readline()
            if attributes and (not line or line.startswith(b"-")):
                self._publish(key, CronOutput(attributes, probe.slots))
                attributes = {}
            if not line:
                return problem
            try:
                pair = None if line.startswith(b"-") else read_attribute(line)
            except KunturError as error:
                problem, pair = error.cause, None
            if pair and len(attributes) >= MAX_ATTRIBUTES:
                problem = f"it printed more than {MAX_ATTRIBUTES} attributes; the rest were left out"
            elif pair:
                attributes[probe.prefix + pair[0]] = pair[1]
            await asyncio.sleep(0)  # buffered lines never yield by themselves

"""Running one command of a job to its end: the program, or its set-up or clean-up."""

from __future__ import annotations

import math
import os
from collections.abc import Callable

from kuntur.starter import containers, files, wrapper
from kuntur.starter.chirp import SOCKET_VARIABLE
from kuntur.starter.claim import Claim
from kuntur.starter.environment import job_variables
from kuntur.starter.launch import spawn
from kuntur.starter.meter import FIRST_SAMPLE_SECONDS, Meter
from kuntur.starter.run import Run
from kuntur.starter.watch import steady

LIMIT_AFTER_SECONDS = 0.05  # too short for a command to do harm, and long enough for most trivial ones

Exit = tuple[int | None, int | None]  # the exit code, or else the signal


def supervise(
    run: Run,
    claim: Claim,
    words: list[str],
    captures: tuple[str, str],
    variables: dict[str, str],
    on_start: Callable[[], None] | None = None,
) -> Exit:
    """However this ends, no process is left. Only the program, which has `on_start`, gets the stdin."""
    while run.suspended or steady() >= run.lease_ends:
        claim.watch.wait(run)
    variables = job_variables(run, claim.slot_variables, containers.scratch_inside(run)) | variables
    variables[SOCKET_VARIABLE] = claim.watch.chirp.name
    if in_container := bool(containers.image_of(run)):
        words, variables = containers.wrap(run, words, variables)
    if is_wrapped := bool(run.settings.wrapper and on_start and not run.at_access_point):
        wrapper.check_startable(run)
        words, variables = wrapper.wrap(run, words, variables)
    streams: list[int | None] = []
    try:
        streams.append(files.open_input(run) if on_start else None)
        for attribute in captures:
            streams.append(files.open_capture(run, attribute, in_container or not on_start))
        began = steady()  # a quick program may have ended by the time that spawn returns
        claim.watch.start_process(run, lambda niceness: spawn(run, words, variables, streams, niceness))
    finally:
        for stream in streams:
            if stream is not None:
                os.close(stream)
    try:
        if on_start:
            on_start()
        status = _await_exit(run, claim, began)
        claim.watch.doubt_exit(run)
    finally:
        claim.watch.end_processes(run)
        limit_reached = claim.watch.containment.finish(run)
    if limit_reached:
        raise limit_reached
    if is_wrapped:
        wrapper.check_ended(run)
    if os.WIFSIGNALED(status):
        return None, os.WTERMSIG(status)
    if in_container:
        containers.check_started(run, os.WEXITSTATUS(status), captures[1])
    return os.WEXITSTATUS(status), None


def _await_exit(run: Run, claim: Claim, began: float) -> int:
    settings = run.settings
    last = began
    due = last + min(FIRST_SAMPLE_SECONDS, settings.update_interval, settings.limit_interval)
    limit_due = renice_due = min(due, last + LIMIT_AFTER_SECONDS)
    while run.process_status is None:
        was_suspended = run.suspended
        try:
            claim.watch.wait(run, min(due, limit_due, renice_due))
        finally:
            now = steady()
            run.usage.running_seconds += 0.0 if was_suspended else now - last
            last = now
        if now >= limit_due and run.process_status is None:
            claim.watch.containment.limit(run)
            limit_due = math.inf
        if now >= renice_due and run.process_status is None:
            renice_due = now + claim.watch.placement.renice_session(run)
        if now >= due and run.process_status is None:
            run.meter = run.meter or Meter(run, claim.watch)
            due = run.meter.tick()
    return run.process_status

"""Starting one process of a job, and explaining why it would not start."""

from __future__ import annotations

import errno
import os
import resource
import signal
import subprocess
from collections.abc import Sequence

from kuntur.jobs.codes import HoldCode
from kuntur.jobs.umask import umask_of
from kuntur.starter.run import Failed, Run
from kuntur.starter.scheduling import scheduled_ordinarily
from kuntur.starter.tail import read_part

Streams = Sequence[int | None]  # stdin, stdout and stderr; None is /dev/null

IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
CRLF_REMEDY = "It is a script with Windows (CRLF) line ends. Convert it with dos2unix."

_LIMITS = (("CoreSize", resource.RLIMIT_CORE), ("StackSize", resource.RLIMIT_STACK))
_MACHINES_FAULT = frozenset(
    (errno.EAGAIN, errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.EIO, errno.ETXTBSY)
)
_NULL = os.open(os.devnull, os.O_RDWR)


def spawn(run: Run, words: list[str], variables: dict[str, str], streams: Streams, niceness: int) -> int:
    """Start `words` in a session of its own, in the job's folder and under its account. Return the pid."""
    descriptors = [_NULL if stream is None else stream for stream in streams]
    limits = [(limit, value) for name, limit in _LIMITS if (value := run.job.get_int(name, 0))]
    try:
        with run.account:
            os.chdir(run.folder)
    except OSError as error:
        reason = f"Cannot access initial working directory {run.folder}: {error.strerror}"
        raise Failed("job", reason, HoldCode.NO_INITIAL_FOLDER, error.errno or 0) from None
    try:
        return _start(run, words, variables, descriptors, limits, niceness)
    except OSError as error:
        raise cannot_execute(run, words[0], error.errno or 0) from None
    except ValueError as error:
        reason = f"Failed to execute '{words[0]}': {error} in its name, arguments or environment"
        raise Failed("job", reason, HoldCode.CANNOT_START, errno.EINVAL) from None
    finally:
        os.chdir("/")


def _start(
    run: Run,
    words: list[str],
    variables: dict[str, str],
    descriptors: list[int],
    limits: list[tuple[int, int]],
    niceness: int,
) -> int:
    """Popen uses vfork, which is much the cheaper, unless it has ids to change or a function to call."""

    def adjust() -> None:
        os.nice(niceness)
        for limit, value in limits:
            most = resource.getrlimit(limit)[1]
            fits = value >= 0 and (most == resource.RLIM_INFINITY or value <= most)
            resource.setrlimit(limit, (value if fits else most, most))

    account, umask = run.account, umask_of(run.job)
    with scheduled_ordinarily():
        process = subprocess.Popen(
            words,
            executable=os.path.join(os.curdir, words[0]),  # a bare name is in this folder, not on PATH
            env=variables,
            stdin=descriptors[0],
            stdout=descriptors[1],
            stderr=descriptors[2],
            start_new_session=True,
            umask=-1 if umask is None else umask,
            preexec_fn=adjust if limits or niceness else None,
            user=account.uid if account.foreign else None,
            group=account.gid if account.foreign else None,
            extra_groups=account.groups if account.foreign else None,
        )
    process.returncode = 0  # the starter does the reaping, so Popen must not
    return process.pid


def cannot_execute(run: Run, path: str, number: int) -> Failed:
    reason = f"Failed to execute '{path}': (errno={number}: '{os.strerror(number)}')"
    if cause := _likely_cause(run, path, number):
        reason = f"{reason}. {cause}"
    passing = number in _MACHINES_FAULT
    return Failed("machine" if passing else "job", reason, HoldCode.CANNOT_START, number, passing)


def _likely_cause(run: Run, path: str, number: int) -> str:
    if number == errno.E2BIG:
        return "Its arguments and environment are longer than Linux allows."
    try:
        head = read_part(run, path, 0, 512)[0]
    except OSError:
        return ""
    line = head.partition(b"\n")[0]
    if head.startswith(b"\xef\xbb\xbf#!"):
        return "It has a byte-order mark before its #!. Save it as UTF-8 without one."
    if head.startswith(b"#!") and b"\r" in line:
        return CRLF_REMEDY
    if number == errno.ENOENT and head.startswith(b"#!"):
        interpreter = os.fsdecode(line[2:].strip().partition(b" ")[0])
        return f"Its first line names the interpreter {interpreter}, which this machine does not have."
    if number == errno.ENOENT:
        return "It exists, but the loader that it needs does not. Link it statically, or use a container."
    if number == errno.ENOEXEC:
        return "It was built for another system, or is a script that lacks a first line such as #!/bin/sh."
    if number == errno.EACCES:
        return "Give it its run bit with chmod +x, and see that its file system allows programs."
    return ""


def is_crlf_script(run: Run, path: str) -> bool:
    """Through `#!/usr/bin/env`, such a script does start, and then fails with a puzzling message."""
    try:
        head = read_part(run, path, 0, 256)[0]
    except OSError:
        return False
    return head.startswith(b"#!") and head.partition(b"\n")[0].endswith(b"\r")

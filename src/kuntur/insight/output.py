"""The end of the output that a job has brought back."""

from __future__ import annotations

import os
import pwd
import stat

from kuntur.classad import ClassAd
from kuntur.errors import KunturError
from kuntur.insight.explanation import path_of


def is_own(job: ClassAd) -> bool:
    """Another user's job could name any of our files as its own, so those are never opened."""
    try:
        return job.get_str("Owner") == pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return job.get_str("Owner") == str(os.geteuid())


def end_of_file(job: ClassAd, attribute: str, most: int) -> bytes:
    """The last bytes of the job's Out or Err file."""
    if not (path := path_of(job, attribute)):
        raise KunturError(f"the submit file names no {'output' if attribute == 'Out' else 'error'} file")
    if not is_own(job):
        raise KunturError(f"only {job.get_str('Owner', 'its owner')} is shown this job's files")
    try:
        with open(
            path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK | os.O_NOCTTY)
        ) as file:
            found = os.fstat(file.fileno())
            if not stat.S_ISREG(found.st_mode):
                raise KunturError("it is not a regular file", file=path)
            file.seek(max(found.st_size - most, 0))
            return file.read(most)
    except OSError as error:
        raise KunturError(error.strerror or "it cannot be read", file=path) from error
    except ValueError as error:
        raise KunturError("that is no file's name", file=path) from error

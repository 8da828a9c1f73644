"""condor_tail: the end of a running job's output, from the machine that it runs on."""

from __future__ import annotations

import binascii
import sys
import time

from kuntur.cli.command import Arguments, command
from kuntur.cli.selection import PLACE_USAGE, Place, as_job_id
from kuntur.cli.version import take_common
from kuntur.cli.views.jobs import IDLE, ON_A_SLOT, STATUS_NAMES, status
from kuntur.config import load_config
from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.client.schedd import Schedd

USAGE = f"""
Usage: condor_tail [FLAG]... CLUSTER.PROC [FILE]...

Print the end of a running job's stdout, and of the named files in its scratch folder.

  -f, -follow             go on printing what is added, until the job ends
  -stderr                 its stderr too
  -no-stdout              not its stdout
  -maxbytes N             the last N bytes of each, in place of 1024
  -auto-retry             wait for an idle job to start
{PLACE_USAGE}
"""
MAX_BYTES = 1 << 20
POLL_SECONDS = 1.0


class Options:
    def __init__(self, arguments: Arguments) -> None:
        self.place = Place()
        self.follow = self.wait = False
        self.limit = 1024
        self.files = ["stdout"]
        words = []
        while arguments.advance():
            if not arguments.is_flag:
                words.append(arguments.word)
            elif not (self._take(arguments) or self.place.take(arguments) or take_common(arguments)):
                raise arguments.unknown()
        job = as_job_id(words[0]) if words else None
        if job is None:
            raise KunturError("name the job to look at", remedy="For example: condor_tail 12.0")
        self.job = job if "." in job else f"{job}.0"
        self.files += words[1:]
        if not self.files:
            raise KunturError(
                "-no-stdout leaves nothing to print", remedy="Add -stderr, or the name of a file."
            )

    def _take(self, arguments: Arguments) -> bool:
        if arguments.flag("follow"):
            self.follow = True
        elif arguments.flag("stderr"):
            self.files.append("stderr")
        elif arguments.flag("no-stdout", 2):
            self.files = [name for name in self.files if name != "stdout"]
        elif arguments.flag("auto-retry"):
            self.wait = True
        elif arguments.flag("maxbytes"):
            self.limit = arguments.integer("a number of bytes")
            if not 0 < self.limit <= MAX_BYTES:
                raise KunturError(f"-maxbytes must be from 1 to {MAX_BYTES:,}")
        else:
            return False
        return True


@command(USAGE)
def main(arguments: Arguments) -> int:
    options = Options(arguments)
    schedd, job = options.place.schedd(load_config()), options.job
    while (state := _status(schedd, job)) == IDLE and options.wait:
        time.sleep(POLL_SECONDS)
    if state is None:
        raise KunturError(f"No such job: {job}", remedy=f"If it has ended, see: kuntur why {job}")
    if state not in ON_A_SLOT:
        raise KunturError(
            f"job {job} is not running: it is {STATUS_NAMES.get(state, 'unknown').lower()}",
            remedy="Add -auto-retry to wait for it." if state == IDLE else f"See: kuntur why {job}",
        )
    offsets: dict[str, int | None] = dict.fromkeys(options.files)
    _print_more(schedd, job, offsets, options.limit)
    while options.follow:
        try:
            if not _print_more(schedd, job, offsets, MAX_BYTES):
                time.sleep(POLL_SECONDS)
        except KunturError:
            time.sleep(POLL_SECONDS)  # a run's files go a moment before its status changes
            if _status(schedd, job) in ON_A_SLOT:
                raise
            break
    return 0


def _status(schedd: Schedd, job: str) -> int | None:
    return next(map(status, schedd.jobs(ids=[job], projection=["JobStatus"])), None)


def _print_more(schedd: Schedd, job: str, offsets: dict[str, int | None], limit: int) -> bool:
    """Print each file from its offset, and move that on. False if there was nothing new."""
    printed = 0
    for file, offset in offsets.items():
        reply = schedd.tail(job, file, offset=offset, limit=limit)
        printed += sys.stdout.buffer.write(binascii.a2b_base64(reply["data"]))
        sys.stdout.buffer.flush()
        offsets[file] = reply["offset"]
    return printed > 0

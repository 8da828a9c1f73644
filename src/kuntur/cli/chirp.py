"""condor_chirp: a running job reads and changes its own ad, through its starter."""

from __future__ import annotations

import _socket
import json
import os

from kuntur.cli.command import Arguments, command
from kuntur.errors import KunturError

USAGE = """
Usage: condor_chirp COMMAND, from inside a running job

  get_job_attr NAME                 print an attribute of the job's ad
  set_job_attr NAME VALUE           set one; VALUE is an expression, so quote a string: '"done"'
  ulog MESSAGE                      add a line to the job's event log
  set_job_attr_delayed NAME VALUE   set one with the next report of usage; NAME starts with Chirp
  get_job_attr_delayed NAME         print an attribute as the starter knows it

The first three need `want_io_proxy = true` in the submit file.
"""

_WORDS = {
    "get_job_attr": "NAME",
    "set_job_attr": "NAME VALUE",
    "ulog": "MESSAGE",
    "get_job_attr_delayed": "NAME",
    "set_job_attr_delayed": "NAME VALUE",
}
_UNSUPPORTED = (
    "fetch put remove read write rmdir getdir whoami whoareyou link readlink stat lstat statfs access chmod "
    "chown lchown truncate utime phase"
)
_MAX_BYTES = 65536
_TIMEOUT_SECONDS = 120


@command(USAGE)
def main(arguments: Arguments) -> int:
    if not arguments.advance():
        raise KunturError("condor_chirp needs a command", remedy="See -help.")
    operation, words = arguments.word, arguments.rest()
    if operation in _UNSUPPORTED.split():
        raise KunturError(
            f"Kuntur does not support condor_chirp {operation}",
            remedy="Move files with transfer_input_files, transfer_output_files or stream_output.",
        )
    if operation not in _WORDS:
        raise arguments.unknown()
    if len(words) != len(_WORDS[operation].split()):
        raise KunturError(f"{operation} takes {_WORDS[operation]}", remedy="Quote a value that has spaces.")
    result = _ask_starter([operation, *words])
    if operation.startswith("get_"):
        from kuntur.classad import parse

        print("UNDEFINED" if result is None else parse(str(result)).old_text)
    return 0


def _ask_starter(request: list[str]) -> object:
    name = os.environ.get("_CONDOR_CHIRP_SOCKET")
    if not name:
        raise KunturError("condor_chirp works only inside a job: _CONDOR_CHIRP_SOCKET is not set")
    data = json.dumps(request).encode()
    if len(data) > _MAX_BYTES:
        raise KunturError(f"the request is over {_MAX_BYTES} bytes", remedy="Put large results in a file.")
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM)
    try:
        connection.settimeout(_TIMEOUT_SECONDS)
        connection.bind("")  # any free name, for the answer to come to
        connection.connect(f"\0{name}")
        connection.send(data)
        reply = json.loads(connection.recv(_MAX_BYTES))
    except TimeoutError:
        raise KunturError(
            f"the schedd did not answer in {_TIMEOUT_SECONDS} s", remedy="Try again later."
        ) from None
    except OSError as error:
        raise KunturError(f"cannot reach the job's starter: {error.strerror}") from None
    finally:
        connection.close()
    if "error" in reply:
        raise KunturError(reply["error"], remedy=reply.get("remedy"))
    return reply["result"]

"""The starter's side of condor_chirp: a datagram of JSON each way, from the job's own processes only."""

from __future__ import annotations

import json
import os
import socket
import sys
from collections.abc import Callable

from kuntur.classad import parse
from kuntur.errors import KunturError
from kuntur.starter.processes import is_descendant
from kuntur.starter.run import Run, printable
from kuntur.wire.messages.runs import Answer, Question

SOCKET_VARIABLE = "_CONDOR_CHIRP_SOCKET"
MAX_DATAGRAM_BYTES = 65536

_MAX_UNANSWERED = 64
_MAX_DELAYED_ATTRIBUTES = 100
_WORD_COUNTS = {
    "get_job_attr": 1,
    "set_job_attr": 2,
    "get_job_attr_delayed": 1,
    "set_job_attr_delayed": 2,
    "ulog": 1,
}


class Chirp:
    def __init__(self, ask_schedd: Callable[[Question], None]) -> None:
        self._ask_schedd = ask_schedd
        self.name, self._socket = _listen()
        self.descriptor = self._socket.fileno()
        self._asked = 0
        self._askers: dict[int, bytes] = {}

    def renew(self) -> None:
        """Under Landlock, a job reaches only the sockets that were made under it too."""
        self.name, fresh = _listen()
        with fresh:
            os.dup2(fresh.fileno(), self.descriptor, inheritable=False)

    def close(self) -> None:
        self._socket.close()

    def serve(self, run: Run | None) -> None:
        try:
            # There is room for the sender's credentials alone, so no descriptor can be slipped in.
            data, control, _, asker = self._socket.recvmsg(MAX_DATAGRAM_BYTES, socket.CMSG_LEN(12))
        except OSError:
            return
        try:
            if not run or not control or not is_descendant(int.from_bytes(control[0][2][:4], sys.byteorder)):
                raise KunturError("only the job's own processes can use its starter")
            operation, *words = _read_request(data)
            if operation.endswith("_delayed"):
                self._reply(asker, {"result": _delayed(run, *words)})
            else:
                self._forward(run, asker, operation, words)
        except KunturError as error:
            self._reply(asker, {"error": error.cause, "remedy": error.remedy})

    def deliver(self, answer: Answer) -> None:
        if asker := self._askers.pop(answer.number, None):
            self._reply(asker, {"error": answer.error} if answer.error else {"result": answer.result})

    def _forward(self, run: Run, asker: bytes, operation: str, words: list[str]) -> None:
        if not run.job.get_bool("WantIOProxy", False):
            raise KunturError(
                f"this job may not use {operation}", remedy="Add to its submit file: want_io_proxy = true"
            )
        arguments = {"text" if operation == "ulog" else "name": words[0]}
        if operation == "set_job_attr":
            arguments["value"] = parse(words[1], old=True).text
        self._asked += 1
        self._askers[self._asked] = asker
        self._askers.pop(self._asked - _MAX_UNANSWERED, None)
        self._ask_schedd(Question(run.claim, run.id, self._asked, operation, arguments))

    def _reply(self, asker: bytes | None, reply: dict[str, object]) -> None:
        data = json.dumps(reply).encode()
        if len(data) > MAX_DATAGRAM_BYTES:
            data = json.dumps({"error": f"the answer is over {MAX_DATAGRAM_BYTES} bytes"}).encode()
        try:
            if asker:
                self._socket.sendto(data, asker)
        except OSError:
            pass  # it has stopped waiting


def _listen() -> tuple[str, socket.socket]:
    name = f"kuntur/chirp/{os.urandom(12).hex()}"
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
    listener.bind(f"\0{name}")
    return name, listener


def _read_request(data: bytes) -> list[str]:
    try:
        words = json.loads(data)
    except (ValueError, RecursionError):
        words = None
    if not (
        isinstance(words, list)
        and words
        and all(isinstance(word, str) for word in words)
        and _WORD_COUNTS.get(words[0]) == len(words) - 1
    ):
        raise KunturError("the starter does not understand this request")
    return [printable(word) for word in words]


def _delayed(run: Run, name: str, value: str | None = None) -> str | None:
    """These go to the schedd with the next report of usage."""
    if value is None:
        return run.job.text(name)
    if not (name.startswith("Chirp") and name.isascii() and name.isidentifier()):
        raise KunturError(f"{name} cannot be set this way", remedy="Give it a name that starts with Chirp.")
    known = [known for known in run.attributes if known.startswith("Chirp")]
    if name not in known and len(known) >= _MAX_DELAYED_ATTRIBUTES:
        raise KunturError(f"a job can set at most {_MAX_DELAYED_ATTRIBUTES} delayed attributes")
    run.attributes[name] = parse(value, old=True).text
    run.job.set_text(name, run.attributes[name])
    return None

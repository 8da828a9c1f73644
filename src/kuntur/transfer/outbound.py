"""Files from a scratch folder to the access point."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress

from kuntur.errors import KunturError
from kuntur.transfer.errors import Broken, Record
from kuntur.transfer.frames import FrameWriter, field
from kuntur.transfer.listing import Found, open_file, send, send_blocks
from kuntur.transfer.session import Session

STREAM_BYTES_A_TURN = 16 << 20
STREAM_PATIENCE_SECONDS = 5.0


def deliver(session: Session, action: str, files: Sequence[Found]) -> None:
    """Send "output" or a "checkpoint". After a cut, the access point says how far it got."""
    upload = {"upload": os.urandom(8).hex()}
    tried = False

    def attempt() -> None:
        nonlocal tried
        progress: Record = session.ask("progress", upload).record() if tried else {}
        tried, done, offset = True, field(progress, "done"), field(progress, "offset")

        def write(writer: FrameWriter) -> None:
            for index in range(done, len(files)):
                send(writer, files[index], offset if index == done else 0)
            writer.record({})

        session.ask(action, upload | {"done": done}, write).record()

    session.persist(attempt)


class Stream:
    """A captured output that is copied to the access point as it grows."""

    def __init__(self, session: Session, scratch: str, name: str) -> None:
        self.offset = 0
        self._session = session
        self._name = name
        self._path = f"{scratch}/{name}"
        self._begun = False

    def send_news(self) -> None:
        with suppress(Broken, KunturError):
            self._session.once(lambda: self._send(last=False))

    def finish(self) -> None:
        while not self._session.persist(lambda: self._send(last=True)):
            pass

    def _send(self, *, last: bool) -> bool:
        """Whether the access point now has all that was sent."""
        if not os.path.exists(self._path):
            return True
        descriptor, status = open_file(self._path)
        try:
            start = self.offset if self.offset <= status.st_size else 0
            end = status.st_size if last else min(status.st_size, start + STREAM_BYTES_A_TURN)
            if self._begun and end == self.offset and not last:
                return True
            reply = self._session.ask(
                "stream",
                {"name": self._name, "offset": start, "size": end, "last": last},
                lambda writer: send_blocks(writer, descriptor, self._path, start, end),
                None if last else STREAM_PATIENCE_SECONDS,
            ).record()
        finally:
            os.close(descriptor)
        self._begun, self.offset = True, field(reply, "size")
        return self.offset == end

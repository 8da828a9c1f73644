"""One run's requests to its schedd, repeated until they get through."""

from __future__ import annotations

import errno
import time
from collections.abc import Callable
from typing import TypeVar

from kuntur.errors import KunturError
from kuntur.transfer.conversation import Conversation
from kuntur.transfer.errors import Broken, Damaged, Record, TransferError
from kuntur.transfer.frames import FrameReader, FrameWriter
from kuntur.transfer.watch import Watch

MAX_DAMAGED_TRIES = 5
MAX_PAUSE_SECONDS = 2.0
REFUSAL_SECONDS = 10.0  # a schedd that has just restarted may not know the run yet

FIRST_FOLDER_PAUSE_SECONDS = 0.25
LONGEST_FOLDER_PAUSE_SECONDS = 30.0
_FOLDER_TROUBLES = (errno.EACCES, errno.EROFS, errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ESTALE)

T = TypeVar("T")


class Session:
    def __init__(self, conversation: Conversation, ticket: str, watch: Watch, patience: float) -> None:
        self.tick = watch.tick
        self._watch = watch
        self._conversation = conversation
        self._ticket = ticket
        self.patience = patience

    def ask(
        self,
        action: str,
        arguments: Record,
        write: Callable[[FrameWriter], None] | None = None,
        patience: float | None = None,
    ) -> FrameReader:
        """The actions are described in kuntur.transfer.worker."""

        def write_request(writer: FrameWriter) -> None:
            writer.record(arguments)
            if write is not None:
                write(writer)

        headers = {"Ticket": self._ticket, "Action": action}
        return self._conversation.ask("sandbox", headers, write_request, patience or self.patience)

    def persist(self, attempt: Callable[[], T]) -> T:
        """Wait out an absent schedd for as long as the watch allows, and other troubles for a while."""
        pause, damaged, refused_at = 0.0, 0, None
        while True:
            try:
                return self.once(attempt)
            except TransferError:
                raise
            except Damaged as error:
                if (damaged := damaged + 1) >= MAX_DAMAGED_TRIES:
                    cause = f"the transfer with {self._conversation.endpoint} keeps failing: {error}"
                    raise TransferError(cause, errno.EBADMSG, blame="network", retry=True) from error
            except Broken:
                pass
            except KunturError as error:
                refused_at = refused_at or time.monotonic()
                if time.monotonic() - refused_at > REFUSAL_SECONDS:
                    raise TransferError(error.cause, errno.EACCES, blame="network", retry=True) from error
            self._watch.sleep(pause)
            pause = min(pause * 2 + 0.05, MAX_PAUSE_SECONDS)

    def wait_for_folder(self, attempt: Callable[[], None], patience: Callable[[], float]) -> None:
        """Try again, for the seconds that `patience` gives, while the user's folder is closed or full."""
        pause, failed_at = FIRST_FOLDER_PAUSE_SECONDS, None
        while True:
            try:
                return attempt()
            except TransferError as error:
                failed_at = failed_at or time.monotonic()
                left = failed_at + patience() - time.monotonic()
                if error.retry or error.errno not in _FOLDER_TROUBLES or left <= 0:
                    raise
            self._watch.sleep(min(pause, left))
            pause = min(2 * pause, LONGEST_FOLDER_PAUSE_SECONDS)

    def once(self, attempt: Callable[[], T]) -> T:
        """A request that fails or is aborted loses its connection, which frees the schedd of it at once."""
        try:
            return attempt()
        except BaseException:
            self._conversation.close()
            raise

"""The user's end of condor_submit -spool and condor_transfer_data."""

from __future__ import annotations

import errno
import os
from contextlib import closing
from typing import TYPE_CHECKING, Any

from kuntur.classad import ClassAd
from kuntur.errors import KunturError
from kuntur.jobs.umask import umask_of
from kuntur.transfer import listing
from kuntur.transfer.conversation import Conversation
from kuntur.transfer.errors import Broken, TransferError
from kuntur.transfer.frames import FrameWriter, field
from kuntur.transfer.landing import Landing
from kuntur.transfer.rules import JobFiles, checked_name, is_url
from kuntur.transfer.watch import Watch

if TYPE_CHECKING:
    from kuntur.client.schedd import Schedd

PATIENCE_SECONDS = 3600.0  # the request may wait its turn behind long transfers
_MAX_LINKS = 30_000  # file systems limit the names of one file


class Spool:
    def __init__(self, schedd: Schedd) -> None:
        self._conversation = Conversation(schedd.endpoint, Watch(), confidential=True)
        self._sent: dict[tuple[str, int], tuple[str, int]] = {}  # path and size -> place in the spool, links

    def close(self) -> None:
        self._conversation.close()

    def send_inputs(self, name: str, job: ClassAd) -> None:
        may_share = bool(self._sent)
        try:
            self._send(name, job)
        except TransferError as error:
            if error.errno != errno.ENOENT or not may_share:
                raise
            self._sent.clear()  # the job whose copy this one was to share has left the queue
            self._send(name, job)

    def _send(self, name: str, job: ClassAd) -> None:
        files = [found for _, found in listing.walk_all(JobFiles.of(job).input_items())]

        def write(writer: FrameWriter) -> None:
            writer.record({})
            for found in files:
                place, links = self._sent.get((found.path, found.size), ("", _MAX_LINKS))
                if links < _MAX_LINKS and not found.is_folder and not place.startswith(f"{name}/"):
                    writer.record(found.header() | {"same_as": place})
                else:
                    listing.send(writer, found)
                    place, links = f"{name}/input/{found.name}", 0
                self._sent[found.path, found.size] = (place, links + 1)
            writer.record({})

        self._conversation.ask("spool", {"Job": name}, write, PATIENCE_SECONDS).record()

    def fetch_outputs(self, name: str, job: ClassAd) -> None:
        """They land where they would have if the job had not been spooled."""
        rules, landing = JobFiles.of(job), Landing(os.urandom(6).hex(), umask_of(job) or 0)
        is_output = rules.output_filter()
        try:
            reader = self._conversation.ask("retrieve", {"Job": name}, lambda _: None, PATIENCE_SECONDS)
            while "name" in (header := reader.record()):
                output, mode, size = (
                    checked_name(header["name"]),
                    field(header, "mode") & 0o777,
                    field(header, "size"),
                )
                path = rules.destination(output)
                if header.get("folder"):
                    if is_output(output, True) and not is_url(path):
                        landing.folder(path, mode)
                elif is_url(path):
                    raise KunturError(f"{output} is in the spool, but the job's ad now sends it to a URL")
                else:
                    landing.file(path, mode, size, reader.blocks(size))
            landing.commit()
            self._conversation.ask(
                "retrieve", {"Job": name, "Action": "confirm"}, lambda _: None, PATIENCE_SECONDS
            )
        except Broken as error:
            raise KunturError(str(error), remedy="Try again.") from error
        finally:
            landing.discard()


def spool_inputs(schedd: Schedd, clusters: list[dict[str, Any]]) -> None:
    """Send the inputs of jobs that were just submitted on hold. Each is released as its own arrive."""
    with closing(Spool(schedd)) as spool:
        for cluster in clusters:
            shared = ClassAd(cluster["ad"])
            for proc, texts in enumerate(cluster["jobs"]):
                name = f"{cluster['id']}.{proc}"
                try:
                    spool.send_inputs(name, ClassAd(texts, shared))
                except (Broken, KunturError) as error:
                    ids = " ".join(str(each["id"]) for each in clusters)
                    raise KunturError(
                        f"cannot spool the input files of job {name}: {error}",
                        remedy=f"It and the jobs after it stay on hold. Remove them with condor_rm {ids}, "
                        "and submit again.",
                    ) from error

"""A job's folder, where another batch system can reach it. Its layout is a stored format.

STAGING/kuntur-KEY/job.sh       the wrapper
                   inputs       the digest of each input, in JSON; written last
                   id           the job's id there; empty while a submission may be under way
                   exit         its exit code, or minus its signal, once that is known here
                   scratch/     where the job runs
"""

from __future__ import annotations

import hashlib
import json
import os
import pwd
import re
from collections.abc import Iterator
from contextlib import suppress

from kuntur.classad import AdText, ClassAd, quote
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.federation.backends import wrapper
from kuntur.federation.backends.interface import GridJob, Sighting, Unavailable
from kuntur.jobs.codes import HoldCode, Status
from kuntur.jobs.states import is_success
from kuntur.starter.scratch import remove_tree
from kuntur.transfer.errors import TransferError, file_error
from kuntur.transfer.landing import Landing
from kuntur.transfer.listing import Found, walk_all
from kuntur.transfer.outputs import Outputs
from kuntur.transfer.rules import CAPTURES, Item, JobFiles, base_name, output_occasion

SCRIPT = "job.sh"
TAIL_BYTES = 1024
_BLOCK_BYTES = 1 << 20


def name_of(key: str) -> str:
    return f"kuntur-{key}"


class Parcel:
    def __init__(self, config: Config, key: str) -> None:
        home = pwd.getpwuid(os.getuid()).pw_dir
        self._staging = config.get("BATCH_STAGING_DIR") or os.path.join(home, ".condor", "batch")
        self.name = name_of(key)
        self.folder = os.path.join(self._staging, self.name)
        self._scratch = os.path.join(self.folder, wrapper.SCRATCH)

    def has(self, name: str) -> bool:
        return os.path.lexists(os.path.join(self.folder, name))

    def tail(self, name: str) -> str:
        try:
            with open(os.open(os.path.join(self.folder, name), os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - TAIL_BYTES))
                return file.read(TAIL_BYTES).decode(errors="replace").replace("\0", "").strip()
        except OSError:
            return ""

    def write(self, name: str, text: str) -> None:
        """Whole, and durably."""
        landing, data = Landing(self.name), os.fsencode(text)
        try:
            landing.file(os.path.join(self.folder, name), 0o700, len(data), [data])
            landing.commit()
        except TransferError as error:
            raise Unavailable(error.cause) from error

    def pack(self, job: GridJob, *, records_result: bool) -> None:
        """Nothing changes in a parcel that is whole, since its job may be running."""
        ad = ClassAd(job.ad)
        wrapper.refuse_what_needs_a_starter(ad)
        script = wrapper.wrapper_script(ad, records_result=records_result)
        self._make_folder()
        if self.has("inputs"):
            return
        try:
            digests = self._copy_inputs(job, JobFiles.of(ad)) if wrapper.travels(ad) else {}
        except TransferError as error:
            raise _failed(error, HoldCode.INPUT_TRANSFER, "input") from None
        self.write(SCRIPT, script)
        self.write("inputs", json.dumps(digests))

    def run_time(self) -> AdText:
        """From the marks that the wrapper left, since the job's end may be seen long after."""
        try:
            start, end = (
                os.stat(os.path.join(self.folder, name)).st_mtime
                for name in (wrapper.STARTED, wrapper.STATUS)
            )
        except OSError:
            return {}
        return {"LastRemoteWallClockTime": f"{max(0, round(end - start))}.0"}

    def ended(self, number: int, by_signal: bool, attributes: AdText) -> Sighting:
        if why := self.tail(wrapper.CANNOT_START):
            return Sighting(Status.HELD, attributes, why, HoldCode.CANNOT_START.value)
        if not self.has("exit"):
            self.write("exit", str(-number if by_signal else number))
        ending = {
            "ExitBySignal": str(by_signal).lower(),
            f"Exit{'Signal' if by_signal else 'Code'}": str(number),
        }
        if number and (words := self.tail(f"{wrapper.SCRATCH}/{CAPTURES['Err']}")):
            ending["StderrTail"] = quote(words)
        return Sighting(Status.COMPLETED, attributes | ending)

    def unpack(self, job: GridJob) -> None:
        ad = ClassAd(job.ad)
        if not wrapper.travels(ad):
            return
        rules, landing = JobFiles.of(ad), Landing(self.name)
        try:
            files, failure = self._outputs(ad, rules)
            for found in files:
                path = _home_of(found, job, rules)
                if not found.is_folder:
                    landing.file(path, found.mode & 0o777, found.size, _blocks(found))
                else:
                    landing.folder(path, found.mode & 0o777)
            landing.commit()
            if failure:
                raise failure
        except TransferError as error:
            raise _failed(error, HoldCode.OUTPUT_TRANSFER, "output") from None
        finally:
            landing.discard()

    def return_captures(self, job: GridJob) -> None:
        """Of a job that was stopped. A failure must not keep it from leaving."""
        ad = ClassAd(job.ad)
        if not job.ad or not wrapper.travels(ad):
            return
        rules, landing = JobFiles.of(ad), Landing(self.name)
        for found in Outputs(rules, self._scratch).captures():
            if os.path.exists(found.path):
                with suppress(TransferError):
                    landing.file(_home_of(found, job, rules), found.mode & 0o777, found.size, _blocks(found))
        with suppress(TransferError):
            landing.commit()

    def remove(self) -> None:
        try:
            remove_tree(self.folder)
        except FileNotFoundError:
            pass
        except OSError as error:
            raise Unavailable(f"cannot remove {self.folder}: {error.strerror}") from error

    def _make_folder(self) -> None:
        try:
            os.makedirs(self.folder, 0o700, exist_ok=True)
            if os.lstat(self.folder).st_uid != os.getuid():
                raise KunturError(f"{self.folder} is another user's", remedy="Release the job to try again.")
            os.makedirs(self._scratch, exist_ok=True)
        except OSError as error:
            raise Unavailable(
                f"cannot make a folder in {self._staging}: {error.strerror}",
                remedy="Set BATCH_STAGING_DIR to a shared folder that the job's owner can write in.",
            ) from error

    def _copy_inputs(self, job: GridJob, rules: JobFiles) -> dict[str, str]:
        landing, digests = Landing(self.name), {}
        items = [Item(f"{job.spool}/input/", "")] if job.spool else rules.input_items()
        try:
            for _, found in walk_all(item for item in items if not job.spool or os.path.isdir(item.path)):
                path = os.path.join(self._scratch, found.name)
                if found.is_folder:
                    landing.folder(path, found.mode & 0o777)
                    continue
                runs = 0o500 * (found.name == base_name(rules.executable))
                landing.file(path, found.mode & 0o777 | runs, found.size, _blocks(found))
                if rules.outputs is None:
                    digests[found.name] = _digest(found)
            landing.commit()
        finally:
            landing.discard()
        return digests

    def _outputs(self, ad: ClassAd, rules: JobFiles) -> tuple[list[Found], TransferError | None]:
        """HTCondor's transfers keep no dates, so a changed input is known by its digest."""
        status = self.tail("exit")
        failed = not is_success(ad, int(status) if re.fullmatch("[0-9]{1,10}", status) else None)
        if failed and output_occasion(ad) == "ON_SUCCESS":
            return Outputs(rules, self._scratch).captures(), None
        try:
            with open(os.path.join(self.folder, "inputs"), "rb") as file:
                digests, packed_ns = json.load(file), os.fstat(file.fileno()).st_mtime_ns
        except OSError as error:
            raise file_error(f"read {self.folder}/inputs", error) from error
        outputs = Outputs(rules, self._scratch, started_ns=packed_ns)
        files, failure = outputs.select(rules.outputs)
        changed = [each for each in files if each.name not in digests or digests[each.name] != _digest(each)]
        return [*outputs.captures(), *changed], failure


def _home_of(found: Found, job: GridJob, rules: JobFiles) -> str:
    return f"{job.spool}/output/{found.name}" if job.spool else rules.destination(found.name)


def _blocks(found: Found) -> Iterator[bytes]:
    if found.size:
        try:
            with open(found.path, "rb") as file:
                while block := file.read(_BLOCK_BYTES):
                    yield block
        except OSError as error:
            raise file_error(f"read {found.path}", error) from error


def _digest(found: Found) -> str:
    digest = hashlib.sha256()
    for block in _blocks(found):
        digest.update(block)
    return digest.hexdigest()


def _failed(error: TransferError, code: HoldCode, direction: str) -> TransferError:
    return TransferError(
        f"Transfer {direction} files failure: {error.cause}", error.errno, hold_code=code.value
    )

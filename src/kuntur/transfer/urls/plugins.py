"""HTCondor's transfer plugins: programs that are run with the job's ids."""

from __future__ import annotations

import errno
import os
import subprocess
import tempfile
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from kuntur.classad import ClassAd, quote
from kuntur.classad.files import parse_ads
from kuntur.errors import KunturError
from kuntur.jobs.privacy import TOOL_SAYS, public_url
from kuntur.transfer.errors import TransferError
from kuntur.transfer.identity import become_job
from kuntur.transfer.landing import create
from kuntur.transfer.rules import split_list
from kuntur.transfer.urls.method import Move, Passing, Retries

if TYPE_CHECKING:
    from kuntur.config import Config

QUERY_SECONDS = 20.0
MAX_REPORT_BYTES = 64 << 20
_COMPLAINT_BYTES = 500


class Program(NamedTuple):
    path: str
    many_files: bool  # it takes -infile and -outfile, rather than a source and a destination


def machine_plugins(config: Config) -> dict[str, Program]:
    """Scheme -> program. One that cannot say what it serves is left out, with a warning."""
    table = {}
    for path in config.get_list("FILETRANSFER_PLUGINS"):
        try:
            answer = subprocess.run(
                [path, "-classad"],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=QUERY_SECONDS,
                check=True,
                preexec_fn=become_job,
            )
            (ad,) = parse_ads(answer.stdout.decode(errors="replace"), path)
        except (OSError, subprocess.SubprocessError, KunturError, ValueError) as error:
            os.write(2, os.fsencode(f"WARNING: FILETRANSFER_PLUGINS: {path} -classad failed: {error}\n"))
            continue
        program = Program(path, ad.get_bool("MultipleFileSupport", False))
        table.update(dict.fromkeys(split_list(ad.get_str("SupportedMethods", "").lower()), program))
    return table


class Plugin:
    def __init__(
        self, program: Program, scratch: str, environment: dict[str, str], lifetime: float, retries: Retries
    ) -> None:
        self._program = program
        self._name = f"the plugin {os.path.basename(program.path)}"
        self._scratch = scratch
        self._environment = environment
        self._lifetime = lifetime
        self._retries = retries

    def fetch(self, moves: list[Move]) -> None:
        """A plugin may leave other files than those named, as when it unpacks or renames them."""
        self._transfer(moves, upload=False)

    def store(self, moves: list[Move]) -> None:
        self._transfer(moves, upload=True)

    def delete(self, moves: list[Move]) -> None:
        """The plugins' protocol has no way to."""

    def _transfer(self, moves: list[Move], *, upload: bool) -> None:
        verb = "store" if upload else "fetch"
        if self._program.many_files:
            pending = list(moves)
            self._retries.run(
                f"{verb} {public_url(moves[0].url)}", lambda: self._transfer_many(pending, verb)
            )
            return
        for url, path in moves:
            status, complaint = self._run([path, url] if upload else [url, path])
            if status:
                raise self._failure(verb, url, status, complaint)

    def _transfer_many(self, pending: list[Move], verb: str) -> None:
        """What succeeds leaves `pending`, so another try moves only the rest."""
        orders, report = f"{self._scratch}/_condor_plugin.in", f"{self._scratch}/_condor_plugin.out"
        with open(create(orders, 0o600), "w") as file:
            file.writelines(
                f"[ Url = {quote(url)}; LocalFileName = {quote(path)} ]\n" for url, path in pending
            )
        os.close(create(report, 0o600))
        try:
            flags = ["-infile", orders, "-outfile", report, *(["-upload"] if verb == "store" else [])]
            status, complaint = self._run(flags)
            results = _read_report(report)
        finally:
            for path in (orders, report):
                with suppress(OSError):
                    os.unlink(path)
        failed = [ad for ad in results if not ad.get_bool("TransferSuccess", False)]
        if not status and not failed:
            if len(results) >= len(pending):
                return
            complaint = f"it reported on {len(results)} of {len(pending)} files"
        done = {ad.get_str("TransferUrl", "") for ad in results if ad.get_bool("TransferSuccess", False)}
        pending[:] = [move for move in pending if move.url not in done] or pending
        first = failed[0] if failed else ClassAd()
        url, complaint = (
            first.get_str("TransferUrl", pending[0].url),
            first.get_str("TransferError", complaint),
        )
        if failed and all(map(_is_passing, failed)):
            complaint = complaint.replace(url, public_url(url))[:_COMPLAINT_BYTES]
            raise Passing(f"{self._name} failed; {TOOL_SAYS}{complaint}", errno.EAGAIN)
        raise self._failure(verb, url, status, complaint)

    def _run(self, arguments: list[str]) -> tuple[int, str]:
        """Its exit status, and the end of what it printed."""
        with tempfile.TemporaryFile(prefix="_condor_plugin.", dir=self._scratch) as printed:
            try:
                status = subprocess.call(
                    [self._program.path, *arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=printed,
                    stderr=printed,
                    cwd=self._scratch,
                    env=self._environment,
                    timeout=self._lifetime,
                    preexec_fn=become_job,
                )
            except subprocess.TimeoutExpired as error:
                cause = (
                    f"{self._name} was killed after {self._lifetime:g} s (MAX_FILE_TRANSFER_PLUGIN_LIFETIME)"
                )
                raise TransferError(cause, errno.ETIME, blame="network", retry=True) from error
            except OSError as error:
                raise TransferError(f"cannot run {self._name}: {error.strerror}", error.errno or 0) from error
            printed.seek(max(0, printed.seek(0, os.SEEK_END) - _COMPLAINT_BYTES))
            return status, printed.read().decode(errors="replace")

    def _failure(self, verb: str, url: str, status: int, complaint: str) -> TransferError:
        complaint = " ".join(complaint.replace(url, public_url(url)).split())[:_COMPLAINT_BYTES]
        ending = f"died of signal {-status}" if status < 0 else f"exited with status {status}"
        said = f"; {TOOL_SAYS}{complaint}" if complaint else ""
        return TransferError(f"cannot {verb} {public_url(url)}: {self._name} {ending}{said}", abs(status))


def _read_report(path: str) -> list[ClassAd]:
    try:
        with open(path, "rb") as file:
            return parse_ads(file.read(MAX_REPORT_BYTES).decode(errors="replace"), path)
    except (OSError, KunturError):
        return []


def _is_passing(result: ClassAd) -> bool:
    """Older plugins say so in TransferRetryable, and newer ones give a pause in TransferErrorData."""
    details = result.evaluate("TransferErrorData")
    for detail in details if isinstance(details, list) else []:
        if isinstance(detail, ClassAd) and detail.get_int("Retryable", -1) >= 0:
            return True
    return result.get_bool("TransferRetryable", False)

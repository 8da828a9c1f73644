"""http:// and https:// URLs."""

from __future__ import annotations

import base64
import encodings.idna  # noqa: F401  (loaded now, while the daemon's files can be read)
import errno
import functools
import os
import re
import socket
import ssl
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPException, HTTPResponse, InvalidURL
from typing import BinaryIO
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit

from kuntur import __version__
from kuntur.jobs.privacy import public_url
from kuntur.transfer.cache import Cache, Entry
from kuntur.transfer.errors import TransferError, scratch_error
from kuntur.transfer.frames import BLOCK_BYTES
from kuntur.transfer.landing import create, write_all
from kuntur.transfer.urls.method import Move, Passing, Retries

_PASSING_STATUSES = (408, 425, 429, 500, 502, 503, 504)
_ERRNO_OF_STATUS = {
    401: errno.EACCES,
    403: errno.EACCES,
    404: errno.ENOENT,
    410: errno.ENOENT,
    507: errno.ENOSPC,
}
_SMALL_BYTES = 64 << 10


class Web:
    def __init__(self, retries: Retries, patience: float, cache: Cache, digests: dict[str, str]) -> None:
        """`digests` has, by path, the SHA-256 that the job gave for a URL."""
        self.cache = cache
        self._digests = digests
        self._retries = retries
        self._patience = patience
        self._opener = urllib.request.OpenerDirector()  # the default one would follow a redirect to ftp://
        for handler in (
            urllib.request.ProxyHandler(),
            urllib.request.HTTPHandler(),
            urllib.request.HTTPSHandler(),
            urllib.request.HTTPRedirectHandler(),
            urllib.request.HTTPDefaultErrorHandler(),
            urllib.request.HTTPErrorProcessor(),
            urllib.request.UnknownHandler(),
        ):
            self._opener.add_handler(handler)

    def fetch(self, moves: list[Move]) -> None:
        for url, path in moves:
            try:
                with ExitStack() as held:
                    held.callback(os.close, target := create(path, 0o644))
                    download = _Download(self, url, self._digests.get(path, ""), target, held)
                    self._retries.run(f"fetch {public_url(url)}", download.resume)
            except OSError as error:
                raise scratch_error(f"write a copy of {public_url(url)}", error) from error

    def store(self, moves: list[Move]) -> None:
        for url, path in moves:
            self._retries.run(f"store {public_url(url)}", functools.partial(self._put, url, path))

    def delete(self, moves: list[Move]) -> None:
        for url, _ in moves:
            with suppress(TransferError):
                try:
                    self.request("DELETE", url, {}).close()
                except Passing:
                    return

    def request(
        self, method: str, url: str, headers: dict[str, str], body: BinaryIO | None = None
    ) -> HTTPResponse:
        with _classified("fetch" if method == "GET" else "store", url):
            parts = urlsplit(quote(url, safe="%/:=&?~#+!$,;'@()*[]", errors="surrogateescape"))
            login, _, host = parts.netloc.rpartition("@")
            headers = headers | {"User-Agent": f"Kuntur/{__version__}"}
            request = urllib.request.Request(
                parts._replace(netloc=host).geturl(), body, headers, method=method
            )
            if login:
                secret = base64.b64encode(unquote(login).encode()).decode()
                request.add_unredirected_header("Authorization", f"Basic {secret}")
            response: HTTPResponse = self._opener.open(request, timeout=self._patience)
            return response

    def _put(self, url: str, path: str) -> None:
        with open(path, "rb") as file:
            headers = {
                "Content-Length": str(os.path.getsize(path)),
                "Content-Type": "application/octet-stream",
            }
            self.request("PUT", url, headers, file).close()


class _Download:
    def __init__(self, web: Web, url: str, digest: str, target: int, held: ExitStack) -> None:
        self._web = web
        self._url = url
        self._digest = digest
        self._source = ""  # the address after redirects, for which alone the validator speaks
        self._target = target
        self._held = held
        self._entry: Entry | None = None
        self._validator = ""  # a download resumes only if the server can vouch that the file is the same
        self._size: int | None = None
        self._offset = 0
        self._furthest = 0

    def resume(self) -> None:
        resuming = self._validator and 0 < self._offset != self._size
        headers = {"Range": f"bytes={self._offset}-", "If-Range": self._validator} if resuming else {}
        if not self._digest:
            headers["Cache-Control"] = "max-age=0"  # a proxy must ask the server whether its copy is current
        with self._web.request("GET", self._url, headers) as response:
            if response.status == 206:
                self._check_range(response)
            elif self._start_over(response):
                return
            try:
                self._copy(response)
            except Passing as error:
                error.progressed = response.status == 206 and self._offset > self._furthest
                self._furthest = max(self._furthest, self._offset)
                raise

    def _check_range(self, response: HTTPResponse) -> None:
        found = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
        has_moved = response.url != self._source and not self._digest
        is_other = has_moved or _validator(response) not in ("", self._validator)
        if not found or int(found[1]) != self._offset or is_other:
            self._validator = ""
            raise Passing("the server sent another part of the file than was asked for", errno.EBADMSG)
        self._size = int(found[2])

    def _start_over(self, response: HTTPResponse) -> bool:
        """Whether the cache had the file. An ETag is no key for it: many are made of a size and a date."""
        first, validator, size = self._entry is None, _validator(response), response.length
        self._source, self._validator, self._size, self._offset = response.url, validator, size, 0
        if first and self._digest and size is not None and size > _SMALL_BYTES:
            fill = self._web.cache.fill(self._digest, size, self._target)
            if (entry := self._held.enter_context(fill)) is None:
                return True
            self._entry = entry
        self._entry = self._entry or Entry()
        if os.lseek(self._target, 0, os.SEEK_END):
            os.ftruncate(self._target, 0)
            os.lseek(self._target, 0, os.SEEK_SET)
        return False

    def _copy(self, response: HTTPResponse) -> None:
        entry = self._entry or Entry()
        while True:
            with _classified("fetch", self._url):
                block = response.read1(BLOCK_BYTES)
            if not block:
                break
            write_all(self._target, block)
            entry.write(self._offset, block)
            self._offset += len(block)
        if self._size is not None and self._offset != self._size:
            raise Passing(f"the server sent {self._offset} of {self._size} bytes", errno.ECONNRESET)
        entry.seal()


def _validator(response: HTTPResponse) -> str:
    tag = response.headers.get("ETag", "")
    return tag if tag.startswith('"') else response.headers.get("Last-Modified", "")


@contextmanager
def _classified(verb: str, url: str) -> Iterator[None]:
    """Tell failures that pass from those that stay."""
    doing = f"cannot {verb} {public_url(url)}"
    try:
        yield
    except HTTPError as error:
        why = f"the server answered {error.code} {' '.join(str(error.reason).split())[:100]}"
        error.close()
        if error.code in _PASSING_STATUSES:
            pause = error.headers.get("Retry-After", "")
            raise Passing(why, errno.EAGAIN, pause=float(pause) if pause.isdecimal() else 0) from error
        raise TransferError(f"{doing}: {why}", _ERRNO_OF_STATUS.get(error.code, errno.EPROTO)) from error
    except (OSError, HTTPException, ValueError) as error:
        reason = error.reason if isinstance(error, URLError) else error
        if isinstance(reason, ssl.SSLCertVerificationError):
            cause = f"{doing}: its certificate is not trusted: {reason.verify_message}"
            raise TransferError(cause, errno.EKEYREJECTED, blame="network") from error
        if isinstance(reason, socket.gaierror) and reason.errno != socket.EAI_AGAIN:
            raise TransferError(f"{doing}: {reason.strerror}", errno.EHOSTUNREACH, blame="network") from error
        if isinstance(reason, str | ValueError | InvalidURL):
            raise TransferError(f"{doing}: it is not a usable address", errno.EINVAL) from error
        if isinstance(reason, TimeoutError):
            raise Passing("the server stopped answering", errno.ETIMEDOUT) from error
        if isinstance(reason, OSError):
            raise Passing(reason.strerror or str(reason), max(reason.errno or 0, 0)) from error
        raise Passing("the server's reply was cut short or malformed", errno.ECONNRESET) from error

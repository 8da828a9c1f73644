"""The one reader of the text files that people write: submit, item, configuration, ad and DAG files.

Editors add byte-order marks, save as UTF-16, end lines their own way and paste odd spaces. All of
that is undone here. Bytes that are not UTF-8 are kept as surrogates, so file names still resolve.
"""

from __future__ import annotations

import sys

from kuntur.errors import KunturError

MAX_FILE_BYTES = 256 << 20

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = (
    (b"\xff\xfe\0\0", "utf-32"),
    (b"\0\0\xfe\xff", "utf-32"),
    (b"\xff\xfe", "utf-16"),
    (b"\xfe\xff", "utf-16"),
)
_ODD_SPACES = {0xA0: " ", 0x2007: " ", 0x2009: " ", 0x202F: " ", 0x200B: None, 0xFEFF: None}


def read_text(path: str, *, limit: int = MAX_FILE_BYTES) -> str:
    """The clean text of a file, or of standard input for "-"."""
    try:
        if path == "-":
            data = sys.stdin.buffer.read(limit + 1)
        else:
            with open(path, "rb") as file:
                data = file.read(limit + 1)
    except OSError as error:
        raise KunturError(
            f"cannot read this file: {error.strerror}", file=path, remedy="Check its name and permissions."
        ) from error
    if len(data) > limit:
        raise KunturError(f"larger than the limit of {limit:,} bytes", file=path, remedy="Split it up.")
    return decode(data, "standard input" if path == "-" else path)


def decode(data: bytes, name: str) -> str:
    """Clean text, with "\\n" line ends, from the bytes of the file `name`."""
    encoding = _wide_encoding(data)
    try:
        text = data.decode(encoding) if encoding else data.decode("utf-8", "surrogateescape")
    except UnicodeDecodeError as error:
        raise KunturError(
            f"damaged {error.encoding} text at byte {error.start}", file=name, remedy="Save it as UTF-8."
        ) from error
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise KunturError(
            "a NUL byte: this is not a text file", file=name, line=line, remedy="Save it as plain UTF-8 text."
        )
    return text if text.isascii() else text.translate(_ODD_SPACES)


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows as a zero in every other byte of mostly ASCII text.
    even, odd = data[0:200:2], data[1:200:2]
    if 0 not in even and odd.count(0) * 2 > len(even):
        return "utf-16-le"
    if 0 not in odd and even.count(0) * 2 > len(even):
        return "utf-16-be"
    return None

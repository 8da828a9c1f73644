"""The one reader of the text files that people write: submit, item, configuration, ad and DAG files.

A file is UTF-8 unless a byte-order mark says otherwise. Bytes that are not UTF-8 are kept as surrogates,
so file names still resolve.
"""

from __future__ import annotations

import sys

import webencodings

from kuntur.errors import KunturError

MAX_FILE_BYTES = 256 << 20
# No-break, typographic and zero-width spaces. They are blanks to the lexers, and stay as they are in data.
ODD_SPACES = "\xa0\u2002\u2003\u2007\u2009\u200a\u200b\u202f\u3000\ufeff"


def read_text(path: str, *, limit: int = MAX_FILE_BYTES) -> str:
    """The text of a file, or of standard input for "-"."""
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
    """Text, with "\\n" line ends, from the bytes of the file `name`."""
    try:
        text: str = webencodings.decode(data, webencodings.UTF8, "surrogateescape")[0]
    except UnicodeDecodeError as error:
        raise KunturError(
            f"damaged {error.encoding} text near byte {error.start}", file=name, remedy="Save it as UTF-8."
        ) from error
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        raise KunturError(
            "a NUL byte: this is not a text file, or it is UTF-32, or UTF-16 without a byte-order mark",
            file=name,
            line=text.count("\n", 0, text.index("\0")) + 1,
            remedy="Save it as plain UTF-8 text.",
        )
    return text

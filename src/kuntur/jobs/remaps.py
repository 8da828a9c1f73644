"""Where transfer_output_remaps sends an output: to a path, or to a URL."""

from __future__ import annotations

import posixpath
import re

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+._-]*://")


def parse_remaps(text: str) -> dict[str, str]:
    """In `old = new; ...`, a backslash makes an equals sign or a semicolon part of a name."""
    remaps: dict[str, str] = {}
    for clause in re.split(r"(?<!\\);", text) if text else ():
        sides = [
            re.sub(r"\\([=;])", r"\1", side).strip() for side in re.split(r"(?<!\\)=", clause, maxsplit=1)
        ]
        if len(sides) == 2 and all(sides):
            remaps.setdefault(posixpath.normpath(sides[0]), sides[1])
    return remaps


def remapped(name: str, remaps: dict[str, str]) -> str:
    """By the remap of that name or of the nearest folder above it; "" if there is none."""
    folder, inner = name, ""
    while folder and remaps:
        if (path := remaps.get(folder)) is not None:
            if is_url(path):
                return join_url(path, inner[1:]) if inner else path
            return path + (posixpath.basename(name) if path.endswith("/") and not inner else inner)
        folder, _, last = folder.rpartition("/")
        inner = f"/{last}{inner}"
    return ""


def is_url(text: str) -> bool:
    return _URL.match(text) is not None


def base_name(path: str) -> str:
    """The last part of a path or URL."""
    if is_url(path):
        path = path.partition("?")[0].partition("#")[0].rstrip("/")
    return path.rpartition("/")[2]


def join_url(folder: str, name: str) -> str:
    address, mark, query = folder.partition("?")
    if address.lower().startswith(("http://", "https://", "file://")):
        name = re.sub(r"[%?#]", lambda found: f"%{ord(found[0]):02X}", name)
    return f"{address}{'' if address.endswith('/') else '/'}{name}{mark}{query}"

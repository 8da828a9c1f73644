"""With IF_NEEDED, a job may be written for its initial folder, and look for `data/a` where `a` arrives."""

from __future__ import annotations

import os
import re
from contextlib import suppress

from kuntur.transfer.listing import open_file
from kuntur.transfer.rules import JobFiles, is_url

SCRIPT_BYTES = 64 << 10

_COMMENT = re.compile(r"(?m)(?:^|\s)#.*")
_PATH = re.compile(r"[\w./+@-]+")


def link_listed_paths(rules: JobFiles, scratch: str, arguments: str, executable: str) -> None:
    """Only the paths that the job names. Another job might meet each file twice, or make that folder."""
    arrived = {
        listed: rules.name_of(path)
        for path in rules.inputs
        if "/" in path
        and not is_url(path)
        and (listed := os.path.normpath(path)).partition("/")[0] not in ("", ".", "..")
        and listed != rules.name_of(path)
    }
    if not arrived:
        return
    words = {os.path.normpath(word) for word in _PATH.findall(f"{arguments}\n{_script(executable)}")}
    for word in sorted(words):
        listed = word
        while listed and listed not in arrived:
            listed = listed.rpartition("/")[0]
        if not listed:
            continue
        if name := arrived[listed]:
            word = listed
        else:  # the contents of a folder
            name = word[len(listed) + 1 :].partition("/")[0]
            word = f"{listed}/{name}"
        if name and name not in words and os.path.exists(f"{scratch}/{name}"):
            with suppress(FileExistsError, NotADirectoryError):  # another input has that place
                os.makedirs(os.path.dirname(link := f"{scratch}/{word}"), exist_ok=True)
                os.symlink("../" * word.count("/") + name, link)


def _script(executable: str) -> str:
    if not executable:
        return ""
    with open(open_file(executable)[0], "rb") as file:
        text = file.read(SCRIPT_BYTES)
    return _COMMENT.sub("", os.fsdecode(text)) if text.startswith(b"#!") else ""

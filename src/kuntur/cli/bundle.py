"""kuntur bundle"""

from __future__ import annotations

import os

from kuntur.cli.command import Arguments
from kuntur.federation.bundle import OWN_VERSION, make_bundle

USAGE = f"""
Usage: kuntur bundle [--python VERSION]... [FILE]

Pack Kuntur and the packages that it needs into FILE, by default kuntur-bundle.tar.gz. Unpacked anywhere
on a host with Python, its kuntur/bin has every command. `kuntur glidein --bundle FILE` sends it along.

    --python VERSION    the Python of those hosts, if it is not {OWN_VERSION}; pip fetches the packages for it
"""


def run(arguments: Arguments) -> int:
    path, versions = "", []
    while arguments.advance():
        if arguments.flag("python"):
            versions.append(arguments.value("a version, such as 3.12"))
        elif arguments.is_flag or path:
            raise arguments.unknown()
        else:
            path = arguments.word
    path, versions = path or "kuntur-bundle.tar.gz", list(dict.fromkeys(versions)) or [OWN_VERSION]
    make_bundle(path, versions)
    print(
        f"{path}: {os.path.getsize(path) >> 20} MiB, for Python {', '.join(versions)} on {os.uname().machine}"
    )
    return 0

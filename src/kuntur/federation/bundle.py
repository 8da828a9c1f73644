"""The archive from which Kuntur runs wherever it is unpacked, on a host that has only Python.

kuntur/bin/              every command, and `python`, which finds an interpreter that fits
       lib/python3.X/    Kuntur and the packages that it needs, for each version of Python
"""

from __future__ import annotations

import io
import os
import re
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

import kuntur
from kuntur.errors import KunturError

OWN_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"

_PYTHON = """#!/bin/sh
root=$(dirname "$(dirname "$(readlink -f "$0")")")
[ "$(uname -m)" = {machine} ] || {{ echo "This bundle is for {machine}, not $(uname -m)" >&2; exit 1; }}
for python in "$KUNTUR_PYTHON" {names} python3; do
    version=$("$python" -I -S -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null) || continue
    if [ -d "$root/lib/python$version" ]; then
        export PYTHONPATH="$root/lib/python$version" PYTHONNOUSERSITE=1
        exec "$(command -v "$python")" "$@" # by its path, or with no PATH it would not find itself
    fi
done
echo "This bundle needs Python {versions}, and neither PATH nor KUNTUR_PYTHON has it" >&2
exit 1
"""
_COMMAND = """#!/bin/sh
exec "$(dirname "$(readlink -f "$0")")/python" -P -c 'import sys; del sys.argv[0]
from {module} import {function}; sys.exit({function}())' "$0" "$@"
"""


def make_bundle(path: str, versions: list[str]) -> None:
    """Whole or not at all."""
    for version in versions:
        if not re.fullmatch(r"3\.(1[1-9]|[2-9][0-9])", version):
            raise KunturError(f"Kuntur does not run on Python {version[:40]!r}", remedy="Give 3.11 or later.")
    draft = f"{path}.{os.getpid()}.part"
    try:
        with tarfile.open(draft, "w:gz", compresslevel=5, dereference=True) as archive:
            _add_commands(archive, versions)
            for version in versions:
                _add_library(archive, version)
        os.replace(draft, path)
    except OSError as error:
        raise KunturError(f"cannot make the bundle: {error.strerror}", file=path) from error
    finally:
        Path(draft).unlink(missing_ok=True)


def _add_commands(archive: tarfile.TarFile, versions: list[str]) -> None:
    names = " ".join(f"python{version}" for version in versions)
    scripts = {
        "python": _PYTHON.format(machine=os.uname().machine, names=names, versions=" or ".join(versions))
    }
    for entry in metadata.distribution("kuntur").entry_points.select(group="console_scripts"):
        scripts[entry.name] = _COMMAND.format(module=entry.module, function=entry.attr)
    for name, text in scripts.items():
        member = tarfile.TarInfo(f"kuntur/bin/{name}")
        member.size, member.mode, member.mtime = len(text), 0o755, int(os.path.getmtime(__file__))
        archive.addfile(member, io.BytesIO(text.encode()))


def _add_library(archive: tarfile.TarFile, version: str) -> None:
    packages, source = _needed(), Path(kuntur.__file__).parent
    files = {str(path.relative_to(source.parent)): path for path in source.rglob("*")}
    for own in metadata.distribution("kuntur").files or ():
        if own.parent.suffix == ".dist-info" and own.name in ("METADATA", "entry_points.txt", "RECORD"):
            files[str(own)] = Path(str(own.locate()))
    with tempfile.TemporaryDirectory() as downloads:
        if version == OWN_VERSION:
            files |= {str(name): Path(str(name.locate())) for each in packages for name in each.files or ()}
        else:
            _download(version, packages, downloads)
            files |= {str(path.relative_to(downloads)): path for path in Path(downloads).rglob("*")}
        for name, path in sorted(files.items()):
            is_foreign = name.endswith(".pyc") and f"cpython-{version.replace('.', '')}" not in name
            if path.is_file() and not is_foreign and not name.startswith(("..", "bin/")):
                archive.add(path, f"kuntur/lib/python{version}/{name}", filter=_for_anyone)


def _needed() -> list[metadata.Distribution]:
    """Of a requirement that has a condition, the installer has decided whether it is needed."""
    found: dict[str, metadata.Distribution] = {}
    pending = [metadata.distribution("kuntur")]
    for package in pending:
        for needed in _installed(package.requires or []):
            if needed.name not in found:
                found[needed.name] = needed
                pending.append(needed)
    return list(found.values())


def _installed(requirements: list[str]) -> Iterator[metadata.Distribution]:
    for requirement in requirements:
        name, condition = re.split(r"[^\w.-]", requirement)[0], requirement.partition(";")[2]
        try:
            if "extra" not in condition:
                yield metadata.distribution(name)
        except metadata.PackageNotFoundError:
            if not condition:
                raise KunturError(f"{name} is not installed", remedy="Install Kuntur again.") from None


def _download(version: str, packages: list[metadata.Distribution], folder: str) -> None:
    pins = [f"{each.name}=={each.version}" for each in packages]
    flags = ["--quiet", "--no-deps", "--no-compile", "--only-binary=:all:", f"--python-version={version}"]
    done = subprocess.run(
        [sys.executable, "-m", "pip", "install", *flags, f"--target={folder}", *pins],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise KunturError(
            f"pip cannot get the packages for Python {version}: {done.stderr.strip()[-400:]}",
            remedy="Install Kuntur under that version, and make the bundle there.",
        )


def _for_anyone(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member

"""Checkpoints at checkpoint_destination.

Each goes to a folder of its own there. Only then is its manifest kept in the spool, as the one file
of an ordinary checkpoint, and only after that is the checkpoint before it deleted.
"""

from __future__ import annotations

import errno
import json
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple

from kuntur.transfer.errors import TransferError
from kuntur.transfer.landing import create
from kuntur.transfer.listing import Found
from kuntur.transfer.rules import NULL, checked_name, join_url

if TYPE_CHECKING:
    from kuntur.classad import ClassAd
    from kuntur.transfer.urls import Urls

POINTER = "_condor_checkpoint_manifest"
FORMAT = 1


class Manifest(NamedTuple):
    url: str
    folders: list[str]
    files: dict[str, tuple[int, str]]  # name -> mode, SHA-256


def store(urls: Urls, job: ClassAd, destination: str, found: list[Found]) -> Manifest:
    job_name = job.get_str("GlobalJobId", "") or f"{job.get_int('ClusterId', 0)}.{job.get_int('ProcId', 0)}"
    url = join_url(destination, f"{job_name.replace('#', '_').replace('/', '_')}/{os.urandom(6).hex()}")
    files = [file for file in found if not file.is_folder]
    paths = [file.path if file.size else NULL for file in files]
    manifest = Manifest(
        url,
        [folder.name for folder in found if folder.is_folder],
        {
            file.name: (file.mode & 0o777, digest)
            for file, digest in zip(files, urls.digests(paths), strict=True)
        },
    )
    try:
        urls.store([(join_url(url, file.name), path) for file, path in zip(files, paths, strict=True)])
    except TransferError:
        remove(urls, manifest)
        raise
    return manifest


@contextmanager
def as_file(manifest: Manifest, scratch: str) -> Iterator[Found]:
    path = f"{scratch}/{POINTER}"
    with open(create(path, 0o600), "w") as file:
        size = file.write(json.dumps({"format": FORMAT} | manifest._asdict()))
    try:
        yield Found(path, POINTER, stat.S_IFREG | 0o600, size)
    finally:
        os.unlink(path)


def restore(urls: Urls, scratch: str) -> tuple[Manifest, int]:
    """Replace the manifest in the scratch folder by the files that it lists, and count their bytes."""
    try:
        with open(f"{scratch}/{POINTER}") as file:
            fields = json.load(file)
        files = {
            checked_name(name): (int(mode), str(digest)) for name, (mode, digest) in fields["files"].items()
        }
        manifest = Manifest(str(fields["url"]), list(map(checked_name, fields["folders"])), files)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise TransferError("the checkpoint's manifest in the spool is damaged", errno.EBADMSG) from error
    os.unlink(f"{scratch}/{POINTER}")
    for folder in manifest.folders:
        os.makedirs(f"{scratch}/{folder}", exist_ok=True)
    for name in files:
        with suppress(FileNotFoundError):  # an input, which the checkpoint replaces
            os.unlink(f"{scratch}/{name}")
    size = urls.fetch([(f"{join_url(manifest.url, name)}#sha256={files[name][1]}", name) for name in files])
    for name, (mode, _) in files.items():
        os.chmod(f"{scratch}/{name}", mode & 0o777)
    return manifest, size


def remove(urls: Urls, manifest: Manifest) -> None:
    """An old checkpoint that stays behind is no reason to stop a job."""
    folders = {parent for name in manifest.files for parent in _parents(name)}
    names = [*manifest.files, *sorted(folders, reverse=True)]
    with suppress(TransferError):
        urls.delete([*(join_url(manifest.url, name) for name in names), manifest.url])


def _parents(name: str) -> Iterator[str]:
    while name := name.rpartition("/")[0]:
        yield name

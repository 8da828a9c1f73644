"""The files beside a DAG, which are named after the first DAG file, and how they are replaced."""

from __future__ import annotations

import os

from kuntur.durable import sync_folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from kuntur.dagman.options import Options


class Files:
    def __init__(self, options: Options) -> None:
        first = options.files[0]
        self.submit = f"{first}.condor.sub"
        self.own_log = f"{first}.dagman.log"
        self.stdout, self.stderr = f"{first}.lib.out", f"{first}.lib.err"
        self.nodes_log = f"{first}.nodes.log"
        self.halt, self.metrics = f"{first}.halt", f"{first}.metrics"
        self.lock = options.lock_file or f"{first}.lock"
        self.rescue_stem = f"{first}{'_multi' if len(options.files) > 1 else ''}.rescue"
        beside = os.path.join(options.out_folder, os.path.basename(first)) if options.out_folder else first
        self.debug_log = f"{beside}.dagman.out"


def replace_file(path: str, pieces: Iterable[str], *, durably: bool = False) -> None:
    """A reader finds the old text or the new, never part of one. Raises OSError."""
    draft = f"{path}.tmp"
    try:
        with open(draft, "w", encoding="utf-8", errors="surrogateescape") as file:
            file.writelines(pieces)
            if durably:
                file.flush()
                os.fsync(file.fileno())
        os.replace(draft, path)
    except OSError as error:
        remove_file(draft)
        raise OSError(error.errno, error.strerror, path) from None
    if durably:
        try:
            sync_folder(os.path.dirname(path))
        except OSError:
            pass  # the file is in place all the same


def remove_file(path: str) -> None:
    try:
        os.unlink(path)
    except FileNotFoundError:
        pass

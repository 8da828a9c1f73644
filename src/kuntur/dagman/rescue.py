"""Rescue files: which nodes of a DAG that did not succeed need not run again."""

from __future__ import annotations

import os
import time
from contextlib import chdir, suppress

from kuntur.dagman import notes
from kuntur.dagman.files import Files
from kuntur.dagman.graph import Kind
from kuntur.dagman.options import Options
from kuntur.dagman.reader import read_dag
from kuntur.durable import sync_folder
from kuntur.errors import KunturError
from kuntur.submit.settings import shorten
from kuntur.textfile import read_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from kuntur.config import Config
    from kuntur.dagman.graph import Dag
    from kuntur.dagman.ledger import Ledger

HIGHEST_NUMBER = 999


def numbers(stem: str) -> list[int]:
    folder, name = os.path.split(stem)
    try:
        endings = [entry[len(name) :] for entry in os.listdir(folder or ".") if entry.startswith(name)]
    except OSError:
        return []
    return sorted(int(end) for end in endings if len(end) == 3 and end.isascii() and end.isdigit())


def path_of(stem: str, number: int) -> str:
    return f"{stem}{number:03}" if number else ""


def to_read(stem: str, options: Options, config: Config) -> str:
    """The file from which a new run starts, or "" if it starts from the beginning."""
    if path := options.rescue_file or path_of(stem, options.rescue_number):
        if not os.path.exists(path):
            raise KunturError("there is no such rescue file", file=path, remedy="Name one that exists.")
        return path
    is_automatic = (
        config.get_bool("DAGMAN_AUTO_RESCUE") if options.auto_rescue is None else options.auto_rescue
    )
    return path_of(stem, max(numbers(stem), default=0)) if is_automatic else ""


def to_write(stem: str, config: Config) -> str:
    highest = max(0, min(config.get_int("DAGMAN_MAX_RESCUE_NUM"), HIGHEST_NUMBER))
    return path_of(stem, min(max(numbers(stem), default=0) + 1, highest))


def retire(stem: str, after: int = 0) -> list[str]:
    """The files that were renamed. The newest goes last, so that a crash does not uncover an older one."""
    paths = [path_of(stem, number) for number in numbers(stem) if number > after]
    for path in paths:
        os.replace(path, f"{path}.old")
    if paths:
        with suppress(OSError):  # they are renamed all the same
            sync_folder(os.path.dirname(stem))
    return paths


def retire_all(stem: str, dag: Dag, within: tuple[str, ...] = ()) -> list[str]:
    """Those of a DAG that succeeded, and those of its sub-DAGs whose failure it forgave."""
    paths = []
    for node in dag.nodes.values():
        if node.kind is not Kind.SUBDAG or not os.path.isdir(node.folder or "."):
            continue
        with chdir(node.folder or "."):
            files, real = Files(Options([node.source])), os.path.realpath(node.source)
            # With a lock file, it has a run of its own to finish.
            if real in within or not numbers(files.rescue_stem) or os.path.exists(files.lock):
                continue
            try:
                retired = retire_all(files.rescue_stem, read_dag([node.source]), (*within, real))
            except KunturError:
                retired = retire(files.rescue_stem)
        paths += [os.path.join(node.folder, path) for path in retired]
    return paths + retire(stem)


def current_name(path: str, nodes_log: str) -> str:
    """Of the rescue file from which the run in this log started."""
    is_retired = not os.path.exists(path) and notes.ends_in_success(nodes_log)
    return f"{path}.old" if is_retired else path


def apply(path: str, dag: Dag) -> None:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        match [word.upper() if not at else word for at, word in enumerate(line.split())]:
            case []:
                pass
            case [first, *_] if first.startswith("#"):
                pass
            case ["DONE" | "RETRY", name, *_] if name not in dag.nodes:
                dag.warn((path, number), f"the DAG no longer has a node named {shorten(name)}")
            case ["DONE", name]:
                dag.nodes[name].is_done = dag.nodes[name] is not dag.final
            case ["RETRY", _, *_]:
                pass  # HTCondor repeats the DAG's own count here
            case _:
                cause = f"a rescue file cannot hold this line: {shorten(line.strip())}"
                remedy = "Each line is DONE and a node's name. To start afresh, use -force."
                raise KunturError(cause, file=path, line=number, remedy=remedy)


def text(ledger: Ledger) -> Iterator[str]:
    from kuntur.dagman.states import State

    runs = (run for run in ledger.runs.values() if run.is_counted and run is not ledger.final)
    done = [run.node.name for run in runs if run.state is State.DONE]
    yield (
        "# Rescue DAG file, created after running\n"
        f"#   the {ledger.dag.files[0]} DAG file\n"
        f"# Created {time.strftime('%m/%d/%Y %H:%M:%S', time.gmtime())} UTC\n"
        "# Rescue DAG version: 2.0.1 (partial)\n#\n"
        f"# Total number of Nodes: {ledger.total}\n"
        f"# Nodes premarked DONE: {len(done)}\n"
        f"# Nodes that failed: {len(ledger.failed)}\n"
        f"#   {''.join(f'{run.node.name},' for run in ledger.failed)}<ENDLIST>\n\n"
    )
    yield from (f"DONE {name}\n" for name in done)

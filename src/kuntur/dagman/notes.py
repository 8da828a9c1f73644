"""What DAGMan itself writes in the nodes log, so that the log tells the whole story of a run.

POST scripts and PRE_SKIP have HTCondor's events. The rest are generic events of cluster -1, in JSON.
"""

from __future__ import annotations

import json

from kuntur.classad import ClassAd, quote
from kuntur.eventlog import Event, LogReader, format_event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.eventlog import LogEntry

NO_CLUSTER = -1
MAX_TEXT_CHARACTERS = 500
PRE, POST, SKIP, UNSUBMITTED, LOST, STOP, START, SUCCEEDED = (
    "pre",
    "post",
    "skip",
    "unsubmitted",
    "lost",
    "stop",
    "start",
    "succeeded",
)
_HEADINGS = {
    PRE: "PRE script terminated.",
    UNSUBMITTED: "A node's jobs could not be submitted.",
    LOST: "A cluster left the queue, and its end is not in this log.",
    STOP: "The DAG was stopped.",
    START: "The DAG started.",
    SUCCEEDED: "The DAG succeeded.",
}
_CLOSING = "...\n"


class Note:
    """`value` is a script's status (minus a signal), the DAG's, or the size of a lost cluster.

    A POST has the node's last `cluster`.
    """

    __slots__ = ("cluster", "kind", "node", "text", "value")

    def __init__(
        self, kind: str, node: str = "", value: int = 0, text: str = "", cluster: int = NO_CLUSTER
    ) -> None:
        self.kind, self.node, self.value, self.text, self.cluster = kind, node, value, text, cluster


class Start:
    """The log's first event, repeated when another `job` takes the run over.

    A restart takes these from here, since the files around the log may have changed.
    """

    __slots__ = ("job", "rescue_in", "rescue_out", "run")

    def __init__(self, run: str, job: str, rescue_in: str, rescue_out: str) -> None:
        self.run, self.job, self.rescue_in, self.rescue_out = run, job, rescue_in, rescue_out


def format_note(note: Note, wall: float) -> str:
    ad = ClassAd({"DAGNodeName": quote(note.node)})
    if note.kind == SKIP:
        return format_event(Event.PRE_SKIP, NO_CLUSTER, 0, wall, ad)
    if note.kind == POST:
        outcome = {"signal": -note.value} if note.value < 0 else {"exit_code": note.value}
        return format_event(Event.POST_SCRIPT, note.cluster, 0, wall, ad, **outcome)
    return _generic(note.kind, [note.node, note.value, note.text[:MAX_TEXT_CHARACTERS], note.cluster], wall)


def format_start(start: Start, wall: float) -> str:
    return _generic(START, [start.run, start.job, start.rescue_in, start.rescue_out], wall)


def read_note(entry: LogEntry) -> Note | None:
    if entry.code == Event.PRE_SKIP:
        return Note(SKIP, entry.node or "")
    if entry.code == Event.POST_SCRIPT:
        value = entry.exit_code if entry.exit_signal is None else -entry.exit_signal
        return None if value is None else Note(POST, entry.node or "", value, cluster=entry.cluster)
    match _fields(entry):
        case [str(kind), str(node), int(number), str(text), int(cluster)]:
            return Note(kind, node, number, text, cluster)
    return None


def read_start(entry: LogEntry) -> Start | None:
    match _fields(entry):
        case [kind, str(run), str(job), str(rescue_in), str(rescue_out)] if kind == START:
            return Start(run, job, rescue_in, rescue_out)
    return None


def ends_in_success(path: str) -> bool:
    """Of a nodes log."""
    reader = LogReader(path)
    while entries := reader.read():
        if any(note and note.kind == SUCCEEDED for note in map(read_note, entries)):
            return True
    return False


def _generic(kind: str, fields: list[object], wall: float) -> str:
    event = format_event(Event.GENERIC, NO_CLUSTER, 0, wall, ClassAd(), text=_HEADINGS[kind])
    return f"{event.removesuffix(_CLOSING)}\t{json.dumps([kind, *fields])}\n{_CLOSING}"


def _fields(entry: LogEntry) -> object:
    if entry.code != Event.GENERIC or entry.cluster != NO_CLUSTER:
        return None
    try:
        return json.loads(entry.text.partition("\n")[2])
    except ValueError:
        return None  # torn by a crash, so nothing was done on the strength of it

"""The reference page of the job event log."""

from kuntur.eventlog.events import Event


def reference() -> str:
    rows = "".join(f"| {event:03d} | {event.name} | {event.help} |\n" for event in Event)
    return (
        "# Job log events\n\n"
        "An event opens with its number, the job's id and the local time, and closes with a line of three\n"
        "dots. A failure also has a line with `FailurePhase` and `FailureBlame`. A reason or\n"
        "a note takes one line, of at most 8,000 bytes; a GENERIC event, at most 950.\n\n"
        f"| Number | Event | Meaning |\n|---|---|---|\n{rows}"
    )

"""The job event log, in HTCondor's format: writing it, reading it and following it."""

from kuntur.eventlog.appending import append_events
from kuntur.eventlog.events import Event
from kuntur.eventlog.following import LogFollower
from kuntur.eventlog.formatting import format_event
from kuntur.eventlog.reading import LogEntry, LogReader

__all__ = ["Event", "LogEntry", "LogFollower", "LogReader", "append_events", "format_event"]

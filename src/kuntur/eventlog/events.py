"""The table of the events that Kuntur writes. The numbers are HTCondor's."""

from __future__ import annotations

from enum import IntEnum

# The line that ends every event, with the end of the line before it.
SEPARATOR = b"\n...\n"
MAX_EVENT_BYTES = 1 << 20
LOG_PROBLEM = "UserLogProblem"  # in the ad of a job whose events wait: why they do


class Event(IntEnum):
    """An event's number, and a line of help."""

    help: str

    def __new__(cls, number: int, help: str = "") -> Event:
        event = int.__new__(cls, number)
        event._value_ = number
        event.help = help
        return event

    SUBMIT = 0, "The job entered the queue"
    EXECUTE = 1, "The job started, with the host, the slot and its resources"
    EVICT = 4, "The job left its slot unfinished, or ended and will run again"
    TERMINATE = 5, "The job ended, with its exit code or signal and what it used"
    IMAGE_SIZE = 6, "The job's use of memory changed"
    SHADOW_EXCEPTION = 7, "A run was lost to a fault outside the job"
    GENERIC = 8, "A line of the job's own, from `condor_chirp ulog`"
    ABORT = 9, "The job was removed"
    SUSPEND = 10, "The job's processes were stopped"
    RESUME = 11, "The job's processes were continued"
    HOLD = 12, "The job was held, with the reason and its codes"
    RELEASE = 13, "The job was released"
    POST_SCRIPT = 16, "A DAG node's POST script ended"
    REMOTE_ERROR = 21, "The job could not be set up or started, or its files could not be moved"
    DISCONNECT = 22, "Contact with the running job was lost"
    RECONNECT = 23, "Contact with the running job is back"
    RECONNECT_FAILED = 24, "The lease ended or the machine lost the job, so it will run again"
    GRID_RESOURCE_UP = 25, "The job's grid resource answers again"
    GRID_RESOURCE_DOWN = 26, "The job's grid resource is down, or refuses its owner"
    GRID_SUBMIT = 27, "The job was queued at its grid resource"
    PRE_SKIP = 34, "A DAG node's PRE script asked for the node to be skipped"
    CLUSTER_SUBMIT = 35, "A cluster whose jobs materialize later entered the queue"
    CLUSTER_REMOVE = 36, "Such a cluster left the queue"
    FILE_TRANSFER = 40, "A transfer of input or output started or finished"

"""One of every event, for the tests of this folder."""

from kuntur.classad import ClassAd
from kuntur.eventlog import Event, format_event

WHEN = 1_800_000_000
HOST = "<127.0.0.1:9618>"


def job_ad(**values):
    ad = ClassAd()
    for name, value in values.items():
        ad.set(name, value)
    return ad


def event(kind, proc=0, cluster=7, **details):
    if kind in (Event.SUBMIT, Event.EXECUTE, Event.CLUSTER_SUBMIT):
        details.setdefault("host", HOST)
    return format_event(kind, cluster, proc, WHEN, job_ad(), **details)


def every_event(words="why", **more):
    """Each as (event, text), with `words` wherever a user's text can stand."""
    ad = job_ad(
        DAGNodeName=words,
        SubmitEventUserNotes=words,
        RemoteHost="slot1_1@node",
        ExitCode=3,
        RemoteUserCpu=90061.5,
        RemoteSysCpu=2.0,
        BytesSent=1000.0,
        BytesRecvd=20.0,
        ImageSize=5000,
        ResidentSetSize=4000,
        CpusUsage=0.5,
        RequestCpus=1,
        CpusProvisioned=1,
        MemoryUsage=4,
        RequestMemory=100,
        MemoryProvisioned=128,
        DiskUsage=57,
        RequestDisk=1024,
        DiskProvisioned=12345678901,
        HoldReason=words,
        HoldReasonCode=13,
        HoldReasonSubCode=2,
        RemoveReason=words,
        ReleaseReason=words,
        **more,
    )
    details = {
        Event.SUBMIT: {"host": HOST},
        Event.EXECUTE: {"host": HOST, "scratch": words},
        Event.EVICT: {"reason": words, "code": 1005},
        Event.SHADOW_EXCEPTION: {"reason": words},
        Event.GENERIC: {"text": words},
        Event.SUSPEND: {"processes": 2},
        Event.POST_SCRIPT: {"exit_code": 4},
        Event.REMOTE_ERROR: {"reason": words, "code": 6, "subcode": 2},
        Event.DISCONNECT: {"reason": words, "host": HOST},
        Event.RECONNECT: {"host": HOST},
        Event.RECONNECT_FAILED: {"reason": words},
        Event.CLUSTER_SUBMIT: {"host": HOST},
        Event.CLUSTER_REMOVE: {"jobs": 6, "items": 3},
        Event.FILE_TRANSFER: {"direction": "input", "stage": "started", "host": HOST},
    }
    events = [(kind, format_event(kind, 7, 1, WHEN, ad, **details.get(kind, {}))) for kind in Event]
    ad.set("ExitBySignal", True)
    ad.set("ExitSignal", 9)
    events.append((Event.EVICT, format_event(Event.EVICT, 7, 1, WHEN, ad, requeued=True, reason=words)))
    events.append((Event.TERMINATE, format_event(Event.TERMINATE, 7, 1, WHEN, ad)))
    return events

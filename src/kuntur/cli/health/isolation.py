"""What keeps other people's jobs apart on this machine, and which of its daemons are root."""

from __future__ import annotations

from collections.abc import Iterator

import psutil

from kuntur.classad import ClassAd
from kuntur.cli.health import Finding
from kuntur.cli.local_pool import LocalPool
from kuntur.client.connection import Endpoint
from kuntur.config import Config
from kuntur.daemon import unprivileged
from kuntur.errors import KunturError
from kuntur.startd.policy import hides_home

_AS_ROOT = (
    "with namespaces, a job that does not run as its owner has its own uid, /tmp, /var/tmp and /dev/shm"
)
_AS_USER = "with user namespaces, other people's jobs see neither the home folder nor the pool's keys"
_SHARED = "none, since files are shared: other people's jobs can do all that this account can"


def isolation(config: Config) -> Iterator[Finding]:
    state = LocalPool(config).state()
    if not state:
        yield Finding("ok", "it is chosen when the daemons start")
        return
    is_root = _uid(state["pid"]) == 0
    running = {daemon["name"]: daemon["pid"] for daemon in state["daemons"] if daemon["ready"]}
    yield _of_jobs(config, is_root) if "STARTD" in running else Finding("ok", "no startd runs here")
    for name in filter(running.__contains__, unprivileged.DAEMONS) if is_root else ():
        uid = _uid(running[name])
        if uid == 0 and config.get("CONDOR_IDS") != "0.0":
            yield Finding("warning", f"the {name.lower()} runs as root", f"See {config.get(f'{name}_LOG')}.")
        elif uid is not None:
            yield Finding("ok", f"the {name.lower()} runs as uid {uid}")


def _of_jobs(config: Config, is_root: bool) -> Finding:
    try:
        slots = Endpoint(config, "STARTD").call("slots", attributes=["JobIsolationShortfall"])
    except KunturError:
        return Finding("ok", "the startd does not say")  # the other checks tell why
    if not is_root and not hides_home(config):
        return Finding("ok", _SHARED)
    if not (shortfall := ClassAd(slots[0] if slots else {}).get_str("JobIsolationShortfall", "")):
        return Finding("ok", _AS_ROOT if is_root else _AS_USER)
    if config.personal and not config.is_set("COLLECTOR_HOST"):
        return Finding("ok", f"only your own jobs run here. For others', {shortfall}")
    if is_root:
        return Finding("warning", shortfall, "Give the daemons CAP_SYS_ADMIN, or set SLOT1_USER and so on.")
    return Finding(
        "warning",
        shortfall,
        "Have user namespaces allowed, or run the daemons as root or under an account that has nothing else.",
    )


def _uid(pid: int) -> int | None:
    try:
        return int(psutil.Process(pid).uids().real)
    except psutil.Error:
        return None

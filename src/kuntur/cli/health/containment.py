"""Whether this machine's jobs are held by cgroups or by sampling."""

from __future__ import annotations

from collections.abc import Iterator

from kuntur.classad import ClassAd
from kuntur.cli.health import Finding
from kuntur.client.connection import Endpoint
from kuntur.config import Config
from kuntur.errors import KunturError


def containment(config: Config) -> Iterator[Finding]:
    if "STARTD" not in map(str.upper, config.get_list("DAEMON_LIST")):
        yield Finding("ok", "no startd runs here")
        return
    try:
        slots = Endpoint(config, "STARTD").call("slots", attributes=["Containment", "ContainmentDetail"])
    except KunturError:
        slots = []  # the other checks say why
    slot = ClassAd(slots[0] if slots else {})
    name, detail = slot.get_str("Containment", ""), slot.get_str("ContainmentDetail", "")
    if name == "cgroup":
        yield Finding("ok", f"a cgroup for each job, in {detail}")
    elif name:
        yield Finding("ok", f"sampling, with no cgroups: {detail}")
    else:
        yield Finding("ok", "it is chosen when the startd starts")

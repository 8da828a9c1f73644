"""kuntur status"""

from __future__ import annotations

from kuntur.classad import ClassAd
from kuntur.cli.command import Arguments
from kuntur.cli.local_pool import LocalPool
from kuntur.client.collector import Collector
from kuntur.client.schedd import Schedd
from kuntur.config import Config, load_config
from kuntur.errors import KunturError
from kuntur.jobs.codes import Status

USAGE = """
Usage: kuntur status

Show this machine's daemons, the pool's machines and the queue.
The exit status is 0 only if every daemon is up.
"""


def run(arguments: Arguments) -> int:
    if arguments.advance():
        raise arguments.unknown()
    return describe(LocalPool(load_config()))


def describe(pool: LocalPool) -> int:
    config, state = pool.config, pool.state()
    if not state:
        print("No pool is running. Start one with: kuntur up")
        return 1
    daemons = [f"master (pid {state['pid']}{', stopping' if state['stopping'] else ''})"]
    daemons += [
        daemon["name"].lower() + ("" if daemon["ready"] else " (DOWN)") for daemon in state["daemons"]
    ]
    print(f"Daemons:   {', '.join(daemons)}")
    print(f"Folder:    {config.require('LOCAL_DIR')}")
    parts = {"Machines": _machines}
    if any(daemon["name"] == "SCHEDD" for daemon in state["daemons"]):
        parts["Jobs"] = _jobs
    for label, part in parts.items():
        try:
            text = part(config)
        except KunturError as error:
            text = error.cause
        print(f"{label + ':':<11}{text}")
    if all(daemon["ready"] for daemon in state["daemons"]):
        return 0
    print(f"The logs in {config.require('LOG')} say why a daemon is down.")
    return 1


def _machines(config: Config) -> str:
    collector = Collector(config)
    slots = [
        ClassAd(ad) for ad in collector.ads("Machine", projection=["StartdName", "State", "Cpus", "Memory"])
    ]
    machines = len({slot.get_str("StartdName") for slot in slots})
    cores, memory = (sum(slot.get_int(name, 0) for slot in slots) for name in ("Cpus", "Memory"))
    busy = sum(
        slot.get_int("Cpus", 0) for slot in slots if slot.get_str("State") in ("Claimed", "Preempting")
    )
    address = collector.endpoint.call("ping")["address"]
    return (
        f"{machines}, with {cores} cores ({busy} in use) and {memory / 1024:.1f} GiB; collector at {address}"
    )


def _jobs(config: Config) -> str:
    counts = Schedd(config).summary()["all"]
    shown = (Status.RUNNING, Status.IDLE, Status.HELD)
    return ", ".join(
        f"{counts[status]} {status.name.lower()}" for status in Status if status in shown or counts[status]
    )

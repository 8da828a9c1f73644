"""What the batch system has given a pilot, which may be more or less than it asked for."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress

from kuntur.federation.glidein.orders import DAEMONS_MIB, Orders

_SLOT_AMOUNT = re.compile(r"(?mi)^(cpus|memory|disk) = ([0-9]+)$")


def resource_knobs(orders: Orders, environ: Mapping[str, str]) -> dict[str, str]:
    if not orders.cpus:
        return {"RESERVED_MEMORY": str(DAEMONS_MIB)}
    slot: dict[str, int] = {}
    with suppress(OSError), open(environ.get("_CONDOR_MACHINE_AD", ""), errors="replace") as file:
        slot = {name.lower(): int(amount) for name, amount in _SLOT_AMOUNT.findall(file.read())}
    cpus = slot.get("cpus") or _number(environ, "SLURM_CPUS_ON_NODE") or orders.cpus
    of_slurm = _number(environ, "SLURM_MEM_PER_NODE") or cpus * _number(environ, "SLURM_MEM_PER_CPU")
    memory = slot.get("memory") or of_slurm or orders.memory + DAEMONS_MIB
    knobs = {
        "NUM_CPUS": str(cpus),
        "MEMORY": str(max(memory - DAEMONS_MIB, 1)),
        "STARTD_DETECT_GPUS": "false",
    }
    if "disk" in slot:
        knobs["DISK"] = str(slot["disk"])
    # With none assigned, that variable may name a GPU that does not exist.
    visible = environ.get("CUDA_VISIBLE_DEVICES", "") if orders.gpus else ""
    if gpus := re.findall(r"(?:^|,)([0-9]+|(?:GPU|MIG)-[\w/-]+)", visible):
        knobs["MACHINE_RESOURCE_GPUs"] = ", ".join(f"CUDA{gpu}" if gpu.isdecimal() else gpu for gpu in gpus)
    return knobs


def end_time(orders: Orders, began: int, environ: Mapping[str, str]) -> int:
    """Slurm says when a job must end from version 23.02 on."""
    planned = began + orders.seconds
    return min(planned, _number(environ, "SLURM_JOB_END_TIME") or planned)


def _number(environ: Mapping[str, str], name: str) -> int:
    text = environ.get(name, "")
    return int(text) if text.isdecimal() else 0

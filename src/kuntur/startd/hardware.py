"""Finding out what this machine has, as far as this process may use it."""

from __future__ import annotations

import os
import shlex
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from kuntur.classad import AdText, ClassAd, quote
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.jobs.resources import STANDARD, Share, unit_attribute
from kuntur.startd.layout import Inventory
from kuntur.startd.policy import ATTRIBUTE_NAME
from kuntur.startd.probe_output import read_attribute
from kuntur.starter.gpus import detect_gpus

INVENTORY_SECONDS = 20
_RESOURCE, _INVENTORY = "MACHINE_RESOURCE_", "MACHINE_RESOURCE_INVENTORY_"
_SYSTEM_WORDS = (
    *("Arch", "OpSys", "OpSysAndVer", "OpSysLegacy", "OpSysLongName", "OpSysName", "OpSysShortName"),
    *("UtsnameMachine", "UtsnameNodename", "UtsnameRelease", "UtsnameSysname", "UtsnameVersion"),
)
_CPU_FLAGS = ("ssse3", "sse4_1", "sse4_2", "avx", "avx2", "avx512f", "avx512dq", "avx512_vnni")
_X86_LEVELS = (
    ("x86_64-v2", {"cx16", "lahf_lm", "popcnt", "sse4_1", "sse4_2", "ssse3"}),
    ("x86_64-v3", {"avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "abm", "movbe", "xsave"}),
    ("x86_64-v4", {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}),
)
# The file with the limit and the rows of memory.stat, in cgroup v2 and v1.
_HELD_MEMORY = {"memory.max": ("anon", "shmem"), "memory.limit_in_bytes": ("total_rss", "total_shmem")}

_gpus = cache(detect_gpus)


def system_facts(config: Config) -> AdText:
    facts = {name: quote(config.get(name.replace("Utsname", "Utsname_")) or "") for name in _SYSTEM_WORDS}
    facts |= {name: str(config.get_int(name)) for name in ("OpSysVer", "OpSysMajorVer")}
    lines = (line for line in _contents(Path("/proc/cpuinfo")).splitlines() if line.startswith("flags"))
    flags = set(next(lines, "").split())
    facts |= {f"has_{flag}": "true" for flag in _CPU_FLAGS if flag in flags}
    for level, needed in _X86_LEVELS:
        if not needed <= flags:
            break
        facts["Microarch"] = quote(level)
    return facts


def take_inventory(config: Config, root: Path = Path("/")) -> Inventory:
    cpus, memory = config.get_int("DETECTED_CPUS"), config.get_int("DETECTED_MEMORY")
    inventory = Inventory(Share({}, {}), {}, {"DetectedCpus": str(cpus), "DetectedMemory": str(memory)})
    cpu_limits, memory_limits = cgroup_limits(root)
    cpus = config.get_int("NUM_CPUS") if config.is_set("NUM_CPUS") else 0
    cpus = cpus if cpus > 0 else min([config.get_int("DETECTED_CPUS_LIMIT"), *cpu_limits])
    memory = config.get_int("MEMORY", 0) or min([memory, *memory_limits])
    memory -= config.get_int("RESERVED_MEMORY")
    if memory <= 0:
        knob = "RESERVED_MEMORY" if config.is_set("RESERVED_MEMORY") else "MEMORY"
        raise config.error(knob, f"{knob} leaves {memory} MiB for jobs", "Leave them some memory.")
    cpus = min(cpus, config.get_int("MAX_NUM_CPUS", 0) or cpus)
    inventory.total.amounts.update(Cpus=max(cpus, 1), Memory=memory, Disk=free_disk(config))
    for name, knob in _custom_resources(config).items():
        _add_resource(config, inventory, name, knob)
    return inventory


def free_disk(config: Config) -> int:
    """In KiB."""
    if stated := config.get_int("DISK", 0):
        return max(0, stated)
    space = os.statvfs(config.require("EXECUTE"))
    return max(0, space.f_bavail * space.f_frsize // 1024 - 1024 * config.get_int("RESERVED_DISK"))


def cgroup_limits(root: Path) -> tuple[list[int], list[int]]:
    """Every limit that this process is under, in whole CPUs and in MiB."""
    cpus, memory = [], []
    for folder in _cgroup_folders(root):
        quota = _contents(folder / "cpu.max").split() or [
            _contents(folder / f"cpu.cfs_{name}_us") for name in ("quota", "period")
        ]
        if len(quota) == 2 and all(word.isdecimal() and int(word) for word in quota):
            cpus.append(max(1, int(quota[0]) // int(quota[1])))
        for name in ("memory.max", "memory.limit_in_bytes"):
            if (limit := _contents(folder / name)).isdecimal():
                memory.append(int(limit) >> 20)
    return cpus, memory


def cgroup_memory(root: Path) -> Iterator[tuple[int, int]]:
    """For each limit on this process's memory: the limit, and what is held under it apart from caches."""
    for folder in _cgroup_folders(root):
        for name, kinds in _HELD_MEMORY.items():
            if (limit := _contents(folder / name)).isdecimal():
                rows = map(str.split, _contents(folder / "memory.stat").splitlines())
                yield int(limit), sum(int(amount) for kind, amount in rows if kind in kinds)


def _cgroup_folders(root: Path) -> Iterator[Path]:
    for line in _contents(root / "proc/self/cgroup").splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        own = Path(path.lstrip("/"))
        if not controllers or {"cpu", "memory"} & set(controllers.split(",")):
            yield from (root / "sys/fs/cgroup" / controllers / level for level in (own, *own.parents))


def _contents(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def _custom_resources(config: Config) -> dict[str, str]:
    """Each one's name, and the knob that defines it. GPUs are always there, if only as none."""
    found = {"gpus": ("GPUs", "")}
    knobs = [
        knob for knob in config.names(_RESOURCE) if config.get(knob) and knob.upper() != f"{_RESOURCE}NAMES"
    ]
    for knob in sorted(knobs, key=lambda knob: not knob.upper().startswith(_INVENTORY)):
        name = knob[len(_INVENTORY if knob.upper().startswith(_INVENTORY) else _RESOURCE) :]
        if not ATTRIBUTE_NAME.fullmatch(name) or name.capitalize() in (*STANDARD, "Swap"):
            raise config.error(knob, f"{name} cannot be the name of a custom resource", "Choose another.")
        found[name.lower()] = ("GPUs" if name.lower() == "gpus" else name, knob)
    chosen = {name.lower() for name in config.get_list(f"{_RESOURCE}NAMES")}
    return dict(pair for key, pair in found.items() if not chosen or key in chosen)


def _add_resource(config: Config, inventory: Inventory, name: str, knob: str) -> None:
    text = config.get(knob) or "" if knob else ""
    found: int | list[str]
    if not knob or "condor_gpu_discovery" in text:
        gpus = (
            _gpus()
            if knob or config.get("STARTD_DETECT_GPUS") not in (None, "false", "False", "FALSE")
            else []
        )
        inventory.properties.update({(name, gpu.id): gpu.properties for gpu in gpus})
        found = [gpu.id for gpu in gpus] or 0
    elif knob.upper().startswith(_INVENTORY):
        found = _ask_inventory(config, inventory, name, knob)
    else:
        found = _amount_or_units(config, knob)
        if name == "GPUs" and isinstance(found, list):
            inventory.properties.update({(name, gpu.id): gpu.properties for gpu in _gpus()})
    inventory.facts[f"Detected{name}"] = str(found if isinstance(found, int) else len(found))
    if isinstance(found, list):
        if len({unit_attribute(name, unit).lower() for unit in found}) < len(found):
            raise config.error(knob, f"{knob} names a unit twice", "Give each unit a name of its own.")
        offline = config.get_list(f"OFFLINE_MACHINE_RESOURCE_{name}")
        inventory.total.units[name] = [unit for unit in found if unit not in offline]
        found = len(inventory.total.units[name])
    inventory.total.amounts[name] = found


def _amount_or_units(config: Config, knob: str) -> int | list[str]:
    words = [word.strip('"') for word in config.get_list(knob)]
    if len(words) > 1 and all(word[:1].isalnum() or word[:1] in "/_" for word in words if word):
        return [word for word in words if word]
    if words and not words[0][:1].isdigit() and words[0][:1] not in "-(":
        return words
    amount = config.get_int(knob)
    if amount < 0:
        raise config.error(knob, f"{knob} is negative", "Give a count, or a list of names.")
    return amount


def _ask_inventory(config: Config, inventory: Inventory, name: str, knob: str) -> int | list[str]:
    try:
        attributes = _run_inventory(config.require(knob))
    except (OSError, ValueError, subprocess.SubprocessError, KunturError) as error:
        raise config.error(knob, f"{knob} failed: {error}", "Run the command by hand to see why.") from error
    inventory.facts.update(attributes)
    detected = ClassAd(attributes).evaluate(f"Detected{name}")
    if isinstance(detected, str):
        return detected.replace(",", " ").split()
    if isinstance(detected, int) and detected >= 0:
        return detected
    raise config.error(
        knob, f"{knob} printed no Detected{name}", "Have it print a count, or a string of names."
    )


@cache
def _run_inventory(command: str) -> AdText:
    done = subprocess.run(
        shlex.split(command),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=INVENTORY_SECONDS,
        check=True,
    )
    return dict(filter(None, map(read_attribute, done.stdout.splitlines())))

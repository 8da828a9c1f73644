"""What a machine has, and how its configuration divides that."""

import os
import time

import pytest
from startd.bench import Bench, inventory

from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.startd.hardware import take_inventory
from kuntur.startd.layout import plan_layout
from kuntur.startd.policy import read_policy
from kuntur.startd.sensors import Sensors
from kuntur.starter.gpus import Gpu


def shares(knobs, *resources):
    layout = plan_layout(Config.from_text(knobs, "STARTD"), inventory(8, GPUs=["a", "b", "c"]))
    return [
        tuple(slot.share.units.get(name, slot.share.amounts[name]) for name in resources)
        for slot in layout.slots
    ]


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.fixture
def detect(tmp_path):
    def detect(knobs=""):
        machine = f"EXECUTE = {tmp_path}\nDETECTED_CPUS = 16\nDETECTED_MEMORY = 64000\nSTARTD_DETECT_GPUS =\n"
        return take_inventory(Config.from_text(machine + knobs, "STARTD"), tmp_path)

    return detect


@pytest.mark.parametrize(
    ("knobs", "expected"),
    [
        ("", [(8, 8192, ["a", "b", "c"])]),
        ("NUM_SLOTS = 2", [(4, 4096, ["a", "b"]), (4, 4096, ["c"])]),
        ("SLOT_TYPE_1 = 1/4\nNUM_SLOTS_TYPE_1 = 2", [(2, 2048, ["a"]), (2, 2048, [])]),
        ("SLOT_TYPE_1 = c=2*3, ram=12.5%, gpus=2\nNUM_SLOTS_TYPE_1 = 1", [(6, 1024, ["a", "b"])]),
        (
            "SLOT_TYPE_1 = cpus=2 mem=1000 GPUs=0\nNUM_SLOTS_TYPE_1 = 1\nNUM_SLOTS_TYPE_3 = 2",
            [(2, 1000, []), (3, 3596, ["a", "b"]), (3, 3596, ["c"])],
        ),
        ("use FEATURE : PartitionableSlot", [(8, 8192, ["a", "b", "c"])]),
        (
            "NUM_CPUS = 8\nuse FEATURE : StaticSlots",
            [(1, 1024, [unit]) for unit in "abc"] + [(1, 1024, [])] * 5,
        ),
    ],
)
def test_slot_types_divide_the_machine(knobs, expected):
    assert shares(knobs, "Cpus", "Memory", "GPUs") == expected


@pytest.mark.parametrize(
    ("slot_type", "cause"),
    [
        ("cpus=5", "need 10 of Cpus, and the machine has 8"),
        ("memory=60%", "of Memory"),
        ("1/16", "leaves a slot no Cpus"),
        ("dongles=1", "no resource 'dongles'"),
        ("cpus=two", "not an amount"),
        ("cpus=1/0", "not an amount"),
        ("4", "does not say of which resource"),
        ("GPUs=1:Capability>7", "not supported"),
    ],
)
def test_an_impossible_slot_type_is_named_with_its_line(slot_type, cause):
    with pytest.raises(KunturError, match=cause) as refusal:
        shares(f"NUM_SLOTS_TYPE_1 = 2\nSLOT_TYPE_1 = {slot_type}")
    assert refusal.value.line == 2


def test_the_number_of_slots_has_a_limit():
    with pytest.raises(KunturError, match="at most 10000 slots"):
        shares("NUM_SLOTS = 1000000000")


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/batch/job\n",
            "sys/fs/cgroup/batch/job/cpu.max": "max 100000\n",
            "sys/fs/cgroup/batch/job/memory.max": f"{2 << 30}\n",
            "sys/fs/cgroup/batch/cpu.max": "350000 100000\n",
            "sys/fs/cgroup/batch/memory.max": "max\n",
        },
        {
            "proc/self/cgroup": "4:memory:/job\n3:cpu,cpuacct:/job\n1:name=systemd:/\n",
            "sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us": "300000\n",
            "sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us": "100000\n",
            "sys/fs/cgroup/memory/job/memory.limit_in_bytes": f"{2 << 30}\n",
        },
    ],
    ids=["v2", "v1"],
)
def test_cgroup_limits_cap_what_is_detected_but_not_what_is_stated(tmp_path, detect, files):
    write(tmp_path, files)
    found, stated = detect().total.amounts, detect("NUM_CPUS = 40\nMEMORY = 9000").total.amounts
    assert (found["Cpus"], found["Memory"], stated["Cpus"], stated["Memory"]) == (3, 2048, 40, 9000)


def test_reserves_are_kept_from_jobs(detect):
    amounts = detect("RESERVED_MEMORY = 4000\nRESERVED_DISK = 1000000000000\nMAX_NUM_CPUS = 5").total.amounts
    assert amounts == {"Cpus": 5, "Memory": 60000, "Disk": 0, "GPUs": 0}
    assert detect().total.amounts["Disk"] > 0


def test_custom_resources_are_counted_or_named(detect):
    total = detect(
        "MACHINE_RESOURCE_Seats = 2 * 3\nMACHINE_RESOURCE_Dongles = red, green blue\n"
        "OFFLINE_MACHINE_RESOURCE_Dongles = green\nMACHINE_RESOURCE_Scope = big\nMACHINE_RESOURCE_Ports = 1 2"
    ).total
    assert (total.amounts["Seats"], total.amounts["Dongles"]) == (6, 2)
    assert total.units == {"Dongles": ["red", "blue"], "Scope": ["big"], "Ports": ["1", "2"]}


@pytest.mark.parametrize(
    ("knobs", "offered"),
    [("STARTD_DETECT_GPUS = true", 1), ("", 0), ("STARTD_DETECT_GPUS = true\nMACHINE_RESOURCE_GPUs = 0", 0)],
)
def test_gpus_that_are_found_are_offered_unless_turned_off(monkeypatch, detect, knobs, offered):
    gpu = Gpu("GPU-1a2b3c4d", "GPU-1a2b3c4d-0000", {"Capability": "9.0"})
    monkeypatch.setattr("kuntur.startd.hardware._gpus", lambda: [gpu])
    found = detect(knobs)
    assert found.total.amounts["GPUs"] == offered
    assert list(found.properties.values()) == [gpu.properties] * offered


def test_a_share_of_swap_is_warned_about():
    config = Config.from_text("NUM_SLOTS_TYPE_1 = 1\nSLOT_TYPE_1 = cpus=1, swap=25%", "STARTD")
    assert plan_layout(config, inventory()).warnings == (
        "SLOT_TYPE_1 gives a share of swap, which has no effect",
    )


def test_an_inventory_command_names_units_and_adds_facts(tmp_path, detect):
    write(tmp_path, {"list.sh": "echo 'DetectedTapes = \"t1, t2\"'; echo 'TapeKind = \"LTO\"'"})
    found = detect(f"MACHINE_RESOURCE_INVENTORY_Tapes = /bin/sh {tmp_path}/list.sh")
    assert (found.total.units, found.facts["TapeKind"]) == ({"Tapes": ["t1", "t2"]}, '"LTO"')


@pytest.mark.parametrize(
    ("knobs", "cause"),
    [
        ("MACHINE_RESOURCE_Memory = 3", "cannot be the name"),
        ("MACHINE_RESOURCE_Keys = a b a", "names a unit twice"),
        ("MACHINE_RESOURCE_Keys = -2", "is negative"),
        ("MACHINE_RESOURCE_INVENTORY_Keys = /no/such/program", "failed"),
        ("MACHINE_RESOURCE_INVENTORY_Keys = /bin/true", "printed no DetectedKeys"),
        ("RESERVED_MEMORY = 64000", "leaves 0 MiB"),
    ],
)
def test_a_faulty_resource_is_named_with_its_line(detect, knobs, cause):
    with pytest.raises(KunturError, match=cause) as refusal:
        detect(knobs)
    assert refusal.value.line == 5


@pytest.mark.parametrize(
    ("knobs", "cause"),
    [
        ("SLOT2_START = 1 +", "not a valid expression"),
        ("STARTD_ATTRS = Rack=3", "not an attribute name"),
        ("POLLING_INTERVAL = 0", "too short"),
    ],
)
def test_a_faulty_policy_is_named_with_its_line(knobs, cause):
    with pytest.raises(KunturError, match=cause) as refusal:
        read_policy(Config.from_text(knobs, "STARTD"))
    assert refusal.value.line == 1


def test_a_listed_attribute_with_no_value_is_warned_about():
    assert "Rack" in read_policy(Config.from_text("STARTD_ATTRS = Rack", "STARTD")).warnings[0]


def test_terminals_count_for_the_keyboard_and_input_devices_for_the_console_too(tmp_path):
    write(tmp_path, {"dev/pts/3": "", "dev/mouse": "", "proc/interrupts": "1: 40 i8042\n"})
    moment = int(time.time()) + 1000
    for name, age in (("dev/pts/3", 20), ("dev/mouse", 300)):
        os.utime(tmp_path / name, (moment - age, 0))
    sensors = Sensors(["mouse", "absent"], tmp_path)
    readings = sensors.read(moment)
    assert (readings.keyboard_idle, readings.console_idle) == (20, 300)
    write(tmp_path, {"proc/interrupts": "1: 41 i8042\n"})
    assert sensors.read(moment).console_idle == 0


def test_a_static_slot_without_a_unit_has_none_assigned_and_counts_are_not_rounded_away():
    bench = Bench("NUM_SLOTS = 3", inventory(3, GPUs=["a", "b"], Seats=4))
    slots = [bench.slot(f"slot{number}") for number in (1, 2, 3)]
    assert [slot.text("AssignedGPUs") for slot in slots] == ['"a"', '"b"', None]
    assert [slot.evaluate("Seats") for slot in slots] == [2, 1, 1]
    assert bench.answers[bench.offer("slot2", RequestGPUs=1)] == ""
    assert "does not fit" in bench.answers[bench.offer("slot3", RequestGPUs=1)]
    assert bench.answers[bench.offer("slot3")] == ""

"""A pool in a virtual machine whose power is cut as it works. What it had not flushed is gone."""

import compileall
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
COMPLETED_BEFORE_THE_CUT = 8

pytestmark = pytest.mark.timeout(3600)


def boot(folder, *arguments, **variables):
    variables |= {"PATH": f"{sys.prefix}/bin:/usr/sbin:/usr/bin", "PYTHONPATH": ROOT / "tests/scenarios"}
    settings = {
        "VM_DISK": folder / "disk",
        "VM_PIDFILE": folder / "pid",
        "VM_FOLDERS": f"{folder}:{sys.prefix}",
    }
    command = ["env", *(f"{name}={value}" for name, value in variables.items()), "python", HERE / "guest.py"]
    return subprocess.Popen(
        [ROOT / "benchmarks/vm", "run", *command, *arguments],
        cwd=ROOT,
        env=os.environ | settings,
        stdout=subprocess.PIPE,
        text=True,
    )


def facts_from(machine):
    for line in machine.stdout:
        print(line[:300].rstrip())
        if line.startswith("{") and line.endswith("\n"):
            yield from json.loads(line).items()


def cut_power(folder, machine):
    if machine.poll() is None and (folder / "pid").exists():
        os.kill(int((folder / "pid").read_text()), signal.SIGKILL)


def losses_in_a_power_cut(folder, **variables):
    """What the audit finds amiss, by kind."""
    compileall.compile_dir(ROOT / "src", quiet=1)  # the machine cannot write there
    subprocess.run(["mkfs.ext4", "-q", folder / "disk", "1G"], check=True, stdout=subprocess.DEVNULL)
    facts = {"submitted": [], "completed": []}
    with boot(folder, "work", **variables) as machine:
        try:
            for name, value in facts_from(machine):
                facts[name] = facts[name] + value if name == "submitted" else value
                if len(facts["completed"]) >= COMPLETED_BEFORE_THE_CUT and name == "submitted":
                    break
        finally:
            cut_power(folder, machine)
    assert len(facts["completed"]) >= COMPLETED_BEFORE_THE_CUT
    (folder / "pid").unlink()

    with boot(folder, "audit", json.dumps(facts)) as machine:
        try:
            found = dict(facts_from(machine))
        finally:
            cut_power(folder, machine)
    assert machine.returncode == 0
    return {name: cases for name, cases in found.items() if cases}


def test_nothing_acknowledged_is_lost(tmp_path):
    assert losses_in_a_power_cut(tmp_path) == {}


@pytest.mark.parametrize(
    ("part", "signs"),
    [
        ("/job_queue.db", {"jobs_lost", "schedd_refused"}),
        ("/work/out", {"outputs_lost"}),
        ("/events.log", {"events_lost"}),
    ],
)
def test_the_audit_notices_when_flushes_are_taken_out(tmp_path, part, signs):
    library = tmp_path / "no_flush.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, HERE / "no_flush.c"], check=True)
    assert signs & losses_in_a_power_cut(tmp_path, LD_PRELOAD=library, NO_FLUSH=part).keys()

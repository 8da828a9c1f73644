"""Jobs on a scratch disk of 8 MB, which is full for a moment at one step or another."""

import os

import pytest
from faults.rig import KNOBS, ConfinedPool, Waiter, completes
from pool import until

TRANSFER = "should_transfer_files = YES\n"
ONCE = """#!/bin/sh
if mkdir {once} 2>/dev/null; then {first}; fi
echo whole
"""


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    pool = ConfinedPool(tmp_path_factory.mktemp("scratch"), f"{KNOBS}LOCAL_UNIV_EXECUTE = $(EXECUTE)\n")
    try:
        pool.make_small(pool.home / "execute", "nr_inodes=200")
        pool.start()
        yield pool
    finally:
        pool.close()


@pytest.mark.parametrize(
    "first",
    [
        "cat /dev/zero >_condor_big; exit 1",
        "cat /dev/zero >_condor_big; echo lost; exit 0",
        "for n in $(seq 300); do touch _condor_$n || exit 1; done",
        "echo >&2; LANG=C cat /dev/zero >big; rm big; exit 2",
    ],
    ids=["bytes", "unnoticed", "inodes", "tidied"],
)
def test_a_run_that_met_a_full_disk_is_repeated(pool, tmp_path, first):
    script = pool.write(f"{tmp_path.name}.sh", ONCE.format(once=tmp_path / "once", first=first))
    commands = f"executable = {script}\noutput = {tmp_path}/out\nerror = {tmp_path}/err\nrequest_disk = 100"
    cluster = pool.submit(f"{commands}\n{TRANSFER}queue")
    completes(pool, cluster)
    assert pool.out("condor_history", str(cluster), "-af", "NumJobStarts") == "2"
    assert (tmp_path / "out").read_text() == "whole\n"


def test_a_job_that_only_speaks_of_a_full_disk_keeps_its_exit_code(pool):
    script = pool.write("speaks.sh", "#!/bin/sh\nls / >/dev/full\n")
    cluster = pool.submit(f"executable = {script}\nerror = err\nrequest_disk = 100\n{TRANSFER}queue")
    history = ("condor_history", str(cluster), "-af", "ExitCode", "NumJobStarts", "StderrTail")
    code, starts, said = until(lambda: pool.out(*history), "the job to end").split(None, 2)
    assert (code, starts) == ("2", "1") and "No space left" in said


def test_inputs_wait_for_room_that_was_taken_after_the_slot_was_advertised(pool):
    pool.write("large", "x" * 3_000_000)
    running = Waiter(pool).running()  # so the slot keeps its size
    ballast = pool.inside(pool.home / "execute") / "ballast"
    ballast.write_bytes(bytes(6_000_000))
    cluster = pool.submit(
        f"executable = /bin/true\ntransfer_input_files = large\nrequest_disk = 3MB\n{TRANSFER}queue"
    )
    free = ("condor_status", "-constraint", "PartitionableSlot", "-af", "Disk < 3000")
    until(lambda: pool.out(*free) == "true", "the slot to show what is free")
    running.let_go()
    completes(pool, running.cluster)
    os.unlink(ballast)
    completes(pool, cluster)


def test_temporary_files_stay_behind_when_the_pool_chose_to_transfer(pool, tmp_path):
    script = pool.write("litter.sh", '#!/bin/sh\nmktemp; touch "$(mktemp -d)/litter" result\n')
    commands = f'executable = {script}\ninitialdir = {tmp_path}\ntransfer_output_remaps = "result = kept"'
    completes(pool, pool.submit(f"{commands}\nrequest_disk = 100\nqueue"))
    assert os.listdir(tmp_path) == ["kept"]


def test_the_schedds_own_jobs_leave_the_startds_alone_in_a_folder_that_both_use(pool):
    running = Waiter(pool).running()
    completes(pool, pool.submit("universe = local\nexecutable = /bin/true\nqueue"))
    running.let_go()
    completes(pool, running.cluster)
    assert running.starts() == 1

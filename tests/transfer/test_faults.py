"""Cut connections, damaged bytes, crashes and full disks."""

import asyncio
import errno
import os
import random
import signal
import threading

import psutil
import pytest
from transfer.relay import Relay
from transfer.rig import Aborted, AccessPoint, Machine, failure, make, tree, until

from kuntur.schedd.files.gate import Gate

MIB = 1 << 20
BLOB = random.Random(1).randbytes(12 * MIB)


@pytest.mark.parametrize("mishap", ["cut", "flip"])
def test_an_input_resumes_where_it_went_wrong(far_machine, relay, mishap):
    make(far_machine.work, blob=BLOB)
    relay.mishaps = [("down", 9.5 * MIB, mishap)]
    run = far_machine.run(TransferInput="blob").staged_in()
    assert (run.scratch / "blob").read_bytes() == BLOB
    assert not relay.mishaps and relay.counts["down"] < 15 * MIB


@pytest.mark.parametrize("mishap", ["cut", "flip"])
def test_outputs_resume_where_they_went_wrong(far_machine, relay, mishap):
    run = far_machine.run().staged_in()
    make(run.scratch, a=BLOB, b=BLOB[::-1], c="last")
    relay.mishaps = [("up", 20.5 * MIB, mishap)]
    run.files.stage_out(True)
    assert [(far_machine.work / name).read_bytes() for name in tree(far_machine.work)] == [
        BLOB,
        BLOB[::-1],
        b"last",
    ]
    assert not relay.mishaps and relay.counts["up"] < 32 * MIB


def test_an_input_that_changes_during_a_cut_is_fetched_anew(far_machine, relay):
    make(far_machine.work, blob=BLOB)
    relay.mishaps = [("down", 6 * MIB, lambda: make(far_machine.work, blob=BLOB[::-1][: 8 * MIB]))]
    run = far_machine.run(TransferInput="blob").staged_in()
    assert (run.scratch / "blob").read_bytes() == BLOB[::-1][: 8 * MIB]


def test_bytes_that_are_always_damaged_are_blamed_on_the_network(far_machine, relay):
    make(far_machine.work, blob=BLOB)
    relay.mishaps = [("down", (n + 0.1) * MIB / 2, "flip") for n in range(200)]
    error = failure(far_machine.run(TransferInput="blob").files.stage_in)
    assert (error.blame, error.retry, error.hold_code) == ("network", True, 13)


def test_many_small_jobs_share_one_connection(far_machine, relay):
    make(far_machine.work, "job", blob=BLOB[:MIB])
    for number in range(5):
        far_machine.run(Cmd="job", TransferInput="blob", Out=f"o{number}").staged_in().files.stage_out(True)
    assert (relay.connections, len(tree(far_machine.work))) == (1, 7)


def test_an_aborted_upload_leaves_the_old_file_and_no_litter(far_machine, relay):
    make(far_machine.work, "result")
    run = far_machine.run().staged_in()
    make(run.scratch, result=BLOB)

    def abort():
        raise Aborted

    relay.mishaps = [("up", 6 * MIB, lambda: setattr(far_machine, "attend", abort))]
    relay.mishaps += [("up", 0, "cut")] * 1000
    with pytest.raises(Aborted):
        run.files.stage_out(True)
    assert len(tree(far_machine.work)) == 2
    run.end()
    until(lambda: tree(far_machine.work) == ["result"])
    assert (far_machine.work / "result").read_text() == "result"


def test_a_run_that_goes_stale_in_mid_upload_changes_nothing(far_machine, relay, monkeypatch):
    monkeypatch.setattr("kuntur.transfer.session.REFUSAL_SECONDS", 0)
    run = far_machine.run().staged_in()
    make(run.scratch, result=BLOB)
    count = relay._spoil

    def go_stale(direction, data):
        if relay.counts["up"] < 6 * MIB <= relay.counts["up"] + len(data):
            run.end()
        return count(direction, data)

    relay._spoil = go_stale
    assert "no longer counts on this run" in failure(run.files.stage_out, True).cause
    until(lambda: tree(far_machine.work) == [])


def test_a_transfer_outlasts_a_killed_schedd_whose_worker_goes_with_it(tmp_path):
    with AccessPoint(tmp_path) as access:
        machine = Machine(access, tmp_path, endpoint=(relay := Relay(access)))
        (worker,) = psutil.Process(access.process.pid).children()
        run = machine.run().staged_in()
        make(run.scratch, result=BLOB)
        left = []

        def crash():
            access.process.kill()
            access.stop()
            until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
            left.append(tree(machine.work))
            threading.Timer(0.2, access.start).start()

        relay.mishaps = [("up", 6 * MIB, crash)]
        run.files.stage_out(True)
        machine.transfers.close()
    assert (left, tree(machine.work)) == ([[]], ["result"])
    assert (machine.work / "result").read_bytes() == BLOB


def test_a_killed_worker_is_replaced(access, far_machine, relay):
    run = far_machine.run(Out="o").staged_in()
    run.files.return_captures()
    make(run.scratch, result=BLOB)
    workers = psutil.Process(access.process.pid).children()
    relay.mishaps = [("up", 6 * MIB, lambda: [os.kill(worker.pid, signal.SIGKILL) for worker in workers])]
    run.files.stage_out(True)
    assert tree(far_machine.work) == ["o", "result"]
    assert (far_machine.work / "result").read_bytes() == BLOB


def test_a_full_submit_folder_holds_the_job_and_keeps_the_old_file(machine, small_disk):
    make(small_disk, "result")
    run = machine.run(Iwd=str(small_disk)).staged_in()
    make(run.scratch, result=BLOB)
    error = failure(run.files.stage_out, True)
    assert (error.hold_code, error.errno, error.retry) == (12, errno.ENOSPC, False)
    assert f"{small_disk}/result: No space left" in error.cause
    assert (tree(small_disk), (small_disk / "result").read_text()) == (["result"], "result")


def test_a_full_scratch_folder_is_the_machines_fault(machine, small_disk):
    make(machine.work, blob=BLOB)
    machine.home = small_disk
    error = failure(machine.run(TransferInput="blob").files.stage_in)
    assert (error.hold_code, error.errno, error.blame, error.retry) == (13, errno.ENOSPC, "machine", True)


def test_the_limit_on_transfers_leaves_every_user_a_place():
    async def story():
        gate, inside = Gate(2), []

        async def enter(user):
            await gate.enter(user)
            inside.append(user)

        tasks = [asyncio.create_task(enter(user)) for user in ("hog", "hog", "hog", "hog", "ana", "ana")]
        await asyncio.sleep(0)
        assert inside == ["hog", "hog", "ana"]
        tasks[2].cancel()
        gate.leave("ana")
        await asyncio.sleep(0)
        assert inside[3:] == ["ana"]
        gate.leave("ana")
        gate.leave("hog")
        await asyncio.sleep(0)
        assert inside[4:] == ["hog"] and tasks[3].done()

    asyncio.run(story())

"""What the spool keeps: checkpoints, and the files of jobs submitted with -spool."""

import errno
import shutil

import pytest
from transfer.rig import Aborted, AccessPoint, Machine, Run, failure, make, tree, until

from kuntur.client.schedd import Schedd
from kuntur.errors import KunturError
from kuntur.transfer.spooling import Spool, spool_inputs

CHECKPOINTING = {"SuccessCheckpointExitCode": 85, "TransferCheckpoint": "state, deep/step", "Out": "o"}
SPOOLING = {"JobStatus": 5, "HoldReasonCode": 16}


def test_the_latest_checkpoint_comes_back_over_the_inputs_with_stdout_so_far(access, machine):
    make(machine.work, state="initial")
    run = machine.run(TransferInput="state", **CHECKPOINTING).staged_in()
    for step in "12":
        make(run.scratch, "junk", **{"state": step, "deep/step": step, "_condor_stdout": f"until {step}"})
        run.files.save_checkpoint()
    assert tree(access.spool_of(run)) == [
        f"checkpoint.1/{name}" for name in ("_condor_stdout", "deep/step", "state")
    ]
    assert run.recorded().get_int("CheckpointNumber", None) == 1
    later = run.again().staged_in()
    assert [(later.scratch / name).read_text() for name in tree(later.scratch)] == ["until 2", "2", "2"]
    later.files.stage_out(True)
    assert [(machine.work / name).read_text() for name in tree(machine.work)] == ["until 2", "2"]


def test_a_checkpoint_that_is_not_whole_leaves_the_one_before(access, far_machine, relay):
    run = far_machine.run(**CHECKPOINTING).staged_in()
    make(run.scratch, "state", "deep/step")
    run.files.save_checkpoint()
    make(run.scratch, **{"state": "newer", "deep/step": bytes(8 << 20)})

    def abort():
        raise Aborted

    relay.mishaps = [
        ("up", 4 << 20, lambda: setattr(far_machine, "attend", abort)),
        *[("up", 0, "cut")] * 1000,
    ]
    with pytest.raises(Aborted):
        run.files.save_checkpoint()
    far_machine.attend, relay.mishaps = lambda: None, []
    (run.scratch / "state").unlink()
    assert failure(run.files.save_checkpoint).hold_code == 36
    assert (run.again().staged_in().scratch / "state").read_text() == "state"
    until(lambda: [path.name for path in access.spool_of(run).iterdir()] == ["checkpoint.0"])


@pytest.mark.parametrize(("occasion", "kept"), [("ON_EXIT_OR_EVICT", ["out/half"]), ("ON_EXIT", [])])
def test_an_evicted_jobs_files_wait_in_the_spool_if_it_asked(machine, occasion, kept):
    run = machine.run(WhenToTransferOutput=occasion, TransferOutput="out/half, not-yet").staged_in()
    make(run.scratch, "out/half")
    run.files.evicted()
    assert (tree(run.again().staged_in().scratch), tree(machine.work)) == (kept, [])


def test_a_checkpoint_destination_holds_only_the_latest_and_its_damage_is_noticed(access, machine):
    store = machine.home / "store"
    run = machine.run(CheckpointDestination=f"file://{store}", **CHECKPOINTING).staged_in()
    for step in "12":
        make(run.scratch, **{"state": step, "deep/step": step})
        (run.scratch / "state").chmod(0o755)
        run.files.save_checkpoint()
        run = run.again().staged_in()
        assert tree(run.scratch) == ["_condor_stdout", "deep/step", "state"]
        assert ((run.scratch / "state").read_text(), (run.scratch / "state").stat().st_mode & 0o100) == (
            step,
            0o100,
        )
    assert tree(access.spool_of(run)) == ["checkpoint.1/_condor_checkpoint_manifest"]
    (folder,) = store.glob("*/*")
    (folder / "state").write_text("3")
    assert failure(run.again().files.stage_in).errno == errno.EBADMSG


def test_a_restart_keeps_the_files_of_queued_jobs_and_sweeps_the_rest(tmp_path):
    with AccessPoint(tmp_path) as access:
        machine = Machine(access, tmp_path)
        kept, gone = (machine.run(SuccessCheckpointExitCode=85) for _ in range(2))
        for run in (kept, gone):
            make(run.scratch, "state")
            run.files.save_checkpoint()
    gone.queued.unlink()
    with access:
        until(lambda: not access.spool_of(gone).exists())
        assert tree(kept.again().staged_in().scratch) == ["state"]
        machine.transfers.close()


def test_spooled_jobs_share_their_inputs_and_keep_their_outputs_until_asked(access, machine):
    make(machine.work, "job", "data/a", big=bytes(1 << 20))
    files = {
        "Cmd": "job",
        "TransferInput": "data, big",
        "Out": "logs/o",
        "TransferOutputRemaps": "made = renamed",
    }
    first = machine.run(**files, **SPOOLING)
    cluster = first.ad.get_int("ClusterId", 0)
    second = Run(machine, f"{cluster}.1", first.ad)
    spool_inputs(Schedd(access.config), [{"id": cluster, "ad": first.ad.texts(), "jobs": [{}, {}]}])
    shutil.rmtree(machine.work)
    assert (access.spool_of(second) / "input/big").stat().st_nlink == 2

    run = second.again().staged_in()
    assert tree(run.scratch) == ["big", "data/a", "job"]
    make(run.scratch, "made", "_condor_stdout")
    run.files.stage_out(True)
    assert not machine.work.exists()

    done = run.recorded()
    done.set("JobStatus", 4)
    Run(machine, run.name, done)
    spool = Spool(Schedd(access.config))
    make(machine.work, "logs")
    with pytest.raises(KunturError, match="logs"):
        spool.fetch_outputs(run.name, done)
    assert "StageOutFinish" not in run.recorded()
    (machine.work / "logs").unlink()
    spool.fetch_outputs(run.name, done)
    spool.close()
    assert tree(machine.work) == ["logs/o", "renamed"] and "StageOutFinish" in run.recorded()


@pytest.mark.parametrize(
    ("attributes", "complaint"),
    [({}, "not waiting for its input"), (SPOOLING | {"Owner": "other"}, "belongs to other")],
)
def test_only_ones_own_waiting_job_takes_spooled_files(access, machine, attributes, complaint):
    run = machine.run(**attributes)
    cluster = {"id": run.ad.get_int("ClusterId", 0), "ad": run.ad.texts(), "jobs": [{}]}
    with pytest.raises(KunturError, match=complaint):
        spool_inputs(Schedd(access.config), [cluster])

"""A finished run's outputs wait for a folder that cannot take them just now."""

import errno

from transfer.rig import failure, make


def finished_with_no_room(machine, disk):
    make(disk, ballast=bytes(900_000))
    run = machine.run(Iwd=str(disk), TransferOutput="result").staged_in()
    make(run.scratch, result=bytes(300_000))
    return run


def test_they_arrive_once_there_is_room(machine, small_disk):
    def make_room():
        (small_disk / "ballast").unlink()
        return 60

    run = finished_with_no_room(machine, small_disk)
    run.files.folder_patience = make_room
    run.files.stage_out(True)
    assert [(path.name, path.stat().st_size) for path in small_disk.iterdir()] == [("result", 300_000)]


def test_the_job_is_held_when_the_time_is_up(machine, small_disk):
    run = finished_with_no_room(machine, small_disk)
    run.files.folder_patience = lambda: 0.01
    error = failure(run.files.stage_out, True)
    assert (error.hold_code, error.errno) == (12, errno.ENOSPC)

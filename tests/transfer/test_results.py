"""Results come home: folders, patterns, remapped streams, and the choice to transfer."""

import errno
import os
import shutil

import pytest
from transfer.rig import failure, make, tree

from kuntur.classad import ClassAd
from kuntur.insight.explanation import path_of
from kuntur.transfer import uses_transfer
from kuntur.transfer.sandbox import CAPTURE_END_BYTES, LONG_CAPTURE_BYTES


def ad_of(**values):
    ad = ClassAd()
    for name, value in values.items():
        ad.set(name, value)
    return ad


def work_in_folders(machine, wish):
    make(machine.work, "data/same", "data/edit", "data/deep/same")
    run = machine.run(TransferInput="data", ShouldTransferFiles=wish).staged_in()
    make(run.scratch, "top", "out/deep/r.1", "data/new", "env/lib/old", "_condor_tmp/x", "__pycache__/m.pyc")
    (run.scratch / "data/edit").write_text("DATA/EDIT")
    os.utime(run.scratch / "env/lib/old", (1e9, 1e9))
    (run.scratch / "out/loop").symlink_to("..")
    (run.scratch / "out/reference").symlink_to(machine.work / "data/same")
    os.utime(machine.work / "data/same", (1e9, 1e9))
    (run.scratch / "out").chmod(0o700)
    (run.scratch / "empty").mkdir()
    (machine.work / "data/deep/same").write_text("edited meanwhile")
    run.files.stage_out(True)
    return run


def test_what_a_job_wrote_in_folders_comes_back_when_the_pool_chose_to_transfer(machine):
    run = work_in_folders(machine, "IF_NEEDED")
    assert tree(machine.work) == [
        "data/deep/same",
        "data/edit",
        "data/new",
        "data/same",
        "out/deep/r.1",
        "top",
    ]
    assert (machine.work / "data/edit").read_text() == "DATA/EDIT"
    assert (machine.work / "data/deep/same").read_text() == "edited meanwhile"
    assert sorted(os.listdir(machine.work)) == ["data", "empty", "out", "top"]
    assert ((machine.work / "out").stat().st_mode & 0o777, run.files.left_behind) == (0o700, ())


def test_an_explicit_yes_keeps_htcondors_rule_and_names_what_stays_behind(machine):
    run = work_in_folders(machine, "YES")
    assert tree(machine.work) == ["data/deep/same", "data/edit", "data/same", "top"]
    assert run.files.left_behind == ("data/edit", "data/new", "out/deep/r.1")


def test_an_input_that_the_job_moved_into_a_folder_comes_back_there(machine):
    make(machine.work, "sample")
    run = machine.run(TransferInput="sample", ShouldTransferFiles="IF_NEEDED").staged_in()
    (run.scratch / "passed").mkdir()
    (run.scratch / "sample").rename(run.scratch / "passed/sample")
    run.files.stage_out(True)
    assert tree(machine.work) == ["passed/sample", "sample"]


def test_a_result_that_keeps_the_date_of_its_input_comes_back(machine):
    make(machine.work, "data/sample")
    run = machine.run(TransferInput="data", ShouldTransferFiles="IF_NEEDED").staged_in()
    shutil.copy2(run.scratch / "data/sample", run.scratch / "data/sample.gz")
    run.files.stage_out(True)
    assert tree(machine.work) == ["data/sample", "data/sample.gz"]


def test_folders_survive_a_checkpoint_when_the_pool_chose_to_transfer(machine):
    run = machine.run(ShouldTransferFiles="IF_NEEDED", SuccessCheckpointExitCode=85).staged_in()
    make(run.scratch, "out/first")
    run.files.save_checkpoint()
    later = run.again().staged_in()
    make(later.scratch, "out/second")
    later.files.stage_out(True)
    assert tree(machine.work) == ["out/first", "out/second"]


@pytest.mark.parametrize(
    ("listed", "attributes", "landed"),
    [
        ("*.hist", {}, ["a.hist", "b.hist", "odd[1].hist"]),
        ("[a-b].his?, a.hist", {"TransferOutputRemaps": "b.hist = sub/c"}, ["a.hist", "sub/c"]),
        ("odd[1].hist", {}, ["odd[1].hist"]),
        (".*", {}, [".hidden.hist"]),
        ("run*", {}, ["run1/r.dat", "run2/deep/s.dat", "run2/r.dat"]),
        ("*2/", {}, ["deep/s.dat", "r.dat"]),
        ("run2/*.dat", {}, ["r.dat"]),
        ("*/r.dat", {"PreserveRelativePaths": True}, ["run1/r.dat", "run2/r.dat"]),
        ("**/s.dat", {"PreserveRelativePaths": True}, ["run2/deep/s.dat"]),
        ("run2/**", {}, ["run2/deep/s.dat", "run2/r.dat"]),
    ],
)
def test_a_pattern_stands_for_what_it_matches_but_for_unchanged_inputs(machine, listed, attributes, landed):
    make(machine.home, "given.hist")
    run = machine.run(
        TransferInput=f"{machine.home}/given.hist", TransferOutput=listed, **attributes
    ).staged_in()
    make(run.scratch, "a.hist", "b.hist", "odd[1].hist", ".hidden.hist", ".job.ad", "_condor_x.hist")
    make(run.scratch, "run1/r.dat", "run2/r.dat", "run2/deep/s.dat")
    run.files.stage_out(True)
    assert tree(machine.work) == landed


@pytest.mark.parametrize(
    ("listed", "number", "said"),
    [
        ("*.hist", errno.ENOENT, "no file that matches *.hist"),
        ("*/r", errno.EEXIST, "a/r and b/r would both arrive as r"),
        ("a/r, b/r", errno.EEXIST, "preserve_relative_paths"),
        ("../*", errno.EPERM, "outside"),
    ],
)
def test_a_list_that_would_lose_a_result_holds_the_job(machine, listed, number, said):
    run = machine.run(TransferOutput=listed).staged_in()
    make(run.scratch, "a/r", "b/r")
    error = failure(run.files.stage_out, True)
    assert (error.hold_code, error.errno) == (12, number) and said in error.cause


def printing(machine, out=b"result", **attributes):
    run = machine.run(**{"Out": "job.out", "Err": "logs/job.err"} | attributes).staged_in()
    for attribute, data in (("Out", out), ("Err", b"remark")):
        with open(run.files.capture(attribute), "ab") as file:
            file.write(data)
    return run


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("remaps", "landed"),
    [
        ("job.out = a/o; logs/job.err = b/", {"a/o": "result", "b/job.err": "remark"}),
        ("_condor_stdout = o; logs = kept", {"o": "result", "kept/job.err": "remark"}),
        ("./job.out = all; logs/job.err = all", {"all": "resultremark"}),
    ],
)
def test_stdout_and_stderr_follow_their_remaps(machine, remaps, landed, streamed):
    run = printing(machine, TransferOutputRemaps=remaps, StreamOut=streamed)
    run.files.stage_out(True)
    assert {name: (machine.work / name).read_text() for name in tree(machine.work)} == landed
    assert {path_of(run.ad, name) for name in ("Out", "Err")} == {f"{machine.work}/{name}" for name in landed}


def test_stdout_over_the_size_limit_leaves_its_end_and_all_of_stderr(machine):
    run = printing(machine, b"x" * (1 << 20) + b"last words", MaxTransferOutputMB=1)
    make(run.scratch, "made")
    assert failure(run.files.stage_out, True).hold_code == 33
    note, end = (machine.work / "job.out").read_bytes().split(b"\n")
    assert b"have not come back" in note and (len(end), end[-10:]) == (CAPTURE_END_BYTES, b"last words")
    assert (machine.work / "logs/job.err").read_text() == "remark"


def test_the_end_of_a_stopped_jobs_long_stdout_arrives_before_the_whole(far_machine, relay):
    whole, seen = b"x" * LONG_CAPTURE_BYTES + b"last words", []
    run = printing(far_machine, whole)
    relay.mishaps = [("up", 2 << 20, lambda: seen.append((far_machine.work / "job.out").read_bytes()))]
    run.files.return_captures()
    assert seen[0].endswith(b"last words") and len(seen[0]) < 1 << 20
    assert (far_machine.work / "job.out").read_bytes() == whole


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        ({"TransferOutput": "fit"}, True),
        ({"TransferOutputRemaps": "a = b"}, True),
        ({"TransferOutputRemaps": ""}, False),
        ({"TransferOutputRemaps": "a = b", "ShouldTransferFiles": "NO"}, False),
        ({"TransferOutputRemaps": "a = b", "JobUniverse": 12}, True),
        ({"OutputDirectory": "results"}, True),
        ({"WhenToTransferOutput": "ON_SUCCESS"}, True),
        ({"Out": "https://example.org/o"}, True),
        ({"TransferInput": "a, ./b, /home/c, folder"}, False),
        ({"TransferInput": "run3/input"}, True),
        ({"TransferInput": "run3/"}, True),
        ({"TransferInput": "run3/input", "PreserveRelativePaths": True}, False),
        ({"TransferInput": "tools/start", "SetupCommand": "./tools/start now"}, False),
        ({"TransferInput": "/images/a.sif", "ContainerImageFullPath": "/images/a.sif"}, False),
    ],
)
def test_on_a_shared_file_system_files_travel_if_that_changes_the_result(job, expected):
    ad = ad_of(**{"FileSystemDomain": "lab", "Iwd": "/home", "ShouldTransferFiles": "IF_NEEDED"} | job)
    assert uses_transfer(ad, ad_of(FileSystemDomain="lab")) is expected


def test_outputs_may_be_listed_by_any_full_path_of_the_scratch_folder(machine):
    run = machine.run(TransferOutput=f"{machine.home}/short/a, {machine.home}/short/*.hist").staged_in()
    (machine.home / "short").symlink_to(run.scratch)
    make(run.scratch, "a", "b.hist", "c")
    run.files.stage_out(True)
    assert tree(machine.work) == ["a", "b.hist"]


def test_a_pattern_that_matches_an_input_folder_leaves_its_unchanged_files(machine):
    make(machine.work, "data/given")
    run = machine.run(TransferInput="data", TransferOutput="*").staged_in()
    make(run.scratch, "data/new")
    (machine.work / "data/given").write_text("edited meanwhile")
    run.files.stage_out(True)
    assert tree(machine.work) == ["data/given", "data/new"]
    assert (machine.work / "data/given").read_text() == "edited meanwhile"


@pytest.mark.parametrize("remaps", ["a = r; b = ./r", "a = b"])
def test_two_outputs_that_remaps_send_to_one_place_hold_the_job(machine, remaps):
    run = machine.run(TransferOutputRemaps=f"{remaps}; c = /dev/null; d = /dev/null").staged_in()
    make(run.scratch, "a", "b", "c", "d")
    error = failure(run.files.stage_out, True)
    assert (error.hold_code, error.errno) == (12, errno.EEXIST) and "a and b would" in error.cause
    (run.scratch / "b").unlink()
    run.files.stage_out(True)

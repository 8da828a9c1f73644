"""Which files travel, and where they land."""

import errno
import os
import random

import pytest
from transfer.rig import failure, make, tree

from kuntur.classad import ClassAd
from kuntur.transfer import uses_transfer


@pytest.mark.parametrize(
    ("inputs", "preserve", "arrived"),
    [
        ("a, d/e/b", False, ["a", "b"]),
        ("d", False, ["d/c", "d/e/b"]),
        ("d/", False, ["c", "e/b"]),
        ("./d/e/b, a", True, ["a", "d/e/b"]),
        ("d/e/", True, ["d/e/b"]),
        ("{work}/d/e/b", True, ["b"]),
    ],
)
def test_inputs_arrive_under_htcondors_names(machine, inputs, preserve, arrived):
    make(machine.work, "a", "d/c", "d/e/b")
    run = machine.run(TransferInput=inputs.format(work=machine.work), PreserveRelativePaths=preserve)
    assert tree(run.staged_in().scratch) == arrived


def test_the_executable_and_stdin_arrive_and_only_the_executable_gains_run_bits(machine):
    make(machine.work, "bin/job.sh", "data/words")
    run = machine.run(Cmd=f"{machine.work}/bin/job.sh", In="data/words").staged_in()
    assert (run.files.executable, run.files.stdin) == (f"{run.scratch}/job.sh", f"{run.scratch}/words")
    assert [os.access(path, os.X_OK) for path in (run.files.executable, run.files.stdin)] == [True, False]


def test_a_job_with_nothing_to_move_needs_no_schedd(machine):
    run = machine.run(Cmd="/bin/true", TransferExecutable=False, Out="/dev/null")
    run.end()
    run.staged_in().files.stage_out(True)
    assert (run.files.executable, run.files.stdin, run.files.capture("Out")) == (
        "/bin/true",
        *["/dev/null"] * 2,
    )


@pytest.mark.parametrize("size", [0, 1, 65_536, 65_537, 1 << 20, 3_000_001])
def test_contents_survive_the_round_trip(machine, size):
    blob = random.Random(size).randbytes(size)
    make(machine.work, blob=blob)
    run = machine.run(TransferInput="blob").staged_in()
    (run.scratch / "blob").rename(run.scratch / "back")
    run.files.stage_out(True)
    assert (machine.work / "back").read_bytes() == blob
    assert (run.files.bytes_in, run.files.bytes_out) == (size, size)


def test_names_that_are_not_utf8_survive(machine):
    name = os.fsdecode(b"caf\xe9\n.dat")
    make(machine.work, f"in/{name}")
    run = machine.run(TransferInput="in", TransferOutput="in/").staged_in()
    run.files.stage_out(True)
    assert tree(machine.work) == [name, f"in/{name}"]


def test_an_input_changed_at_once_and_to_the_same_size_comes_back_and_others_do_not(machine):
    make(machine.work, "in/job", "in/same", "in/edit")
    run = machine.run(Cmd="in/job", TransferInput="in/same,in/edit").staged_in()
    make(run.scratch, "new", "sub/nested", ".job.ad", "_condor_x", edit="IN/EDIT", job="changed")
    os.mkfifo(run.scratch / "pipe")
    (run.scratch / "dangling").symlink_to("nowhere")
    run.files.stage_out(True)
    assert tree(machine.work) == ["edit", "in/edit", "in/job", "in/same", "new"]


@pytest.mark.parametrize(
    ("attributes", "landed"),
    [
        ({"TransferOutput": ""}, []),
        ({"TransferOutput": "x/y/z, x/"}, ["w", "y/z", "z"]),
        ({"TransferOutput": "x/y/", "PreserveRelativePaths": True}, ["x/y/z"]),
        ({"TransferOutput": "x/y/z,x/w", "TransferOutputRemaps": "x/y/z=full; w=base"}, ["base", "z"]),
        ({"TransferOutput": "x", "TransferOutputRemaps": "x = new/dir; x/w = w2"}, ["new/dir/y/z", "w2"]),
        ({"TransferOutputRemaps": r"a\=b\;c = made/here/d"}, ["made/here/d"]),
        ({"TransferOutputRemaps": r"a\=b\;c = /dev/null"}, []),
        ({"OutputDirectory": "results", "Out": "o"}, ["o", "results/a=b;c"]),
    ],
)
def test_outputs_land_where_htcondor_puts_them(machine, attributes, landed):
    run = machine.run(**attributes).staged_in()
    make(run.scratch, "x/y/z", "x/w", "a=b;c")
    run.files.stage_out(True)
    assert tree(machine.work) == landed


def test_captures_that_share_a_path_share_a_file_and_replace_an_older_one(machine):
    make(machine.work, "logs/all", "setup.err")
    run = machine.run(Out="logs/all", Err="logs/all", SetupErr="setup.err").staged_in()
    for attribute in ("Out", "Err"):
        with open(run.files.capture(attribute), "a") as file:
            file.write(attribute)
    run.files.return_captures()
    assert [(machine.work / name).read_text() for name in tree(machine.work)] == ["OutErr", ""]


def test_an_output_is_written_through_the_users_link(machine):
    make(machine.work, "elsewhere/real")
    (machine.work / "result").symlink_to("elsewhere/real")
    run = machine.run().staged_in()
    make(run.scratch, result="new")
    run.files.stage_out(True)
    assert (machine.work / "result").is_symlink() and (machine.work / "elsewhere/real").read_text() == "new"


def test_a_private_file_stays_private_when_an_output_replaces_it(machine):
    make(machine.work, "o")
    (machine.work / "o").chmod(0o600)
    machine.run(Out="o").files.return_captures()
    assert ((machine.work / "o").read_text(), (machine.work / "o").stat().st_mode & 0o777) == ("", 0o600)


def test_another_jobs_unfinished_output_is_no_input(machine):
    make(machine.work, "results/done", "results/.kuntur-0123-0.part")
    assert tree(machine.run(TransferInput="results/").staged_in().scratch) == ["done"]


def test_a_link_to_a_folder_inside_a_listed_folder_is_refused_by_name(machine):
    make(machine.work, "d/a")
    (machine.work / "d/loop").symlink_to("..")
    assert "d/loop is a link to a folder" in failure(machine.run(TransferInput="d").files.stage_in).cause


def test_on_success_returns_only_stdout_from_a_failed_job(machine):
    run = machine.run(WhenToTransferOutput="ON_SUCCESS", TransferOutput="made,absent", Out="o").staged_in()
    make(run.scratch, "made")
    run.files.stage_out(False)
    assert tree(machine.work) == ["o"]


def test_a_missing_input_is_the_jobs_fault(machine):
    error = failure(machine.run(TransferInput="absent").files.stage_in)
    assert (error.hold_code, error.errno, error.blame, error.retry) == (13, errno.ENOENT, "job", False)
    assert f"{machine.work}/absent" in error.cause


def test_what_exists_arrives_before_a_missing_output_is_reported(machine):
    run = machine.run(TransferOutput="absent, made", Err="e").staged_in()
    make(run.scratch, "made")
    error = failure(run.files.stage_out, True)
    assert (error.hold_code, error.errno, error.missing) == (12, errno.ENOENT, True)
    assert tree(machine.work) == ["e", "made"]


def test_an_output_that_cannot_be_stored_is_named_and_stderr_still_arrives(machine):
    make(machine.work, "blocked")
    run = machine.run(TransferOutputRemaps="big = blocked/big", Err="e").staged_in()
    make(run.scratch, big=bytes(20 << 20))
    error = failure(run.files.stage_out, True)
    assert (error.hold_code, error.errno) == (12, errno.ENOTDIR) and "blocked/big" in error.cause
    assert tree(machine.work) == ["blocked", "e"]


def test_size_limits_give_their_own_hold_codes(machine):
    make(machine.work, big=bytes((1 << 20) + 1))
    assert failure(machine.run(TransferInput="big", MaxTransferInputMB=1).files.stage_in).hold_code == 32
    run = machine.run(TransferInput="big", MaxTransferInputMB=2, MaxTransferOutputMB=1).staged_in()
    (run.scratch / "big").rename(run.scratch / "back")
    assert failure(run.files.stage_out, True).hold_code == 33
    assert tree(machine.work) == ["big"]


def test_streamed_output_grows_at_the_access_point(machine):
    make(machine.work, o="from an earlier run")
    run = machine.run(Out="o", StreamOut=True).staged_in()
    with open(run.files.capture("Out"), "a", buffering=1) as stdout:
        stdout.write("one\n")
        run.files.stream()
        assert (machine.work / "o").read_text() == "one\n"
        (machine.work / "o").unlink()
        stdout.write("two\n")
    run.files.stage_out(True)
    assert (machine.work / "o").read_text() == "one\ntwo\n"


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        ({"ShouldTransferFiles": '"YES"'}, True),
        ({"ShouldTransferFiles": '"NO"'}, False),
        ({"FileSystemDomain": '"Lab"'}, False),
        ({"FileSystemDomain": '"home"'}, True),
        ({"FileSystemDomain": '"lab"', "TransferInput": '"a,file:///b"'}, True),
        ({"ShouldTransferFiles": '"YES"', "JobUniverse": "12"}, False),
        ({"StageInFinish": "1", "JobUniverse": "12"}, True),
    ],
)
def test_files_travel_only_where_they_must(job, expected):
    assert uses_transfer(ClassAd(job), ClassAd({"FileSystemDomain": '"lab"'})) is expected

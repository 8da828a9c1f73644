"""A job's folder and wrapper, run here as a batch system would run them."""

import os
import subprocess

import pytest

from kuntur.classad import quote
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.federation.backends import open_backend, wrapper
from kuntur.federation.backends.interface import GridJob, Unavailable
from kuntur.federation.backends.parcel import SCRIPT, Parcel
from kuntur.jobs.words import join_arguments, join_environment

HOSTILE = [
    "$(touch pwned)",
    "`touch pwned`",
    "a'; touch pwned; '",
    'b" ; touch pwned #',
    "c\nd",
    "*",
    "-n",
    "",
]


class Trip:
    def __init__(self, home):
        self.iwd = home / "it's $(here)"
        self.iwd.mkdir()
        self.config = Config.from_text(f"BATCH_STAGING_DIR = {home}/staging")
        self.parcel = Parcel(self.config, "key")

    def job(self, body, **words):
        (self.iwd / "my job").write_text(f"#!/bin/sh\n{body}\n")
        words = {"Iwd": str(self.iwd), "Cmd": "my job", "Out": "o $(x)", "Err": "e;e"} | words
        return GridJob("key", {name: quote(text) for name, text in words.items()})

    def run(self, job):
        self.parcel.pack(job, records_result=True)
        return subprocess.run([f"./{SCRIPT}"], cwd=self.parcel.folder).returncode


@pytest.fixture
def trip(tmp_path):
    return Trip(tmp_path)


def test_a_jobs_text_reaches_it_unchanged_and_never_as_a_command(trip, tmp_path):
    variables = join_environment({"ODD": HOSTILE[2], "no;name": "x"})
    job = trip.job('printf "%s|" "$@" "$ODD"', Arguments=join_arguments(HOSTILE), Environment=variables)
    assert trip.run(job) == 0
    trip.parcel.unpack(job)
    assert (trip.iwd / "o $(x)").read_text().split("|") == [*HOSTILE, HOSTILE[2], ""]
    assert not list(tmp_path.rglob("pwned"))


def test_what_a_job_wrote_in_folders_comes_home_unless_it_chose_htcondors_rule(trip):
    (trip.iwd / "data").mkdir()
    (trip.iwd / "data/same").write_text("old")
    body = "mkdir out; echo 1 > out/r; echo 2 > data/new; touch -d 2001-01-01 out/unpacked"
    job = trip.job(body, TransferInput="data", ShouldTransferFiles="IF_NEEDED")
    trip.run(job)
    (trip.iwd / "data/same").write_text("edited meanwhile")
    trip.parcel.unpack(GridJob("key", job.ad | {"ShouldTransferFiles": '"YES"'}))
    assert not (trip.iwd / "out").exists()
    trip.parcel.unpack(job)
    found = {path.name: path.read_text() for path in trip.iwd.glob("*/*")}
    assert found == {"r": "1\n", "new": "2\n", "same": "edited meanwhile"}


def test_new_and_changed_files_come_home_and_unchanged_ones_do_not(trip):
    for name in ("same", "changed", "stdin"):
        (trip.iwd / name).write_text("old")
    job = trip.job(
        "cat > new; printf NEW > changed",
        TransferInput="same, changed",
        In="stdin",
        TransferOutputRemaps="new = results/new",
    )
    trip.run(job)
    (trip.iwd / "same").write_text("edited at home meanwhile")
    trip.parcel.unpack(job)
    found = [(trip.iwd / name).read_text() for name in ("same", "changed", "results/new")]
    assert found == ["edited at home meanwhile", "NEW", "old"]
    trip.parcel.remove()
    assert not os.path.exists(trip.parcel.folder)


@pytest.mark.parametrize(("body", "was_signalled"), [("exit 137", False), ("kill -9 $$", True)])
def test_the_record_tells_a_signal_from_an_exit_code_that_looks_like_one(trip, body, was_signalled):
    trip.run(trip.job(body))
    assert trip.parcel.tail(wrapper.STATUS) == "137"
    assert bool(trip.parcel.tail(wrapper.OBITUARY)) == was_signalled


def test_a_second_copy_of_a_submission_runs_nothing(trip):
    job = trip.job(f"echo ran >> {trip.iwd.parent}/runs")
    trip.run(job)
    trip.run(job)
    assert (trip.iwd.parent / "runs").read_text() == "ran\n"


def test_a_missing_output_is_named_after_the_rest_has_come_home(trip):
    job = trip.job("echo said", TransferOutput="absent")
    trip.run(job)
    with pytest.raises(KunturError, match="left no file absent") as caught:
        trip.parcel.unpack(job)
    assert (caught.value.hold_code, (trip.iwd / "o $(x)").read_text()) == (12, "said\n")


def test_on_success_keeps_a_failed_jobs_files_away(trip):
    job = trip.job("touch half; exit 1", WhenToTransferOutput="ON_SUCCESS")
    trip.parcel.ended(trip.run(job), False, {})
    trip.parcel.unpack(job)
    assert sorted(os.listdir(trip.iwd)) == ["e;e", "my job", "o $(x)"]


def test_a_program_that_is_not_there_holds_the_job(trip):
    job = trip.job("", Cmd="/no/such")
    trip.run(GridJob("key", job.ad | {"TransferExecutable": "false"}))
    held = trip.parcel.ended(126, False, {})
    assert (held.status, held.hold_code) == (5, 6) and "Failed to execute '/no/such'" in held.reason


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ({"ContainerImage": "a.sif"}, "container_image"),
        ({"TransferInput": "https://example.org/x"}, "URLs"),
        ({"TransferInput": "absent"}, "absent: No such file"),
    ],
)
def test_what_cannot_be_sent_is_refused_by_name(trip, words, named):
    with pytest.raises(KunturError, match=named):
        trip.run(trip.job("", **words))


@pytest.mark.parametrize("system", ["slurm", "condor"])
def test_a_batch_system_whose_commands_are_missing_only_delays_its_jobs(trip, tmp_path, system):
    config = trip.config.overlay({"BATCH_SLURM_BIN": tmp_path, "BATCH_HTCONDOR_BIN": tmp_path})
    with pytest.raises(Unavailable, match=r"Set BATCH_\w+_BIN"):
        open_backend(config, f"batch {system}").submit(trip.job(""))


@pytest.mark.parametrize("resource", ["batch pbs", "batch slurm me@login.example.org"])
def test_other_batch_systems_and_ssh_are_refused_by_name(trip, resource):
    with pytest.raises(KunturError, match=resource.split()[-1]):
        open_backend(trip.config, resource)


def test_a_job_gets_the_stack_that_a_starter_would_give(trip, tmp_path):
    job = trip.job(f"ulimit -S -s >{tmp_path}/limits; ulimit -H -s >>{tmp_path}/limits")
    assert trip.run(job) == 0
    soft, hard = (tmp_path / "limits").read_text().split()
    assert soft == hard
    trip.parcel.remove()
    job.ad["StackSize"] = str(1 << 20)
    assert trip.run(job) == 0
    assert (tmp_path / "limits").read_text().split() == ["1024", hard]


def test_variables_are_on_no_command_line_and_the_umask_is_the_submitters(trip):
    job = trip.job('echo "$KEY $OTHER $(umask)"', Environment="KEY=s3cret UID=x OTHER=y", JobUmask="027")
    assert trip.run(job) == 0
    trip.parcel.unpack(job)
    assert (trip.iwd / "o $(x)").read_text() == "s3cret y 0027\n"
    assert "s3cret" not in trip.parcel.tail(SCRIPT).partition("exec env")[2]
    assert "exec env" in trip.parcel.tail(SCRIPT)

"""No input replaces another, and a job finds one by the path that it knows."""

import errno

import pytest
from transfer.rig import failure, make, tree


@pytest.mark.parametrize(
    "attributes",
    [
        {"TransferInput": "a/r, b/r"},
        {"TransferInput": "a/, b/"},
        {"TransferInput": "a/r", "In": "b/r"},
        {"TransferInput": "a/r", "Cmd": "b/r"},
        {"TransferInput": "a/r, file://{work}/b/r"},
        {"TransferInput": "file://{work}/a/r, file://{work}/b/r"},
    ],
)
def test_two_different_inputs_of_one_name_hold_the_job(machine, attributes):
    make(machine.work, "a/r", "b/r")
    run = machine.run(**{name: text.format(work=machine.work) for name, text in attributes.items()})
    error = failure(run.files.stage_in)
    assert (error.hold_code, error.errno) == (13, errno.EEXIST)
    assert "b/r would both arrive as r" in error.cause


def test_folders_merge_and_equal_files_are_one_input(machine):
    make(machine.work, "a/lib/x", "b/lib/y", "run", **{"a/lib/same": "1", "b/lib/same": "1"})
    run = machine.run(TransferInput="a/lib, b/lib, run", Cmd="run").staged_in()
    assert tree(run.scratch) == ["lib/same", "lib/x", "lib/y", "run"]


@pytest.mark.parametrize(
    ("inputs", "arguments", "script", "linked"),
    [
        ("data/a, data/b", "--in=./data/a", "", ["data/a"]),
        ("data/a, data/b", "", "wc data/b # not data/a", ["data/b"]),
        ("data/", "", "wc data/a data/set/c", ["data/a", "data/set"]),
        ("data/set", "data/set/c", "", ["data/set"]),
        ("data/a", "", "mkdir data; mv a data/a", []),
        ("data/", "", "mkdir data; mv * data/", []),
    ],
)
def test_an_input_is_linked_at_its_listed_path_if_the_job_looks_there(
    machine, inputs, arguments, script, linked
):
    make(machine.work, "data/a", "data/b", "data/set/c", run=f"#!/bin/sh\n{script}\n")
    run = machine.run(TransferInput=inputs, Arguments=arguments, Cmd="run", ShouldTransferFiles="IF_NEEDED")
    run.staged_in()
    links = [path for path in run.scratch.rglob("*") if path.is_symlink()]
    assert sorted(str(path.relative_to(run.scratch)) for path in links) == linked
    assert all(link.samefile(run.scratch / link.name) for link in links)
    assert (run.scratch / "data").exists() == bool(linked)


def test_a_jobs_working_copy_does_not_replace_the_linked_input(machine):
    make(machine.work, "data/z")
    run = machine.run(TransferInput="data/z", Args="data/z", ShouldTransferFiles="IF_NEEDED").staged_in()
    (run.scratch / "z").write_text("worked on")
    run.files.stage_out(True)
    assert [(machine.work / name).read_text() for name in ("data/z", "z")] == ["data/z", "worked on"]

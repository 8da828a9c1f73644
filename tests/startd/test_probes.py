"""STARTD_CRON, with real programs."""

import asyncio

import pytest
import uvloop
from pool import processes, until

from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.startd.cron import Cron, read_probes


def probes(knobs):
    lines = "".join(f"STARTD_CRON_P_{line}\n" for line in knobs.splitlines())
    return read_probes(Config.from_text(f"STARTD_CRON_JOBLIST = p\n{lines}", "STARTD"))


@pytest.fixture
def watch(tmp_path):
    """Run a probe until `enough` holds for what it has published, withdraw it, and return all of that."""

    def watch(script, knobs, enough):
        program = tmp_path / "probe"
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        published = []

        async def story():
            cron = Cron(lambda name, output: published.append(output and output.attributes))
            cron.configure(probes(f"EXECUTABLE = {program}\n{knobs}"))
            async with asyncio.timeout(60):
                while not enough(published):
                    await asyncio.sleep(0.02)
            cron.configure({})
            await cron.close()

        uvloop.run(story())
        assert published.pop() is None
        return published

    return watch


def test_a_probe_gets_its_arguments_environment_and_folder(watch):
    script = """printf 'Seen = "%s"\\n' "$2|$SHADE|$PWD" """
    knobs = """MODE = OneShot\nPREFIX = My\nARGS = "one 'two words'"\nENV = SHADE=red\nCWD = /"""
    assert watch(script, knobs, bool) == [{"MySeen": '"two words|red|/"'}]


def test_a_periodic_probe_runs_again(watch):
    first, second, *_ = watch('echo "Pid = $$"', "PERIOD = 1s", lambda published: len(published) > 1)
    assert first != second


def test_a_dash_publishes_while_the_probe_runs_on_and_a_withdrawn_probe_is_killed(watch):
    (output,) = watch('sleep 600 & echo "Child = $!"; echo -; wait', "MODE = WaitForExit", bool)
    assert until(lambda: int(output["Child"]) not in processes(), "the probe's child to die", every=0.02)


def test_a_bad_line_is_logged_and_the_good_ones_are_kept(watch, caplog):
    published = watch("echo 'oops'; echo 'Good = 1'", "MODE = OneShot", lambda _: caplog.text)
    assert published == [{"Good": "1"}] and "'oops' is not of the form" in caplog.text


@pytest.mark.parametrize(
    ("script", "problem"),
    [("exec sleep 600", "outlasted its period"), ("exec cat /dev/zero", "a line of over 65536 bytes")],
)
def test_a_runaway_probe_is_killed_and_named(watch, caplog, script, problem):
    assert watch(script, "PERIOD = 1\nKILL = true", lambda _: caplog.text) == []
    assert problem in caplog.text


@pytest.mark.parametrize(
    ("knobs", "cause"),
    [
        ("PERIOD = 1", "has no program"),
        ("EXECUTABLE = /bin/true", "PERIOD is not set"),
        ("EXECUTABLE = /bin/true\nPERIOD = soon", "not a period"),
        ("EXECUTABLE = /bin/true\nMODE = OnDemand", "not supported"),
        ("EXECUTABLE = /bin/true\nPREFIX = a-b", "cannot begin an attribute name"),
    ],
)
def test_a_faulty_probe_is_named_with_a_line(knobs, cause):
    with pytest.raises(KunturError, match=cause) as refusal:
        probes(knobs)
    assert refusal.value.line

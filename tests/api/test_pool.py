"""Submitting, following and steering jobs from Python."""

import os
import pickle
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from pool import processes, until

import kuntur

MANUAL = Path(__file__).parents[2] / "docs/python.md"
SLEEPER = {"executable": "/bin/sleep", "arguments": 300}


def shell(script, **more):
    return {"executable": "/bin/sh", "transfer_executable": False, "arguments": ["-c", script], **more}


def test_items_are_data_and_stay_one_word_each(pool):
    words = [
        "plain",
        "two words",
        "it's",
        'say "hi"',
        "$(Process) $HOME",
        "a,b",
        "",
        "ñ\\",
        "# )",
        " ",
        "\tx ",
    ]
    batch = pool.submit(
        executable="/usr/bin/printf",
        arguments=["[%s]", "$(word)", "n=$(number)"],
        output="$(number).out",
        items=[{"word": word, "number": number} for number, word in enumerate(words)],
    )
    assert [job.stdout() for job in batch.results(60)] == [f"[{w}][n={n}]" for n, w in enumerate(words)]


def test_a_description_may_be_text_or_a_file_and_keywords_win(pool):
    text = "executable = /bin/echo\narguments = $(Item) old\noutput = out.$(Cluster).$(Process)\n"
    Path("job.sub").write_text(f"{text}queue Item in (x y)\n")
    from_file = pool.submit(Path("job.sub"), attributes={"Project": 'a "b"', "Sizes": [1, 2.5]})
    from_text = pool.submit(text, items=["a", "b"], count=2, arguments="$(Item) $(Step)")
    assert [job.stdout() for job in from_file.results(60)] == ["x old\n", "y old\n"]
    assert [job.stdout() for job in from_text.results(60)] == ["a 0\n", "a 1\n", "b 0\n", "b 1\n"]
    (newest,) = pool.history('Project == "a \\"b\\""', limit=1)
    assert (newest["project"], newest["Sizes"], newest.get("Absent")) == ('a "b"', [1, 2.5], None)


def test_variables_and_input_files_are_given_as_python_values(pool):
    Path("a file").write_text("in")
    variables = {"ODD": "a 'b' \"c\"", "N": 3}
    job = shell('cat a*; echo " $ODD $N"', environment=variables, transfer_input_files=[Path("a file")])
    (done,) = pool.submit(**job, output="out", should_transfer_files="YES").results(60)
    assert done.stdout() == "in a 'b' \"c\" 3\n"


def test_each_kind_of_failure_has_its_type_phase_and_reason(pool):
    with pytest.raises(kuntur.JobFailed, match=r"exited with code 3\n\| oops") as failed:
        pool.submit(**shell("echo oops >&2; exit 3", error="err")).results(60)
    assert (failed.value.phase, failed.value.blame, failed.value.job.exit_code) == ("run", "job", 3)
    assert failed.value.job.stderr() == "oops\n"
    copy = pickle.loads(pickle.dumps(failed.value))
    assert (type(copy), str(copy), copy.job["ExitCode"]) == (kuntur.JobFailed, str(failed.value), 3)

    (killed,) = pool.submit(**shell("kill -9 $$")).wait(60)
    assert (killed.state, killed.exit_code) == ("failed", -9)

    lacking = shell("true", transfer_output_files="absent", should_transfer_files="YES")
    with pytest.raises(kuntur.JobHeld, match="absent") as held:
        pool.submit(**lacking).results(60)
    assert held.value.phase == "stage-out" and "absent" in held.value.job.why()


@pytest.mark.parametrize(
    ("description", "commands", "words"),
    [
        ("executable = /bin/true\nrequest_cpus = 2 +\n", {}, "the description:2"),
        (None, {"executable": "absent"}, "absent"),
        ("job.sub", {}, "pathlib.Path"),
        ("executable = /bin/true\nqueue", {"count": 2}, "has a queue statement"),
        (None, {"executable": "/bin/true", "output": "a\nqueue 9"}, "line end"),
        (None, {"executable": "/bin/true", "items": [{"a": 1}, {"b": 2}]}, "item 1"),
        (None, {"executable": "/bin/true", "attributes": {"a b": 1}}, "not an attribute name"),
    ],
)
def test_a_faulty_submission_queues_nothing(pool, description, commands, words):
    with pytest.raises(kuntur.SubmitError, match=words):
        pool.submit(description, **commands)
    assert not pool.jobs("JobStatus != 3")


def test_jobs_are_held_released_and_removed_and_their_events_tell_of_it(pool):
    bystander, batch = pool.submit(**SLEEPER, log="log"), pool.submit(**SLEEPER, log="log")
    steps, kinds = iter([batch.hold, batch.release, batch.remove]), []
    for event in batch.events(60):
        if event.kind in ("submit", "execute", "hold", "release", "abort"):
            kinds.append(event.kind)
        if event.kind in ("execute", "hold"):
            assert next(steps)("a test") == 1
    assert kinds == ["submit", "execute", "hold", "release", "execute", "abort"]
    assert event.job_id == f"{batch.clusters[0]}.0" and "a test" in event.reason
    with pytest.raises(kuntur.JobRemoved, match="a test"):
        batch.results(60)
    with pytest.raises(TimeoutError):
        bystander.wait(0.01)
    assert pool.job(f"{bystander.clusters[0]}.0").state in ("idle", "running")


def test_events_follow_jobs_that_are_made_late(pool):
    batch = pool.submit(executable="/bin/true", log="log", max_idle=1, count=5)
    assert [event.exit_code for event in batch.events(60) if event.kind == "terminate"] == [0] * 5


def test_an_empty_batch_touches_no_other_job(pool):
    other, empty = pool.submit(**SLEEPER), pool.submit(**SLEEPER, items=[])
    assert (len(empty), empty.remove(), empty.results(), list(empty.events())) == (0, 0, [], [])
    assert other.jobs()[0].state in ("idle", "running")
    with pytest.raises(kuntur.KunturError, match="no event log"):
        other.events()


def test_connect_finds_a_running_pool_and_starts_none(pool):
    with pytest.raises(kuntur.PoolUnavailable, match="kuntur up"):
        kuntur.connect()
    same = kuntur.connect(pool.environment()["KUNTUR_HOME"])
    assert [slot["TotalCpus"] for slot in same.slots("PartitionableSlot")] == [4]


def test_a_temporary_pool_ends_with_a_program_that_is_killed(tmp_path):
    program = (
        "import kuntur, time\n"
        "with kuntur.temporary_pool() as pool:\n"
        "    next(e for e in pool.submit(executable='/bin/sleep', arguments=300, log='log').events()"
        " if e.kind == 'execute')\n"
        "    print(flush=True)\n"
        "    time.sleep(300)"
    )
    where = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(tmp_path)}}
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, **where) as process:
        process.stdout.readline()
        family, table = {process.pid}, processes()
        while more := {pid for pid, (parent, _) in table.items() if parent in family} - family:
            family |= more
        process.send_signal(signal.SIGKILL)
    assert len(family) > 7
    until(lambda: not family & processes().keys(), "the pool and its job to end")


def test_the_examples_of_the_manual_run(tmp_path):
    program, function, test = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    (tmp_path / "test_example.py").write_text(test)
    for command, expected in (
        (["-c", program], "1.0 hello, sun\n1.1 hello, moon\n"),
        (["-c", function], "[1, 1024, 59049]\n"),
        (["-m", "pytest", "-q"], "1 passed"),
    ):
        assert expected in subprocess.check_output([sys.executable, *command], cwd=tmp_path, text=True)


def test_the_stub_and_the_package_have_the_same_names():
    stub = Path(kuntur.__file__).with_suffix(".pyi").read_text()
    assert sorted(re.findall(r" as (\w+)", stub)) == sorted(kuntur.__all__)
    assert all(getattr(kuntur, name).__name__ == name for name in kuntur.__all__)
    assert all(f"`{name}" in MANUAL.read_text() for name in kuntur.__all__)


def test_a_timeout_repeats_the_warnings_and_a_keyword_has_no_line(pool):
    batch = pool.submit(executable="/bin/true", request_memroy=4)
    with pytest.raises(TimeoutError, match=r"(?s)did you mean request_memory.*kuntur why"):
        batch.wait(0.01)
    batch.remove()
    with pytest.raises(kuntur.SubmitError, match=r"^Can't access executable"):
        pool.submit(executable="absent")


def test_attributes_come_back_as_they_were_given(pool):
    given = {"Settings": {"rate": 0.5, "layers": [1, 2]}, "Bound": float("-inf"), "Large": 1e30}
    (job,) = pool.submit(executable="/bin/true", hold=True, attributes=given).jobs()
    assert {name: job[name] for name in given} == given
    assert {job: "a key"}[job] == "a key"


@pytest.mark.parametrize("items", ["abc", {"name": ["sun", "moon"]}])
def test_one_string_or_mapping_is_not_taken_for_a_list_of_items(pool, items):
    with pytest.raises(kuntur.SubmitError, match="Give a list"):
        pool.submit(executable="/bin/true", items=items)

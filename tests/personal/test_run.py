import os
import pty
import signal
from contextlib import suppress

import pytest
from pool import until

GATE = "#!/bin/sh\ntouch started; until [ -e gate ]; do sleep 0.1; done\n"


def test_each_failed_or_held_job_is_listed_with_its_reason_and_stderr(user):
    user.write(
        "job.sh",
        '#!/bin/sh\necho "trouble $1" >&2\ncase $1 in 1) exit 3;; 2) kill -9 $$;; 3) exit 4;; esac\n',
    )
    policy = 'on_exit_hold = ExitCode =?= 4\non_exit_hold_reason = "needs a look"'
    user.write(
        "job.sub", f"executable = job.sh\narguments = $(Process)\nerror = $(Process).err\n{policy}\nqueue 4\n"
    )
    done = user.run("kuntur", "run", "job.sub")
    assert done.returncode == 1
    assert (
        "Job 1.1 failed with exit code 3\n    | trouble 1\n"
        "Job 1.2 was killed by signal 9\n    | trouble 2\n"
        "Job 1.3 is held: needs a look\n    | trouble 3\n"
        "3 of 4 job(s) did not succeed."
    ) in done.stdout
    assert user.processes() == {}
    user.out("kuntur", "up")
    assert user.out("condor_q", "-af:j", "JobStatus") == "1.3 5"


def test_a_command_gets_its_arguments_exactly_and_passes_on_its_output_and_status(user):
    words = ["two words", "it's", '"', "", "$(Process)", "$$(OpSys)", "a\\b", "line\nend", "año"]
    script = 'printf "<%s>" "$@"; pwd >&2; exit 7'
    done = user.run("kuntur", "run", "--", "sh", "-c", script, "sh", *words)
    assert (done.returncode, done.stdout) == (7, "".join(f"<{word}>" for word in words))
    assert done.stderr == f"{user.folder}\nJob 1.0 failed with exit code 7\n"
    assert user.processes() == {}


def test_a_command_whose_files_are_transferred_passes_on_its_output_too(user):
    done = user.run("kuntur", "run", "should_transfer_files=YES", "--", "sh", "-c", "echo out; echo err >&2")
    assert (done.returncode, done.stdout, done.stderr) == (0, "out\n", "err\n")


@pytest.mark.parametrize("body", ["sleep 300", "trap '' TERM; setsid sleep 300 & wait"])
def test_ctrl_c_removes_the_jobs_and_leaves_no_process(user, body):
    user.write("job.sh", f"#!/bin/sh\ntouch started; {body}\n")
    user.write("job.sub", "executable = job.sh\ngetenv = KUNTUR_HOME, PATH\nqueue 50\n")
    with user.start("kuntur", "run", "job.sub", process_group=0) as running:
        until((user.folder / "started").exists, "a job to start")
        os.killpg(running.pid, signal.SIGINT)
        assert "the jobs were removed" in running.communicate(timeout=60)[1]
    assert running.returncode == 130 and user.processes() == {}
    user.out("kuntur", "up")
    assert user.out("condor_history", "-af", "JobStatus").split() == ["3"] * 50


def test_a_pool_that_it_started_stays_up_for_other_jobs(user):
    user.write("gate.sh", GATE)
    user.write("other.sub", "executable = /bin/true\nhold = true\nqueue\n")
    with user.start("kuntur", "run", "--", "./gate.sh") as running:
        until((user.folder / "started").exists, "the job to start")
        user.out("condor_submit", "other.sub")
        user.write("gate", "")
        assert "stays up" in running.communicate(timeout=60)[1]
    assert (running.returncode, user.out("condor_q", "-af", "ClusterId")) == (0, "2")


@pytest.mark.parametrize("words", [["job.sub"], ["--", "./gate.sh"]])
@pytest.mark.parametrize("redirected", [True, False])
def test_jobs_and_their_pool_carry_on_when_the_terminal_is_closed(user, words, redirected):
    user.write("gate.sh", GATE + "echo result\n")
    user.write("job.sub", "executable = gate.sh\noutput = out\nqueue\n")
    user.env["TMPDIR"] = str(user.folder)
    screen, terminal = pty.openpty()
    with open(user.folder / "log", "w") as log:
        streams = {"stdin": terminal, "stdout": log if redirected else terminal, "stderr": terminal}
        running = user.start("setsid", "--ctty", "kuntur", "run", *words, **streams)
    os.close(terminal)
    until((user.folder / "started").exists, "the job to start")
    os.close(screen)
    user.write("gate", "")
    assert running.wait(60) == 0
    status, output = until(
        lambda: user.out("condor_history", "-af", "JobStatus", "Out"), "the history"
    ).split()
    assert status == "4"
    if redirected:
        assert ("1 job(s) succeeded" if words == ["job.sub"] else "result") in (
            user.folder / "log"
        ).read_text()
    else:
        assert (user.folder / output).read_text() == "result\n"


def test_jobs_carry_on_when_nobody_reads_the_progress(user):
    user.write("gate.sh", GATE)
    user.write("job.sub", "executable = gate.sh\nqueue\n")
    with user.start("kuntur", "run", "job.sub") as running:
        assert "submitted" in running.stdout.readline()
        running.stdout.close()
        user.write("gate", "")
        assert (running.stderr.read(), running.wait()) == ("", 0)
    assert (user.folder / "started").exists() and user.processes() == {}


def test_runs_that_start_together_share_one_pool(user):
    runs = [user.start("kuntur", "run", "--", "echo", str(number)) for number in range(3)]
    assert [(run.communicate(timeout=120)[0], run.returncode) for run in runs] == [
        (f"{n}\n", 0) for n in range(3)
    ]


def test_a_terminal_gets_a_progress_bar(user):
    user.write("job.sub", "executable = /bin/true\nqueue 5\n")
    user.env["TERM"] = "xterm"
    screen, terminal = pty.openpty()
    shown = b""
    with user.start("kuntur", "run", "job.sub", stdout=terminal) as running:
        os.close(terminal)
        with suppress(OSError):
            while part := os.read(screen, 4096):
                shown += part
    os.close(screen)
    assert running.returncode == 0 and "━".encode() in shown and b"5/5 done" in shown


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("executable = /bin/true\nrequirements = (Memory >\nqueue\n", "job.sub:2:"),
        ("executable = nowhere.sh\nqueue\n", "job.sub:1:"),
        ("executable = /bin/true\n", "queue"),
    ],
)
def test_a_faulty_file_is_named_and_leaves_no_pool(user, text, said):
    user.write("job.sub", text)
    done = user.run("kuntur", "run", "job.sub")
    assert done.returncode == 1 and said in done.stderr
    assert user.processes() == {}


def test_check_lists_a_misspelt_command_and_starts_nothing(user):
    user.write("job.sub", "executable = /bin/true\nrequest_memroy = 1 GB\nqueue\n")
    done = user.run("kuntur", "check", "job.sub")
    assert done.returncode == 1 and "job.sub:2" in done.stdout and "request_memory" in done.stdout
    assert user.out("kuntur", "check") == "No problems in the configuration."
    user.env["_condor_NUM_CPSU"] = "2"
    assert "NUM_CPUS" in user.run("kuntur", "check").stdout
    assert not user.home.exists()


@pytest.mark.parametrize("name", ["job.sh", "ls"])
def test_a_program_in_place_of_a_submit_file_is_met_with_the_right_command(user, name):
    user.write("job.sh", GATE)
    done = user.run("kuntur", "run", name)
    assert done.returncode == 1 and f"kuntur run -- {name}" in done.stderr

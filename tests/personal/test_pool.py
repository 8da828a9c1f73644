import os
import signal
from collections import Counter

import psutil
import pytest
from pool import until

from kuntur import __version__
from kuntur.wire.address import PROTOCOL

# Puts `text` in place of a module, in the daemons alone.
FAULTY = """
import importlib.util, sys
class Faulty:
    def find_spec(name, *_):
        return importlib.util.spec_from_loader(name, Faulty) if name == {module!r} else None
    def create_module(spec): pass
    def exec_module(module): exec({text!r})
if "-m" in sys.orig_argv: sys.meta_path.insert(0, Faulty)
"""


def test_up_status_and_down_keep_the_queue_and_the_history(user):
    assert user.run("kuntur", "status").returncode == 1
    assert "The pool is up" in user.out("kuntur", "up")
    assert "already up" in user.out("kuntur", "up")
    user.out("kuntur", "run", "--", "true")
    user.write("job.sub", "executable = /bin/true\nhold = true\nqueue 2\n")
    user.out("condor_submit", "job.sub")
    assert "0 idle, 0 running, 2 held" in user.out("kuntur", "status")
    assert "2 job(s) stay" in user.out("kuntur", "down")
    assert user.processes() == {}

    user.out("kuntur", "up")
    assert user.out("condor_q", "-af:j", "JobStatus").split() == ["2.0", "5", "2.1", "5"]
    assert user.out("condor_history", "-af:j", "ExitCode") == "1.0 0"


@pytest.mark.parametrize(
    "command", ["condor_q", "condor_status", "condor_history", "condor_rm 1", "condor_submit job.sub"]
)
def test_with_no_pool_a_command_says_how_to_start_one(user, command):
    user.write("job.sub", "executable = /bin/true\nqueue\n")
    done = user.run(*command.split())
    assert done.returncode == 1 and "kuntur up" in done.stderr


def test_it_listens_on_loopback_only(user):
    user.out("kuntur", "up")
    connections = [one for pid in user.processes() for one in psutil.Process(pid).net_connections("inet")]
    assert {one.laddr.ip for one in connections if one.status == "LISTEN"} == {"127.0.0.1"}


def test_a_daemon_that_cannot_start_is_explained_and_the_rest_are_stopped(user):
    (user.home / "spool").mkdir(parents=True)
    (user.home / "spool/job_queue.db").write_text("not a database" * 100)
    done = user.run("kuntur", "up")
    assert done.returncode == 1 and "job_queue.db" in done.stderr and "damaged" in done.stderr
    assert user.processes() == {}


@pytest.mark.parametrize("command", ["up", "run -- true"])
@pytest.mark.parametrize(
    ("module", "text", "said"),
    [
        ("_sqlite3", "raise ImportError('no libsqlite3.so')", "as it started: ImportError: no libsqlite3.so"),
        ("uvloop", "import os; os.kill(os.getpid(), 4)", "the master was killed by signal 4 as it started"),
        (
            "uvloop",
            "",
            "the master exited with status 1 as it started: AttributeError: module 'uvloop' has no",
        ),
    ],
)
def test_a_faulty_installation_is_named_as_the_cause(user, command, module, text, said):
    (user.folder / "faulty").mkdir()
    user.write("faulty/sitecustomize.py", FAULTY.format(module=module, text=text))
    user.env["PYTHONPATH"] = str(user.folder / "faulty")
    done = user.run("kuntur", *command.split())
    assert done.returncode == 1 and said in done.stderr
    assert user.processes() == {}


def test_daemons_of_another_release_are_named_and_the_remedy_restarts_them(user):
    (user.folder / "other").mkdir()
    user.write("other/sitecustomize.py", "import kuntur.wire.address as a; a.PROTOCOL = 77")
    user.out("env", f"PYTHONPATH={user.folder}/other", "kuntur", "up")
    for command in (["condor_q"], ["kuntur", "up"], ["kuntur", "run", "--", "true"]):
        done = user.run(*command)
        assert done.returncode == 1 and f"protocol v77, and the caller 'v{PROTOCOL}'" in done.stderr
        assert f"Kuntur {__version__}" in done.stderr and "kuntur down, then kuntur up" in done.stderr
    assert user.out("kuntur", "down") == "The pool is down." and user.processes() == {}
    assert user.out("kuntur", "run", "--", "echo", "again") == "again"


def test_every_acknowledged_job_completes_once_though_the_schedd_is_killed(user):
    user.env["_condor_NUM_CPUS"] = "4"
    user.out("kuntur", "up")
    user.write("job.sh", "#!/bin/sh\necho $1 >> ran\n")
    user.write("job.sub", "executable = job.sh\narguments = $(Cluster).$(Process)\nlog = log\nqueue 150\n")
    for _ in range(3):
        until(lambda: user.run("condor_q").returncode == 0, "the schedd")
        (schedd,) = [pid for pid, command in user.processes().items() if command == "condor_schedd"]
        user.out("condor_submit", "job.sub")
        os.kill(schedd, signal.SIGKILL)
        until(lambda: schedd not in user.processes(), "the schedd to die")  # noqa: B023
    user.out("condor_wait", "-wait", "100", "log")
    until(lambda: user.run("condor_q", "-totals").stdout.count(": 0 jobs"), "an empty queue")

    jobs = sorted(f"{cluster}.{proc}" for cluster in (1, 2, 3) for proc in range(150))
    assert sorted(user.out("condor_history", "-af:j", "ExitCode").splitlines()) == [
        f"{job} 0" for job in jobs
    ]
    assert sorted((user.folder / "ran").read_text().split()) == jobs
    events = Counter(
        line[:17] for line in (user.folder / "log").read_text().splitlines() if line[3:5] == " ("
    )
    contact = Counter(head[:3] for head in events.elements() if head[:3] in ("022", "023", "024"))
    assert contact["022"] == contact["023"] + contact["024"]
    events = {head: times for head, times in events.items() if head[:3] not in contact}
    assert Counter(head[:3] for head in events) == {"000": 450, "001": 450, "005": 450}
    assert set(events.values()) == {1}

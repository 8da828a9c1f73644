"""An administrator's day: stopping, starting, configuring, draining and looking into a pool."""

from __future__ import annotations

import re
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from pool import PERSONAL, Pool, is_htcondor, processes, until

CENTRAL, SUBMIT, EXECUTE = "MASTER COLLECTOR NEGOTIATOR", "MASTER SCHEDD", "MASTER STARTD"
HEAD = f"{CENTRAL} SCHEDD"
IDLE, RUNNING, COMPLETED, HELD = "1", "2", "4", "5"
STARTED, EVICTED, TERMINATED = 1, 4, 5
SMALL = "request_memory = 16\nrequest_disk = 1024\n"
Hosts = Callable[..., Pool]

HTCONDOR_ONLY = """
SEC_DEFAULT_AUTHENTICATION = REQUIRED
SEC_DEFAULT_AUTHENTICATION_METHODS = FS
MASTER_UPDATE_INTERVAL = 2
NEGOTIATOR_UPDATE_INTERVAL = 2
POLLING_INTERVAL = 1
STARTER_UPDATE_INTERVAL = 2
STARTER_INITIAL_UPDATE_INTERVAL = 1
SHADOW_QUEUE_UPDATE_INTERVAL = 2
"""

# Told to stop, it saves its state; started with a saved state, it says so.
SCRIPT = """#!/bin/sh
board=$1
trap 'echo saved >state; : >"$board/warned"; exit 143' TERM
[ -e state ] && : >"$board/resumed"
echo "$PWD" >>"$board/starts"
while [ -d "$board" ] && [ ! -e "$board/go" ]; do sleep 0.2; done
echo "words of the job"
"""


@pytest.fixture
def hosts(tmp_path: Path) -> Iterator[Hosts]:
    """Starts machines; the daemons of the one called `worker` are named `worker@localhost`."""
    with ExitStack() as stack:

        def host(
            name: str,
            daemons: str = PERSONAL,
            central: Pool | None = None,
            knobs: str = "",
            start: bool = True,
        ) -> Pool:
            names = "".join(
                f"{daemon}_NAME = {name}@localhost\n" for daemon in ("MASTER", "SCHEDD", "STARTD")
            )
            knobs = f"{names}NUM_CPUS = 1\n{HTCONDOR_ONLY if is_htcondor() else ''}{knobs}"
            home = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=tmp_path))
            pool = Pool(home, knobs, daemons, central and central.collector)
            stack.callback(pool.stop)
            if start:
                pool.start()
            return pool

        yield host
    for board in tmp_path.glob("*/*/board-*/"):
        (board / "go").touch()  # ends any job that its pool failed to kill


class Job:
    """A job that signs in on a board outside its sandbox, and runs until it is let go."""

    def __init__(self, pool: Pool, extra: str = "") -> None:
        self.pool = pool
        self.board = Path(tempfile.mkdtemp(prefix="board-", dir=pool.work))
        script = pool.write(f"{self.board.name}.sh", SCRIPT)
        cluster = pool.submit(
            f"executable = {script.name}\narguments = {self.board}\ninitialdir = {self.board.name}\n"
            f"should_transfer_files = YES\noutput = out\nlog = log\n{SMALL}{extra}\nqueue"
        )
        self.id = f"{cluster}.0"

    def scratches(self) -> list[Path]:
        """The folder of each start so far."""
        starts = self.board / "starts"
        return [Path(line) for line in starts.read_text().splitlines()] if starts.exists() else []

    def alive(self) -> bool:
        return any(command.endswith(str(self.board)) for _, command in processes().values())

    def noted(self, what: str) -> bool:
        return (self.board / what).exists()

    def events(self) -> list[int]:
        return [code for code, _ in self.pool.events(str(self.board / "log"))]

    def status(self) -> str:
        return "".join(ask(self.pool, "condor_q", self.id, "-af", "JobStatus"))

    def running(self, start: int = 1) -> Job:
        until(
            lambda: len(self.scratches()) >= start and self.events().count(STARTED) >= start,
            f"start {start}",
            120,
        )
        return self

    def completes(self, starts: int = 1) -> None:
        """Let the job go, and check that it ends well, once, after that many starts."""
        (self.board / "go").touch()
        history = until(
            lambda: ask(self.pool, "condor_history", self.id, "-af", "JobStatus", "ExitCode"),
            f"job {self.id} to reach the history",
            120,
        )
        assert history == [COMPLETED, "0"]
        assert (self.board / "out").read_text() == "words of the job\n"
        assert self.events().count(TERMINATED) == 1
        assert len(self.scratches()) == starts


def ask(pool: Pool, *command: str) -> list[str]:
    """The words a command prints; none while the daemon behind it is away."""
    done = pool.run(*command, check=False)
    return done.stdout.split() if done.returncode == 0 else []


def listed(pool: Pool, kind: str, *names: str) -> None:
    """Wait until the collector lists just these machines for that kind of daemon."""

    def machines() -> set[str]:
        return {name.split("@")[-2] for name in ask(pool, "condor_status", kind, "-af", "Name")}

    until(lambda: machines() == set(names), f"condor_status {kind} to list {list(names)}")


def configure(pool: Pool, knobs: str) -> None:
    pool.config.write_text(pool.config.read_text() + knobs + "\n")


def live(pool: Pool, daemon: str, knob: str) -> str:
    return " ".join(ask(pool, "condor_config_val", f"-{daemon}", knob))


@pytest.fixture
def pair(hosts: Hosts) -> tuple[Pool, Pool]:
    """A head node, and a worker with one core that the head can already address."""
    head = hosts("head", HEAD)
    worker = hosts("worker", EXECUTE, head)
    listed(head, "-master", "head", "worker")
    listed(head, "-startd", "worker")
    return head, worker


# Stopping and starting


def test_off_graceful_warns_the_job_and_keeps_what_it_saved(pair: tuple[Pool, Pool]) -> None:
    head, worker = pair
    job = Job(head, "when_to_transfer_output = ON_EXIT_OR_EVICT").running()
    head.run("condor_off", "-graceful", "-name", "worker@localhost")
    until(lambda: worker.pid("startd") is None, "the startd to exit")
    assert job.noted("warned") and not job.alive()
    assert not job.scratches()[0].exists()
    assert worker.master.poll() is None, "only -master stops the master"
    until(lambda: job.status() == IDLE, "the job to be idle again")
    listed(head, "-startd")

    head.run("condor_on", "-name", "worker@localhost")
    job.completes(starts=2)
    assert job.noted("resumed")


def test_off_fast_kills_the_job_without_warning_and_requeues_it(pair: tuple[Pool, Pool]) -> None:
    head, worker = pair
    job = Job(head).running()
    worker.run("condor_off", "-fast")
    until(lambda: worker.pid("startd") is None and not job.alive(), "the startd and the job to end")
    assert not job.noted("warned")
    assert not job.scratches()[0].exists()
    until(lambda: job.status() == IDLE, "the job to be idle again")
    worker.run("condor_on")
    job.completes(starts=2)


def test_off_peaceful_lets_the_job_finish_and_takes_no_other(pair: tuple[Pool, Pool]) -> None:
    head, worker = pair
    first = Job(head).running()
    second = Job(head)
    head.run("condor_off", "-peaceful", "-name", "worker@localhost", "-daemon", "startd")
    until(lambda: "Retiring" in ask(head, "condor_status", "-af", "Activity"), "the slot to retire")
    assert first.alive() and worker.pid("startd")
    first.completes(starts=1)
    until(lambda: worker.pid("startd") is None, "the startd to exit")
    assert not first.noted("warned") and not second.scratches()
    until(lambda: second.status() == IDLE, "the second job to wait on")


def test_off_and_on_reach_only_the_named_daemon_of_the_named_machine(hosts: Hosts) -> None:
    head = hosts("head")
    other = hosts("other", "MASTER SCHEDD STARTD", head)
    listed(head, "-master", "head", "other")
    listed(head, "-startd", "head", "other")
    untouched = head.pid("startd"), head.pid("schedd"), other.pid("schedd")

    head.run("condor_off", "-name", "other@localhost", "-daemon", "startd")
    until(lambda: other.pid("startd") is None, "the startd to exit")
    listed(head, "-startd", "head")
    head.run("condor_on", "-name", "other@localhost", "-daemon", "startd")
    listed(head, "-startd", "head", "other")
    assert (head.pid("startd"), head.pid("schedd"), other.pid("schedd")) == untouched
    assert head.run("condor_off", "-name", "nobody@localhost", check=False).returncode != 0


def test_off_master_ends_every_process_and_withdraws_the_ads(pair: tuple[Pool, Pool]) -> None:
    head, worker = pair
    job = Job(head).running()
    family = worker.family()
    head.run("condor_off", "-name", "worker@localhost", "-master")
    assert worker.master.wait(60) == 0
    until(lambda: not family.keys() & processes().keys(), "the worker's processes to end")
    listed(head, "-master", "head")
    listed(head, "-startd")
    until(lambda: job.status() == IDLE, "the job to be idle again")


def test_only_an_administrator_can_turn_daemons_off(hosts: Hosts) -> None:
    pool = hosts("all", knobs="ALLOW_ADMINISTRATOR = somebody_else@*")
    job = Job(pool).running()
    pids = pool.pid("schedd"), pool.pid("startd")
    for command in (["condor_off", "-fast"], ["condor_off", "-fast", "-master"], ["condor_restart", "-fast"]):
        pool.run(*command, check=False)
    job.completes(starts=1)
    Job(pool).completes()
    assert (pool.pid("schedd"), pool.pid("startd")) == pids


def test_fast_restart_of_the_schedd_does_not_disturb_running_jobs(hosts: Hosts) -> None:
    pool = hosts("all")
    job = Job(pool).running()
    schedd, startd = pool.pid("schedd"), pool.pid("startd")
    pool.run("condor_restart", "-fast", "-daemon", "schedd")
    until(lambda: pool.pid("schedd") not in (None, schedd) and job.status() == RUNNING, "a new schedd")
    assert pool.pid("startd") == startd
    job.completes(starts=1)


def test_restart_takes_up_a_new_daemon_list_and_keeps_the_queue(hosts: Hosts) -> None:
    pool = hosts("all", HEAD)
    job = Job(pool)
    schedd = pool.pid("schedd")
    configure(pool, "DAEMON_LIST = $(DAEMON_LIST) STARTD")
    pool.run("condor_restart")
    until(
        lambda: pool.pid("schedd") not in (None, schedd) and pool.pid("startd"), "a new schedd and a startd"
    )
    job.completes(starts=1)


def test_ordered_shutdown_and_move_to_a_new_installation(hosts: Hosts) -> None:
    def install() -> tuple[Pool, Pool, Pool]:
        central = hosts("central", CENTRAL, start=False)
        return (
            central,
            hosts("access", SUBMIT, central, start=False),
            hosts("worker", EXECUTE, central, start=False),
        )

    def account(pool: Pool) -> list[str]:
        """Alice's name, priority factor and seconds used."""
        rows = pool.run(
            "condor_userprio", "-allusers", "-af", "Name", "PriorityFactor", "AccumulatedUsage", check=False
        )
        return next((row.split() for row in rows.stdout.splitlines() if row.startswith("alice@")), [])

    old = central, access, worker = install()
    for machine in old:
        machine.start()
    listed(central, "-master", "central", "access", "worker")
    finished = Job(access)
    finished.completes()
    interrupted = Job(
        access, "accounting_group_user = alice\nwhen_to_transfer_output = ON_EXIT_OR_EVICT"
    ).running()
    waiting, held = Job(access), Job(access, "hold = true")
    alice = until(lambda: account(central), "alice's account")[0]
    central.run("condor_userprio", "-setfactor", alice, "42")
    until(
        lambda: (row := account(central)) and float(row[1]) == 42 and float(row[2]) > 0,
        "alice to be charged",
        120,
    )
    used = float(account(central)[2])

    for name, machine in (("worker", worker), ("access", access)):
        central.run("condor_off", "-name", f"{name}@localhost", "-master", "-graceful")
        assert machine.master.wait(120) == 0
    central.run("condor_off", "-master")
    assert central.master.wait(120) == 0
    assert interrupted.noted("warned") and not interrupted.alive()

    new = central, access, worker = install()
    for before, after in zip(old, new, strict=True):
        for folder in ("spool", "execute"):
            shutil.copytree(before.home / folder, after.home / folder, symlinks=True, dirs_exist_ok=True)
        for folder in ("spool", "execute", "log", "lock", "run"):
            shutil.rmtree(before.home / folder)
    for job in (finished, interrupted, waiting, held):
        job.pool = access

    central.start()
    _, factor, usage = until(lambda: account(central), "alice's account")
    assert float(factor) == 42 and float(usage) >= used
    access.start()
    assert [job.status() for job in (interrupted, waiting, held)] == [IDLE, IDLE, HELD]
    assert ask(access, "condor_history", "-af", "ClusterId", "ExitCode") == [
        finished.id.partition(".")[0],
        "0",
    ]
    worker.start()
    access.run("condor_release", held.id)
    for job in (interrupted, waiting, held):
        (job.board / "go").touch()
    interrupted.completes(starts=2)
    assert interrupted.noted("resumed")
    waiting.completes()
    held.completes()
    assert float(Job(access, "hold = true").id) > float(held.id)


# Emptying a machine


@pytest.mark.parametrize("how", ["-graceful", "-fast"])
def test_vacate_sends_the_job_back_and_leaves_the_machine_in_service(
    pair: tuple[Pool, Pool], how: str
) -> None:
    head, worker = pair
    job = Job(head).running()
    startd = worker.pid("startd")
    worker.run("condor_vacate", how)
    job.running(start=2)
    assert job.noted("warned") == (how == "-graceful")
    assert EVICTED in job.events()
    assert worker.pid("startd") == startd
    job.completes(starts=2)


def test_drain_waits_for_the_job_then_takes_none_until_cancelled(hosts: Hosts) -> None:
    head = hosts("head", HEAD)
    hosts("worker", EXECUTE, head, "NUM_CPUS = 2\nMAXJOBRETIREMENTTIME = 3600")
    first = Job(head).running()
    head.run("condor_drain", "-graceful", "slot1@worker@localhost")
    until(
        lambda: "true" in ask(head, "condor_status", "-af", "Draining"), "the machine to say that it drains"
    )
    second = Job(head)
    first.completes(starts=1)
    until(
        lambda: ask(head, "condor_status", "-af", "State", "Activity") == ["Drained", "Idle"],
        "the drain to end",
    )
    assert not first.noted("warned") and not second.scratches()
    head.run("condor_drain", "-cancel", "slot1@worker@localhost")
    second.completes(starts=1)


def test_quick_drain_evicts_and_can_resume_by_itself(hosts: Hosts) -> None:
    head = hosts("head", HEAD)
    hosts("worker", EXECUTE, head, "MAXJOBRETIREMENTTIME = 3600")
    job = Job(head).running()
    head.run("condor_drain", "-quick", "-resume-on-completion", "slot1@worker@localhost")
    job.running(start=2)
    assert job.noted("warned")
    job.completes(starts=2)


# Configuration


def test_config_val_tells_where_a_value_comes_from(hosts: Hosts, tmp_path: Path) -> None:
    snippets = tmp_path / "config.d"
    snippets.mkdir()
    (snippets / "20-late").write_text("# the last word\nSHADE = dark $(COLOUR)\n")
    (snippets / "05-early").write_text("SHADE = light\nCOLOUR = red\nuse ROLE : Submit\n")
    pool = hosts("all", "MASTER", knobs=f"COLOUR = blue\nLOCAL_CONFIG_DIR = {snippets}", start=False)

    assert pool.out("condor_config_val", "shade") == "dark red"
    assert pool.out("condor_config_val", "DAEMON_LIST").replace(",", " ").split() == ["MASTER", "SCHEDD"]
    assert "SCHEDD" in pool.out("condor_config_val", "use", "ROLE:Submit")
    sources = [
        word for word in pool.out("condor_config_val", "-config").split() if word.startswith(str(tmp_path))
    ]
    assert sources == [str(pool.config), str(snippets / "05-early"), str(snippets / "20-late")]
    verbose = pool.out("condor_config_val", "-v", "SHADE")
    assert "SHADE = dark red" in verbose and "dark $(COLOUR)" in verbose
    assert f"{snippets / '20-late'}, line 2" in verbose
    assert "COLOUR = red" in pool.out("condor_config_val", "-dump").splitlines()
    assert pool.run("condor_config_val", "NO_SUCH_KNOB", check=False).returncode != 0
    pool.env["_condor_COLOUR"] = "green"
    assert pool.out("condor_config_val", "SHADE") == "dark green"


@pytest.mark.parametrize("how", ["condor_reconfig", "SIGHUP"])
def test_daemons_keep_their_configuration_until_told_to_reread_it(hosts: Hosts, how: str) -> None:
    daemons = PERSONAL.lower().split()
    pool = hosts("all", knobs="NUM_CPUS = 2\nCOLOUR = red\nSTART = TARGET.Newcomer =!= true")
    running, refused = Job(pool).running(), Job(pool, "+Newcomer = true")
    configure(pool, "COLOUR = green\nSTART = true")
    assert pool.out("condor_config_val", "COLOUR") == "green"
    seen = [until(lambda: live(pool, daemon, "COLOUR"), f"the {daemon}") for daemon in daemons]  # noqa: B023
    assert seen == ["red"] * 5
    assert not refused.scratches()
    pids = [pool.pid(daemon) for daemon in daemons]

    if how == "SIGHUP":
        pool.master.send_signal(signal.SIGHUP)
    else:
        pool.run("condor_reconfig")
    until(
        lambda: all(live(pool, daemon, "COLOUR") == "green" for daemon in daemons), "every daemon to reread"
    )
    refused.completes(starts=1)
    running.completes(starts=1)
    assert [pool.pid(daemon) for daemon in daemons] == pids


def test_rset_changes_a_live_daemon_only_where_allowed(hosts: Hosts) -> None:
    pool = hosts("all", knobs="COLOUR = red\nSHAPE = round\nSETTABLE_ATTRS_ADMINISTRATOR = COLOUR")

    def rset(setting: str) -> int:
        return pool.run("condor_config_val", "-startd", "-rset", setting, check=False).returncode

    assert rset("COLOUR = green") != 0, "changes at run time are off unless enabled"
    configure(pool, "ENABLE_RUNTIME_CONFIG = true")
    pool.stop()
    pool.start()

    assert rset("SHAPE = square") != 0
    assert rset("COLOUR = green") == 0
    pool.run("condor_reconfig")
    until(lambda: live(pool, "startd", "COLOUR") == "green", "the new value")
    assert live(pool, "startd", "SHAPE") == "round"
    assert live(pool, "schedd", "COLOUR") == pool.out("condor_config_val", "COLOUR") == "red"
    pool.run("condor_config_val", "-startd", "-runset", "COLOUR")
    pool.run("condor_reconfig")
    until(lambda: live(pool, "startd", "COLOUR") == "red", "the old value")


def test_startd_attrs_are_advertised_and_steer_jobs(hosts: Hosts) -> None:
    head = hosts("head", HEAD)
    racks = {
        name: hosts(
            name,
            EXECUTE,
            head,
            f'Rack = "{name}"\nShelves = 2 * 3\nSTARTD_ATTRS = $(STARTD_ATTRS) Rack, Shelves',
        )
        for name in ("north", "south")
    }
    listed(head, "-startd", *racks)
    assert ask(head, "condor_status", "-constraint", 'Rack == "south"', "-af", "Rack", "Shelves") == [
        "south",
        "6",
    ]
    for name, machine in racks.items():
        job = Job(head, f'requirements = Rack == "{name}"')
        job.completes()
        assert job.scratches()[0].is_relative_to(machine.home)


def test_startd_cron_health_check_opens_and_closes_a_machine(hosts: Hosts, tmp_path: Path) -> None:
    health, probe = tmp_path / "health", tmp_path / "probe.sh"
    probe.write_text(
        f'#!/bin/sh\nif [ -e "{health}" ]; then echo "Healthy = true"; else echo "Healthy = false"; fi\n'
    )
    probe.chmod(0o755)
    pool = hosts(
        "all",
        knobs=(
            f"STARTD_CRON_JOBLIST = probe\nSTARTD_CRON_PROBE_EXECUTABLE = {probe}\n"
            "STARTD_CRON_PROBE_PERIOD = 1s\n"
            "STARTD_CRON_PROBE_PREFIX = Disk\nSTART = DiskHealthy =?= true"
        ),
    )

    def reports(value: str) -> None:
        until(
            lambda: set(ask(pool, "condor_status", "-af", "DiskHealthy")) == {value},
            f"DiskHealthy to be {value}",
        )

    job = Job(pool)
    reports("false")
    assert not job.scratches()
    health.touch()
    reports("true")
    job.completes()
    health.unlink()
    reports("false")


def test_submit_attrs_transforms_and_qedit_shape_the_job(hosts: Hosts) -> None:
    pool = hosts(
        "head",
        HEAD,
        knobs=(
            'Campus = "north"\nSUBMIT_ATTRS = Campus\nJOB_TRANSFORM_NAMES = Billing\n'
            'JOB_TRANSFORM_Billing @=end\nREQUIREMENTS Project =?= "comet"\nSET Payer "astronomy"\n@end'
        ),
    )
    comet, other = Job(pool, '+Project = "comet"'), Job(pool)
    shown = ("-af", "Campus", "Project", "Payer")
    assert ask(pool, "condor_q", comet.id, *shown) == ["north", "comet", "astronomy"]
    assert ask(pool, "condor_q", other.id, *shown) == ["north", "undefined", "undefined"]
    pool.run("condor_qedit", other.id, "Payer", '"biology"')
    assert ask(pool, "condor_q", "-constraint", 'Payer == "biology"', "-af:j", "Campus") == [
        other.id,
        "north",
    ]


def test_machine_policy_holds_a_job_whose_measured_memory_is_over_its_request(hosts: Hosts) -> None:
    pool = hosts("all", knobs="use POLICY : Hold_If_Memory_Exceeded")
    pool.write("glutton.py", "import time\nballast = b'x' * (300 << 20)\ntime.sleep(600)\n")
    cluster = str(
        pool.submit(
            f"executable = {sys.executable}\ntransfer_executable = false\narguments = glutton.py\n"
            "should_transfer_files = YES\ntransfer_input_files = glutton.py\nrequest_memory = 128\nqueue"
        )
    )
    until(lambda: ask(pool, "condor_q", cluster, "-af", "JobStatus") == [HELD], "the job to be held", 120)
    assert "memory" in pool.out("condor_q", cluster, "-af", "HoldReason").lower()
    assert int(pool.out("condor_q", cluster, "-af", "MemoryUsage")) > 128
    until(
        lambda: not any("glutton.py" in command for command in pool.family().values()), "the job to be killed"
    )


# Looking in


def test_status_lists_every_kind_of_daemon_and_the_submitters(pair: tuple[Pool, Pool]) -> None:
    head, worker = pair
    Job(head, "accounting_group_user = alice").running()
    head.submit("executable = /bin/true\naccounting_group_user = alice\nrequirements = false\nqueue 3")
    Job(head, "accounting_group_user = alice\nhold = true")

    kinds = {"Collector", "DaemonMaster", "Machine", "Negotiator", "Scheduler", "Submitter"}
    until(lambda: kinds <= set(ask(worker, "condor_status", "-any", "-af", "MyType")), "an ad of every kind")
    schedd = ("condor_status", "-schedd", "-af", "Name", "TotalRunningJobs", "TotalIdleJobs", "TotalHeldJobs")
    until(lambda: ask(worker, *schedd) == ["head@localhost", "1", "3", "1"], "the schedd's totals")
    submitter = ("condor_status", "-submitters", "-constraint", 'regexp("^alice@", Name)', "-af")
    counts = ("ScheddName", "RunningJobs", "IdleJobs", "HeldJobs")
    until(lambda: ask(worker, *submitter, *counts) == ["head@localhost", "1", "3", "1"], "alice's totals")
    assert "head@localhost" in worker.out("condor_status", "-schedd")
    assert "alice@" in worker.out("condor_status", "-submitters")
    assert len(ask(worker, "condor_q", "-name", "head@localhost", "-af", "ProcId")) == 5

    busy = ("condor_status", "-constraint", 'Activity == "Busy"')
    until(lambda: ask(head, *busy, "-af:l", "State") == ["State", "=", "Claimed"], "the busy slot")
    table = head.out(*busy, "-af:th", "State", "Cpus")
    assert [row.split() for row in table.splitlines()] == [["State", "Cpus"], ["Claimed", "1"]]


def test_queue_shows_one_line_a_job_and_why_a_job_waits(hosts: Hosts) -> None:
    pool = hosts("all")
    picky = pool.submit("executable = /bin/true\nrequirements = TARGET.HasTelescope\nqueue 2")
    pool.run("condor_hold", "-reason", "wait for the new moon", f"{picky}.1")

    def rows() -> list[str]:
        return re.findall(r"^ *(\d+\.\d+) ", pool.out("condor_q"), re.M)

    assert rows() == [], "by default a cluster is one line"
    configure(pool, "CONDOR_Q_DASH_BATCH_IS_DEFAULT = false\nCONDOR_Q_ONLY_MY_JOBS = false")
    assert rows() == [f"{picky}.0", f"{picky}.1"]
    analysis = pool.out("condor_q", "-better-analyze", f"{picky}.0")
    assert re.search(r"\s0\s.*HasTelescope", analysis), "the clause that no slot meets is not shown"
    assert "wait for the new moon" in pool.out("condor_q", "-hold")
    assert re.search(r'^HoldReason = "wait for the new moon', pool.out("condor_q", "-l", f"{picky}.1"), re.M)


def test_each_daemon_has_a_log_that_can_be_fetched_from_another_machine(pair: tuple[Pool, Pool]) -> None:
    head, worker = pair
    logs = [
        (head, "MASTER", "MasterLog"),
        (head, "COLLECTOR", "CollectorLog"),
        (head, "NEGOTIATOR", "NegotiatorLog"),
        (head, "SCHEDD", "SchedLog"),
        (worker, "MASTER", "MasterLog"),
        (worker, "STARTD", "StartLog"),
    ]
    for machine, daemon, name in logs:
        path = machine.home / "log" / name
        assert machine.out("condor_config_val", f"{daemon}_LOG") == str(path)
        so_far = until(path.read_text, f"something in {name}")
        asker, target = (worker, "head@localhost") if machine is head else (head, "worker@localhost")
        assert asker.run("condor_fetchlog", target, daemon).stdout.startswith(so_far)
    assert head.run("condor_fetchlog", "worker@localhost", "NO_SUCH_DAEMON", check=False).returncode != 0


def test_debug_levels_say_more_and_can_go_to_a_file_of_their_own(hosts: Hosts) -> None:
    def lines(knobs: str) -> dict[str, int]:
        pool = hosts("all", knobs=knobs)
        Job(pool).completes()
        pool.stop()
        return {log.name: log.read_bytes().count(b"\n") for log in (pool.home / "log").glob("*Log")}

    quiet = lines("")
    one = lines(
        "SCHEDD_DEBUG = D_FULLDEBUG\nCOLLECTOR_DEBUG = D_SECURITY\n"
        "COLLECTOR_SECURITY_LOG = $(LOG)/SecurityLog"
    )
    every = lines("ALL_DEBUG = D_ALL")
    assert one["SchedLog"] > quiet["SchedLog"]
    assert one["SecurityLog"] > 0
    for log in ("MasterLog", "CollectorLog", "NegotiatorLog", "SchedLog", "StartLog"):
        assert every[log] > quiet[log], log


@pytest.mark.parametrize("kept", [1, 3])
def test_logs_rotate_at_their_size_limit(hosts: Hosts, kept: int) -> None:
    limit = 4000
    pool = hosts(
        "head",
        HEAD,
        knobs=f"SCHEDD_DEBUG = D_FULLDEBUG\nMAX_SCHEDD_LOG = {limit}\nMAX_NUM_SCHEDD_LOG = {kept}",
    )
    folder, generations = pool.home / "log", set()

    def rotated_often() -> bool:
        pool.run("condor_rm", str(pool.submit("executable = /bin/true\nqueue 10")))
        with suppress(FileNotFoundError):
            generations.update(log.read_bytes() for log in folder.glob("SchedLog.*"))
        return len(generations) > 2 * kept and len(list(folder.glob("SchedLog.*"))) >= kept

    until(rotated_often, "more rotations than there are files to keep", 120, every=0)
    pool.stop()
    old = list(folder.glob("SchedLog.*"))
    assert len(old) == kept
    assert kept > 1 or old[0].name == "SchedLog.old"
    assert all(log.stat().st_size < 2 * limit for log in [folder / "SchedLog", *old])

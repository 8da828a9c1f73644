import os
import re
import resource
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from operating.rig import configure, log, machine, ready, refusal
from pool import processes, until

from kuntur.cli.local_pool import LocalPool
from kuntur.config import load_config
from kuntur.daemon.base import Shutdown
from kuntur.errors import KunturError
from kuntur.master import orders
from kuntur.master.child import Patience
from kuntur.master.tuning import FLOORS, tune_kernel

FOUR = ["COLLECTOR", "NEGOTIATOR", "SCHEDD", "STARTD"]


def to_stop(state, running):
    return {name: how for name, how in state.plan(running)[1].items() if name in running}


def test_a_graceful_shutdown_stops_each_daemon_before_those_that_it_needs(monkeypatch):
    monkeypatch.setitem(orders.DAEMONS, "HELPER", "some.module")
    running, stages = {*FOUR, "HELPER"}, []
    state = orders.Orders(sorted(running))
    assert set(state.plan([])[0]) == running
    state.leaving = Shutdown.GRACEFUL
    while running:
        stages.append(set(to_stop(state, running)))
        running -= stages[-1]
    assert stages == [{"HELPER"}, {"SCHEDD", "STARTD"}, {"COLLECTOR", "NEGOTIATOR"}]


def test_a_fast_shutdown_waits_for_nobody():
    state = orders.Orders(FOUR)
    state.leaving = Shutdown.FAST
    assert to_stop(state, FOUR) == dict.fromkeys(FOUR, Shutdown.FAST)


def test_a_later_order_can_hasten_a_shutdown_but_not_slow_it():
    state = orders.Orders(FOUR)
    for how in (Shutdown.PEACEFUL, Shutdown.FAST, Shutdown.GRACEFUL):
        state.turn_off(["STARTD"], how)
    assert to_stop(state, FOUR) == {"STARTD": Shutdown.FAST}
    with pytest.raises(KunturError, match="condor_on"):
        state.restart("STARTD", Shutdown.FAST)


def test_a_daemon_turned_on_while_it_leaves_goes_and_then_returns():
    state = orders.Orders(FOUR)
    state.turn_off(["STARTD"], Shutdown.GRACEFUL)
    state.turn_on(["STARTD"])
    assert "STARTD" in to_stop(state, FOUR)
    assert "STARTD" in state.plan(FOUR[:3])[0]


def test_restarts_are_free_at_first_and_then_ever_slower_up_to_a_ceiling():
    patience = Patience(silence=6, constant=0, factor=2, ceiling=300, recovery=30, graceful=1, fast=1)
    assert [patience.pause_after(deaths) for deaths in range(1, 7)] == [0, 0, 0.25, 0.5, 1, 2]
    assert patience.pause_after(10**6) == 300


@pytest.fixture
def kernel(tmp_path):
    for name in FLOORS:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("128\n")
    return tmp_path


def test_kernel_tuning_raises_what_is_low_lowers_nothing_and_names_what_it_cannot_change(kernel):
    (kernel / "fs/file-max").write_text(f"{1 << 62}\n")
    (kernel / "kernel/pid_max").unlink()
    lines = tune_kernel(str(kernel), uid=0)
    assert (kernel / "net/core/somaxconn").read_text() == "4096\n"
    assert (kernel / "fs/file-max").read_text() == f"{1 << 62}\n"
    assert "kernel tuning: raised net/core/somaxconn from 128 to 4096" in lines
    assert any("cannot raise kernel/pid_max" in line for line in lines)


def test_kernel_tuning_is_for_root_only(kernel):
    assert "not started by root" in tune_kernel(str(kernel), uid=1000)[0]
    assert {(kernel / name).read_text() for name in FLOORS} == {"128\n"}


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    """It is started with a low limit on open files."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    pool = machine(tmp_path_factory.mktemp("master"), daemons="MASTER COLLECTOR STARTD")
    resource.setrlimit(resource.RLIMIT_NOFILE, (512, limits[1]))
    try:
        pool.start()
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        yield ready(pool)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        pool.stop()


def test_daemons_raise_their_open_files_and_leave_the_kernel_alone(pool):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    for daemon in ("master", "collector", "startd"):
        limits = Path(f"/proc/{pool.pid(daemon)}/limits").read_text()  # prlimit fails on another uid
        assert int(limits.partition("Max open files")[2].split()[0]) == min(hard, 65536)
    assert resource.prlimit(pool.pid("starter_template"), resource.RLIMIT_NOFILE)[0] == 512
    assert "kernel tuning" not in log(pool, "MasterLog")


def test_the_masters_ad_tells_what_the_machine_has(pool):
    shown = until(lambda: pool.out("condor_status", "-master", "-af", "DetectedCpus", "DetectedMemory"), "it")
    assert shown.split() == pool.out("condor_config_val", "DETECTED_CPUS", "DETECTED_MEMORY").split()


def test_the_masters_uptime_goes_on(pool):
    def uptime():
        return pool.out("condor_status", "-master").split()[-1]

    first = uptime()
    until(lambda: uptime() > first, "the uptime to grow", 30)


def test_sighup_reaches_every_daemon(pool):
    configure(pool, "COLOUR = teal")
    pool.master.send_signal(signal.SIGHUP)
    for daemon in ("-master", "-collector", "-startd"):
        command = ("condor_config_val", daemon, "COLOUR")
        until(lambda command=command: pool.run(*command, check=False).stdout == "teal\n", "the new value")


@pytest.mark.parametrize("shared", ["LOCK", "SPOOL", "EXECUTE"])
def test_a_second_master_is_refused_if_it_shares_any_folder(pool, tmp_path, shared):
    rival = machine(tmp_path, knobs=f"{shared} = {pool.home / shared.lower()}", daemons="MASTER STARTD")
    startd = pool.pid("startd")
    assert "another master" in refusal(rival, "condor_master", "-f")
    assert pool.pid("startd") == startd


def test_nothing_outlives_a_refused_master(pool, tmp_path):
    rival = machine(tmp_path, knobs=f"SPOOL = {pool.home / 'spool'}")
    read, write = os.pipe2(os.O_NONBLOCK)
    with open(read, "rb", buffering=0) as output:
        done = subprocess.run(["condor_master", "-f"], env=rival.env, stdout=write, stderr=subprocess.DEVNULL)
        os.close(write)
        assert done.returncode == 4
        assert output.read(1) == b"", "a process still has the master's standard output"


def test_a_restarted_master_still_ends_with_the_process_that_it_belongs_to(tmp_path):
    pool = machine(tmp_path, daemons="MASTER COLLECTOR")
    daemons = LocalPool(load_config(environ=pool.env))
    lifeline, masters_end = socket.socketpair()
    with lifeline, masters_end:
        master = daemons.start(lifeline=masters_end.fileno())
        pool.run("condor_restart")
        until(lambda: log(pool, "MasterLog").count(" is up ") == 2, "the restart")
    try:
        until(lambda: master not in processes(), "the master to end")
    finally:
        if master in processes():
            os.kill(master, signal.SIGQUIT)


def test_a_collector_that_is_down_is_not_taken_for_a_missing_token(pool):
    before = len(log(pool, "StartLog"))
    pool.run("condor_off", "-daemon", "collector")
    try:
        said = until(lambda: re.findall("cannot reach.*", log(pool, "StartLog")[before:]), "a complaint")
    finally:
        pool.run("condor_on", "-daemon", "collector")
        ready(pool)
    assert not any("token" in line for line in said)


def test_a_refused_master_leaves_the_first_ones_pid_file_alone(pool):
    path = pool.write("master.pid", f"{pool.master.pid}\n")
    refusal(pool, "condor_master", "-f", "-pidfile", str(path))
    assert path.read_text() == f"{pool.master.pid}\n"


def test_a_daemon_that_keeps_dying_is_restarted_at_once_and_then_after_a_pause(pool):
    dead = set()
    for _ in range(4):
        victim = until(lambda: (pid := pool.pid("collector")) not in dead and pid, "a collector", every=0.02)
        os.kill(victim, signal.SIGKILL)
        dead.add(victim)
    until(lambda: log(pool, "MasterLog").count("killed by signal 9") == 4, "the master to notice")
    lines = [line for line in log(pool, "MasterLog").splitlines() if "restarting it in" in line]
    assert [line.split()[-2] for line in lines] == ["0", "0", "0.25", "0.5"]
    ready(pool)


def test_a_frozen_daemon_does_not_outlive_its_master(tmp_path):
    with machine(tmp_path, knobs="SHUTDOWN_FAST_TIMEOUT = 0.5", daemons="MASTER COLLECTOR") as pool:
        collector = ready(pool).pid("collector")
        os.kill(collector, signal.SIGSTOP)
        pool.master.send_signal(signal.SIGQUIT)
        assert pool.master.wait(60) == 0
        assert collector not in processes()
        assert "did not stop in time" in log(pool, "MasterLog")


def test_a_master_whose_log_fills_up_stops_its_daemons_and_exits(tmp_path):
    with machine(tmp_path, knobs="MASTER_FULL_DISK_TIMEOUT = 0.2", daemons="MASTER COLLECTOR") as pool:
        collector = ready(pool).pid("collector")
        (tmp_path / "full").symlink_to("/dev/full")
        configure(pool, f"MASTER_LOG = {tmp_path}/full")
        pool.master.send_signal(signal.SIGHUP)
        assert pool.master.wait(60) == 44
        assert collector not in processes()


def test_an_unknown_daemon_is_refused_with_its_line(tmp_path):
    pool = machine(tmp_path, daemons="MASTER HAD")
    said = refusal(pool, "condor_master", "-f")
    assert f"{pool.config}:4" in said and "no daemon HAD" in said


def test_with_t_every_daemon_logs_to_the_terminal_and_no_log_is_made(tmp_path):
    pool, terminal = machine(tmp_path, daemons="MASTER COLLECTOR"), Path(tmp_path, "terminal")
    with terminal.open("w") as file:
        pool.master = subprocess.Popen(["condor_master", "-t"], env=pool.env, stderr=file)
    try:
        until(lambda: terminal.read_text().count(" is up (pid") == 2, "both daemons to speak")
    finally:
        pool.stop()
    assert list((pool.home / "log").iterdir()) == []

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from starter.machine import Claim, Machine, alive, state_of, until

from kuntur.daemon.clock import now
from kuntur.starter.messages import Lease
from kuntur.starter.processes import describe, send_signal
from kuntur.wire.messages.runs import Cause, Ended, Outcome, Pause, Paused

# A child with no environment, no session, no folder and no parent in common with its job.
RUNAWAY = """(env -i setsid /bin/sh -c 'trap "" TERM HUP; echo $$ > runaway; cd /; exec sleep 300' &)
until [ -s runaway ]; do sleep 0.01; done"""
LINGER = f"{RUNAWAY}\ntouch $_CONDOR_SCRATCH_DIR/litter; echo $$ > top; exec sleep 300"


def pids(claim):
    return [int(claim.written(name)[0]) for name in ("runaway", "top")]


def test_a_runaway_child_has_gone_by_the_time_its_job_has_ended(claim):
    assert claim.run(RUNAWAY).exit_code == 0
    assert state_of(claim.lines("runaway")[0]) is None


def test_children_that_keep_forking_are_all_ended(claim):
    claim.script("breed", 'echo $$ >> born; "$0" & sleep 0.05; exec sleep 300')
    claim.run("./breed & ./breed & until [ $(cat born | wc -l) -gt 20 ]; do sleep 0.01; done")
    assert len(claim.lines("born")) > 20 and not any(map(alive, claim.lines("born")))


def test_locked_and_very_deep_scratch_trees_go_and_links_are_not_followed(claim):
    (claim.work / "precious").mkdir()
    (claim.work / "precious/file").touch()
    deep = "import os\nfor _ in range(3000): os.mkdir('deeper'); os.chdir('deeper'); os.chmod('..', 0o100)"
    body = f"""ln -s "$PWD/precious" $_CONDOR_SCRATCH_DIR/link; cd $_CONDOR_SCRATCH_DIR
        mkdir -p a/b; touch a/b/c; mkfifo a/pipe; chmod 000 a/b a; {sys.executable} -c "{deep}" """
    ended = claim.run(body)
    assert (ended.exit_code, ended.closing, claim.machine.scratches()) == (0, False, [])
    assert (claim.work / "precious/file").exists()


@pytest.mark.parametrize(
    ("cause", "expected"), [(Cause.VACATE, "USR1"), (Cause.REMOVE, "USR2"), (Cause.HOLD, "HUP")]
)
def test_each_cause_has_its_signal(claim, cause, expected):
    traps = "; ".join(f"trap 'echo {name}; exit 0' {name}" for name in ("TERM", "USR1", "USR2", "HUP"))
    claim.start(
        f"{traps}; echo ready; sleep 300 & wait", KillSig="SIGUSR1", RemoveKillSig="usr2", HoldKillSig=1
    )
    claim.written("job.out")
    claim.evict(cause, reason="the owner is back")
    ended = claim.next(Ended)
    assert (ended.outcome, ended.reason, claim.lines()[1:]) == (
        Outcome.EVICTED,
        "the owner is back",
        [expected],
    )


def test_a_job_that_ignores_its_signal_is_killed_after_the_shorter_grace(claim):
    claim.start(f"trap '' TERM; {LINGER}", JobMaxVacateTime=0.3)
    family, asked = pids(claim), time.monotonic()
    claim.evict()
    assert claim.next(Ended).outcome is Outcome.EVICTED
    assert time.monotonic() - asked >= 0.3 and not any(map(alive, family))


def test_without_grace_there_is_no_warning(claim):
    claim.start("trap 'echo warned' TERM; echo ready; sleep 300 & wait")
    claim.written("job.out")
    claim.evict(grace=0)
    assert (claim.next(Ended).outcome, claim.lines()) == (Outcome.EVICTED, ["ready"])


def test_a_job_that_waits_for_its_time_can_be_evicted(claim):
    claim.launch("echo ran", DeferralTime=int(time.time()) + 3600)
    claim.evict()
    assert (claim.next(Ended).outcome, claim.lines()) == (Outcome.EVICTED, [])


def test_suspension_reaches_every_descendant_and_an_eviction_ends_it(claim):
    claim.start(LINGER)
    family = pids(claim)
    for suspend, state in ((True, "T"), (False, "S"), (True, "T")):
        claim.send(Pause("claim", claim.id, suspend))
        assert claim.next(Paused).suspended is suspend
        until(lambda state=state: {state_of(pid) for pid in family} == {state}, f"state {state}")
    claim.evict()
    assert claim.next(Ended).outcome is Outcome.EVICTED


def test_a_job_lives_as_long_as_its_lease_is_renewed_and_no_longer(claim):
    claim.start(LINGER, deadline=now().steady + 30)
    family = pids(claim)
    claim.send(Lease(ends := now().steady + 0.3))
    ended = claim.next(Ended)
    assert ended.outcome is Outcome.EVICTED and "lease" in ended.reason
    assert now().steady >= ends and not any(map(alive, family))

    claim.launch("sleep 1.5", deadline=now().steady + 1)
    claim.send(Lease(now().steady + 60))
    assert claim.next(Ended).outcome is Outcome.EXITED


def test_a_job_whose_lease_is_over_does_not_start(claim):
    assert (claim.run("echo ran", deadline=now().steady).outcome, claim.lines()) == (Outcome.EVICTED, [])


def test_a_transfer_that_waits_for_an_absent_schedd_ends_with_the_lease(claim):
    ended = claim.run("echo ran", ShouldTransferFiles="YES", deadline=now().steady + 0.5)
    assert ended.outcome is Outcome.EVICTED and "lease" in ended.reason


@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGKILL], ids=["pipe", "SIGTERM", "SIGKILL"])
def test_nothing_of_a_starter_is_left_when_its_exit_is_reported(claim, tmp_path_factory, ending):
    with Claim(claim.machine, tmp_path_factory.mktemp("neighbour")) as neighbour:
        neighbour.start(LINGER)
        claim.start(LINGER)
        family, others = pids(claim), pids(neighbour)
        os.kill(claim.starter.pid, ending) if ending else claim.close()
        claim.exits()
        assert not any(map(alive, family)) and all(map(alive, others))
        assert [path.name.split("_")[1] for path in claim.machine.scratches()] == [str(neighbour.starter.pid)]


def test_the_death_of_template_and_starter_together_is_cleaned_up_and_survived(tmp_path):
    with Machine(tmp_path) as machine:
        claim = Claim(machine, tmp_path)
        claim.start(LINGER)
        family = pids(claim)
        both = [describe(claim.starter.pid).parent, claim.starter.pid]
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in both:
                os.kill(pid, number)
        claim.exits()
        assert not any(map(alive, family)) and machine.scratches() == []
        with Claim(machine, tmp_path) as later:
            assert later.run("exit 4").exit_code == 4


DOOMED_DAEMON = """
import os, sys, time
from pathlib import Path
from starter.machine import Claim, Machine
with Machine(Path(sys.argv[1])) as machine:
    claim = Claim(machine, machine.home)
    claim.start(sys.argv[2])
    print(claim.starter.pid, flush=True)
    time.sleep(300)
"""


@pytest.fixture
def doomed(tmp_path):
    """A daemon in a process of its own: its pid, its template's and its starter's, and its job's."""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, "-c", DOOMED_DAEMON, str(tmp_path), LINGER]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as daemon:
        starter = int(daemon.stdout.readline())
        until(lambda: (tmp_path / "top").exists() and (tmp_path / "top").read_text(), "the job")
        family = [int((tmp_path / name).read_text()) for name in ("runaway", "top")]
        yield [daemon.pid, describe(starter).parent, starter], family
        daemon.kill()


def test_a_killed_daemon_takes_its_starters_and_their_jobs_along(doomed, tmp_path):
    supervisors, family = doomed
    os.kill(supervisors[0], signal.SIGKILL)
    until(lambda: not any(map(alive, supervisors + family)), "every process to end")
    assert list((tmp_path / "execute").iterdir()) == []


def test_after_a_crash_of_everything_the_next_start_sweeps_its_own_leftovers_only(doomed, tmp_path, claim):
    supervisors, family = doomed
    claim.start("exec sleep 300")
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in supervisors:
            os.kill(pid, number)
    (tmp_path / "execute/notes").touch()
    assert all(map(alive, family))
    with Machine(tmp_path):
        assert not any(map(alive, family))
        assert [path.name for path in (tmp_path / "execute").iterdir()] == ["notes"]
    assert alive(claim.heard[0].attributes["JobPid"])


def test_a_pid_that_has_changed_hands_is_not_signalled():
    with subprocess.Popen(["sleep", "300"]) as stranger:
        process = describe(stranger.pid)
        send_signal(process._replace(started=process.started - 1), signal.SIGKILL)
        send_signal(process, signal.SIGTERM)
        assert stranger.wait() == -signal.SIGTERM


ADOPTER = """
import subprocess
from kuntur.daemon.descendants import become_subreaper, kill_orphans
become_subreaper()
kept = subprocess.Popen(["sleep", "300"], stdout=subprocess.DEVNULL)
orphan = int(subprocess.check_output("setsid sleep 300 >/dev/null & echo $!", shell=True))
print(kill_orphans({kept.pid}), orphan, kept.poll())
kept.kill()
"""


def test_a_daemon_kills_the_orphans_that_it_adopts_and_keeps_its_children():
    left, orphan, kept = subprocess.check_output([sys.executable, "-c", ADOPTER], text=True).split()
    assert (left, state_of(orphan), kept) == ("0", None, "None")


def test_a_frozen_starter_is_killed_soon_after_it_is_told_to_leave(tmp_path):
    with Machine(tmp_path, "STARTER_EXIT_TIMEOUT = 0.2") as machine:
        claim = Claim(machine, tmp_path)
        claim.start(LINGER)
        family = pids(claim)
        os.kill(claim.starter.pid, signal.SIGSTOP)
        claim.close()
        assert not any(map(alive, [claim.starter.pid, *family])) and machine.scratches() == []

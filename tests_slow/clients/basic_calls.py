"""python basic_calls.py MODULE FUNCTION: what programs ask of a wheel, in the current folder."""

import getpass
import importlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

htcondor = importlib.import_module(sys.argv[1])
classad = importlib.import_module(sys.argv[1].replace("htcondor", "classad"))
schedd, collector = htcondor.Schedd(), htcondor.Collector()
ODD = 'back\\slash "quote" é'


def until(check):
    deadline = time.monotonic() + 120
    while not (result := check()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


def describe(**more):
    return htcondor.Submit({"executable": "/bin/echo", "request_memory": "16"} | more)


def values(ads, *names):
    return sorted([ad.eval(name) for name in names] for ad in ads)


def finished(cluster, count):
    return until(lambda: len(past := list(schedd.history(f"ClusterId == {cluster}", []))) == count and past)


def find_daemons():
    assert values(collector.query(htcondor.AdTypes.Startd, "PartitionableSlot", ["OpSys"]), "OpSys") == [
        ["LINUX"]
    ]
    (ad,) = collector.locateAll(htcondor.DaemonTypes.Schedd)
    assert htcondor.Schedd(collector.locate(htcondor.DaemonTypes.Schedd, ad["Name"])).query("false") == []


def ping():
    ad = collector.locate(htcondor.DaemonTypes.Schedd)
    ask = htcondor.SecMan().ping if hasattr(htcondor, "SecMan") else htcondor.ping
    for level in ("READ", "WRITE"):
        assert ask(ad, level)["MyRemoteUserName"].startswith(f"{getpass.getuser()}@")


def advertise():
    name = f"note-{os.getpid()}"
    collector.advertise([classad.ClassAd({"MyType": "Note", "Name": name, "Text": ODD})])
    assert values(until(lambda: collector.query(htcondor.AdTypes.Any, f'Name == "{name}"')), "Text") == [
        [ODD]
    ]


def submit_items():
    description = describe(arguments="$(a) $(b)", output="out.$(ProcId)", log="items.log")
    cluster = schedd.submit(
        description, itemdata=iter([{"a": "1", "b": "x y"}, {"a": "2", "b": "z"}])
    ).cluster()
    assert values(finished(cluster, 2), "ExitCode", "Owner") == [[0, getpass.getuser()]] * 2
    assert [Path(f"out.{n}").read_text() for n in (0, 1)] == ["1 x y\n", "2 z\n"]
    kinds = [event.type for event in htcondor.JobEventLog("items.log").events(stop_after=0)]
    assert kinds.count(htcondor.JobEventType.JOB_TERMINATED) == 2


def materialize_late():
    description = describe(arguments="$(n)", output="late.$(n)", max_materialize="2")
    cluster = schedd.submit(description, itemdata=iter([{"n": str(n)} for n in range(5)])).cluster()
    assert values(finished(cluster, 5), "JobMaterializeLimit") == [[2]] * 5
    assert [Path(f"late.{n}").read_text() for n in range(5)] == [f"{n}\n" for n in range(5)]


def edit_and_act():
    cluster = schedd.submit(describe(hold="true"), count=3).cluster()
    mine = f"ClusterId == {cluster}"
    schedd.edit(mine, "Mark", "1")
    schedd.edit([f"{cluster}.1"], "Mark", '"{}"'.format(ODD.replace('"', '\\"')))  # in the old syntax
    assert values(schedd.query(mine, ["ProcId", "Mark"]), "ProcId", "Mark") == [[0, 1], [1, ODD], [2, 1]]
    assert len(schedd.query(mine, limit=2)) == 2
    assert schedd.act(htcondor.JobAction.Remove, [f"{cluster}.2"])["TotalSuccess"] == 1
    assert schedd.act(htcondor.JobAction.Release, f"{mine} && ProcId < 2")["TotalSuccess"] == 2
    assert values(finished(cluster, 3), "JobStatus") == [[3], [4], [4]]
    schedd.reschedule()


def pause_and_vacate():
    mine = f"ClusterId == {schedd.submit(describe(executable='/bin/sleep', arguments='600')).cluster()}"

    def reaches(state):
        until(lambda: schedd.query(f"{mine} && {state}"))

    reaches("JobStatus == 2 && NumJobStarts == 1")
    for action, state in (
        ("Suspend", "JobStatus == 7"),
        ("Continue", "JobStatus == 2"),
        ("Vacate", "JobStatus == 2 && NumJobStarts == 2"),
        ("VacateFast", "JobStatus == 2 && NumJobStarts == 3"),
    ):
        assert schedd.act(getattr(htcondor.JobAction, action), mine)["TotalSuccess"] == 1
        reaches(state)
    schedd.act(htcondor.JobAction.Remove, mine)


def spool():
    Path("words").write_text("spooled\n")
    description = describe(
        executable="/bin/cat", arguments="words", transfer_input_files="words", output="back"
    )
    submitted = schedd.submit(description, spool=True)
    mine = f"ClusterId == {submitted.cluster()}"
    schedd.spool(
        submitted if sys.argv[1] == "htcondor2" else list(description.jobs(clusterid=submitted.cluster()))
    )
    Path("words").unlink()
    until(lambda: schedd.query(f"{mine} && JobStatus == 4"))
    schedd.retrieve(mine)
    assert Path("back").read_text() == "spooled\n"
    schedd.act(htcondor.JobAction.Remove, mine)


def outlast_the_schedd():
    """The first call afterwards resumes the old session, and would raise if that had ended."""
    assert schedd.query("false") == []
    find = ["pgrep", "-u", str(os.getuid()), "-f", "^condor_schedd"]
    os.kill(old := int(subprocess.check_output(find)), signal.SIGKILL)
    until(lambda: subprocess.run(find, capture_output=True).stdout.strip() not in (b"", b"%d" % old))
    until(lambda: subprocess.run(["condor_q"], capture_output=True).returncode == 0)
    assert schedd.query("false") == []


globals()[sys.argv[2]]()
print("done")

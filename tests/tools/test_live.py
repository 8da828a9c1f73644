"""The commands as their users run them, against a pool of real daemons."""

import getpass
import json
import os
import re
import subprocess
import sys

import pytest
from pool import Pool, until
from tools.fixtures import BIN

SLOW_TO_IMPORT = {
    *("aiohttp", "argparse", "asyncio", "dataclasses", "datetime", "inspect", "logging", "msgspec"),
    *("pathlib", "psutil", "regex", "rich", "socket", "sqlite3", "ssl", "subprocess", "typing"),
}
HELD = "executable = /bin/true\nhold = true\n"


@pytest.fixture(scope="module")
def running_pool(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
        with Pool(tmp_path_factory.mktemp("pool"), "NUM_CPUS = 2\nMEMORY = 4096\nLICENCE_LIMIT = 1") as pool:
            yield pool


@pytest.fixture
def pool(running_pool):
    yield running_pool
    running_pool.run("condor_rm", "-all", check=False)
    until(lambda: not running_pool.out("condor_q", "-af", "ClusterId"), "an empty queue", every=0.05)


def script(pool, name, body, more=""):
    pool.write(name, f"#!/bin/sh\n{body}\n")
    return pool.submit(f"executable = {name}\n{more}\nqueue")


def reaches(pool, job, status):
    until(
        lambda: pool.out("condor_q", str(job), "-af", "JobStatus") == str(status),
        f"status {status}",
        every=0.05,
    )


def ends(pool, job):
    until(lambda: pool.out("condor_history", str(job), "-af", "JobStatus"), "the job to end", every=0.05)


def why(pool, job):
    return pool.out("kuntur", "why", str(job))


def test_a_batch_counts_what_has_left_and_the_totals_follow_the_selection(pool):
    first = pool.submit(HELD + "batch_name = survey\nqueue 3")
    second = pool.submit(HELD + "batch_name = survey\nqueue 2")
    pool.run("condor_rm", f"{first}.0")
    ends(pool, f"{first}.0")
    title, _, row = pool.out("condor_q").splitlines()[:3]
    assert re.fullmatch(r"-- Schedd: \S+ : <127.0.0.1:\d+> @ \d\d/\d\d/\d\d \d\d:\d\d:\d\d", title)
    assert row.split()[:2] == [getpass.getuser(), "survey"]
    assert row.split()[4:] == ["1", "_", "_", "4", "5", f"{first}.1", "...", f"{second}.1"]
    for view in ("-totals", "-nobatch", "-global"):
        listing = pool.out("condor_q", view, str(second))
        assert "Total for query: 2 jobs;" in listing and "Total for all users: 4 jobs;" in listing


def test_chosen_fields_are_evaluated_with_all_that_they_refer_to(pool):
    cluster = pool.submit(HELD + "+Side = $(Process) + 2\n+Area = Side * Side\nqueue 3")
    assert pool.out("condor_q", "-af", "Area").split() == ["4", "9", "16"]
    assert pool.out("condor_q", "-limit", "1", "-af", 'eval("Area")') == "4"
    assert json.loads(pool.out("condor_q", f"{cluster}.1", "-json", "-attributes", "area,ProcId")) == [
        {"Area": "/Expr(Side * Side)/", "ProcId": 1}
    ]
    name = pool.out("condor_status", "-schedd", "-af", "Name")
    assert pool.out("condor_q", "-name", name, "-pool", pool.collector, "-af", "ProcId").split() == [
        "0",
        "1",
        "2",
    ]


def test_each_action_reports_in_htcondors_words(pool):
    cluster = pool.submit("executable = /bin/true\nrequirements = false\nqueue 2")
    job = f"{cluster}.0"
    for words, status, message in [
        (["condor_release", job], 1, f"Job {job} not held to be released"),
        (["condor_suspend", job], 1, f"Job {job} not running to be suspended"),
        (["condor_hold", job, "-reason", "new moon", "-subcode", "9"], 0, f"Job {job} held"),
        (["condor_hold", job], 1, f"Job {job} already held"),
        (["condor_hold", f"{cluster}.9"], 1, f"Job {cluster}.9 not found"),
        (["condor_rm", "-forcex", job], 1, f"Job {job} not in `X' state to be forcibly removed"),
        (["condor_hold", "nobody"], 1, 'Couldn\'t find/hold all jobs of user "nobody"'),
        (["condor_hold", str(cluster)], 0, f"All jobs in cluster {cluster} have been held"),
    ]:
        done = pool.run(*words, check=False)
        said = done.stderr if status else done.stdout
        assert (done.returncode, said.strip().splitlines()[0]) == (status, message)
    reason = pool.out("condor_q", job, "-af", "HoldReasonSubCode", "HoldReason")
    assert reason == f"9 new moon (by user {getpass.getuser()})"
    removal = pool.out("condor_rm", "-constraint", "ProcId == 1")
    assert removal == "All jobs matching constraint (ProcId == 1) have been marked for removal"


def test_an_edit_is_whole_or_nothing_and_lost_quotes_are_noticed(pool):
    cluster = str(pool.submit(HELD + "queue 2"))
    assert (
        pool.out("condor_qedit", "-dry-run", cluster, "A=0") == 'Can Set attribute "A" for 2 matching jobs.'
    )
    assert pool.run("condor_qedit", cluster, "A", "1", "ProcId", "5", check=False).returncode == 1
    assert pool.run("condor_qedit", "-owner", "nobody", cluster, "A", "1", check=False).returncode == 1
    assert pool.out("condor_q", "-af", "A").split() == ["undefined"] * 2
    pool.run("condor_qedit", f"{cluster}.1", "A", "-1", 'Path="C:\\data"')
    assert pool.out("condor_q", f"{cluster}.1", "-af", "A", "Path") == "-1 C:\\data"
    assert "write: Label '\"second\"'" in pool.run("condor_qedit", cluster, "Label", "second").stderr


def test_an_edit_that_would_spoil_a_value_or_miss_a_job_is_no_success(pool):
    cluster = str(pool.submit(HELD + "request_memory = 10\nqueue 1"))
    for name, value in (("RequestMemory", "RequestMemory * 2"), ("Requirements", "MY.Requirements && A")):
        assert "refers to itself" in pool.run("condor_qedit", cluster, name, value, check=False).stderr
    ids = (cluster, f"{cluster}.0", f"{cluster}.7", "9999")
    partial = pool.run("condor_qedit", *ids, "request_disk", "=", "1MB", check=False)
    assert (partial.returncode, partial.stderr) == (1, f"Job {cluster}.7 not found\nCluster 9999 not found\n")
    assert pool.out("condor_q", cluster, "-af", "RequestMemory", "RequestDisk") == "10 1024"
    assert "is no amount" in pool.run("condor_qedit", cluster, "request_memory", "lots").stderr


def test_constraints_narrow_an_action_as_they_narrow_a_listing(pool):
    first, second = (str(pool.submit(HELD + "queue 4")) for _ in range(2))
    pool.run("condor_rm", first, f"{second}.0", "-constraint", "ProcId > 0", "-constraint", "ProcId < 3")
    left = pool.out("condor_q", "-constraint", "JobStatus == 5", "-af:j", "JobStatus").split()[::2]
    assert left == [f"{first}.0", f"{first}.3", *(f"{second}.{proc}" for proc in range(4))]


def test_priorities_are_set_raised_and_lowered(pool):
    cluster = pool.submit(HELD + "queue 2")
    pool.run("condor_prio", "-p", "10", f"{cluster}.0")
    pool.run("condor_prio", "-3", str(cluster))
    pool.run("condor_prio", "+1", "-a")
    assert pool.out("condor_q", "-af", "JobPrio").split() == ["8", "-2"]


def test_tail_follows_a_running_job_and_ends_with_it(pool):
    gate = pool.work / "gate"
    body = f"echo one; echo oops >&2; until [ -e {gate} ]; do sleep 0.05; done; echo two; sleep 600"
    job = script(pool, "talk.sh", body, "output = talk.out\nerror = talk.err\nshould_transfer_files = yes")
    until(
        lambda: pool.run("condor_tail", "-no-stdout", "-stderr", str(job), check=False).stdout, "its output"
    )
    assert pool.out("condor_tail", "-maxbytes", "3", str(job)) == "ne"
    command = ["condor_tail", "-f", str(job)]
    with subprocess.Popen(command, env=pool.env, stdout=subprocess.PIPE, text=True) as follower:
        assert follower.stdout.readline() == "one\n"
        gate.touch()
        assert follower.stdout.readline() == "two\n"
        pool.run("condor_rm", str(job))
        assert follower.wait(30) == 0


def test_a_running_job_is_suspended_continued_and_vacated(pool):
    job = script(pool, "nap.sh", "exec sleep 600")
    until(lambda: pool.out("condor_q", str(job), "-af", "NumJobStarts") == "1", "its start")
    assert pool.out("condor_suspend", f"{job}.0") == f"Job {job}.0 suspended"
    reaches(pool, job, 7)
    assert f"condor_continue {job}.0" in why(pool, job)
    assert pool.out("condor_continue", f"{job}.0") == f"Job {job}.0 continued"
    reaches(pool, job, 2)
    assert re.search(rf"^ *{job}\.0 .* slot1_\d+@", pool.out("condor_q", "-run"), re.M)
    assert pool.out("condor_vacate_job", "-fast", f"{job}.0") == f"Job {job}.0 fast-vacated"
    until(lambda: pool.out("condor_q", str(job), "-af", "NumJobStarts") == "2", "its second start")


def test_status_shows_the_slots_and_every_daemon(pool):
    script(pool, "nap.sh", "exec sleep 600", "request_memory = 1024")
    until(lambda: getpass.getuser() in pool.out("condor_status", "-claimed"), "a claimed slot")
    until(
        lambda: pool.out("condor_status", "-compact").splitlines()[2].split()[2:4] == ["1", "2"], "one of two"
    )
    assert pool.out("condor_status", "-total").splitlines()[-1].split()[:5] == ["Total", "2", "0", "1", "1"]
    for kind in ("-master", "-schedd", "-negotiator", "-collector", "-submitters"):
        name = until(lambda kind=kind: pool.out("condor_status", kind, "-af", "Name"), kind)
        assert name in pool.out("condor_status", kind) and name in pool.out("condor_status", "-any")


def test_history_stops_where_it_is_told_to(pool):
    jobs = []
    for _ in range(3):
        jobs.append(str(pool.submit("executable = /bin/true\nqueue")))
        ends(pool, jobs[-1])
    for flags in (["-since", f"{jobs[0]}.0"], ["-limit", "2"], ["-scanlimit", "2"]):
        assert pool.out("condor_history", *flags, "-af", "ClusterId").split() == [jobs[2], jobs[1]]


def test_the_advice_for_a_job_that_fits_nowhere_makes_it_run(pool):
    job = pool.submit("executable = /bin/true\nrequest_memory = 1 TB\nqueue")
    advice = why(pool, job).splitlines()[-1].partition(": ")[2]
    assert advice == f"condor_qedit {job}.0 RequestMemory 4096"
    pool.run("sh", "-c", advice)
    ends(pool, job)
    assert "succeeded" in why(pool, job)


def test_why_tells_apart_the_jobs_of_a_cluster_and_shows_a_failures_stderr(pool):
    pool.write("some.sh", '#!/bin/sh\n[ "$1" = 2 ] || exit 0\necho no such sample >&2; exit 3\n')
    cluster = pool.submit(
        "executable = some.sh\narguments = $(Process)\nerror = $(Process).err\nlog = l\nqueue 4"
    )
    pool.wait("l")
    failed, succeeded = why(pool, cluster).split("\n\n")
    assert f"Job {cluster}.2 failed" in failed and "code 3" in failed and "    no such sample" in failed
    assert f"Job {cluster}.0 succeeded" in succeeded and "2 more jobs" in succeeded
    assert "neither the queue nor the history" in pool.run("kuntur", "why", "999999", check=False).stderr


def test_why_names_the_limit_in_the_way_and_the_jobs_not_yet_made(pool):
    nap = "executable = /bin/sleep\narguments = 600\nconcurrency_limits = licence\n"
    cluster = pool.submit(nap + "max_materialize = 3\nqueue 50")
    reaches(pool, f"{cluster}.0", 2)
    until(lambda: "licence" in why(pool, f"{cluster}.2").lower(), "the limit to be named", 20)
    assert "1 idle job ahead of it" in why(pool, f"{cluster}.2")
    assert "(max_materialize = 3)" in why(pool, f"{cluster}.40")
    assert pool.out("condor_q").splitlines()[2].split()[5:9] == ["_", "1", "2", "50"]


def test_the_advice_for_a_missed_deferral_makes_the_job_run(pool):
    job = pool.submit("executable = /bin/true\ndeferral_time = 1000\nqueue")
    reaches(pool, job, 5)
    pool.run("sh", "-c", why(pool, job).splitlines()[-1].partition(": ")[2])
    ends(pool, job)
    assert "succeeded" in why(pool, job)


def test_an_ordinary_user_asks_for_their_own_jobs_unless_told_otherwise(pool):
    pool.submit(HELD + "queue")
    ordinary, own = ("env", "_CONDOR_QUEUE_SUPER_USERS=nobody"), f"Total for {getpass.getuser()}: 1 jobs"
    assert own in pool.out(*ordinary, "condor_q")
    assert own not in pool.out(*ordinary, "condor_q", "-allusers")
    assert own not in pool.out(*ordinary, "_CONDOR_CONDOR_Q_ONLY_MY_JOBS=false", "condor_q")
    assert " ID " in pool.out("env", "_CONDOR_CONDOR_Q_DASH_BATCH_IS_DEFAULT=false", "condor_q")


@pytest.mark.parametrize(
    "module, words",
    [
        ("q", []),
        ("q", ["-constraint", "JobStatus == 2", "-af:j", "Owner"]),
        ("submit", ["job.sub"]),
        ("submit", ["-dry-run", "ads", "job.sub"]),
        ("wait", ["-wait", "0", "job.log"]),
        ("status", []),
        ("history", []),
    ],
)
def test_the_commands_that_run_in_loops_import_nothing_slow(pool, module, words):
    (pool.work / "job.sub").write_text("executable = /bin/true\nrequest_memory = 1 GB\nqueue 2\n")
    (pool.work / "job.log").touch()
    script = (
        "import sys; before = set(sys.modules)\n"
        f"from kuntur.cli.{module} import main; main()\n"
        "open('modules', 'w').write(' '.join(set(sys.modules) - before))"
    )
    subprocess.run([sys.executable, "-c", script, *words], cwd=pool.work, env=pool.env, check=True)
    imported = set((pool.work / "modules").read_text().split())
    assert f"kuntur.cli.{module}" in imported
    assert imported & SLOW_TO_IMPORT == set()

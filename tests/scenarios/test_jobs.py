"""What a user does with jobs: submit them, watch them, steer them and read what became of them."""

import getpass
import re
import shutil
import time
from pathlib import Path

import pytest
from desk import Desk, Event, Status
from pool import processes, until

CPUS = 8
KNOBS = f"""
NUM_CPUS = {CPUS}
MEMORY = 8192
MACHINE_RESOURCE_Dongles = red green
MACHINE_RESOURCE_Seats = 3
"""
EACH_ARGUMENT = """for word in "$@"; do printf '<%s>\\n' "$word"; done"""


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    with Desk(tmp_path_factory.mktemp("jobs"), KNOBS) as started:
        yield started


@pytest.fixture
def desk(pool, tmp_path):
    with pool.inside(tmp_path):
        yield pool


def pairs(lines, separator="="):
    return dict(line.split(separator, 1) for line in lines if separator in line)


def gone(*pids):
    return until(lambda: not processes().keys() & set(map(int, pids)), f"the end of processes {pids}")


def process_state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


# Life cycle


def test_a_job_runs_and_moves_to_the_history(desk):
    before = int(time.time())
    job = desk.shell(f"echo result; echo complaint >&2; {desk.gate()}")
    running = desk.reaches(job, Status.RUNNING)
    assert running["Owner"] == getpass.getuser()
    assert (running["JobUniverse"], running["Iwd"]) == (5, str(desk.work))
    assert running["RemoteHost"].startswith("slot1")
    assert not desk.history(job)

    desk.open()
    desk.wait("job.log")
    assert (desk.lines("job.out"), desk.lines("job.err")) == (["result"], ["complaint"])
    assert desk.story(Event.TERMINATE) == [Event.SUBMIT, Event.EXECUTE, Event.TERMINATE]
    assert {job_id for _, job_id in desk.events("job.log")} == {f"{job}.0"}

    ad = desk.succeeded(job)
    assert (ad["NumJobStarts"], ad["LastRemoteHost"]) == (1, running["RemoteHost"])
    assert before <= ad["QDate"] <= ad["JobCurrentStartDate"] <= ad["CompletionDate"] <= time.time()
    until(lambda: not desk.queue(job), "the job to leave the queue")


def test_any_exit_code_completes_the_job_and_is_recorded(desk):
    job = desk.shell('exit "$1"', "arguments = $(code)", queue="code in 0 1 42 127 255")
    ads = desk.all_ended(job, 5)
    assert [ad["ExitCode"] for ad in ads] == [0, 1, 42, 127, 255]
    assert {(ad["JobStatus"], ad["ExitBySignal"], ad["NumJobStarts"]) for ad in ads} == {
        (Status.COMPLETED, False, 1)
    }


def test_death_by_signal_is_told_apart_from_an_exit_code(desk):
    job = desk.shell("kill -$1 $$; sleep 60", "arguments = $(signal)", queue="signal in 9 15 10")
    ads = desk.all_ended(job, 3)
    assert [ad["ExitSignal"] for ad in ads] == [9, 15, 10]
    assert {(ad["JobStatus"], ad["ExitBySignal"]) for ad in ads} == {(Status.COMPLETED, True)}


def test_children_left_behind_end_with_the_job(desk):
    job = desk.shell("sleep 300 &\necho $!")
    desk.succeeded(job)
    (child,) = desk.lines("job.out")
    assert gone(child)


def test_a_faulty_description_queues_nothing(desk):
    for fault in ("executable = nowhere.sh", "requirements = (Memory >", "universe = parallelogram"):
        desk.write("bad.sub", f"executable = /bin/true\nhold = true\n{fault}\nqueue 2\n")
        refused = desk.run("condor_submit", "bad.sub", check=False)
        assert refused.returncode == 1 and refused.stderr.strip(), fault
    assert desk.queue() == []


# What reaches the job


def test_quoted_arguments_arrive_exactly(desk):
    arguments = '''arguments = "plain 'two words' '' 'it''s' ""quoted"" back\\slash * $HOME ; año"'''
    desk.succeeded(desk.shell(EACH_ARGUMENT, arguments))
    expected = ["plain", "two words", "", "it's", '"quoted"', "back\\slash", "*", "$HOME", ";", "año"]
    assert desk.lines("job.out") == [f"<{word}>" for word in expected]


def test_unquoted_arguments_split_at_white_space_only(desk):
    desk.succeeded(desk.shell(EACH_ARGUMENT, """arguments = -n   3 'a b' \\"c\\" >file"""))
    assert desk.lines("job.out") == ["<-n>", "<3>", "<'a>", "<b'>", '<"c">', "<>file>"]


def test_the_environment_arrives_exactly_and_the_submitters_stays_behind(desk):
    desk.env["PRIVATE"] = "not for the job"
    environment = (
        '''environment = "ONE=1 SPACED='a  b' EMPTY= SUM=x=y;z QUOTES='it''s ""so""' LITERAL=$ONE"'''
    )
    desk.succeeded(desk.shell("env", environment))
    seen = pairs(desk.lines("job.out"))
    wanted = {
        "ONE": "1",
        "SPACED": "a  b",
        "EMPTY": "",
        "SUM": "x=y;z",
        "QUOTES": 'it\'s "so"',
        "LITERAL": "$ONE",
    }
    assert {name: seen.get(name) for name in wanted} == wanted
    assert "PRIVATE" not in seen


def test_getenv_copies_the_named_variables_and_environment_wins(desk):
    desk.env |= {"LAB_SITE": "Cusco", "LAB_MODE": "inherited", "OTHER": "left out"}
    desk.succeeded(desk.shell("env", 'getenv = LAB_*\nenvironment = "LAB_MODE=explicit"'))
    seen = pairs(desk.lines("job.out"))
    assert (seen["LAB_SITE"], seen["LAB_MODE"], seen.get("OTHER")) == ("Cusco", "explicit", None)


def test_double_dollar_macros_are_filled_in_where_the_job_runs(desk):
    commands = """
        should_transfer_files = YES
        environment = "TOOLS=$$(CondorScratchDir)/tools"
        arguments = $$(OpSys) $$(NoSuchAttribute:fallback) $$([6*7])
    """
    desk.succeeded(desk.shell('pwd; echo "$TOOLS"; echo "$@"', commands))
    scratch, tools, arguments = desk.lines("job.out")
    assert scratch != str(desk.work)
    assert (tools, arguments) == (f"{scratch}/tools", "LINUX fallback 42")


def test_a_job_can_read_its_own_ad_and_its_slots(desk):
    body = (
        'REAL_TMPDIR=$(realpath $TMPDIR) env; cp "$_CONDOR_JOB_AD" job.ad; cp "$_CONDOR_MACHINE_AD" slot.ad'
    )
    job = desk.shell(body, 'should_transfer_files = YES\nrequest_cpus = 2\n+Experiment = "quipu"')
    desk.succeeded(job)
    seen = pairs(desk.lines("job.out"))
    scratch = seen["_CONDOR_SCRATCH_DIR"]
    assert seen["PWD"] == scratch
    assert (seen["_CONDOR_JOB_AD"], seen["_CONDOR_MACHINE_AD"]) == (
        f"{scratch}/.job.ad",
        f"{scratch}/.machine.ad",
    )
    # Where the real path is too long for a socket, these lead there through a link.
    assert seen["TMPDIR"] == seen["TMP"] == seen["TEMP"] and Path(seen["REAL_TMPDIR"]).is_relative_to(scratch)
    assert seen["_CONDOR_SLOT"].startswith("slot1")
    assert (seen["BATCH_SYSTEM"], seen["OMP_NUM_THREADS"]) == ("HTCondor", "2")
    own = pairs(desk.lines("job.ad"), " = ")
    assert (own["ClusterId"], own["ProcId"], own["Experiment"]) == (str(job), "0", '"quipu"')
    assert pairs(desk.lines("slot.ad"), " = ")["Cpus"] == "2"


def test_input_is_the_jobs_stdin_and_without_it_stdin_is_empty(desk):
    desk.write("words", "pear\napple\n")
    desk.succeeded(desk.shell("sort", "input = words"))
    assert desk.lines("job.out") == ["apple", "pear"]
    desk.succeeded(desk.shell("wc -c"))
    assert desk.lines("job.out") == ["0"]


@pytest.mark.parametrize("transfer", ["should_transfer_files = NO", "transfer_input_files = data"])
def test_initialdir_gives_each_job_its_own_folder(desk, transfer):
    for n in range(2):
        desk.write(f"run{n}/data", f"sample {n}\n")
    job = desk.shell("cat data; cp data copy", f"initialdir = run$(Process)\n{transfer}", queue="2")
    desk.all_ended(job, 2)
    for n in range(2):
        assert desk.lines(f"run{n}/job.out") == desk.lines(f"run{n}/copy") == [f"sample {n}"]
        assert {job_id for _, job_id in desk.events(f"run{n}/job.log")} == {f"{job}.{n}"}
    assert not desk.exists("job.out")


# Steering


def test_a_job_submitted_on_hold_waits_for_its_release(desk):
    job = desk.shell(f"touch {desk.path('ran')}", "hold = true")
    desk.let_a_job_pass()
    (ad,) = desk.queue(job)
    assert (ad["JobStatus"], ad["HoldReasonCode"], desk.exists("ran")) == (Status.HELD, 15, False)
    desk.run("condor_release", str(job))
    ad = desk.succeeded(job)
    assert desk.exists("ran")
    assert (ad["LastHoldReasonCode"], ad.get("HoldReasonCode")) == (15, None)
    assert desk.story(Event.TERMINATE)[-3:] == [Event.RELEASE, Event.EXECUTE, Event.TERMINATE]


def test_hold_stops_a_running_job_and_release_starts_it_over(desk):
    job = desk.shell(f"echo $$ >> {desk.path('starts')}; {desk.gate()}")
    (pid,) = desk.written("starts")
    desk.story(Event.EXECUTE)
    desk.run("condor_hold", "-reason", "wrong sample", f"{job}.0")
    ad = desk.reaches(job, Status.HELD)
    assert ad["HoldReasonCode"] == 1 and "wrong sample" in ad["HoldReason"]
    assert gone(pid)
    desk.story(Event.HOLD)

    desk.open()
    desk.run("condor_release", f"{job}.0")
    ad = desk.succeeded(job)
    assert (ad["NumJobStarts"], ad["NumHolds"], len(desk.lines("starts"))) == (2, 1, 2)
    told = [event for event in desk.story(Event.TERMINATE) if event != Event.EVICT]
    assert told == [Event.SUBMIT, Event.EXECUTE, Event.HOLD, Event.RELEASE, Event.EXECUTE, Event.TERMINATE]


def test_rm_ends_a_running_job_and_its_children(desk):
    job = desk.shell(f"sleep 300 &\necho $$ $! > {desk.path('pids')}; wait")
    (pids,) = desk.written("pids")
    desk.run("condor_rm", "-reason", "no longer needed", str(job))
    ad = desk.ended(job)
    assert ad["JobStatus"] == Status.REMOVED and "no longer needed" in ad["RemoveReason"]
    assert gone(*pids.split())
    assert Event.TERMINATE not in desk.story(Event.ABORT)


def test_rm_takes_only_the_jobs_it_is_told_to(desk):
    job = desk.shell("true", "hold = true", queue="5")
    desk.run("condor_rm", f"{job}.0")
    desk.run("condor_rm", "-constraint", f"ClusterId == {job} && ProcId >= 3")
    assert [ad["ProcId"] for ad in desk.all_ended(job, 3)] == [0, 3, 4]
    for tool in ("condor_rm", "condor_hold", "condor_release"):
        assert desk.run(tool, f"{job}.77", check=False).returncode == 1, tool
    assert desk.rows("condor_q", "-af", "ProcId", "JobStatus") == [["1", "5"], ["2", "5"]]


def test_qedit_mends_a_job_that_fits_nowhere(desk):
    job = desk.shell('grep "^Label " "$_CONDOR_JOB_AD"', "request_memory = 1 TB")
    desk.let_a_job_pass()
    assert desk.rows("condor_q", str(job), "-af", "JobStatus", "RequestMemory") == [["1", "1048576"]]
    assert desk.run("condor_qedit", f"{job}.0", "ProcId", "9", check=False).returncode != 0
    desk.run("condor_qedit", f"{job}.0", "Label", '"second try"')
    desk.run("condor_qedit", f"{job}.0", "RequestMemory", "256")
    ad = desk.succeeded(job)
    assert (ad["ProcId"], ad["RequestMemory"]) == (0, 256)
    assert desk.lines("job.out") == ['Label = "second try"']


def test_priority_orders_a_users_waiting_jobs(desk):
    desk.script("block.sh", desk.gate())
    desk.reaches(desk.submit(f"executable = block.sh\nrequest_cpus = {CPUS}\nqueue"), Status.RUNNING)
    commands = f"arguments = $(Process)\nrequest_cpus = {CPUS}\npriority = $(level)"
    job = desk.shell(f"echo $1 >> {desk.path('order')}", commands, queue="level in 0 5 0 0")
    desk.run("condor_prio", "-p", "20", f"{job}.3")
    desk.open()
    assert [ad["JobPrio"] for ad in desk.all_ended(job, 4)] == [0, 5, 0, 20]
    assert desk.lines("order") == ["3", "1", "0", "2"]


def test_a_vacated_job_is_warned_and_runs_again(desk):
    trace = desk.path("trace")
    job = desk.shell(f"trap 'echo warned >> {trace}; exit 1' TERM; echo start >> {trace}; {desk.gate()}")
    desk.written("trace")
    desk.story(Event.EXECUTE)
    desk.run("condor_vacate_job", f"{job}.0")
    assert desk.written("trace", 3) == ["start", "warned", "start"]
    desk.open()
    assert desk.succeeded(job)["NumJobStarts"] == 2
    assert desk.story(Event.TERMINATE) == [
        Event.SUBMIT,
        Event.EXECUTE,
        Event.EVICT,
        Event.EXECUTE,
        Event.TERMINATE,
    ]


def test_suspend_freezes_a_job_and_continue_thaws_the_same_process(desk):
    job = desk.shell(f"echo $$ >> {desk.path('starts')}; exec sleep 300")
    (pid,) = desk.written("starts")
    desk.story(Event.EXECUTE)
    desk.run("condor_suspend", str(job))
    desk.reaches(job, Status.SUSPENDED)
    until(lambda: process_state(pid) == "T", "a stopped process")
    desk.story(Event.SUSPEND)
    desk.run("condor_continue", str(job))
    desk.reaches(job, Status.RUNNING)
    until(lambda: process_state(pid) == "S", "a live process")
    assert desk.story(Event.RESUME) == [Event.SUBMIT, Event.EXECUTE, Event.SUSPEND, Event.RESUME]
    assert desk.lines("starts") == [pid]


# Watching


def test_history_is_newest_first_and_can_be_filtered(desk):
    jobs = []
    for code in (0, 3, 0):
        jobs.append(str(desk.shell(f"exit {code}", '+Study = "history"')))
        desk.ended(jobs[-1])
    mine = 'Study == "history"'
    assert desk.out("condor_history", "-constraint", mine, "-af", "ClusterId").split() == jobs[::-1]
    assert desk.out("condor_history", "-forwards", "-constraint", mine, "-af", "ClusterId").split() == jobs
    assert desk.out("condor_history", "-limit", "2", "-af", "ClusterId").split() == [jobs[2], jobs[1]]
    assert (
        desk.out("condor_history", "-constraint", f"{mine} && ExitCode != 0", "-af", "ClusterId") == jobs[1]
    )
    assert "ExitCode = 3" in desk.out("condor_history", "-long", f"{jobs[1]}.0").splitlines()
    header, row = desk.rows("condor_history", jobs[1])
    assert header[:2] == ["ID", "OWNER"] and row[0] == f"{jobs[1]}.0" and "C" in row


def test_wait_returns_when_the_jobs_it_was_asked_about_are_over(desk):
    job = desk.shell(f'[ "$1" = 0 ] && exit 7; {desk.gate()}', "arguments = $(Process)", queue="2")

    def wait(*arguments):
        return desk.run("condor_wait", "-wait", *arguments, check=False).returncode

    assert wait("60", "job.log", f"{job}.0") == 0
    assert wait("60", "-num", "1", "job.log") == 0
    assert wait("1", "job.log") == 1
    assert wait("1", "no-such.log") == 1
    desk.run("condor_rm", f"{job}.1")
    assert wait("60", "job.log") == 0


def test_q_selects_and_formats(desk):
    held = desk.shell("true", "hold = true\n+Size = $(Process) * 10", "-batch-name", "survey", queue="3")
    idle = desk.submit("executable = /bin/true\nrequirements = TARGET.Missing =?= 1\nqueue")
    running = desk.shell(desk.gate())
    desk.reaches(running, Status.RUNNING)

    def listed(*flags):
        return re.findall(r"^ *(\d+\.\d+) ", desk.out("condor_q", *flags), re.M)

    three = [f"{held}.{n}" for n in range(3)]
    assert listed("-nobatch") == [*three, f"{idle}.0", f"{running}.0"]
    assert (listed("-hold"), listed("-run", "-nobatch")) == (three, [f"{running}.0"])
    assert listed("-nobatch", "-constraint", "Size >= 10") == three[1:]
    assert desk.rows("condor_q", three[2], "-af:j", "Size", "Size + 1", "Nope") == [
        [three[2], "20", "21", "undefined"]
    ]
    assert desk.rows("condor_q", str(idle), "-af:h", "ProcId", "JobStatus") == [
        ["ProcId", "JobStatus"],
        ["0", "1"],
    ]
    assert desk.out("condor_q", str(held), "-format", "%d;", "Size") == "0;10;20;"
    assert 'JobBatchName = "survey"' in desk.out("condor_q", "-long", three[0]).splitlines()
    (batch,) = [line for line in desk.out("condor_q").splitlines() if "survey" in line]
    assert batch.endswith(f"{held}.0-2")
    assert "5 jobs; 0 completed, 0 removed, 1 idle, 1 running, 3 held" in desk.out("condor_q", "-totals")


def test_better_analyze_names_the_clause_that_no_slot_meets(desk):
    job = desk.shell("true", 'requirements = TARGET.OpSys == "LINUX" && TARGET.HasTelescope =?= true')
    report = desk.out("condor_q", "-better-analyze", f"{job}.0")
    counted = re.findall(r"^\[\d+\]\s+(\d+)\s+(.*)$", report, re.M)
    unmet = [clause for slots, clause in counted if slots == "0" and "TARGET." in clause]
    assert len(unmet) == 1 and "HasTelescope" in unmet[0] and "OpSys" not in unmet[0], report


# Resources


def test_a_partitionable_slot_is_carved_to_measure_and_never_overbooked(desk):
    def slots(kind):
        return desk.rows("condor_status", "-constraint", f'SlotType == "{kind}"', "-af", "Cpus", "Memory")

    body = f"echo started >> {desk.path('starts')}; {desk.gate()}"
    job = desk.shell(body, "request_cpus = 3\nrequest_memory = 1 GB", queue="3")
    desk.written("starts", 2)
    until(lambda: slots("Dynamic") == [["3", "1024"]] * 2, "two dynamic slots")
    until(lambda: slots("Partitionable") == [["2", "6144"]], "the remainder")
    desk.let_a_job_pass()
    assert sorted(ad["JobStatus"] for ad in desk.queue(job)) == [Status.IDLE, Status.RUNNING, Status.RUNNING]
    desk.open()
    assert [ad["ExitCode"] for ad in desk.all_ended(job, 3)] == [0, 0, 0]
    until(lambda: slots("Partitionable") == [[str(CPUS), "8192"]], "the whole machine to be free again")


def test_named_resources_go_to_one_job_at_a_time(desk):
    body = f"""echo "$_CONDOR_AssignedDongles" >> {desk.path("taken")}; {desk.gate()}"""
    job = desk.shell(body, "request_dongles = 1", queue="3")
    desk.written("taken", 2)
    desk.let_a_job_pass()
    assert sorted(desk.lines("taken")) == ["green", "red"]
    desk.open()
    desk.all_ended(job, 3)
    assert desk.lines("taken")[2] in ("green", "red")


def test_counted_resources_limit_how_many_jobs_run(desk):
    job = desk.shell(f"echo seated >> {desk.path('starts')}; {desk.gate()}", "request_seats = 2", queue="2")
    desk.written("starts")
    desk.let_a_job_pass()
    assert sorted(ad["JobStatus"] for ad in desk.queue(job)) == [Status.IDLE, Status.RUNNING]
    desk.open()
    assert [ad["ExitCode"] for ad in desk.all_ended(job, 2)] == [0, 0]


# Other ways to run


@pytest.mark.parametrize(("universe", "number"), [("local", 12), ("scheduler", 7)])
def test_jobs_on_the_access_point_need_no_slot(desk, universe, number):
    desk.script("block.sh", desk.gate())
    desk.reaches(desk.submit(f"executable = block.sh\nrequest_cpus = {CPUS}\nqueue"), Status.RUNNING)
    ad = desk.ended(desk.shell("pwd; exit 5", f"universe = {universe}"))
    assert (ad["JobUniverse"], ad["JobStatus"], ad["ExitCode"]) == (number, Status.COMPLETED, 5)
    assert desk.lines("job.out") == [str(desk.work)]
    assert desk.story(Event.TERMINATE) == [Event.SUBMIT, Event.EXECUTE, Event.TERMINATE]


def test_late_materialization_keeps_the_queue_short_and_runs_every_item(desk):
    items = ["ash", "birch", "cedar", "elm", "fir", "oak"]
    desk.write("trees", "\n".join(items) + "\n")
    commands = "max_materialize = 2\narguments = $(tree)\noutput = out.$(Process)"
    job = desk.shell(
        f"echo $1; echo $1 >> {desk.path('starts')}; {desk.gate()}", commands, queue="tree from trees"
    )
    desk.written("starts", 2)
    desk.let_a_job_pass()
    assert [ad["ProcId"] for ad in desk.queue(job)] == [0, 1]
    desk.open()
    desk.all_ended(job, len(items))
    assert [desk.lines(f"out.{n}") for n in range(len(items))] == [[item] for item in items]
    assert sorted(desk.lines("starts")) == items


def test_chirp_publishes_progress_while_the_job_runs(desk):
    chirp = shutil.which("condor_chirp") or f"{desk.out('condor_config_val', 'LIBEXEC')}/condor_chirp"
    body = f"""
        set -e
        {chirp} get_job_attr Goal
        {chirp} set_job_attr Progress 40
        {desk.gate()}
        {chirp} set_job_attr Verdict '"converged"'
    """
    job = desk.shell(body, "want_io_proxy = true\n+Goal = 100")
    until(
        lambda: desk.out("condor_q", str(job), "-af", "JobStatus", "Progress") == "2 40", "the job's progress"
    )
    desk.open()
    ad = desk.succeeded(job)
    assert (ad["Progress"], ad["Verdict"], desk.lines("job.out")) == (40, "converged", ["100"])

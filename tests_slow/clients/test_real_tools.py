"""HTCondor's own commands against a personal pool."""

from lab import until

SMALL = "request_memory = 16\n"


def submit(user, text, *flags):
    user.write("job.sub", f"{SMALL}{text}\n")
    return user.real("condor_submit", "-terse", *flags, "job.sub").stdout.partition(".")[0]


def queued(user, cluster, *names):
    return user.real("condor_q", cluster, "-af", *names).stdout.splitlines()


def test_they_are_htcondors(alice):
    assert "Kuntur" not in alice.real("condor_version").stdout


def test_a_job_is_submitted_runs_and_shows_in_the_history_file_and_the_schedds(alice):
    cluster = submit(
        alice, "executable = /bin/echo\narguments = a\\b $(Process)\noutput = o.$(Process)\nqueue 2"
    )
    until(lambda: not queued(alice, cluster, "ProcId"), "the jobs to leave")
    assert alice.read("o.1") == "a\\b 1\n"
    for source in ([], ["-name", "desk.example"]):
        past = alice.real("condor_history", *source, cluster, "-af", "Args", "ExitCode").stdout
        assert sorted(past.splitlines()) == ["a\\b 0 0", "a\\b 1 0"]
    assert "alice" in alice.real("condor_history", "-limit", "1").stdout


def test_the_queue_is_listed_edited_and_acted_on(alice):
    cluster = submit(alice, "executable = /bin/sleep\narguments = 600\nhold = true\nqueue 3")
    for flags in ([], ["-nobatch"], ["-global"], ["-name", "desk.example"], ["-totals"]):
        until(lambda flags=flags: "3 held" in alice.real("condor_q", *flags).stdout, f"condor_q {flags}")
    alice.real("condor_qedit", cluster, "Mark", '"x"')
    alice.real("condor_prio", "+4", f"{cluster}.1")
    assert alice.real("condor_qedit", cluster, "Owner", '"bob"', check=False).returncode == 1
    assert queued(alice, cluster, "Mark", "JobPrio", "Owner") == ["x 0 alice", "x 4 alice", "x 0 alice"]
    assert alice.real("condor_release", f"{cluster}.0").stderr == ""
    until(lambda: queued(alice, f"{cluster}.0", "JobStatus") == ["2"], "the job to run")
    assert "/bin/sleep" in alice.real("condor_q", "-run", "-af", "Cmd").stdout
    alice.real("condor_hold", "-reason", "to think", f"{cluster}.0")
    assert queued(alice, f"{cluster}.0", "HoldReason") == ["to think (by user alice)"]
    again = alice.real("condor_hold", f"{cluster}.0", f"{cluster}.7", check=False).stderr
    assert "already held" in again and f"{cluster}.7 not found" in again
    assert "marked for removal" in alice.real("condor_rm", cluster).stdout
    until(lambda: not queued(alice, cluster, "ProcId"), "the jobs to leave")
    assert alice.real("condor_history", cluster, "-af", "JobStatus").stdout == "3\n" * 3


def test_the_pool_is_listed_and_pinged(alice):
    for flags in (
        [],
        ["-compact"],
        ["desk.example"],
        ["-startd"],
        ["-schedd"],
        ["-master"],
        ["-negotiator"],
        ["-any"],
    ):
        assert "desk.example" in alice.real("condor_status", *flags).stdout
    assert "succeeded as alice@" in alice.real("condor_ping", "-type", "schedd", "WRITE").stdout


def test_a_factory_makes_its_jobs_late_and_goes_with_its_cluster(alice):
    text = "executable = /bin/echo\narguments = $(x)\nhold = true\nmax_idle = 2\nqueue x in (a b c d)"
    cluster = submit(alice, text)
    assert until(lambda: queued(alice, cluster, "JobStatus", "Args"), "its jobs") == ["5 a", "5 b"]
    assert "query: 2 jobs" in alice.real("condor_q", cluster).stdout
    assert alice.real("condor_q", "-factory", "-af", "JobMaterializeNextProcId").stdout == "2\n"
    alice.real("condor_rm", cluster)
    until(lambda: not queued(alice, cluster, "ProcId"), "the jobs to leave")
    assert sorted(alice.real("condor_history", cluster, "-af", "ProcId").stdout.split()) == list("0123")


def test_files_and_folders_go_through_the_spool_both_ways(alice):
    alice.write(
        "job.sh", "#!/bin/sh\ncat tree/inner/leaf nil; mkdir -p made/deep; cp big made/deep/; : >none\n"
    )
    alice.write("tree/inner/leaf", "green\n")
    alice.run("sh", "-c", "head -c 3000001 /dev/urandom >big; : >nil; mkdir outs")
    cluster = submit(
        alice,
        "executable = job.sh\noutput = outs/$(Process)\ntransfer_input_files = big, nil, tree\n"
        'transfer_output_files = made, none\ntransfer_output_remaps = "none = outs/none"\nqueue 2',
        "-spool",
    )
    until(lambda: queued(alice, cluster, "JobStatus") == ["4", "4"], "the jobs to end")
    alice.real("condor_transfer_data", cluster)
    assert [alice.read(f"outs/{name}") for name in ("0", "1", "none")] == ["green\n", "green\n", ""]
    alice.run("cmp", "big", "made/deep/big")
    alice.real("condor_rm", cluster)


def test_what_kuntur_lacks_is_named(alice):
    alice.write("job.sub", f"{SMALL}executable = /bin/true\nnotification = always\nqueue\n")
    said = alice.real("condor_submit", "job.sub")
    assert "Kuntur does not act on notification" in said.stdout + said.stderr
    alice.write("job.sub", f"{SMALL}universe = parallel\nmachine_count = 2\nexecutable = /bin/true\nqueue\n")
    assert "cannot run universe" in alice.real("condor_submit", "job.sub", check=False).stderr
    assert alice.real("condor_qusers", check=False).stderr
    log = alice.run("condor_config_val", "SCHEDD_LOG").stdout.strip()
    assert "QUERY_USERREC_ADS (540) is not served" in alice.read(log)


def test_htcondors_own_dagman_runs_a_dag(alice):
    alice.write(
        "step.sub", f"{SMALL}executable = /bin/echo\narguments = $(JOB)\noutput = $(JOB).said\nqueue\n"
    )
    alice.write("two.dag", "JOB a step.sub\nJOB b step.sub\nPARENT a CHILD b\n")
    alice.real("condor_submit_dag", "two.dag")
    alice.run("condor_wait", "-wait", "150", "two.dag.dagman.log")
    assert (
        alice.read("b.said") == "b\n" and "Kuntur" not in alice.read("two.dag.dagman.out").partition("PID")[0]
    )

"""Late materialization, as its user meets it."""

from pool import until

SWEEP = "executable = /bin/true\narguments = $(Process)\nlog = log\nmax_idle = 2\n"


def test_a_constraint_removes_the_jobs_that_it_names_whether_or_not_they_are_made(user):
    user.out("kuntur", "up")
    user.write("job.sub", SWEEP + "requirements = false\nqueue 10\n")
    user.out("condor_submit", "job.sub")
    for constraint, left in (('Args == "0" || Arguments == "0"', "1 2"), ("ProcId % 4 != 3", "3 7")):
        user.out("condor_rm", "-constraint", constraint)
        until(lambda: user.out("condor_q", "-af", "ProcId").split() == left.split(), left)  # noqa: B023
    user.out("condor_wait", "-wait", "60", "log", "1.9")
    user.out("condor_rm", "-constraint", "ClusterId == 1")
    user.out("condor_wait", "-wait", "60", "log")
    assert user.out("condor_q", "-af", "ProcId") == ""
    assert user.out("condor_history", "-af", "JobStatus").split() == ["3"] * 10
    last = "Materialized 5 jobs from 5 items.\tIncomplete\n...\n"
    until(lambda: (user.folder / "log").read_text().endswith(last), "the cluster's last event")


def test_kuntur_run_returns_when_held_jobs_leave_no_room_for_the_rest(user):
    user.write("job.sub", SWEEP + "on_exit_hold = true\nqueue 100\n")
    done = user.run("kuntur", "run", "job.sub")
    assert done.returncode == 1 and "are not made yet" in done.stdout and "100 of 100" in done.stdout
    assert user.processes() == {}


def test_kuntur_run_waits_for_jobs_that_are_made_one_at_a_time(user):
    user.write("job.sub", SWEEP + "max_materialize = 1\nqueue 20\n")
    assert "20 job(s) succeeded" in user.out("kuntur", "run", "job.sub")
    assert (user.folder / "log").read_text().count("Job terminated.") == 20

import re

from operating.rig import CHECKPOINTS, Job, machine, ready, refusal
from pool import until


def test_the_pool_goes_down_in_order_and_each_job_goes_on_as_the_dry_run_said(tmp_path):
    head = machine(tmp_path, "head", daemons="MASTER COLLECTOR NEGOTIATOR SCHEDD")
    with head, machine(tmp_path, "worker", daemons="MASTER STARTD", collector=head.collector) as worker:
        jobs = able, plain, local = Job(head, CHECKPOINTS), Job(head), Job(head, "universe = local")
        for job in jobs:
            job.running()
        until(lambda: len(head.out("condor_status", "-master", "-af", "Name").split()) == 2, "both masters")

        said = head.out("kuntur", "down", "--pool", "--dry-run")
        assert re.search(rf"Job {able.id} .*: would store a checkpoint", said)
        assert re.search(rf"Job {plain.id} .*: would stay queued and start over, losing 0\+00:", said)
        assert re.search(rf"Job {local.id} .*: would start over, losing 0\+00:", said)
        assert "3 job(s) are running" in said
        assert [job.starts() for job in jobs] == [[0]] * 3

        said = head.out("kuntur", "down", "--pool")
        steps = ["stored a checkpoint", "startd worker@", "schedd head@", "the collector has stopped"]
        assert sorted(steps, key=said.index) == steps
        assert (worker.master.wait(60), head.master.wait(60)) == (0, 0)

        for job in jobs:
            (job.board / "go").touch()
        head.start(), worker.start()
        for job in jobs:
            job.completes()
        assert able.starts()[-1] >= 1
        assert plain.starts() == local.starts() == [0, 0]


def test_a_graceful_stop_of_one_machine_stores_checkpoints_first(tmp_path):
    with machine(tmp_path) as pool:
        job = Job(pool, CHECKPOINTS).running()
        pool.run("kuntur", "down")
        assert [path.read_text() for path in pool.home.glob("spool/files/*/*/checkpoint.*/state")] == ["1\n"]
        assert job.starts() == [0]


def test_who_may_not_stop_the_pool_stops_none_of_it(tmp_path):
    with machine(tmp_path, knobs="ALLOW_ADMINISTRATOR = somebody_else@*", daemons="MASTER COLLECTOR") as pool:
        until(lambda: pool.out("condor_status", "-master", "-af", "Name"), "the master's ad")
        assert "ALLOW_ADMINISTRATOR" in refusal(pool, "kuntur", "down", "--pool")
        assert "ALLOW_ADMINISTRATOR" in refusal(pool, "condor_off", "-all")
        assert ready(pool).pid("collector")


def test_orders_to_all_reach_every_master_and_the_collectors_own_last(tmp_path):
    head = machine(tmp_path, "head", daemons="MASTER COLLECTOR")
    with head, machine(tmp_path, "worker", daemons="MASTER NEGOTIATOR", collector=head.collector) as worker:

        def both_listed():
            names = head.run("condor_status", "-master", "-af", "Name", check=False).stdout
            return len(names.split()) == 2

        def children():
            return {ready(head).pid("collector"), ready(worker).pid("negotiator")} - {None}

        until(both_listed, "both masters")
        before = children()
        head.run("condor_restart", "-all")
        until(lambda: len(children() - before) == 2 and both_listed(), "new daemons under the same masters")
        said = head.out("condor_off", "-all", "-master")
        assert said.index("worker@") < said.index("head@")
        assert (worker.master.wait(60), head.master.wait(60)) == (0, 0)

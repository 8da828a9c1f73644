import pytest
from pool import Pool, until


@pytest.mark.parametrize(("ending", "count"), [("queue\n\nqueue", 1), ("queue\narguments = 2\nqueue\n", 2)])
def test_the_second_queue_that_htcondor2_writes_into_a_nodes_file_adds_no_job(tmp_path, ending, count):
    with Pool(tmp_path, daemons="MASTER COLLECTOR SCHEDD") as pool:
        pool.write("a.sub", f"executable = /bin/true\nhold = true\n{ending}")
        pool.write("a.dag", "JOB a a.sub\n")
        pool.run("condor_submit_dag", "a.dag")
        log = pool.work / "a.dag.dagman.out"
        until(lambda: log.exists() and "assigned HTCondor ID" in log.read_text(), "the node's submission")
        jobs = pool.out("condor_q", "-constraint", 'DAGNodeName == "a"', "-af", "ProcId")
    assert len(jobs.split()) == count

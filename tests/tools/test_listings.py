"""The rules of the tables and formats, beyond the recorded cases of the corpus."""

import json

import pytest
from tools.fixtures import NOW, carved, job, machine, make_ad

from kuntur.classad import parse


def rows(listing):
    """The words of each line between condor_q's headings and its totals."""
    return [line.split() for line in listing.split("\n\n")[1].splitlines()[2:]]


def dag(cluster, **changes):
    return job(cluster, JobUniverse=7, JobStatus=2, Cmd="/bin/condor_dagman", **changes)


def test_a_wide_number_widens_its_column_and_loses_no_digit(shell):
    ads = [job(1, MemoryUsage=300), job(123456, 1234, JobPrio=12345, MemoryUsage=12345)]
    assert shell.q(ads, "-nobatch").splitlines()[3:6] == [
        " ID         OWNER            SUBMITTED     RUN_TIME ST PRI   SIZE    CMD",
        "     1.0    ana             3/1  11:50   0+00:00:00 I  0       300.0 fit",
        "123456.1234 ana             3/1  11:50   0+00:00:00 I  12345 12345.0 fit",
    ]


def test_a_long_owner_is_cut_unless_wide_and_a_width_cuts_lines(shell):
    ads = [job(Owner="a_very_long_owner_name", Args="x " * 100)]
    assert rows(shell.q(ads, "-nobatch"))[0][1] == "a_very_long_ow"
    assert rows(shell.q(ads, "-nobatch", "-wide"))[0][1] == "a_very_long_owner_name"
    assert len(shell.q(ads, "-nobatch", "-wide:100").splitlines()[4]) == 99


def test_run_time_is_the_current_run_unless_all_are_asked_for(shell):
    ads = [job(JobStatus=2, ShadowBday=NOW - 100, RemoteWallClockTime=500.0)]
    assert "0+00:01:40" in shell.q(ads, "-nobatch")
    assert "0+00:10:00" in shell.q(ads, "-nobatch", "-cumulative-time")


def test_nested_dags_are_one_batch_and_an_indented_tree(shell):
    ads = [
        dag(1, DAG_NodesTotal=4, DAG_NodesDone=1),
        dag(2, DAGManJobId=1, DAGNodeName="inner", DAG_NodesTotal=9, DAG_NodesDone=2),
        job(3),
        job(4, DAGManJobId=2, DAGNodeName="leaf"),
    ]
    assert rows(shell.q(ads))[0] == ["ana", "DAG:", "1", "3/1", "11:50", "3", "_", "1", "13", "4.0"]
    tree = [line[:20].rstrip() for line in shell.q(ads, "-nobatch", "-dag").splitlines()[4:8]]
    assert tree == ["   1.0   ana", "   2.0    |-inner", "   4.0     |-leaf", "   3.0   ana"]


def test_a_scheduler_universe_job_and_a_dag_with_no_nodes_show_their_own_ids(shell):
    listed = rows(shell.q([job(1, JobUniverse=7, JobStatus=2), dag(2)]))
    assert [(row[1], row[-1]) for row in listed] == [("ID:", "1.0"), ("DAG:", "2.0")]


def test_hold_codes_count_each_cause_and_name_its_oldest_job(shell):
    held = {"JobStatus": 5, "HoldReasonCode": 13, "HoldReasonSubCode": 2, "HoldReason": "missing"}
    ads = [job(1, **held), job(2, EnteredCurrentStatus=NOW - 3600, **held), job(3)]
    assert rows(shell.q(ads, "-hold-codes")) == [["ana", "13/2", "2", "2.0", "3/1", "11:00", "missing"]]


def test_a_name_cannot_forge_a_row_or_steer_the_terminal(shell):
    (shell.folder / "jobs.ads").write_text(json.dumps([{"ClusterId": 1, "JobBatchName": "a\n\x1b[2Jb"}]))
    listing = shell.out("condor_q", "-jobads", "jobs.ads")
    assert "a  [2Jb" in listing and len(rows(listing)) == 1


def test_ads_with_missing_or_absurd_attributes_are_still_listed(shell):
    odd = make_ad({"ClusterId": 3, "JobStatus": 99, "QDate": 2**62, "ServerTime": 2**62, "Owner": 5})
    assert rows(shell.q([odd], "-nobatch")) == [["3.0", "???", "???", "0+00:00:00", "?", "0", "0.0"]]


def test_totals_come_as_an_ad_too(shell):
    (totals,) = json.loads(shell.q([job(1), job(2, JobStatus=5), dag(3)], "-totals", "-json"))
    assert (totals["Jobs"], totals["Idle"], totals["Held"], totals["Running"]) == (2, 1, 1, 0)


def test_long_and_json_together_mean_json(shell):
    for flags in (["-long", "-json"], ["-json", "-l"]):
        assert json.loads(shell.q([job()], *flags))[0]["Owner"] == "ana"


@pytest.mark.parametrize(
    "template, expression, shown",
    [
        ("%x%%", "2048", "800%"),
        ("%.2s|", "Owner", "an|"),
        ("%-5ld|", "ClusterId", "7    |"),
        ("%g", "2.5", "2.5"),
        ("%d|", "Owner", ""),
        ("%d|", 'real("INF")', ""),
        ("text", "Missing", "text"),
        ("%r", "Twice", "ClusterId * 2"),
        ("%T", "3725", "  0+01:02:05"),
        ("%Y", "QDate", " 3/1  11:50"),
        ("{%v}\\t\\101", "Twice", "{14}\tA"),
    ],
)
def test_a_format_converts_as_printf_does(shell, template, expression, shown):
    assert shell.q([job(Twice=parse("ClusterId * 2"))], "-format", template, expression) == shown


def test_slots_sort_by_number_in_their_names_and_in_expressions(shell):
    ads = [machine("n10", memory=900), machine("n2", memory=80), machine("n1", memory=1000)]
    assert shell.status(ads, "-af", "Machine").split() == ["n1", "n2", "n10"]
    assert shell.status(ads, "-sort", "-Memory", "-af", "Machine").split() == ["n1", "n10", "n2"]
    assert shell.status(ads, "-sort", "no", "-af", "Machine").split() == ["n10", "n2", "n1"]


def test_a_machine_is_found_without_its_domain_but_not_by_a_prefix(shell):
    ads = [machine("n1.example.org"), machine("n10.example.org")]
    assert shell.status(ads, "n1", "-af", "Machine") == "n1.example.org\n"
    assert shell.status(ads, "slot1@n10", "-af", "Machine") == "n10.example.org\n"


def test_compact_folds_the_carved_slots_into_their_machine(shell):
    ads = [machine(Cpus=0, Memory=11904), carved(cpus=4), carved(cpus=4, number=2)]
    row = shell.status(ads, "-compact").splitlines()[2].split()
    assert row == ["node1", "x64/LINUX", "2", "8", "15.62", "0", "11.62", "Cb", "0.00", "2.00"]


def test_a_target_ad_is_what_target_refers_to(shell):
    shell.save("job.ad", job(RequestMemory=6000))
    assert shell.status([machine()], "-target", "job.ad", "-af", "Memory - TARGET.RequestMemory") == "10000\n"


def test_history_scans_no_further_than_its_limit(shell):
    shell.save("history", *(job(cluster, Owner="ana" if cluster % 2 else "beto") for cluster in range(1, 7)))
    assert (
        shell.out("condor_history", "-file", "history", "-scanlimit", "4", "ana", "-af", "ClusterId")
        == "5\n3\n"
    )


def test_naming_a_dag_brings_its_nodes_except_in_the_plain_list(shell):
    ads = [dag(1), dag(2, DAGManJobId=1), job(3), job(4, DAGManJobId=2, JobStatus=5)]
    assert "1 jobs; 0 completed, 0 removed, 0 idle, 0 running, 1 held" in shell.q(ads, "1")
    assert [row[0] for row in rows(shell.q(ads, "1", "-nobatch", "-dag"))] == ["1.0", "2.0", "4.0"]
    assert [row[0] for row in rows(shell.q(ads, "1", "-nobatch"))] == ["1.0"]


def test_jobs_that_a_selection_leaves_out_are_not_counted_as_done(shell):
    ads = [job(proc=proc, TotalSubmitProcs=5) for proc in (2, 3, 4)]
    selections = (["7"], ["7.3"], ["-constraint", "ProcId > 2"], ["-limit", "1"])
    assert [rows(shell.q(ads, *words))[0][5] for words in selections] == ["2", "_", "_", "_"]

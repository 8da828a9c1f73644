"""-print-format, the tables that are built on it, and -userlog."""

import pytest
from tools.fixtures import NOW, job, machine

JOBS = [
    job(7, JobStatus=2, ShadowBday=NOW - 400, ImageSize=2500, Args="a b", RequestMemory=2048),
    job(12345, 11, Owner="bartholomew_the_long", JobStatus=5, JobPrio=-5, RequestMemory=1234567),
    job(12345, 12, Owner="bartholomew_the_long", JobStatus=5, Note="a note"),
]
LOG = """000 (003.000.000) 2026-03-01 10:00:00 Job submitted from host: <127.0.0.1:9618>
...
000 (003.001.000) 2026-03-01 10:00:00 Job submitted from host: <127.0.0.1:9618>
...
001 (003.000.000) 2026-03-01 10:00:05 Job executing on host: <node1>
...
012 (003.001.000) 2026-03-01 10:00:06 Job was held.
\tNo such file
\tCode 13 Subcode 2
...
005 (003.000.000) 2026-03-01 10:01:05 Job terminated.
\t(1) Normal termination (return value 4)
\t72  -  Total Bytes Sent By Job
...
"""


def formatted(shell, text, *words):
    (shell.folder / "my.cpf").write_text(text)
    return shell.q(JOBS, "-pr", "my.cpf", *words).splitlines()


def test_columns_are_laid_out_as_htcondor_lays_them_out(shell):
    text = """# a comment
    SELECT
       ClusterId AS "    ID" NOSUFFIX WIDTH AUTO
       ProcId    AS " " NOPREFIX PRINTF ".%-3d"
       Owner     AS OWNER WIDTH -14 PRINTAS OWNER
       JobStatus AS "    RUN_TIME" WIDTH 12 PRINTAS CPU_TIME
       JobStatus AS ST PRINTAS JOB_STATUS
       ImageSize AS SIZE WIDTH 6 PRINTAS MEMORY_USAGE
       Cmd       AS CMD PRINTAS JOB_DESCRIPTION
    WHERE ProcId < 12
    SUMMARY STANDARD"""
    assert formatted(shell, text)[2:8] == [
        "-- Jobads: jobs.ads @ 03/01/26 12:00:00",
        "    ID     OWNER              RUN_TIME ST SIZE   CMD",
        "7     .0   ana              0+00:06:40 R     2.4 fit a b",
        "12345 .11  bartholomew_th   0+00:00:00 H     0.1 fit",
        "",
        "Total for query: 2 jobs; 0 completed, 0 removed, 0 idle, 1 running, 1 held, 0 suspended",
    ]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("SELECT BARE\nProcId\nGROUP BY\n Owner DESCENDING\n ProcId DECENDING", ["12", "11", "0"]),
        ("SELECT BARE\nRequestMemory WIDTH 3\nWHERE JobPrio < 0", ["1234567"]),
        ("SELECT BARE\nRequestMemory PRINTAS READABLE_MB\nWHERE JobStatus == 2", ["2.0 GB"]),
        ("SELECT BARE\nNote WIDTH -9 OR --", ["---------", "---------", "a note"]),
        ('SELECT BARE\n"two\x1blines" PRINTF "<%s>"\nWHERE ProcId == 12', ["<two lines>"]),
        ('SELECT BARE\nstrcat(Owner, " AS x") AS y\nWHERE ProcId == 0', ["ana AS x"]),
        (
            "SELECT UNIQUE BARE\nJobStatus\nJobCount\nJobIds",
            ["2         1        7.0", "5         2        12345.11 12345.12"],
        ),
        (
            'SELECT BARE LABEL SEPARATOR ": " RECORDPREFIX < RECORDSUFFIX ">\\n" FIELDPREFIX ,\n'
            "Owner AS who\nJobPrio\nWHERE JobStatus == 2",
            ["<who: ana,JobPrio: 0>"],
        ),
    ],
)
def test_the_options_of_a_format(shell, text, lines):
    assert formatted(shell, text) == lines


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("select\nOwner", "my.cpf:1: a print format must begin with SELECT"),
        ("SELECT Owner", "my.cpf:1: SELECT has no option Owner"),
        ("SELECT\n\nOwner AS Job Owner", "my.cpf:3: a column has no option Owner"),
        ("SELECT\nOwner PRINTAS NOPE", "my.cpf:2: Kuntur has no PRINTAS NOPE"),
        ("SELECT\nOwner WIDTH 99999999", "my.cpf:2: WIDTH cannot be"),
        ("SELECT\nOwner\nWHERE Owner ==", "my.cpf:3: cannot parse"),
        ("# nothing", "there is no SELECT line"),
    ],
)
def test_a_faulty_format_is_refused_at_its_line(shell, text, said):
    (shell.folder / "my.cpf").write_text(text)
    done = shell.run("condor_q", "-print-format", "my.cpf")
    assert done.returncode == 1 and said in done.stderr


def test_slots_and_the_history_take_a_format_as_windows_saves_it(shell):
    text = "SELECT\r\nMachine ?: Owner AS WHO\r\nWHERE Cpus =!= 2\r\n"
    (shell.folder / "my.cpf").write_text(text, encoding="utf-16")
    assert shell.status([machine("a"), machine("b", cpus=2)], "-pr", "my.cpf") == "WHO\na\n"
    shell.save("history", JOBS[0])
    assert shell.out("condor_history", "-file", "history", "-pr", "my.cpf") == "WHO\nana\n"


@pytest.mark.parametrize(
    ("flag", "row"),
    [
        ("-io", "1.0 ana 1 R 2.0 MB 0.0 B 20.5 KB/s"),
        ("-goodput", "1.0 ana 3/1 11:50 0+00:01:40 0.0 50.0 0.16"),
        ("-grid", "2.0 ana HELD batch->slurm 88"),
        ("-autocluster", "1 Vanilla 1 1024 10 1.0 true"),
    ],
)
def test_the_rarer_tables(shell, flag, row):
    ran = {"NumJobStarts": 1, "BytesRecvd": 2.0**21, "BytesSent": 0.0, "RemoteUserCpu": 50.0}
    ads = [
        job(1, JobStatus=2, ShadowBday=NOW - 100, Requirements=True, **ran),
        job(2, JobUniverse=9, GridResource="batch slurm", GridJobId="batch slurm 88", GridJobStatus=5),
    ]
    assert shell.q(ads, flag).splitlines()[4].split() == row.split()


def test_an_event_log_stands_in_for_the_queue_and_the_history(shell):
    (shell.folder / "job.log").write_text(LOG)
    fields = ("-af:j", "JobStatus", "ExitCode", "RemoteWallClockTime", "HoldReasonCode", "HoldReason")
    lines = ["3.0 4 4 60.0 undefined undefined", "3.1 5 undefined undefined 13 No such file"]
    assert shell.out("condor_q", "-userlog", "job.log", *fields).splitlines() == lines
    assert shell.out("condor_history", "-userlog", "job.log", *fields).splitlines() == lines[::-1]
    assert "1 completed, 0 removed, 0 idle, 0 running, 1 held" in shell.out("condor_q", "-userlog", "job.log")
    assert "cannot read this log" in shell.run("condor_q", "-userlog", "absent").stderr
    assert "there is no event in it" in shell.run("condor_q", "-userlog", "condor_config").stderr


def test_direct_names_a_machine(shell):
    assert shell.status([machine("a"), machine("b")], "-direct", "b", "-af", "Name") == "slot1@b\n"

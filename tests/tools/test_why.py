"""The explanation is a function of ads: no daemon takes part."""

import shlex

import pytest
from tools.fixtures import NOW, carved, job, machine

from kuntur.classad import matches, parse
from kuntur.insight.explanation import Situation, explain, explain_unborn


def why(ad, *slots, **known):
    return explain(ad, Situation(NOW, slots, **known))


def follow_advice(ad, lines):
    """Make the edit of the last line, read as a shell would read it."""
    command, name, *pairs = shlex.split(lines[-1].partition(": ")[2])
    assert (command, name) == ("condor_qedit", "7.0")
    for attribute, text in zip(pairs[::2], pairs[1::2], strict=True):
        ad.set(attribute, parse(text, old=True))
    return ad


def test_too_much_memory_is_met_with_the_most_that_any_machine_has():
    slots = machine("small", memory=4000), machine("large", memory=64000, Memory=100)
    assert why(job(RequestMemory=100_000), *slots) == [
        "Job 7.0 has been idle for 10 minutes.",
        "No machine meets TARGET.Memory >= RequestMemory, where RequestMemory is 100000.",
        "The most Memory on offer is 64000 MiB, on large.",
        "To run it on today's machines: condor_qedit 7.0 RequestMemory 64000",
    ]


def test_the_nearest_value_is_taken_from_a_machine_that_would_have_the_job():
    slots = (
        machine("arm", memory=90000, Arch="aarch64"),
        machine("closed", memory=80000, start="false"),
        machine("open", memory=32000),
    )
    lines = why(job(wants='TARGET.Arch == "X86_64"', RequestMemory=100_000), *slots)
    assert lines[-1].endswith("RequestMemory 32000")


def test_two_requests_that_are_too_large_are_mended_in_one_command():
    lines = why(job(RequestMemory=100_000, RequestCpus=99), machine())
    assert lines[-1].endswith("condor_qedit 7.0 RequestMemory 16000 RequestCpus 8")


@pytest.mark.parametrize(
    "wants, said, mended",
    [
        ('TARGET.OpSys == "LINUS"', 'OpSys is "LINUX" (1 slot), "WINDOWS" (1 slot).', 'OpSys == "LINUX"'),
        ("TARGET.Speed > 500", "The most Speed on offer is 300, on b.", "Speed >= 300"),
        ("Speed < 50", "The least Speed on offer is 100, on a.", "Speed <= 100"),
        ("TARGET.HasTelescop", "No machine has HasTelescop; did you mean HasTelescope?", "RequestCpus"),
        ('TARGET.Site == "it\'s $HOME"', "No machine has Site.", "RequestCpus"),
    ],
)
def test_an_unmet_clause_is_shown_with_what_is_on_offer_and_the_advice_works(wants, said, mended):
    slots = machine("a", Speed=100, HasTelescope=True), machine("b", Speed=300, OpSys="WINDOWS")
    ad = job(wants=wants)
    lines = why(ad, *slots)
    assert lines[1:3] == [f"No machine meets {wants}.", said]
    assert mended in lines[-1]
    assert any(matches(follow_advice(ad, lines), slot) for slot in slots)


def test_clauses_that_clash_are_listed_without_the_innocent_ones():
    slots = machine("big", cpus=64), machine("arm", Arch="aarch64")
    assert why(job(wants='TARGET.Arch == "aarch64"', RequestCpus=32), *slots)[2:] == [
        '    TARGET.Arch == "aarch64": 1 of 2 slots',
        "    TARGET.Cpus >= RequestCpus, where RequestCpus is 32: 1 of 2 slots",
        "To run it on today's machines: condor_qedit 7.0 RequestCpus 8",
    ]


def test_a_machine_that_refuses_is_quoted_by_the_clause_of_its_start():
    picky = machine(start='Cpus > 0 && TARGET.Project == "comet"')
    draining = machine("old", Requirements=False, ClosedReason="draining")
    assert why(job(Project="moon"), picky, draining)[1:4] == [
        "It fits 2 slots, but none will take it:",
        '    slot1@node1: its START needs TARGET.Project == "comet", and the job\'s Project is "moon".',
        "    slot1@old: it takes no jobs now (draining).",
    ]


def test_a_full_pool_names_who_is_in_it_and_who_is_ahead():
    standing = {"waiting": 2, "obstacles": [], "summary": "ana is second in line."}
    lines = why(job(), machine(Cpus=0), carved(cpus=6), carved(user="cusi@x", cpus=2), standing=standing)
    assert lines[1:3] == [
        "It matches 1 slot, but none has room for it now: beto@example.org has 6 cores, cusi@x has 2 cores.",
        "ana is second in line.",
    ]
    lines = why(job(), machine(Cpus=0), own_jobs_ahead=3, priority_to_lead=6)
    assert lines[2:] == [
        "Its owner has 3 idle jobs ahead of it.",
        "To put it first among them: condor_prio -p 6 7.0",
    ]


def test_a_limit_that_the_negotiator_reports_is_passed_on_with_its_remedy():
    limit = {"kind": "limit", "text": "The limit licence is used up.", "remedy": "Raise LICENCE_LIMIT."}
    lines = why(job(), machine(), standing={"waiting": 1, "obstacles": [limit], "summary": "First in line."})
    assert lines[2:] == ["The limit licence is used up.", "First in line.", "Raise LICENCE_LIMIT."]


def test_a_missing_daemon_or_an_empty_pool_is_the_cause():
    assert why(job())[1] == "The pool has no machines."
    assert why(job(), machine(), unreachable="No negotiator.")[2:] == [
        "No negotiator.",
        "To see which daemons are up: kuntur status",
    ]


def test_a_deferred_job_says_when_it_starts():
    assert why(job(DeferralTime=NOW + 7200), machine())[1].endswith(", in 2 hours.")
    assert "cron schedule" in why(job(DeferralTime=NOW + 60, CronMinute="1"), machine())[-1]


def test_a_job_that_is_not_made_yet_names_the_limit():
    first, advice = explain_unborn("7.90", job(JobMaterializeMaxIdle=5), 95)
    assert "95 jobs" in first and "(max_idle = 5)" in first
    assert advice.endswith("kuntur why 7")


def test_a_job_held_for_memory_is_offered_twice_what_it_reached():
    held = job(
        JobStatus=5, HoldReason="Over the limit", HoldReasonCode=34, HoldReasonSubCode=102, MemoryUsage=1100
    )
    assert why(held) == [
        "Job 7.0 has been held for 10 minutes (code 34): Over the limit.",
        "To run it again: condor_qedit 7.0 RequestMemory 2200 && condor_release 7.0",
    ]


def test_a_failed_phase_is_named_with_its_blame():
    held = job(
        JobStatus=5, HoldReason="No data", HoldReasonCode=13, FailurePhase="stage-in", FailureBlame="network"
    )
    assert why(held)[1:] == [
        "It failed while its input was fetched, and the fault lies with the network.",
        "Once that is mended: condor_release 7.0",
    ]


def test_a_failed_job_shows_its_exit_and_the_last_lines_of_its_stderr():
    ended = job(JobStatus=4, ExitBySignal=True, ExitSignal=11, NumJobStarts=3, JobSubmitFile="my job.sub")
    lines = why(ended, stderr="".join(f"line {number}\n\n" for number in range(20)))
    assert "killed by signal 11 (SIGSEGV)" in lines[0] and "last of 3 tries" in lines[0]
    assert lines[1:-1] == ["The end of its stderr:", *(f"    line {number}" for number in range(15, 20))]
    assert lines[-1] == "To run it again: condor_submit 'my job.sub'"


def test_success_is_by_the_jobs_own_success_exit_code():
    assert "succeeded" in why(job(JobStatus=4, ExitCode=3, JobSuccessExitCode=3))[0]
    assert "exited with code 0" in why(job(JobStatus=4, ExitCode=0, JobSuccessExitCode=3))[0]


@pytest.mark.parametrize(
    "changes, first, last",
    [
        ({"JobStatus": 2, "RemoteHost": "slot1@n"}, "running on slot1@n", "condor_tail -f 7.0"),
        ({"JobStatus": 2, "TransferringInput": True}, "running", "input files are still on their way"),
        ({"JobStatus": 7}, "suspended", "condor_continue 7.0"),
        ({"JobStatus": 3, "RemoveReason": "by ana"}, "removed 10 minutes ago: by ana", "condor_submit"),
        ({"JobStatus": 5, "HoldReasonCode": 15}, "held", "To let it run: condor_release 7.0"),
        ({"JobStatus": 4, "ExitCode": 0, "Out": "o"}, "succeeded", "cat /home/ana/o"),
        ({"JobUniverse": 12}, "idle", "condor_config_val START_LOCAL_UNIVERSE"),
    ],
)
def test_every_state_has_its_answer(changes, first, last):
    lines = why(job(**changes))
    assert first in lines[0] and last in lines[-1]


def test_a_job_that_asks_for_a_gpu_is_not_advised_to_do_without():
    lines = why(job(wants="TARGET.GPUs >= RequestGPUs", RequestGPUs=1), machine(GPUs=0))
    assert lines[2:] == [
        "The most GPUs on offer is 0, on node1.",
        "To see every clause: condor_q -better-analyze 7.0",
    ]


def test_with_cores_free_the_resource_that_is_short_is_named():
    lines = why(job(RequestMemory=8000), machine(Cpus=7, Memory=500), carved(cpus=1))
    assert lines[2] == "It asks for 8000 Memory, and no machine has more than 500 free."


def test_a_value_that_lost_its_quotes_is_recognised():
    lines = why(job(wants="OpSys == LINUX"), machine())
    assert 'No machine has LINUX; to mean the text, write "LINUX" with its quotes.' in lines


@pytest.mark.parametrize(("machine_mib", "advised"), [(4000, 1125), (1000, 1000), (500, 1125)])
def test_the_request_advised_to_a_borrower_fits_a_machine_that_could_hold_it(machine_mib, advised):
    borrower = job(JobStatus=4, ExitCode=0, NumJobStarts=1, RequestMemory=128, MemoryUsage=900)
    lines = why(borrower, machine(Memory=0, TotalSlotMemory=machine_mib))
    assert lines[-1].endswith(f"set request_memory={advised}MB")

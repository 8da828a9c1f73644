"""A job's secrets, sought by another user on every way in. Each secret has SECRET in it."""

import json
import os
import stat

import pytest
from cedar.client import HISTORY, JOBS, QUEUE, SLOTS, Client
from pool import until
from security.site import LISTENERS, RELAYED, Site

from kuntur.classad import ClassAd
from kuntur.client.schedd import Schedd
from kuntur.config import load_config
from kuntur.insight import job as insight
from kuntur.insight.inquiry import Inquiry
from kuntur.wire.levels import GRANTABLE
from kuntur.wire.operations import OPERATIONS, Level

SECRET = "s3cret"
OTHER = "daemon@lab"
COMMON = f"""
executable = job.sh
environment = "KEY={SECRET}-key"
+Copy = strcat(Environment, StderrTail)
request_memory = 16
request_disk = 100
should_transfer_files = YES
"""
URL = f"https://ann:{SECRET}-password@127.0.0.1:1/in?signature={SECRET}"
JOB_FILES = {
    "crashed": "transfer_output_files = missing\nqueue",
    "failed": "queue",
    "own_reason": "on_exit_hold = true\non_exit_hold_reason = StderrTail\nqueue",
    "running": "arguments = wait\nqueue",
    "idle": 'requirements = regexp("KEY", Environment) && Memory < 0\nqueue',
    "factory": f"hold = true\nmax_materialize = 1\ntransfer_input_files = {URL}$(Item), plain\n"
    f'environment = "KEY={SECRET}$(Item)"\nqueue Item in (a, b, c, d, e, f)',
    "many": f'hold = true\nenvironment = "KEY={SECRET}$(Process)"\noutput_destination = {URL}\nqueue 6',
}
NAMES = [
    "Environment",
    "StderrTail",
    "HoldReason",
    "FailureReason",
    "TransferInput",
    "OutputDestination",
    "Copy",
]
WHOLE, NAMED = {}, {"projection": NAMES}
# What is asked of each operation. One that shows a job must be given requests that reach the jobs.
SHOWING_JOBS = {
    "jobs": [WHOLE, NAMED, {"ids": ["6.3"]}, {"constraint": "ProcId >= 0"}],
    "history": [WHOLE, NAMED],
    "summary": [NAMED, NAMED | {"constraint": "ProcId >= 0"}],
    "batches": [NAMED],
    "job_page": [NAMED],
    "counts": [{"clusters": [1, 2, 3, 4, 5, 6, 7]}],
    "act": [{"action": "hold", "itemize": True}],
    "edit": [{"changes": {"Copy": "Environment"}, "evaluate": True, "itemize": True}],
    "ads": [{"kind": kind} for kind in ("Machine", "Scheduler", "Submitter", "Any")],
    "slots": [WHOLE],
    "priorities": [WHOLE],
    "activity": [WHOLE],
    "elsewhere": [WHOLE],
    "metrics": [WHOLE],
    "config": [{"everything": True}],
    "explain": [{"submitter": "{user}", "schedd": "{schedd}", "job": [5, 0], "ad": {"Requirements": "true"}}],
}
FOR_THE_OWNER = {"tail": [{"job": "4.0", "file": name} for name in ("stderr", ".job.ad")]}
FOR_THE_OWNER |= {"spool": [WHOLE], "retrieve": [WHOLE], "sandbox": [WHOLE], "link/claims": [WHOLE]}
SHOWING_NO_JOB = """ping authorize token set_config reconfig turn_on turn_off restart fetch_log daemons
    shut_down advertise relay link/master link/schedd link/flock link/startd link/negotiator invite tokens
    revoke revocations vouch authority join set_priority reschedule back_up new_cluster new_clusters
    submit submit_each visa route routes vacate checkpoint drain cancel_drain"""
PROBES = [
    'regexp("{}", Environment)',
    'regexp("{}", Copy ?: "")',
    'regexp("{}", eval(strcat("Environ", "ment")))',
    'regexp("{}", StderrTail)',
    'regexp("{}", HoldReason)',
    'regexp("{}", FailureReason)',
    'regexp("{}", TransferInput)',
    'regexp("{}", OutputDestination)',
    'regexp("{}", unparse(Environment)) && ProcId >= 0',
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    knobs = (
        "NUM_CPUS = 2\nSTARTD_JOB_ATTRS = Environment Copy\nALL_DEBUG = D_ALL\nQUEUE_SUPER_USERS = bin@lab"
    )
    with Site(tmp_path_factory.mktemp("site"), knobs) as site:
        (site.work / "plain").touch()
        (script := site.work / "job.sh").write_text(
            '#!/bin/sh\necho $KEY >&2\n[ "$1" ] && sleep 600\nexit 3\n'
        )
        script.chmod(0o755)
        for name, text in JOB_FILES.items():
            (site.work / name).write_text(f"{COMMON}error = {name}.$(Process).err\n{text}\n")
            site.run("condor_submit", name)
        settled = ["5", "5", "2", "1", "5"] + ["5"] * 6
        until(lambda: site.out("condor_q", "-af", "JobStatus").split() == settled, "the jobs to settle")
        until(lambda: "4.0" in site.out("condor_status", "-af", "JobId"), "the slot's ad")
        site.config_of_owner = load_config("TOOL", site.env)
        site.other = site.token(OTHER)
        yield site


def test_every_operation_is_walked_and_none_gives_a_secret_away(site):
    walked = SHOWING_JOBS | FOR_THE_OWNER | {name: [WHOLE] for name in SHOWING_NO_JOB.split()}
    assert walked.keys() == OPERATIONS.keys(), "say above how to ask a new operation for a job"
    me = Schedd(site.config_of_owner).ping()
    for operation, requests in walked.items():
        for request in requests:
            text = json.dumps(request).replace("{user}", me["caller"]).replace("{schedd}", me["name"])
            replies = [
                site.ask(daemon, operation, site.other, json.loads(text), headers={"Job": "1.0"})
                for daemon in (*LISTENERS, *RELAYED)
            ]
            assert [reply for reply in replies if SECRET in reply.text] == [], (operation, request)
            is_answered = any(reply.status == 200 for reply in replies)
            assert is_answered or operation not in SHOWING_JOBS, (operation, replies)
            assert not (is_answered and operation in FOR_THE_OWNER), operation


@pytest.mark.parametrize("operation", ["jobs", "history", "summary", "batches", "job_page"])
def test_the_same_requests_show_them_to_the_owner(site, operation):
    endpoint = Schedd(site.config_of_owner).endpoint
    for request in SHOWING_JOBS[operation]:
        ask = (
            endpoint.stream if operation in ("jobs", "history") else lambda *a, **k: [endpoint.call(*a, **k)]
        )
        assert SECRET in str(list(ask(operation, **request))), request


def test_no_constraint_tells_a_right_guess_from_a_wrong_one(site):
    asked = [
        ("jobs", "constraint", {"projection": ["ProcId"]}),
        ("jobs", "constraint", {"projection": ["ProcId"], "ids": ["6.3"]}),
        ("history", "constraint", {"projection": ["ProcId"]}),
        ("history", "since", {"projection": ["ProcId"]}),
        ("summary", "constraint", {}),
        ("act", "constraint", {"action": "hold", "itemize": True}),
        ("edit", "constraint", {"changes": {"A": "1"}, "rehearse": True}),
    ]

    def answer(operation, request):
        lines = [
            json.loads(line) for line in site.ask("schedd", operation, site.other, request).text.splitlines()
        ]
        assert "error" not in lines[0]
        return [line.get("jobs") or line.get("selected") or line.get("denied") for line in lines if line]

    owner = Schedd(site.config_of_owner)
    for probe in PROBES:
        assert list(owner.jobs(constraint=probe.format(SECRET))), probe
        for operation, field, rest in asked:
            right, wrong = (
                answer(operation, rest | {field: probe.format(guess)}) for guess in (SECRET, "wrong")
            )
            assert right == wrong, (operation, probe)


def test_what_is_public_stays_so(site):
    parts = site.ask("schedd", "jobs", site.other, {"ids": ["1", "3", "6"], "constraint": "ProcId == 0"})
    part = json.loads(parts.text.splitlines()[0])
    crashed, own_reason, factory = (ClassAd(own, ClassAd(part["shared"][key])) for key, own in part["jobs"])
    assert crashed.get_str("HoldReason") == "The job exited with code 3; its stderr ends: ..."
    assert own_reason.get_str("HoldReason") == "Private: ..."
    assert factory.get_str("TransferInput") == "https://127.0.0.1:1/in?...,plain"


def test_an_ordinary_owner_and_a_super_user_see_them_but_not_with_a_token_for_reading(site):
    owner = site.token("nobody@lab")
    cluster = site.ask("schedd", "new_cluster", owner).json()["cluster"]
    ad = {"JobStatus": "5", "Environment": f'"A={SECRET}"'}
    site.ask(
        "schedd", "submit", owner, {"key": "k", "clusters": [{"id": cluster, "ad": ad, "jobs": [{}]}]}
    ).json()
    callers = {
        owner: True,
        site.token("bin@lab"): True,
        site.token("nobody@lab", [Level.READ]): False,
        site.token("nobody@elsewhere"): False,
        site.token(OTHER, GRANTABLE): False,
    }
    replies = [site.ask("schedd", "jobs", token, {"ids": [str(cluster)]}).text for token in callers]
    assert [("JobStatus" in text, SECRET in text) for text in replies] == [
        (True, sees) for sees in callers.values()
    ]


def test_htcondors_clients_get_no_more(site):
    token = site.out("condor_token_create", "-idtoken", "-identity", OTHER)
    address = (site.home / "spool/.schedd_address").read_text().split("\n")[0]
    with Client(address).begin(JOBS, token=token) as client:
        jobs, _ = client.jobs(IncludeClusterAd="true")
        assert len(jobs) > 10 and SECRET not in str(jobs)
    with Client(address).begin(HISTORY, token=token) as client:
        reply = client.ask({"Requirements": "true"})
        assert (ad := reply.ad()).get_int("ExitCode") == 3 and SECRET not in str(ad)
    with Client(address).begin(QUEUE, token=token) as client:
        assert client.ask(10010, 1, 0, "Cmd").integer() == 0
        assert client.ask(10010, 1, 0, "Environment").integer() == -1
    with Client(site.collector).begin(SLOTS, token=token) as client:
        assert b"4.0" in (slots := client.ask({"Requirements": "JobId =!= undefined"}).rest())
        assert SECRET.encode() not in slots


def test_why_and_the_web_page_are_made_of_the_same_answers(site):
    (folder := site.home / "tokens").mkdir(0o700)
    os.close(os.open(folder / "other", os.O_CREAT, 0o600))
    (folder / "other").write_text(site.other)
    knobs = {"SEC_TOKEN_DIRECTORY": str(folder), "SEC_TOKEN_SYSTEM_DIRECTORY": str(folder)}
    knobs |= {"COLLECTOR_FINGERPRINT": site.office.authority.fingerprint}
    config = site.config_of_owner.overlay(knobs)
    schedd = Schedd(config, Schedd(config).ping()["name"])
    assert schedd.ping()["caller"] == OTHER
    for name in ("1.0", "3.0", "5.0", "6.3"):
        job = insight.find_job(schedd, name)
        job.set("Owner", "not this account")  # which could read the stderr file itself
        said = [
            *Inquiry(config, schedd).explain(job),
            insight.describe(job),
            insight.output(schedd, job, name, "stderr"),
        ]
        assert SECRET not in str(said)
    assert SECRET in site.out("kuntur", "why", "1.0")


def test_no_file_of_the_daemons_that_others_can_read_has_one(site):
    def open_to_others(folder):
        for path in folder.iterdir():
            mode = path.lstat().st_mode
            if stat.S_ISDIR(mode) and mode & 0o011 and path != site.work:
                yield from open_to_others(path)
            elif stat.S_ISREG(mode) and mode & 0o044:
                yield path

    files = list(open_to_others(site.home))
    assert {"history", "SchedLog", "StarterLog"} <= {path.name for path in files}
    assert "ExitCode = 3" in (site.home / "spool/history").read_text()
    assert [path for path in files if SECRET.encode() in path.read_bytes()] == []

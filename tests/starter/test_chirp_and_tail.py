import os
import subprocess
import sys
from pathlib import Path

import pytest
from starter.machine import value

from kuntur.wire.messages.runs import Answer, Edit, Ended, Question

CHIRP = str(Path(sys.executable).with_name("condor_chirp"))


def answer(claim, result=None, error=""):
    question = claim.next(Question)
    claim.send(Answer("claim", claim.id, question.number, result, error))
    return question.operation, question.arguments


def tail(claim, **arguments):
    claim.send(Question("claim", claim.id, 1, "tail", arguments))
    return claim.next(Answer)


def test_chirp_carries_questions_to_the_schedd_and_its_answers_back(claim):
    body = f"""{CHIRP} get_job_attr Goal; {CHIRP} get_job_attr Nothing; {CHIRP} ulog 'half way'
        {CHIRP} set_job_attr Where '"C:\\temp"'; {CHIRP} set_job_attr Owner '"root"'"""
    claim.start(body, WantIOProxy=True)
    assert answer(claim, "100") == ("get_job_attr", {"name": "Goal"})
    answer(claim)
    assert answer(claim) == ("ulog", {"text": "half way"})
    assert answer(claim) == ("set_job_attr", {"name": "Where", "value": '"C:\\\\temp"'})
    answer(claim, error="Owner cannot be changed")
    assert claim.next(Ended).exit_code == 1
    assert (claim.lines(), claim.lines("job.err")) == (
        ["100", "UNDEFINED"],
        ["ERROR: Owner cannot be changed"],
    )


def test_delayed_attributes_need_no_proxy_and_see_edits(claim):
    body = f"""{CHIRP} set_job_attr_delayed ChirpStep 3; {CHIRP} get_job_attr_delayed ChirpStep
        until [ $({CHIRP} get_job_attr_delayed Go) = true ]; do sleep 0.05; done"""
    claim.start(body)
    claim.send(Edit("claim", claim.id, {"Go": "true"}))
    assert (value(claim.next(Ended), "ChirpStep"), claim.lines()) == (3, ["3"])


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("get_job_attr Goal", "want_io_proxy = true"),
        ("set_job_attr_delayed JobStatus 4", "starts with Chirp"),
        ("set_job_attr_delayed ChirpStep '1 +'", "ERROR: "),
        ("set_job_attr Step", "takes NAME VALUE"),
        ("fetch there here", "does not support condor_chirp fetch"),
    ],
)
def test_chirp_explains_what_it_refuses(claim, words, complaint):
    assert claim.run(f"{CHIRP} {words}").exit_code == 1
    assert complaint in "\n".join(claim.lines("job.err")) and "Traceback" not in claim.lines("job.err")[0]


def test_chirp_serves_nobody_outside_the_job(claim):
    claim.start("echo $_CONDOR_CHIRP_SOCKET; exec sleep 300", WantIOProxy=True)
    (name,) = claim.written("job.out")
    for environment, complaint in (
        ({"_CONDOR_CHIRP_SOCKET": name}, "own processes"),
        ({}, "only inside a job"),
    ):
        done = subprocess.run(
            [CHIRP, "ulog", "hello"], env=os.environ | environment, capture_output=True, text=True
        )
        assert done.returncode == 1 and complaint in done.stderr


def test_tail_reads_the_end_or_from_an_offset_and_stays_inside_the_folder(claim):
    claim.start("echo note > log; mkfifo pipe; ln -s /etc/passwd link; printf 0123456789; exec sleep 300")
    claim.written("job.out")
    assert tail(claim, file="stdout", offset=None, limit=3).result == {"data": b"789", "offset": 10}
    assert tail(claim, file="stdout", offset=2, limit=3).result == {"data": b"234", "offset": 5}
    assert tail(claim, file="stderr").result == {"data": b"", "offset": 0}
    assert tail(claim, file="log").result["data"] == b"note\n"
    for name, complaint in (
        ("link", "outside"),
        ("../x", "outside"),
        ("pipe", "regular"),
        ("absent", "No such"),
    ):
        assert complaint in tail(claim, file=name).error

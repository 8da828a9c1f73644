"""What is no macro is left for the shell, whether a job is made at once or late."""

import pytest
from submit.fixtures import clusters, jobs, warnings

from kuntur.classad import ClassAd
from kuntur.errors import KunturError
from kuntur.jobs.words import job_arguments, split_arguments
from kuntur.submit.factory import Factory


@pytest.fixture(params=["at once", "late"])
def last_job(request):
    def made(text):
        if request.param == "at once":
            return jobs(text)[-1]
        (cluster,) = clusters(text, factory=True)
        factory = Factory(cluster["factory"], cluster["ad"])
        return ClassAd(factory.job(factory.count - 1), ClassAd(cluster["ad"]))

    return made


@pytest.mark.parametrize(
    ("text", "script"),
    [
        ("shell = rm -r $(pwd)/tmp$(Process)\nqueue 3", "rm -r $(pwd)/tmp2"),
        ("shell = echo $(ls -l $(Step)) $((1+$(Step))) ${x} $x\nqueue 3", "echo $(ls -l 2) $((1+2)) ${x} $x"),
        ("shell = echo $(./Run.sh) $(none:3) $(empty).\nempty =\nqueue", "echo $(./Run.sh) 3 ."),
        ("here = $(pwd)/tmp\nshell = ls $(here) $(Process)\nqueue 3", "ls $(pwd)/tmp 2"),
        ("pwd = $(pwd)/a\npwd = $(pwd)/b\nshell = ls $(pwd) $(Process)\nqueue 3", "ls $(pwd)/a/b 2"),
        ("pwd = $(pwd)\npwd = /a\nshell = ls $(pwd)\nqueue", "ls /a"),
        ("d = $(d)/a\nshell = ls $(d)\nqueue d in (x y)", "ls y"),
        ("shell = $(c)\nqueue c from (\ntrue\ntrue\nls $(pwd)/tmp\n)", "ls $(pwd)/tmp"),
        ("shell = ls $(d)\nqueue $(n:1) d in [1:] (a, b, $(pwd)/tmp)", "ls $(pwd)/tmp"),
        ("executable = /bin/sh\narguments = \"-c 'ls $(pwd)/$(Process)' $(none)\"\nqueue 3", "ls $(pwd)/2"),
    ],
)
def test_the_shell_gets_its_own_substitutions(last_job, text, script):
    assert job_arguments(last_job(text)) == ["-c", script]


def test_a_shell_is_found_behind_another_program_and_in_a_set_up(last_job):
    words = "env $(none) bash -o pipefail -ec 'ls $(pwd)/$(Process)' $(none)"
    job = last_job(f'arguments = "{words}"\nsetup_command = {words}\nqueue 2')
    expected = ["env", "bash", "-o", "pipefail", "-ec", "ls $(pwd)/1"]
    assert job_arguments(job) == split_arguments(job.get_str("SetupCommand", "")) == expected


def test_what_no_shell_reads_is_still_emptied(last_job):
    job = last_job("a = $(a)x$(none)\nshell = echo $(a)\noutput = $(a)$(b)\nqueue b in (y, $(none)z)")
    assert job.get_str("Out", "") == "xz"
    assert job_arguments(last_job("arguments = -c $(none) x\nqueue")) == ["-c", "x"]


@pytest.mark.parametrize(
    "text",
    ["arguments = -r $(pwd)/tmp", "d = $(HOME)\noutput = $(d)/o", "environment = D=$(PWD)\nshell = ls $D/"],
)
def test_a_shells_folder_is_refused_where_it_would_be_empty(text):
    with pytest.raises(KunturError, match="no shell fills it in") as refusal:
        jobs(f"{text}\nqueue")
    assert refusal.value.line == 2


def test_macros_and_attributes_named_like_a_shells_folder_are_kept():
    job = jobs("initialdir = $(pwd)\narguments = $(home) $$(Pwd)\nqueue home in (Lima)")[0]
    assert job_arguments(job) == ["Lima", "$$(Pwd)"]


def test_items_named_cmd_and_args_draw_no_warning():
    assert not warnings("executable =\nshell = $(cmd) $(args)\nqueue cmd, args from (ls -l)")
    assert not warnings("shell = $(executable) $(args)\nqueue args in (-l)")

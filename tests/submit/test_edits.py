"""A command that is edited into a queued job gives the job that submitting it would have given."""

import pytest
from submit.fixtures import jobs

from kuntur.classad import parse, quote
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.jobs.words import job_environment
from kuntur.submit.commands import COMMANDS
from kuntur.submit.context import login_name, read_knobs
from kuntur.submit.edits import CommandEdit

KNOBS = read_knobs(Config.from_text(""))
ESTIMATES = ("executablesize", "imagesize", "diskusage", "transferinputsizemb")
DEFAULTS = {("streamout", "false"), ("streamerr", "false"), ("streamin", "false"), ("onexithold", "false")}
BY_TYPE = {"expr": "3", "int": "3", "bool": "true", "size": "2GB", "signal": "SIGINT", "cron": "3"}
BY_TYPE |= {"version": "12.1", "words": "A=1", "path": "/bin"}
BY_NAME = {
    "executable": "/bin/sh",
    "input": "/bin/sh",
    "job_lease_duration": "60",
    "retry_request_memory": "1GB, 2GB",
    "should_transfer_files": "YES",
    "when_to_transfer_output": "ON_EXIT_OR_EVICT",
    "transfer_output_remaps": '"a = s3://b/c"',
    "output_destination": "s3://b",
    "transfer_plugins": "x=/bin/true",
    "transfer_output": "false",
    "transfer_executable": "false",
}
REFUSED = """getenv universe grid_resource remote_universe log dagman_log submit_event_notes
    submit_event_user_notes dag_node_name setup_command cleanup_command requirements image_size disk_usage
    skip_filechecks transfer_container hold nice_user"""
NEEDS = "output = o\nerror = e\nrequest_gpus = 1\ndeferral_time = 5\n"


def queued(text):
    job = jobs(f"{text}\nqueue 2")[1]
    job.update({"ProcId": "1", "Owner": quote(login_name())})
    return job


def edited(before, **commands):
    job = queued(before)
    job.update(CommandEdit(commands, "/", KNOBS).changes_for(job))
    return job


def meaning(job):
    texts = {name.lower(): parse(text).text for name, text in job.texts().items() if text != "undefined"}
    texts["requirements"] = sorted(clause.text for clause in job.lookup("Requirements").conjuncts())
    return {
        name: text
        for name, text in texts.items()
        if name not in ESTIMATES and (name, str(text)) not in DEFAULTS
    }


def assert_as_if_submitted(before, name, value):
    submitted = queued(f"{before}\n{name} = {value}")
    assert meaning(edited(before, **{name: value})) == meaning(submitted)


@pytest.mark.parametrize("section", sorted({command.section for command in COMMANDS}))
def test_each_command_of_the_table_is_applied_or_refused_by_name(section):
    for command in (command for command in COMMANDS if command.section == section):
        name = command.name.replace("*", "thing")
        value = BY_NAME.get(name) or BY_TYPE.get(command.type, "word")
        if name in (*REFUSED.split(), "max_idle", "max_materialize") or not command.acted_on:
            with pytest.raises(KunturError, match=name):
                edited(NEEDS, **{name: value})
        else:
            assert_as_if_submitted(NEEDS, name, value)


@pytest.mark.parametrize(
    ("before", "name", "value"),
    [
        ("requirements = A || B", "request_cpus", "4"),
        ("request_cpus = 4", "request_cpus", "1"),
        ("", "request_gpus", "1"),
        ("request_gpus = 1\nrequire_gpus = A\ngpus_maximum_capability = 9", "gpus_minimum_memory", "8G"),
        ("", "output", "out.$(Cluster).$(Process)"),
        ("arguments = \"'a b'\"", "arguments", "-n 3"),
        ("", "shell", "ls $(pwd)/$(Process)"),
        ("max_retries = 1\nretry_until = 7", "max_retries", "5"),
        ("max_retries = 1", "success_exit_code", "2"),
        ("transfer_input_files = s3://a/b", "transfer_input_files", "c, d"),
        ("container_image = a.sif\ntransfer_input_files = b", "transfer_input_files", "c"),
        ("container_image = a.sif\ntransfer_input_files = b", "container_image", "docker://c"),
        ("accounting_group_user = ana", "accounting_group", "physics"),
        ("", "should_transfer_files", "NO"),
        ("", "cron_minute", "5"),
    ],
)
def test_what_depends_on_a_command_follows_it(before, name, value):
    assert_as_if_submitted(before, name, value)


def test_an_environment_is_added_to():
    assert job_environment(edited("environment = A=1;B=2", environment="B=3")) == {"A": "1", "B": "3"}


@pytest.mark.parametrize(
    ("before", "name", "value", "said"),
    [
        ("", "request_memory", '"2GB"', "is a string"),
        ("", "request_memory", "2 gigs", "Write a number with K, M, G or T"),
        ("", "request_cpus", "-1", "negative"),
        ("", "require_gpus", "Capability > 7", "without request_gpus"),
        ("", "output", "$(city).out", "no longer knows"),
        ("should_transfer_files = NO", "transfer_input_files", "a", "should_transfer_files = NO"),
        ("retry_until = 3", "retry_until", "4", "OnExitRemove"),
    ],
)
def test_a_value_that_would_do_nothing_or_harm_is_refused(before, name, value, said):
    with pytest.raises(KunturError) as caught:
        edited(before, **{name: value})
    assert said in str(caught.value)

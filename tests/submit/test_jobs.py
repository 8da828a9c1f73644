"""What the conformance corpus cannot show: Kuntur's own commands, and how jobs share their cluster's ad."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from submit.fixtures import clusters, defined, describe, jobs, quick

from kuntur.classad import parse
from kuntur.errors import KunturError
from kuntur.jobs.words import job_arguments, split_arguments
from kuntur.submit.commands import BY_NAME, COMMANDS
from kuntur.submit.reference import reference

VALUES = {
    "arguments": ["", "a {b}", "\"'c d'\"", "$(Process)"],
    "output": ["", "o.txt", "/dev/null"],
    "request_cpus": ["", "1", "4", "undefined"],
    "request_memory": ["", "0", "2G"],
    "request_gpus": ["", "0", "2"],
    "request_seats": ["", "3"],
    "requirements": ["", 'Arch == "x"', "Cpus > 2"],
    "priority": ["", "5"],
    "hold": ["", "true"],
    "should_transfer_files": ["", "YES"],
    "transfer_input_files": ["", "a.txt", "https://example.org/a"],
    "container_image": ["", "docker://alpine"],
    "kill_sig": ["", "SIGINT"],
    "deferral_time": ["", "1900000000"],
    "max_retries": ["", "3"],
    "+RequestMemory": ["", "77"],
    "+Note": ["", '"x"'],
}


@st.composite
def sweeps(draw):
    names = draw(st.lists(st.sampled_from(sorted(VALUES)), min_size=1, max_size=5, unique=True))
    row = st.tuples(*(st.sampled_from(VALUES[name]) for name in names))
    return names, draw(st.lists(row, min_size=2, max_size=4))


@quick
@given(sweeps())
def test_a_job_of_a_sweep_equals_the_same_job_queued_alone(sweep):
    names, rows = sweep
    head = "".join(f"{name} = $(v{column})\n" for column, name in enumerate(names))
    variables = ",".join(f"v{column}" for column in range(len(names)))
    table = "".join("\x1f".join([*row, ""]) + "\n" for row in rows)
    (cluster,) = clusters(f"{head}queue {variables} from (\n{table})")
    assert len(cluster["jobs"]) == len(rows)
    for proc, (row, changes) in enumerate(zip(rows, cluster["jobs"], strict=True)):
        lines = "".join(f"{name} = {value}\n" for name, value in zip(names, row, strict=True))
        (alone,) = clusters(f"Process = {proc}\n{lines}queue")
        assert defined(cluster["ad"] | changes) == defined(alone["ad"])


def test_a_job_holds_only_what_differs_and_all_of_it_is_valid_json_and_classad():
    (cluster,) = json.loads(json.dumps(clusters("arguments = $(Process)\noutput = same\nqueue 3")))
    assert cluster["jobs"] == [{}, {"Args": '"1"'}, {"Args": '"2"'}]
    assert all(parse(source) for source in cluster["ad"].values())


@pytest.mark.parametrize("value", ["$RANDOM_INTEGER(0,1000000000)", "$INT(r)"])
def test_random_values_are_drawn_for_each_job(value):
    made = jobs(f"r = random(1000000000)\narguments = {value}\nqueue 20")
    assert len({job.get_str("Args", None) for job in made}) > 10


def test_a_change_of_universe_starts_a_cluster():
    made = clusters("queue\nuniverse = local\nqueue 2")
    assert [(c["id"], c["ad"]["JobUniverse"], len(c["jobs"])) for c in made] == [(1, "5", 1), (2, "12", 2)]


def test_a_statement_that_queues_nothing_takes_no_cluster(tmp_path):
    description = describe("queue 0\nqueue x matching *.none", tmp_path)
    assert description.build(lambda: pytest.fail("asked for a cluster")) == []


@pytest.mark.parametrize(
    "table",
    [
        'city,year\n"Lima, Peru",1990\n,\nLa Paz,2000\n',
        'city, year,\r\n"Lima, Peru", 1990,\r\nLa Paz , 2000,\r\n',
        "city;year\nLima, Peru;1990\n;\nLa Paz;2000\n",
        "sep=|\r\ncity|year\nLima, Peru|1990\nLa Paz|2000\n",
        "city\tyear\nLima, Peru\t1990\nLa Paz\t2000",
    ],
)
def test_a_table_takes_its_variables_from_its_header(tmp_path, table):
    (tmp_path / "t.csv").write_text(table)
    made = jobs("description = $(city)/$(year)\nqueue from table t.csv", tmp_path)
    assert [job.get_str("JobDescription", None) for job in made] == ["Lima, Peru/1990", "La Paz/2000"]


def test_an_appended_line_extends_the_files_value_once_for_each_statement():
    made = jobs("arguments = a\nqueue\nqueue", appends=["arguments = $(arguments) b"])
    assert [job_arguments(job) for job in made] == [["a", "b"], ["a", "b"]]


def test_a_site_template_is_inserted_by_use():
    knobs = "SUBMIT_TEMPLATE_NAMES = Big\nSUBMIT_TEMPLATE_Big = request_cpus = $(1)"
    assert jobs("use template : Big(8)\nqueue", knobs=knobs)[0].get_int("RequestCpus", None) == 8


def test_input_sizes_count_the_program_stdin_files_and_folders(tmp_path):
    (tmp_path / "data").mkdir()
    for name, kib in (("run", 1), ("in", 10), ("a", 100), ("data/b", 2000)):
        (tmp_path / name).write_bytes(b"x" * 1024 * kib)
    (job,) = jobs("executable = run\ninput = in\ntransfer_input_files = a, data\nqueue", tmp_path)
    assert [job.get_int(name, None) for name in ("ExecutableSize", "DiskUsage", "TransferInputSizeMB")] == [
        1,
        2111,
        3,
    ]


@pytest.mark.parametrize(
    ("commands", "words", "inputs"),
    [
        ("setup_command = bin/prepare 'a b'", ["bin/prepare", "a b"], "bin/prepare"),
        (
            'setup_command = "./bin/prepare x"\ntransfer_input_files = bin/prepare',
            ["./bin/prepare", "x"],
            "bin/prepare",
        ),
        ("setup_command = prepare\ninitialdir = bin", ["prepare"], "prepare"),
        ("setup_command = bin/prepare\nshould_transfer_files = NO", ["bin/prepare"], None),
        ("setup_command = tar xf a.tar", ["tar", "xf", "a.tar"], None),
        ("setup_command = /bin/true", ["/bin/true"], None),
    ],
)
def test_a_set_up_program_of_the_submit_folder_travels_with_the_job(tmp_path, commands, words, inputs):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/prepare").write_text("#!/bin/sh\n")
    (job,) = jobs(f"{commands}\nqueue", tmp_path)
    assert split_arguments(job.get_str("SetupCommand", "")) == words
    assert job.get_str("TransferInput", None) == inputs


def test_the_phase_and_checkpoint_commands_set_their_attributes():
    (job,) = jobs(
        "cleanup_command = rm -r work\ncleanup_output = c.out\ncleanup_error = c.err\n"
        "setup_output = s.out\nsetup_error = s.err\ncheckpoint_signal = 10\nqueue"
    )
    names = ("CleanupCommand", "CleanupOut", "CleanupErr", "SetupOut", "SetupErr", "CheckpointSignal")
    assert [job.get_str(name, None) for name in names] == [
        "rm -r work",
        "c.out",
        "c.err",
        "s.out",
        "s.err",
        "SIGUSR1",
    ]


@pytest.mark.parametrize(
    ("command", "amounts"),
    [
        ("retry_request_memory = 4G", [4096]),
        ("retry_request_memory_max = 3G", [3072]),
        ("retry_request_memory_increase = 1G", [2048]),
        ("retry_request_memory_increase = RequestMemory * 3", [3072]),
    ],
)
def test_a_single_memory_retry_is_a_list_of_one(command, amounts):
    assert jobs(f"request_memory = 1G\n{command}\nqueue")[0].evaluate("RetryRequestMemory") == amounts


@pytest.mark.parametrize(
    "commands",
    [
        "universe = docker\ndocker_image = a",
        "universe = parallel\nmachine_count = 2",
        "universe = java",
        "universe = vm",
    ],
)
def test_a_universe_that_cannot_run_is_refused_unless_it_is_a_dry_run(commands):
    with pytest.raises(KunturError, match=r"job\.sub:2: Kuntur cannot run jobs of the"):
        clusters(f"{commands}\nqueue")
    assert len(clusters(f"{commands}\nqueue", dry_run=True)) == 1


def test_no_name_belongs_to_two_commands_and_each_is_in_the_reference():
    page = reference()
    for command in COMMANDS:
        assert all(BY_NAME[key] is command for key in command.keys if "*" not in key)
        assert f"`{command.name}`" in page and command.help


@pytest.mark.parametrize("command", [command for command in COMMANDS if command.direct], ids=lambda c: c.name)
def test_every_direct_command_sets_its_attribute(command):
    assert command.attribute in jobs(f"{command.name} = 10\nqueue")[0]

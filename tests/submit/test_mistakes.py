import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from submit.fixtures import PROGRAM, clusters, describe, jobs, quick, warnings

from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.submit import capacity
from kuntur.submit.check import check_file
from kuntur.submit.commands import BY_NAME


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("request_memory 2GB\nqueue", 2, "Write: request_memory = 2GB"),
        ("\nrequest_memory = 2GB # plenty\nqueue", 3, "A comment needs a line of its own"),
        ("request_memmory = 8GB\nqueue", 2, "Did you mean request_memory?"),
        ("+Project = “birds”\nqueue", 2, "straight quotes"),
        ("+Project = two words\nqueue", 2, "A string needs double quotes"),
        ("request_disk = -5\nqueue", 2, "is negative"),
        ("a = $(b)\nb = $(a)\narguments = $(a)\nqueue", 4, "A -> B -> A"),
        ("request_cpus = $(n)\nqueue n in (1 2 3+)", 2, "in job 2, for the item '3+'"),
        ("queue x from absent.txt", 2, "absent.txt"),
        ("queue x from false |", 2, "failed with status 1"),
        ("queue x in [::0] (a)", 2, "is not a slice"),
        ("queue a,A from (1 2)", 2, "named twice"),
        ("queue 3000000", 2, "Set max_idle"),
        ("Queue5", 2, "Did you mean `queue`"),
        ("transfer_input_files = a, https://h/x?box=1,2,3&key=k\nqueue", 2, "%2C"),
        ("transfer_input_files = https://ann:pass,word@h/x\nqueue", 2, "%2C"),
        ("transfer_input_files = https://ann:pass?word@h/x\nqueue", 2, "%3F"),
        ("kill_sig = TERM\nqueue", 2, "SIGINT"),
        ('setup_command = sh -c "x y"\nqueue', 2, "double quote"),
    ],
)
def test_a_refusal_names_the_file_the_line_and_a_remedy(text, line, said):
    with pytest.raises(KunturError) as refusal:
        clusters(text)
    assert (refusal.value.file, refusal.value.line) == ("job.sub", line)
    assert said in str(refusal.value) and refusal.value.remedy


@pytest.mark.parametrize(
    ("text", "kind", "said"),
    [
        ("request_memroy = 8\nqueue", "misspelt", "did you mean request_memory?"),
        ("request_gpu = 1\nqueue", "misspelt", "did you mean request_gpus?"),
        ("transfer_inputs_files = a\nqueue", "misspelt", "did you mean transfer_input_files?"),
        ("colour = red\nqueue", "unknown", "was unused"),
        ("notification = always\nqueue", "unsupported", "sends no e-mail"),
        ("box_oauth_permissions_a = read\nqueue", "unsupported", "credentials"),
        ("arguments = “a b”\nqueue", "suspect", "curly quotes"),
        ("output = o.txt # note\nqueue", "suspect", "`# note` is part of the value"),
        ('request_memory = "2GB"\nqueue', "suspect", "Remove the quotes"),
        ("transfer_input_files = absent$(Process)\nqueue 50", "suspect", "/absent0 does not exist"),
        ("log = absent/job.log\nqueue", "suspect", "folder of the log"),
        (
            "error = absent/$(Process).err\nshould_transfer_files = NO\nqueue 3",
            "suspect",
            "/absent, for error, does not exist",
        ),
        ("output = o.$(Proccess)\nqueue", "misspelt", "did you mean $(Process)?"),
        ("arguments = $(samlpes) $(extra)\nqueue samples in (a)", "misspelt", "did you mean $(samples)?"),
        ("require_gpus = Capability > 7\nqueue", "suspect", "without request_gpus"),
        ("queue a,b from (\na,b\n1,2\n)", "suspect", "looks like a header"),
        ("queue a,b from (\n1;2\n)", "suspect", "fills only 1 of the 2"),
    ],
)
def test_a_likely_mistake_draws_one_warning_at_its_line(text, kind, said):
    (warning,) = warnings(text)
    assert (warning.kind, warning.file, warning.line) == (kind, "job.sub", 2)
    assert said in str(warning)


def test_what_only_a_shell_expands_is_pointed_out():
    assert any("$ENV(HOME)" in str(warning) for warning in warnings("input = ~/data\nqueue"))


@pytest.mark.parametrize(
    ("script", "mode", "more", "said"),
    [
        ("print(1)\n", 0o755, "", ["does not name its interpreter"]),
        ("#!/bin/sh\n", 0o644, "should_transfer_files = NO", ["chmod +x fit"]),
        ("#!/bin/sh\n", 0o644, "output = new/out", []),
        ("#!/bin/sh\n", 0o644, "should_transfer_files = YES\noutput = new/out", []),
        ("#!/bin/sh\n", 0o755, "arguments = $(optional) $(Proces:0)", []),
    ],
)
def test_a_script_that_cannot_start_is_pointed_out(tmp_path, script, mode, more, said):
    (tmp_path / "fit").write_text(script)
    (tmp_path / "fit").chmod(mode)
    found = warnings(f"executable = fit\n{more}\nqueue", tmp_path)
    assert len(found) == len(said) and all(map(str.__contains__, map(str, found), said))


def test_a_command_below_the_last_queue_statement_is_pointed_out():
    (warning,) = warnings("queue\nrequest_cpus = 4")
    assert warning.line == 3 and "no effect" in warning.cause


@pytest.mark.parametrize(
    "text",
    [
        "request_licenses = 2",
        "notification = Never\nmachine_count = 1\nkeep_claim_idle = 20",
        "outputs = results\noutput = $(outputs).txt",
        "big = true\nif $(big)\nrequest_cpus = 2\nendif",
        "mem = 1\nmem = $(mem)0\nrequest_memory = $(mem)",
        "arguments = \"-c 'echo a # b'\"\noutput = run#1.txt",
    ],
)
def test_a_sound_description_draws_no_warning(text):
    assert warnings(f"{text}\nqueue") == []


def test_a_custom_resource_is_requested_even_if_it_looks_like_a_slip():
    assert jobs("request_tpus = 2\nqueue")[0].get_int("Requesttpus", None) == 2


def test_a_site_can_make_a_missing_input_an_error():
    text = "transfer_input_files = absent\nqueue"
    with pytest.raises(KunturError, match="does not exist"):
        clusters(text, knobs="SUBMIT_SKIP_FILECHECK = false")
    assert warnings(text, knobs="SUBMIT_SKIP_FILECHECK = false", check_files=False) == []


def test_a_missing_input_is_an_error_where_it_must_be_spooled_now():
    with pytest.raises(KunturError, match=r"job\.sub:2: the input file /absent"):
        clusters("transfer_input_files = absent\nqueue", spool=True)


SLOTS = [
    {"Machine": '"small"', "Memory": "1000", "Cpus": "2"},
    {
        "Machine": '"busy"',
        "Memory": "0",
        "TotalSlotMemory": "4000",
        "Cpus": "0",
        "TotalSlotCpus": "8",
        "TPUs": "1",
    },
]


def against(slots, text):
    description = describe(text)
    requests = capacity.largest_requests(description.build(lambda: 1))
    return [str(finding) for finding in capacity.review(description, requests, slots)]


def test_a_request_beyond_every_machine_names_the_largest():
    (warning,) = against(SLOTS, "request_memory = $(m)\nqueue m in 1G 8G 2G")
    assert warning.startswith("job.sub:2: request_memory = 8192 MiB fits no machine")
    assert "the largest, busy, has 4000 MiB" in warning
    assert "none has any gpus" in against(SLOTS, "request_gpus = 1\nqueue")[0]


def test_a_busy_machine_an_empty_pool_and_a_real_resource_draw_no_warning():
    assert against(SLOTS, "request_memory = 3000\nrequest_cpus = 8\nrequest_tpus = 1\nqueue") == []
    assert against([], "request_memory = 1T\nqueue") == []


def test_a_check_lists_findings_and_runs_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = "requst_cpus = 2\nnotify_user = a@b\ncolour = red\nqueue x from touch ran |\n"
    (tmp_path / "a.sub").write_text(PROGRAM + lines)
    (tmp_path / "b.sub").write_text(PROGRAM + "include command : touch ran\nqueue\n")
    found = [(finding.line, finding.kind) for finding in check_file("a.sub", Config.from_text(""))]
    assert found == [(2, "misspelt"), (3, "unsupported"), (4, "unknown"), (5, "suspect")]
    assert [(finding.line, finding.kind) for finding in check_file("b.sub", Config.from_text(""))] == [
        (2, "suspect")
    ]
    assert not (tmp_path / "ran").exists()


def test_a_check_ends_with_the_error_that_a_submission_would_give(tmp_path):
    (tmp_path / "a.sub").write_text("exectuable = /bin/true\nqueue\n")
    found = check_file(str(tmp_path / "a.sub"), Config.from_text(""))
    assert [finding.kind for finding in found] == ["misspelt", "error"]


PIECES = [
    "queue",
    " in ",
    " from ",
    " table ",
    "x",
    "1",
    "-",
    " ",
    ",",
    "(",
    ")",
    "[",
    "]",
    ":",
    "=",
    '"',
    "'",
    "\\",
]
PIECES += [
    "$(x)",
    "$(Process)",
    "$INT(x)",
    "$$(",
    "+",
    "MY.",
    ".",
    "G",
    "#",
    "\n",
    "²",
    "1e999",
    "9" * 20,
    "://",
]
noise = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
lines = st.one_of(
    st.tuples(st.sampled_from([*sorted(BY_NAME), "+A", "x"]), noise).map(" = ".join),
    noise.map("queue ".__add__),
    noise,
)


@settings(quick, max_examples=500)
@given(st.lists(lines, max_size=3))
def test_any_text_gives_jobs_or_an_error_with_a_place(lines):
    try:
        made = clusters("\n".join([*lines, "queue 2"]), dry_run=True, max_jobs=200)
    except KunturError as error:
        assert error.file
    else:
        assert all("Cmd" in cluster["ad"] for cluster in made)


def test_whole_urls_pass_and_an_images_name_has_no_query():
    inputs = "https://u:p@h/x?a=1&b=2,n=5.txt,https://h:80?to=a@b,s3://b,me@2x.png,s3://k:a/b@c/d"
    (job,) = jobs(f"transfer_input_files = {inputs}\ncontainer_image = https://h/a.sif?key=k/l\nqueue")
    assert job.get_str("TransferInput").startswith(inputs)
    assert (job.get_str("ContainerImage"), job.get_bool("WantSIF")) == ("a.sif", True)

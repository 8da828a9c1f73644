"""Item files as spreadsheets save them, and odd spaces in descriptions and in data."""

import pytest
from submit.fixtures import jobs, warnings

from kuntur.classad import parse
from kuntur.errors import KunturError
from kuntur.jobs.words import job_arguments, job_environment
from kuntur.textfile import decode

CITIES = ["New York/2024", "Lima, Peru/1990"]


def labels(tmp_path, text, queue="city, year from t.csv", encoding="utf-8"):
    (tmp_path / queue.split()[-1]).write_bytes(text.encode(encoding))
    made = jobs(f"year =\ndescription = $(city)/$(year)\nqueue {queue}", tmp_path)
    return [job.get_str("JobDescription", None) for job in made]


@pytest.mark.parametrize(
    "text",
    [
        'New York,2024\n"Lima, Peru",1990\n',
        '\ufeff"New York","2024"\r\n"Lima, Peru","1990"\r\n,\r\n',
        'New York , 2024,,\n "Lima, Peru" , 1990,,\n',
        "New York;2024\n;\nLima, Peru;1990\n",
        "sep=;\nNew York;2024\nLima, Peru;1990",
        "New York\t2024\nLima, Peru\t1990\n",
        'City,Year\nNew York,\xa02024\xa0\n"Lima, Peru",1990\n',
        'New York,2024\n"Lima, Peru",1990\nTotal,4014\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_csv_file_is_parted_as_its_spreadsheet_meant(tmp_path, text, encoding):
    assert labels(tmp_path, text, encoding=encoding) == CITIES


@pytest.mark.parametrize(
    ("queue", "text", "expected"),
    [
        ("city, year from t.csv", '"say ""hi""",1\na,-x 1, -y 2\n', ['say "hi"/1', "a/-x 1, -y 2"]),
        ("city, year from t.csv", "a,cd x; run\n", ["a/cd x; run"]),
        ("city, year from t.csv", "a 1\nb 2\n", ["a/1", "b/2"]),
        ("city from t.csv", '"Lima, Peru"\nNew York,2024\n', ["Lima, Peru/", "New York,2024/"]),
        ("city, year from t.txt", "New York,2024\n", ["New/York,2024"]),
        ("city, year from [1:] T.CSV", "city,year\na b,1\nc,2\n", ["a b/1", "c/2"]),
        ("city, year from [:2] t.csv", "city,year\na b,1\nc,2\n", ["a b/1"]),
        ("from table t.csv", "city,year\na,1\nb,2\n,3\n", ["a/1", "b/2"]),
        ("from table t.csv", "city;year\na;1,5\nb;2\nGrand Total;3,5\n", ["a/1,5", "b/2"]),
        ("from table t.csv", "city,year\ntotal,1\nb,2\ntotal,5\n", ["total/1", "b/2", "total/5"]),
        ("from table [:3] t.csv", "city,year\na,1\nb,2\nTotal,3\n", ["a/1", "b/2", "Total/3"]),
        ("from table t.csv", "city,year\na,1\nb,2\nc,3\n", ["a/1", "b/2", "c/3"]),
        ("city, year from t.txt", "a\xa0b, 1\nc\xa02\n10\u202fAM 3\n", ["a\xa0b/1", "c/2", "10\u202fAM/3"]),
    ],
)
def test_rows_make_these_jobs(tmp_path, queue, text, expected):
    assert labels(tmp_path, text, queue) == expected


@pytest.mark.parametrize(
    ("queue", "text", "said"),
    [
        ("city, year from t.csv", "a;1,5\n", "sep=;"),
        ("city, year from t.csv", "year,city\n1,a\n", "another order"),
        ("city, year from t.csv", '"two\nlines",1\n', "line break"),
        ("from table t.csv", "city,year\na,1\nTotal,\n", "[:-1]"),
        ("from table t.csv", "Report,\ncity,year\na,1\n", "has 2 fields"),
        ("from table t.csv", "Our cities\ncity,year\na,1\n", "looks like its header"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(tmp_path, queue, text, said):
    with pytest.raises(KunturError) as caught:
        labels(tmp_path, text, queue)
    assert said in str(caught.value) and caught.value.line == 4


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a,1\nb,2\nTotal,3\n", "totals"),
        ("Town,When\na,1\nb,2\n", "header"),
        ("a,1\nb c\n", "fills only 1"),
        ("a,1\nb,2\nSource: census,\n", "footnote"),
    ],
)
def test_a_doubtful_row_draws_a_warning(tmp_path, text, said):
    (tmp_path / "t.csv").write_text(text)
    (warning,) = warnings("arguments = $(city) $(year)\nqueue city, year from t.csv", tmp_path)
    assert said in warning.cause


def test_no_break_spaces_are_blanks_to_the_lexers(tmp_path):
    clean = """
        arguments = "-n 3 $(x)"
        environment = "A=1 B=2"
        request_memory = 2 GB
        requirements = Cpus > 1 && Memory > 2
        transfer_output_files = a , b
        concurrency_limits = db license
        queue 2 x in [1:] ( p q )
    """
    pasted = jobs(clean.replace(" ", "\xa0"))
    assert [job.texts() for job in pasted] == [job.texts() for job in jobs(clean)]
    assert parse("1\xa0+\u202f2").evaluate() == 3


@pytest.mark.parametrize("space", ["\xa0", "\u202f", "\u2009", "\u200b"])
def test_odd_spaces_stay_in_data(tmp_path, space):
    name = f"Shot{space}AM.png"
    (tmp_path / "list").write_bytes(f"{name}\n".encode())
    (job,) = jobs(
        f"""arguments = "$(f) '{name}'"\nenvironment = A={name}\noutput = {name}\n+Label = "{name}"\n"""
        f"transfer_input_files = $(f), x/{name}\nqueue f from list",
        tmp_path,
    )
    assert (job_arguments(job), job_environment(job)) == ([name, name], {"A": name})
    found = [job.get_str(attribute, None) for attribute in ("Out", "Label", "TransferInput")]
    assert found == [name, name, f"{name},x/{name}"]


@pytest.mark.parametrize("data", ["a\n".encode(form) for form in ("utf-16-le", "utf-16-be", "utf-32")])
def test_an_encoding_is_never_guessed(data):
    with pytest.raises(KunturError, match="byte-order mark"):
        decode(data, "f")


def test_commas_in_a_tsv_file_are_data(tmp_path):
    (tmp_path / "runs.tsv").write_text("first run\ta.txt,b.txt\nsecond run\tc.txt,d.txt\n")
    job = jobs('+Name = "$(name)"\n+Files = "$(files)"\nqueue name, files from runs.tsv', tmp_path)[0]
    assert (job.get_str("Name"), job.get_str("Files")) == ("first run", "a.txt,b.txt")

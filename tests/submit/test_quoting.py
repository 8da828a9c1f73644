import pytest
from hypothesis import given
from hypothesis import strategies as st
from submit.fixtures import jobs, quick

from kuntur.classad import ClassAd
from kuntur.errors import KunturError
from kuntur.jobs.words import (
    job_arguments,
    job_environment,
    join_arguments,
    join_environment,
    split_arguments,
    split_environment,
)
from kuntur.submit.queues import split_row
from kuntur.submit.quoting import literal, quote_arguments

AWKWARD = " \t'\"\\$(){}#=;,añ東\udcff"
words = st.lists(st.text(st.sampled_from(AWKWARD), max_size=8), max_size=6)
variables = st.dictionaries(
    st.text("AB_", min_size=1), st.text(st.sampled_from(AWKWARD), max_size=8), max_size=4
)


@quick
@given(st.lists(st.text()))
def test_joined_words_split_into_the_same_words(words):
    assert split_arguments(join_arguments(words)) == words


@quick
@given(variables)
def test_a_joined_environment_splits_into_the_same_variables(variables):
    assert split_environment(join_environment(variables)) == variables


@quick
@given(words)
def test_any_words_pass_through_a_submit_file_to_the_job(words):
    (job,) = jobs(f"arguments = {quote_arguments(words)}\nqueue")
    assert job_arguments(job) == words


@quick
@given(variables)
def test_any_variables_reach_the_job_from_the_file_or_through_getenv(variables):
    value = quote_arguments(f"{name}={value}" for name, value in variables.items())
    (written,) = jobs(f"environment = {value}\nqueue")
    (copied,) = jobs("getenv = true\nqueue", environ=variables)
    assert job_environment(written) == job_environment(copied) == variables


@quick
@given(
    st.lists(st.text("ab1.", min_size=1), min_size=1, max_size=5),
    st.sampled_from([",", " ", "\t", " , ", ", "]),
)
def test_a_row_splits_alike_whatever_parts_its_fields(fields, separator):
    assert split_row(separator.join(fields), len(fields)) == fields


def test_an_unclosed_single_quote_is_refused():
    with pytest.raises(KunturError, match="never closed"):
        split_arguments("it's")


def test_only_ascii_white_space_parts_words():
    assert split_arguments("a\u3000b c") == split_arguments("a\u3000b c", v1=True) == ["a\u3000b", "c"]


def test_the_old_attributes_are_read_where_the_new_are_empty():
    ad = ClassAd({"Arguments": '""', "Args": "\"'a b'\"", "Env": '"A=1|B=x;y"', "EnvDelim": '"|"'})
    assert job_arguments(ad) == ["'a", "b'"]
    assert job_environment(ad) == {"A": "1", "B": "x;y"}


def test_a_line_break_cannot_smuggle_a_command_into_a_generated_description():
    with pytest.raises(KunturError, match="line break"):
        literal("x\nhold = true")

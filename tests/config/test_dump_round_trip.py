"""What condor_config_val prints as an assignment reads back as the same value."""

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from kuntur.cli.config_val import _assignment
from kuntur.config import Config
from kuntur.errors import KunturError

PIECES = [
    "a",
    "b c",
    " ",
    "\t",
    "\n",
    "\n",
    "\\",
    "#",
    "=",
    "@end",
    "@end1",
    "@=",
    "$(B)",
    '"',
    "é",
    "if",
    ":",
]
texts = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
sources = texts.map("A = {}\n".format) | texts.map("A @=tag\n{}\n@tag\n".format)


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(sources)
def test_any_value_that_a_file_can_give_survives_printing_and_reading_again(source):
    try:
        value = Config.from_text(source).raw("A")
    except KunturError:
        assume(False)

    again = Config.from_text(f"{_assignment('A', value)}\nNEXT = untouched\n")

    assert (lines_of(again.raw("A")), again.raw("NEXT")) == (lines_of(value), "untouched")


def lines_of(value):
    """As in HTCondor, a blank before a dangling backslash is in the value, and is printed with no mark."""
    return [line.rstrip() for line in value.split("\n")]

"""What the corpus cannot show: the places where HTCondor is wrong, and what errors say."""

import pytest

from kuntur.classad import ERROR, ParseError, parse, usermaps
from kuntur.classad.functions.table import GROUPS
from kuntur.classad.reference import reference
from kuntur.config import Config


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("pow(-2, 3)", -8),
        ("pow(3, 39)", 3**39),
        ('stringListMax("-5,-3")', -3),
        ('stringListAvg("1,2")', 1.5),
        ("{[n = 1], [n = 2]}.n", [1, 2]),
        ('int("9007199254740993")', 9007199254740993),
        ("-16 >>> 0", -16),
        ('relTime("1d") == relTime(86400)', True),
    ],
)
def test_htcondors_wrong_answers_are_not_copied(text, value):
    assert parse(text).evaluate() == value


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("9223372036854775808", "does not fit in 64 bits"),
        ("Memory > 2GB", "take no units"),
        ('Arch = "X86_64"', "Compare with =="),
        ("Arch == “x”", "straight quotes"),
        ("a and b", "Write &&"),
        ('size("open)', 'a " is never closed'),
        ("(1 + 2", "expected ) but found the end, at character 7"),
    ],
)
def test_a_syntax_error_names_its_cause(text, said):
    with pytest.raises(ParseError) as refusal:
        parse(text)
    assert said in str(refusal.value)


def test_a_loose_fallback_means_the_same_after_printing():
    assert parse(parse("3 ? : 4 + 10").text).evaluate() == 3


def test_a_user_map_comes_from_a_file_and_an_unreadable_one_is_an_error(tmp_path):
    (tmp_path / "teams").write_text("# teams\n* /^guest/ visitors\n* guest1 never\n* ana geo\n")
    settings = "TOOL_CLASSAD_USER_MAP_NAMES = teams, lost\n"
    settings += (
        f"CLASSAD_USER_MAPFILE_teams = {tmp_path}/teams\nCLASSAD_USER_MAPFILE_lost = {tmp_path}/lost\n"
    )
    usermaps.use_config(Config.from_text(settings))
    try:
        assert parse('{userMap("teams", "ana"), userMap("teams", "guest1")}').evaluate() == [
            "geo",
            "visitors",
        ]
        assert parse('userMap("lost", "ana", "a", "default")').evaluate() is ERROR
    finally:
        usermaps.use_config(None)


def test_the_reference_lists_every_function():
    page = reference()
    assert all(f"`{row[0]}`" in page for _, rows in GROUPS.values() for row in rows)

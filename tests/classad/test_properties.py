from hypothesis import given, settings
from hypothesis import strategies as st

from kuntur.classad import ClassAd, ParseError, parse, quote, unparse
from kuntur.classad.files import format_ads, parse_ads
from kuntur.classad.functions.table import GROUPS
from kuntur.classad.literals import read_literal
from kuntur.classad.operators import BINARY
from kuntur.classad.parser import parse_tree
from kuntur.errors import KunturError

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)

AD = ClassAd({"a": "2", "b": "TARGET.c", "loop": "loop", "nest": "[a = 3; l = {a, b}]"})
TARGET = ClassAd({"c": '"x,y"'})
FUNCTIONS = [row[0].partition("(")[0] for _, rows in GROUPS.values() for row in rows]
VALUES = [
    *("0", "-1", "7", "9223372036854775807", "-9223372036854775808", "0.5", "1e300", 'real("nan")', "1e999"),
    *("true", "undefined", "error", '""', '"a,b"', '"("', '"%Y\\377"', '"ñ\\n"', '"1.5"', '"A=\'"', '"=="'),
    *("{}", '{1, "a"}', "{[a = 1]}", "[Year = 99999999999999]", "absTime(0, 0)", "relTime(-1.5)"),
    *("a", "b", "loop", "nest", "MY", "TARGET.c", "'odd name'", ".a"),
]
SHAPES = [f"{{}} {symbol} {{}}" for symbol in (*BINARY, "&&", "||", "?:", "? :")]
SHAPES += [
    "({})",
    "- {}",
    "!{}",
    "~{}",
    "({}).a",
    "{}[{}]",
    "{} ? {} : {}",
    "{{{}, {}}}",
    "[a = {}; bb = {}]",
]

strings = st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"]), max_size=12)
expressions = st.recursive(
    st.sampled_from(VALUES) | strings.map(quote),
    lambda inner: st.builds(str.format, st.sampled_from(SHAPES), inner, inner, inner),
    max_leaves=9,
)


@seeded
@given(st.text("\"'\\()[]{}.,;?:=!-+/*<01e aX\nñ", max_size=14) | st.text(max_size=8), st.booleans())
def test_any_text_is_a_value_or_a_clean_refusal(text, old):
    try:
        value = parse(text, old=old).evaluate(AD, TARGET)
    except ParseError as refusal:
        assert refusal.cause and refusal.remedy
    else:
        assert unparse(value)


@settings(seeded, max_examples=25)
@given(st.lists(st.sampled_from(VALUES), min_size=4, max_size=4))
def test_every_function_gives_a_value_for_any_arguments(values):
    # A bare string in absTime() or relTime() is a literal, which the parser checks.
    arguments = [f"({value})" if value.startswith('"') else value for value in values]
    for function in FUNCTIONS:
        for count in range(5):
            text = unparse(parse(f"{function}({', '.join(arguments[:count])})").evaluate(AD, TARGET))
            assert parse(text).text


@seeded
@given(expressions)
def test_printing_and_parsing_again_keeps_the_meaning(text):
    first = parse(text)
    second = parse(first.text)
    assert unparse(second.evaluate(AD, TARGET)).split() == unparse(first.evaluate(AD, TARGET)).split()
    assert parse(second.text).text == second.text


@seeded
@given(st.binary(max_size=12).filter(lambda data: 0 not in data))
def test_any_bytes_survive_quoting(data):
    text = data.decode("utf-8", "surrogateescape")
    assert parse(quote(text)).evaluate() == text


@seeded
@given(
    st.from_regex(r'-?[0-9]{1,3}(\.[0-9]{0,2}(E[-+]?[0-9]?)?)?|"[a"\\]{0,3}"?', fullmatch=True), st.booleans()
)
def test_the_short_cut_for_literals_agrees_with_the_parser(text, old):
    value = read_literal(text)
    assert value is None or repr(parse_tree(text, old)[0].value) == repr(value)


@settings(seeded, max_examples=60)
@given(expressions, strings, st.sampled_from(["new", "json", "xml"]))
def test_an_ad_survives_a_file(text, string, form):
    ad = ClassAd({"A": parse(parse(text).text).text, "B": quote(string)})
    (read,) = parse_ads(format_ads([ad], form), "ads")
    assert read.evaluate("B") == string
    assert read.lookup("A").text == ad.lookup("A").text


@seeded
@given(
    st.sampled_from(["long", "new", "json", "xml"]), st.integers(0, 300), st.text('[]{}<>"=,\n', max_size=2)
)
def test_a_damaged_file_is_read_or_refused_with_its_line(form, place, damage):
    text = format_ads([AD, TARGET], form)
    place %= len(text)
    try:
        ads = parse_ads(text[:place] + damage + text[place + 1 :], "ads")
    except KunturError as refusal:
        assert refusal.file == "ads" and refusal.line >= 1
    else:
        assert ads

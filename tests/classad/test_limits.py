"""Daemons evaluate users' text, so nothing that a user writes may hang or crash one."""

import pytest

from kuntur.classad import ERROR, ClassAd, ParseError, parse, quote
from kuntur.classad.limits import MAX_DEPTH, MAX_LENGTH, MAX_TOKENS

NESTINGS = ["(%s)", "{%s}", "[a = %s]", "int(%s)", "!%s", "%s.a", "true ? 1 : %s", "a ?: %s", "a[%s]"]


def nested(shape, levels):
    before, after = shape.split("%s")
    return before * levels + "x" + after * levels


@pytest.mark.parametrize("shape", NESTINGS)
def test_nesting_works_up_to_the_limit(shape):
    expression = parse(nested(shape, MAX_DEPTH - 1))
    assert parse(expression.text).text == expression.text
    assert expression.attempt(ClassAd({"x": "1"})) is not None


@pytest.mark.parametrize("levels", [MAX_DEPTH, 10_000])
@pytest.mark.parametrize("shape", NESTINGS)
def test_deeper_nesting_is_refused(shape, levels):
    with pytest.raises(ParseError, match="nested more than 250"):
        parse(nested(shape, levels))


def test_a_flat_chain_of_thousands_works():
    chain = parse(" || ".join(f'Machine == "n{number}"' for number in range(5000)))
    assert chain.evaluate(ClassAd({"Machine": '"n4999"'})) is True
    assert parse("1" + " + 1" * 5000).evaluate() == 5001


def test_too_many_tokens_or_characters_are_refused():
    with pytest.raises(ParseError, match="more than 100,000 tokens"):
        parse("1+" * MAX_TOKENS + "1")
    with pytest.raises(ParseError, match="longer than"):
        parse(quote("x" * MAX_LENGTH))


@pytest.mark.parametrize(
    ("first", "step"),
    [
        ("1", "@ + @"),
        ('"ab"', "strcat(@, @)"),
        ('"ab"', 'replaceAll(".", @, @)'),
        ('"ab"', "join(@, {1, 2, 3})"),
        ("1", "{@, @}"),
        ("1", 'eval("@") + eval("@")'),
        ("1", "sum(evalInEachContext(@ + 0, {[], []}))"),
    ],
)
def test_exponential_growth_is_an_error(first, step):
    ad = ClassAd({"a0": first} | {f"a{level + 1}": step.replace("@", f"a{level}") for level in range(50)})
    assert ad.evaluate("a2") is not ERROR
    assert ad.evaluate("a50") is ERROR


def test_a_cycle_through_both_ads_is_an_error_that_cannot_be_caught():
    one, other = ClassAd({"A": "TARGET.B"}), ClassAd({"B": "TARGET.A"})
    assert one.evaluate("A", other) is ERROR
    assert parse("isError(A)").attempt(one, other) is None


@pytest.mark.parametrize(
    "pattern", ["^(a|aa)+$", "((a{999}){999}){999}", "(?x)((a{999}) {999})(?#){999}", "(?R)"]
)
def test_a_runaway_pattern_is_an_error(pattern):
    assert parse(f"regexp({quote(pattern)}, {quote('a' * 80 + 'b')})").evaluate() is ERROR

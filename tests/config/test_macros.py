import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kuntur.config.macros import (
    ANY,
    ENVIRONMENT,
    RANDOM,
    FunctionError,
    MacroError,
    Verbatim,
    expand,
    macro_names,
    substitute_self,
)

quick = settings(derandomize=True, database=None, deadline=None, max_examples=300)
MACROS = {"a": "1", "b": "$(A)+$(A)", "list": "x, y, z", "path": "in/run.tar.gz", "empty": ""}
PIECES = (
    "$ $( $$( ) ) ( : , A B LIST PATH EMPTY nope 1 -2 %d % $INT( $REAL( $Fdn( $CHOICE( $SUBSTR( $ENV( $EVAL("
)
texts = st.lists(st.sampled_from([*PIECES.split(), " ", '"', "$STRING("]), max_size=14).map("".join)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$(X:60*60)", "60*60"),
        ('$(X:a == "b" && (c || d))', 'a == "b" && (c || d)'),
        ("$INT($(B) * (1 + 2))", "4"),
        ("$INT(max({1, 7}),%03d)", "007"),
        ("$INT(-1,%x)", "ffffffff"),
        ("$$([$(A) + 1]) $$$(A)", "$$([1 + 1]) $$1"),
        ("$CHOICE(2, $(LIST))", "z"),
        ("$Ff(PATH) $Ffdb(PATH)", "/home/in/run.tar.gz in"),
        ("$($(LIST))", "$(x, y, z)"),
    ],
)
def test_a_text_expands(text, expected):
    assert expand(text, MACROS.get, cwd="/home") == expected


@pytest.mark.parametrize(
    "call",
    [
        "$CHOICE(3, LIST)",
        "$CHOICE(0, NOPE)",
        "$INT(A,%s)",
        "$INT(A,%d%d)",
        "$INT(A,%999999999d)",
        "$INT(1e300)",
        "$RANDOM_INTEGER(5, 1)",
        "$SUBSTR(PATH)",
        "$EVAL(1 +)",
    ],
)
def test_a_misused_function_is_quoted_with_a_remedy(call):
    with pytest.raises(FunctionError) as caught:
        expand(call, MACROS.get)
    assert call in caught.value.cause and caught.value.remedy


def test_random_integers_keep_to_their_range_and_step():
    assert {expand("$RANDOM_INTEGER(-4, 5, 4)", MACROS.get) for _ in range(200)} == {"-4", "0", "4"}


def test_a_verbatim_value_is_data():
    assert expand("$(X) $Fn(X)", {"x": Verbatim("$(X).txt")}.get) == "$(X).txt $(X)"


@pytest.mark.parametrize("back", ["$(A)", "$INT(A)", "$(NOPE:$(A))"])
def test_a_loop_is_refused_with_its_chain(back):
    with pytest.raises(MacroError, match="A -> B -> C -> A"):
        expand("$(OUTSIDE)", {"outside": "$(A)", "a": "$(B)", "b": "$(C)", "c": back}.get)


def test_a_loop_through_the_environment_is_refused():
    with pytest.raises(MacroError, match="loop"):
        expand("$ENV(X)", {}.get, environ={"X": "$ENV(X)"})


@pytest.mark.parametrize("seed", ["", "x" * 100_000, "$INT(1 + 1)"])
def test_doubling_without_end_is_refused_with_its_chain(seed):
    macros = {"m0": seed} | {f"m{n}": f"$(M{n - 1})$(M{n - 1})" for n in range(1, 61)}
    with pytest.raises(MacroError, match="M60 -> M59"):
        expand("$(M60)", macros.get)


@pytest.mark.parametrize("opening", ["$(", "$(X:", "$INT("])
def test_deep_nesting_is_refused(opening):
    with pytest.raises(MacroError, match="nested"):
        expand(opening * 5000 + "1" + ")" * 5000, MACROS.get)


def test_a_long_chain_works_up_to_the_limit():
    macros = {"m0": "end"} | {f"m{n}": f"$(M{n - 1})" for n in range(1, 300)}
    assert expand("$(M150)", macros.get) == "end"
    with pytest.raises(MacroError, match="nested"):
        expand("$(M299)", macros.get)


def test_the_names_that_a_text_reads_are_known_without_expanding_it():
    assert macro_names("$(A:$(B)) $INT(C,%d) $$(D)") == {"a", "b", "c"}
    assert macro_names("$($(K)_X) $ENV(HOME) $RANDOM_CHOICE(L)") == {ANY, "k", ENVIRONMENT, RANDOM, "l"}


def test_only_references_to_itself_are_replaced_in_an_assignment():
    assert substitute_self("$(a) $(AB) $(X:$(A)) $$(A)", {"a"}, "old") == "old $(AB) $(X:old) $$(A)"
    assert substitute_self("$(A:$(B)) more", {"a"}, None) == "$(B) more"


@quick
@given(texts)
def test_any_text_expands_or_is_refused_and_reads_only_the_names_announced(text):
    read = set()

    def lookup(name):
        read.add(name)
        return {"a": "1", "list": "x, y"}.get(name)

    try:
        assert isinstance(expand(text, lookup, environ={}), str)
    except FunctionError as error:
        assert error.remedy
    names = macro_names(text)
    assert ANY in names or {name for name in read if name.isalnum()} <= names


@quick
@given(st.text(), st.text())
def test_text_around_a_reference_is_kept(before, after):
    before, after = before.replace("$", ""), after.replace("$", "")
    assert expand(f"{before}$(B){after}", MACROS.get) == f"{before}1+1{after}"

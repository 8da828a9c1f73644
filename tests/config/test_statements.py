import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kuntur.config.commands import command_output
from kuntur.config.statements import StatementReader, logical_lines
from kuntur.errors import KunturError

quick = settings(derandomize=True, database=None, deadline=None, max_examples=300)


def read(text, **options):
    values, others = {}, []
    for statement in StatementReader(text, "main", values.get, **options):
        if statement.name:
            values[statement.name.lower()] = statement.value
        else:
            others.append((statement.line, statement.text))
    return values, others


def test_lines_that_are_no_assignment_go_to_the_caller():
    text = "+Size = 3\nerror = err.txt\nif false\nqueue 1\nendif\nSET A \\\n  b = 2\nqueue\n"
    assert read(text) == ({"+size": "3", "error": "err.txt"}, [(6, "SET A b = 2"), (8, "queue")])


def test_the_caller_can_take_raw_lines():
    reader = StatementReader("queue from (\n # a \\\n)\nA = 1", "main", {}.get)
    next(reader)
    assert [reader.next_raw_line(), reader.next_raw_line(), reader.line] == [" # a \\", ")", 3]
    assert next(reader).line == 4


def test_a_comment_inside_a_continued_line_is_skipped():
    assert read("L = a, \\\n  # b,\n  c\n")[0] == {"l": "a, c"}


def test_a_list_whose_last_item_is_commented_out_does_not_swallow_the_next_statement():
    assert read("L = a \\\n# b\nM = 1 \\\n# 2\nqueue\n") == ({"l": "a ", "m": "1 "}, [(5, "queue")])


def test_else_if_tests_its_condition():
    assert read("if false\nR = 1\nelse if false\nR = 2\nelse\nR = 3\nendif")[0] == {"r": "3"}


def test_the_caller_may_decide_other_conditions():
    assert read("if 2 > 1\nR = 1\nendif", condition=lambda text: text == "2 > 1")[0] == {"r": "1"}


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("A = 1\nif true\nB = 2\n", 2, "no `endif`"),
        ("\n\nT @=end\nx\n", 3, "@end"),
        ("\nif 1 < 2\nendif", 2, "$INT"),
        ("use ROLE : Sumbit", 1, "Did you mean Submit"),
        ("use FEATURE : GANGLIA", 1, "does not support"),
        ("\nuse POLICY : Preempt_If", 2, "too few arguments"),
        ("include always : x", 1, "not a form"),
        ("include command : sh -c 'echo A = 1; exit 3'", 1, "status 3"),
        ("include command : no-such-program", 1, "cannot run"),
        ("include command : yes", 1, "limit of 16 MiB"),
        ("include : /dev/zero", 1, "limit"),
        ("A = $(B)\nB = $(A)\nif $(A)\nendif", 3, "A -> B -> A"),
    ],
)
def test_a_mistake_is_placed_and_explained(text, line, words):
    with pytest.raises(KunturError) as caught:
        read(text)
    assert (caught.value.file, caught.value.line) == ("main", line)
    assert words in str(caught.value)


def test_an_optional_include_may_be_absent_but_may_not_fail():
    assert read("include ifexist : $(NOPE)\ninclude ifexist command : no-such-program\nA = 1")[0] == {
        "a": "1"
    }
    with pytest.raises(KunturError, match="status 1"):
        read("include ifexist command : false")


def test_a_command_that_hangs_is_ended():
    with pytest.raises(KunturError, match="ran past the limit"):
        command_output("sleep 600", None, None, seconds=0.1)


def test_a_failing_command_leaves_no_cache(tmp_path):
    with pytest.raises(KunturError, match="status 1"):
        read("include command into cache : false", cwd=str(tmp_path))
    assert not list(tmp_path.iterdir())


def test_includes_and_commands_can_be_forbidden(tmp_path):
    for options in ({"allow_include": False}, {"allow_commands": False}):
        with pytest.raises(KunturError, match="here"):
            read(f"include : touch {tmp_path}/ran |", **options)
    assert not (tmp_path / "ran").exists()


def test_an_include_loop_is_refused_with_its_chain(tmp_path):
    (tmp_path / "a").write_text("include : b\n")
    (tmp_path / "b").write_text("include : a\n")
    with pytest.raises(KunturError, match=f"loop: main -> {tmp_path}/a -> {tmp_path}/b -> {tmp_path}/a\n"):
        read("include : a", cwd=str(tmp_path))


def test_includes_that_multiply_are_refused(tmp_path):
    for n in range(15):
        (tmp_path / str(n)).write_text(f"include ifexist : {n + 1}\n" * 4)
    with pytest.raises(KunturError, match="exceed the limit"):
        read("include : 0", cwd=str(tmp_path))


def test_a_template_gets_its_arguments():
    body = "R = $(0#)|$(1)|$(2)|$(2+)|$(3?)|$(4?)|$(4:none)|$(OTHER:$(1))"
    values, _ = read("use MINE : One(a, f(b, c), d)", templates=lambda category, name: body)
    assert values == {"r": "3|a|f(b, c)|f(b, c), d|1|0|none|$(OTHER:a)"}


WORDS = "if elif else endif defined version >= ! true A $(A) $( ) = @= @x x : use ROLE Submit( error # \\ +"


@quick
@given(
    st.lists(st.sampled_from([*WORDS.split(), " ", " ", "\n", "\n", "\n", "\t"]), max_size=25).map("".join)
)
def test_any_text_is_read_or_refused_at_one_of_its_lines(text):
    try:
        lines = [line for line, _ in read(text)[1]]
    except KunturError as error:
        lines = [error.line]
    assert all(1 <= line <= text.count("\n") + 1 for line in lines)


@quick
@given(st.lists(st.text("ab=$() ", min_size=1).map("<{}>".format), min_size=1), st.booleans())
def test_a_line_may_be_continued_anywhere(pieces, comments):
    joint = "\\\n  # note\n   " if comments else "\\ \n\t"
    assert list(logical_lines("\n" + joint.join(pieces))) == [(2, "".join(pieces))]

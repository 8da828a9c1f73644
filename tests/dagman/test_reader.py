import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kuntur.dagman.line import FORMS
from kuntur.dagman.reader import read_dag
from kuntur.dagman.recognition import is_dag
from kuntur.errors import KunturError

ABC = "JOB A a.sub\nJOB B a.sub\nJOB C a.sub\n"


def read(text, **others):
    files = {"x.dag": text} | {f"{name}.dag": each for name, each in others.items()}

    def text_of(path):
        if path not in files:
            raise KunturError("cannot read this file", file=path)
        return files[path]

    return read_dag(["x.dag"], read=text_of)


def parents(dag):
    return {name: sorted(node.parent_names()) for name, node in dag.nodes.items()}


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (ABC + "PARENT A CHILD B\nPARENT B CHILD C\nPARENT C CHILD A", 6, "cycle: A -> B -> C -> A"),
        (ABC + "PARENT A CHILD A", 4, "cycle: A -> A"),
        (ABC + "PARENT A CHILD b", 4, "no node named b\nDid you mean B?"),
        (ABC + "PARENT A, B CHILD C", 4, "Part names with spaces alone"),
        (ABC + "PARENT A B", 4, "PARENT needs a name, then CHILD"),
        (ABC + "JOB A b.sub", 4, "already taken, at x.dag:1"),
        (ABC + "RETYR A 3", 4, "Did you mean RETRY?"),
        (ABC + "RETRY A many", 4, "must be a whole number"),
        (ABC + "VARS A x=1 2", 4, 'name="value"'),
        (ABC + 'VARS A x= y="1"', 4, 'name="value"'),
        (ABC + 'VARS A x="1', 4, 'name="value"'),
        (ABC + "VARS A x=“1”", 4, "quotes"),
        (ABC + "executable = a", 4, "looks like a submit command"),
        (ABC + "SCRIPT BEFORE A go.sh", 4, "PRE or POST or HOLD"),
        (ABC + "FINAL F a.sub\nPARENT A CHILD F", 5, "has no parents or children"),
        (ABC + "PROVISIONER P a.sub", 4, "does not support PROVISIONER"),
        (ABC + "INCLUDE x.dag", 4, "contains itself"),
        (ABC + "SPLICE S none.dag", 4, "none.dag: cannot read"),
        ("JOB A {\nexecutable = a\n", 1, "never ends"),
        ("# nothing\n", None, "has no node"),
    ],
)
def test_a_dag_that_cannot_run_is_refused_with_its_line(text, line, words):
    with pytest.raises(KunturError) as caught:
        read(text)
    assert (caught.value.file, caught.value.line) == ("x.dag", line)
    assert words in str(caught.value) and caught.value.remedy


def test_lines_may_come_in_any_order_and_case_with_comments_and_continuations():
    dag = read('Parent A \\\n  B Child C # why\nretry C 2 unless_exit 3\nnode "C" "my file.sub"\n' + ABC[:24])
    assert parents(dag) == {"A": [], "B": [], "C": ["A", "B"]}
    assert (dag.nodes["C"].source, dag.nodes["C"].retries, dag.nodes["C"].unless_exit) == (
        "my file.sub",
        2,
        3,
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_the_same_dag(tmp_path, encoding):
    (path := tmp_path / "flow").write_bytes(
        (ABC + "PARENT\xa0A CHILD B\n").replace("\n", "\r\n").encode(encoding)
    )
    assert is_dag(str(path))
    assert parents(read_dag([str(path)])) == {"A": [], "B": ["A"], "C": []}


def test_a_value_may_be_one_bare_word_or_in_either_quotes():
    dag = read(ABC + r"""VARS A a=1 b = $(JOB)\x c='it\'s "so"' d="\"\\" e="" # why""")
    values = [value for _, value, _, _ in dag.nodes["A"].variables.values()]
    assert values == ["1", "$(JOB)\\x", 'it\'s "so"', '"\\', ""]


def test_a_submit_file_is_not_taken_for_a_dag(tmp_path):
    (path := tmp_path / "job").write_text("# JOB A a.sub\njob = 1\nqueue\n")
    assert not is_dag(str(path))


def test_a_wide_layer_costs_the_sum_of_its_sides():
    upper, lower = ([f"{side}{number}" for number in range(100)] for side in "ul")
    jobs = "".join(f"JOB {name} a.sub\n" for name in upper + lower)
    dag = read(f"{jobs}PARENT {' '.join(upper)} CHILD {' '.join(lower)}")
    assert sum(len(node.children) for node in (*dag.nodes.values(), *dag.joins)) == 200
    assert parents(dag)["l7"] == sorted(upper)


def test_an_include_shares_names_and_all_nodes_stops_at_a_splice():
    dag = read("INCLUDE more.dag\nSPLICE S more.dag\nPARENT A CHILD S\nRETRY ALL_NODES 2", more="JOB A a.sub")
    assert parents(dag) == {"A": [], "S+A": ["A"]}
    assert [node.retries for node in dag.nodes.values()] == [2, 0]


def test_what_is_not_acted_on_is_named():
    (warning,) = read(ABC + "JOBSTATE_LOG state.log").warnings
    assert str(warning).startswith("x.dag:4: Kuntur does not act on JOBSTATE_LOG")


OPERANDS = "A B CHILD ALL_NODES EXTERNAL PRE DEFER DIR NOOP SET GET { } @=x @x 1 -1 \\ # x.dag"
WORDS = [*FORMS, *OPERANDS.split()]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.lists(st.sampled_from([*WORDS, '""', 'a="b"', "a=", '"']), max_size=6), max_size=4))
def test_any_text_is_a_dag_or_a_placed_error(lines):
    try:
        assert {"A", "B", "C"} <= read(ABC + "\n".join(map(" ".join, lines))).nodes.keys()
    except KunturError as error:
        assert error.file == "x.dag" and error.line > 3

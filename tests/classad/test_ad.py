import subprocess
import sys
import tracemalloc

import pytest

from kuntur.classad import ERROR, UNDEFINED, ClassAd, expr, matches, parse, references, to_old, unparse


def test_a_child_sees_its_parent_and_never_changes_it():
    cluster = ClassAd({"Cpus": "2", "Memory": "Cpus * 512"})
    job = ClassAd({"cpus": "8"}, cluster)
    job.delete("Memory")

    assert (job.evaluate("MEMORY"), cluster.evaluate("Memory")) == (4096, 1024)
    assert job.texts(inherited=False) == {"cpus": "8"}
    assert job.texts() == job.flattened().texts(inherited=False) == {"Cpus": "8", "Memory": "Cpus * 512"}


def test_a_copy_changes_on_its_own():
    ad = ClassAd({"A": "1"})
    twin = ad.copy()
    twin.set("a", 2)
    assert (ad.texts(), twin.texts()) == ({"A": "1"}, {"A": "2"})


@pytest.mark.parametrize(
    "value", [0, -7, 0.1 + 0.2, 1e-300, True, "", 'a"b\\\n ñ\udcff', [1, "a"], UNDEFINED]
)
def test_a_value_comes_back_exactly_from_ascii_text(value):
    ad = ClassAd()
    ad.set("A", value)
    assert ad.text("A").isascii()
    assert ClassAd(ad.texts()).evaluate("A") == value


def test_getters_convert_numbers_and_give_the_default_for_the_rest():
    ad = ClassAd({"Real": "2.9", "Zero": "0", "Text": '"3"', "Huge": "1e300"})
    assert [ad.get_int(name, -1) for name in ("Real", "Text", "Huge", "Absent")] == [2, -1, -1, -1]
    assert (ad.get_bool("Zero", True), ad.get_bool("Text", None)) == (False, None)
    assert (ad.get_float("Zero", 1.0), ad.get_str("Zero", "no"), ad.get_str("Text", "no")) == (0.0, "no", "3")


def test_text_that_does_not_parse_is_an_error_value():
    assert ClassAd({"A": "1 +", "B": "A"}).evaluate("B") is ERROR


def test_a_match_needs_both_sides():
    machine = ClassAd({"Memory": "2048", "Requirements": 'Owner != "rui"'})

    def job(owner, memory):
        return ClassAd({"Owner": f'"{owner}"', "Requirements": f"TARGET.Memory >= {memory}"})

    assert matches(job("ana", 2048), machine)
    assert not matches(job("ana", 2049), machine)
    assert not matches(job("Rui", 1), machine)
    assert not matches(ClassAd(), machine)


def test_references_follow_attributes_to_the_end():
    job = ClassAd(
        {
            "Requirements": 'TARGET.Memory >= Need && Arch == "x" && TARGET["Disk"] > MY.Gone',
            "Need": "[a = Base; b = a].b + Need",
            "Base": "1",
            "Rank": "time()",
        }
    )
    found = references(job, ["Requirements"])
    assert found.own >= {"requirements", "need", "base", "arch", "gone"}
    assert "rank" not in found.own
    assert (found.target, found.volatile) == ({"memory", "arch", "disk"}, False)
    assert references(job, ["Rank"]).volatile


@pytest.mark.parametrize("text", ["CurrentTime", "random(2)", 'eval("a")', "TARGET[x]", "formatTime()"])
def test_the_clock_chance_and_computed_names_are_volatile(text):
    assert parse(f"1 + {text}").volatile


def test_conjuncts_look_through_parentheses_only_for_and():
    assert [clause.text for clause in parse("(a && (b || c)) && ((d))").conjuncts()] == ["a", "b || c", "d"]


def test_the_syntaxes_differ_in_backslashes():
    assert parse(r'"C:\new"', old=True).text == r'"C:\\new"'
    assert to_old(r'"C:\\new"') == r'"C:\new"'


def test_a_list_may_refer_to_itself():
    ad = ClassAd({"Ring": "{ Ring }", "Twice": "{ 3, Twice[0] * 2 }"})
    assert (unparse(ad.evaluate("Ring")), ad.evaluate("Twice")) == ("{ Ring }", [3, 6])


def test_a_job_of_four_attributes_takes_under_600_bytes():
    cluster, jobs = ClassAd({"Cmd": '"x"'}), []
    tracemalloc.start()
    for number in range(2000):
        jobs.append(ClassAd(None, cluster))
        for name in ("ProcId", "JobStatus", "QDate", "Row"):
            jobs[-1].set(name, number)
    used, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert used / len(jobs) < 600


def test_the_caches_stay_bounded_and_ads_outlive_them(monkeypatch):
    monkeypatch.setattr(expr, "_CACHE_BYTES", 20_000)
    ad = ClassAd({"Twice": "N * 2"})
    for number in range(10**9, 10**9 + 2000):
        ad.set("N", number)
        assert ad.evaluate("Twice") == 2 * number
    assert len(expr.MEANINGS) < 200


def test_reading_literals_loads_neither_the_parser_nor_slow_modules():
    program = (
        "import sys; before = set(sys.modules); from kuntur.classad import ClassAd;"
        "assert ClassAd({'a': '1.5'}).evaluate('a') == 1.5; print(*set(sys.modules) - before)"
    )
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert not {"kuntur.classad.parser", "re", "regex", "typing"} & set(loaded.stdout.split())

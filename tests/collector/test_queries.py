import asyncio

import pytest

from kuntur.classad import ClassAd
from kuntur.collector import queries
from kuntur.daemon import pacing
from kuntur.errors import KunturError

ADS = [
    (
        name,
        ClassAd({"Name": f'"{name}"', "Cpus": cores, "Weight": "Cpus * Scale", "Scale": "2", "Other": "1"}),
    )
    for name, cores in (("c", "3"), ("a", "1"), ("b", "2"))
]


def ask(**arguments):
    async def gather():
        return [ad async for part in queries.answer(queries.AdQuery(**arguments), ADS) for ad in part]

    return asyncio.run(gather())


def test_ads_are_filtered_then_sorted_then_limited():
    assert ask(constraint="Cpus > 1", projection=("name",), limit=1) == [{"Name": '"b"'}]


def test_a_projection_brings_what_it_refers_to():
    assert ask(projection=("Weight",))[0] == {"Cpus": "1", "Weight": "Cpus * Scale", "Scale": "2"}


def test_a_constraint_that_does_not_parse_is_refused():
    with pytest.raises(KunturError):
        ask(constraint="Cpus >")


def test_a_long_query_lets_others_run_even_while_it_finds_nothing(monkeypatch):
    monkeypatch.setattr(pacing, "SLICE_SECONDS", -1)
    turns = []

    async def other():
        while True:
            turns.append(1)
            await asyncio.sleep(0)

    async def main():
        task = asyncio.create_task(other())
        assert [part async for part in queries.answer(queries.AdQuery(constraint="false"), ADS)] == []
        task.cancel()

    asyncio.run(main())
    assert len(turns) >= len(ADS)

"""What is left of a job for others, and for the daemons that match it."""

import time
from contextlib import closing

import pytest
from schedd.bench import Bench

from kuntur.classad import ClassAd, quote
from kuntur.jobs.privacy import public_job, public_text, public_url
from kuntur.schedd.history_file import HistoryFile, HistorySettings
from kuntur.schedd.store import Store
from kuntur.wire.messages.pool import Blame, Demand, Significant
from kuntur.wire.messages.runs import Failure, Outcome


@pytest.mark.parametrize(
    ("name", "value", "public"),
    [
        ("TransferInput", "a,https://u:p@h/x?s=1,b,s3://k:a/b@c/d", "a,https://h/x?...,b,s3://c/d"),
        ("TransferInput", "https://h/my file?s=1", "https://h/my file?..."),
        ("MATCH_EXP_TransferInput", "https://u:p@w@h:8/x, b", "https://h:8/x, b"),
        ("TransferOutputRemaps", "a=https://t@h/a?s=1,2;b=c", "a=https://h/a?...;b=c"),
        ("Arguments", 'get https://h/?s="1" now', "get https://h/?... now"),
        ("Arguments", "https://h/a,https://u:p@h/b", "https://h/a,https://h/b"),
        ("Arguments", "-Dag a.dag -insert_env ';K=a b' -force", "-Dag a.dag -insert_env ..."),
        ("ContainerImage", "docker://alma:9@sha256:ab", "docker://alma:9@sha256:ab"),
        ("Out", "https://h:8443/ann@lab/out", "https://h:8443/ann@lab/out"),
        ("LastHoldReason", 'It failed; its stderr ends: a "b" \\ c. More', "It failed; its stderr ends: ..."),
        ("HoldReason", "the job's ad cannot be used: 'K' is no pair", "the job's ad cannot be used: ..."),
        ("remote_Environment", "A=1", None),
        ("MATCH_EXP_ENV", "A=1", None),
    ],
)
def test_what_is_left_of_an_attribute(name, value, public):
    for job in (ClassAd({name: quote(value)}, ClassAd()), ClassAd(None, ClassAd({name: quote(value)}))):
        assert (public_job(job).get_str(name), job.get_str(name)) == (public, value)


def test_a_reason_within_a_record_is_cut_and_its_neighbours_are_not():
    job = ClassAd({"DAG_Failures": '{[Reason = "Job submit failed: K=1"; Node = "A"], [Reason = "B: 2"]}'})
    first, second = public_job(job).evaluate("DAG_Failures")
    assert [first.get_str("Reason"), first.get_str("Node"), second.get_str("Reason")] == [
        "Job submit failed: ...",
        "A",
        "B: 2",
    ]


def test_text_for_logs():
    assert (
        public_text("cannot fetch https://u:p@h/x?s=1 now; it says: a\nb")
        == "cannot fetch https://h/x?... now; it says: ..."
    )
    assert public_url("https://u:p@h/a b?s=1") == "https://h/a b?..."


@pytest.mark.parametrize("piece", ["://", "://a:", ":", "@", "\\", "Private: "])
def test_a_long_value_of_any_shape_comes_through(piece):
    assert public_job(ClassAd({"Out": quote("x://" + piece * 20_000)})).get_str("Out").startswith("x://")


def test_the_negotiator_gets_no_secret_though_a_machine_asks_for_it(tmp_path):
    bench = Bench(tmp_path)
    bench.core.on_collector_message(Significant(1, ["environment", "transferinput"]), bench.now)
    secrets = {"Environment": '"KEY=s3cret"', "TransferInput": '"https://u:s3cret@h/x"'}
    bench.submit(
        [{}, {"Environment": '"OTHER=s3cret"'}],
        Requirements='regexp("KEY", Environment) && TARGET.Cpus > 0',
        **secrets,
    )
    ads = [
        ClassAd(each.ad) for sent in bench.to_collector if isinstance(sent, Demand) for each in sent.classes
    ]
    assert "s3cret" not in str(bench.to_collector) and ads[0].get_str("TransferInput") == "https://h/x"
    assert [ad.evaluate("Requirements", ClassAd({"Cpus": "1"})) for ad in ads] == [True, False]


def test_the_blame_that_ends_in_a_slots_ad_quotes_no_stderr(tmp_path):
    bench = Bench(tmp_path)
    bench.submit()
    failure = Failure("setup", "machine", "It failed; its stderr ends: s3cret", retry=True)
    bench.end(bench.start("one"), Outcome.FAILED, "one", failure=failure)
    bench.advance(5)
    bench.end(bench.start("two"), startd="two")
    assert [each.reason for each in bench.to_collector if isinstance(each, Blame)] == [
        "It failed; its stderr ends: ..."
    ]


@pytest.mark.parametrize("modes", [[0o644], [0o644, 0o600, 0o644]])
def test_history_files_that_were_written_whole_lose_their_secrets_before_others_can_read_them(
    tmp_path, modes
):
    record = (
        'Environment = "{0}"\nHoldReason = "Its {1}"\nA = "é\\"\n*** Offset = 0 ClusterId = 1 ProcId = 0 x\n'
    )
    files = [tmp_path / "history", tmp_path / f"history.{time.strftime('%Y%m%dT%H%M%S')}"]
    with closing(Store(str(tmp_path), 10)) as store:
        for mode in modes:
            if mode == 0o600 or len(modes) == 1:
                for file in files:
                    file.write_text(record.format("K=s3cret", "Private: s3cret\\"), "utf-8")
            with closing(HistoryFile(store, HistorySettings(str(files[0]), 1 << 20, 2, mode))) as history:
                history.bring_up_to_date()
    kept = record.format("", "Private: ...").partition("\n")[2]
    assert [(file.read_text("utf-8"), file.stat().st_mode & 0o777) for file in files] == [(kept, 0o644)] * 2

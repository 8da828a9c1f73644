import io

import pytest

from kuntur.cli.relay import Relay

LONG = b"x" * 5000


@pytest.mark.parametrize(
    ("first", "second", "is_replayed"),
    [
        (b"one\n", b"one\ntwo\n", False),
        (b"seed 1\n", b"seed 2\nresult\n", True),
        (b"one\ntwo\n", b"one\n", True),
        (LONG + b"1" + LONG, LONG + b"2" + LONG + b"more", True),
    ],
    ids=["repeated", "different", "shorter", "different in the middle"],
)
def test_a_job_that_runs_again_loses_no_output(tmp_path, capsys, first, second, is_replayed):
    path, stream = tmp_path / "out", io.TextIOWrapper(io.BytesIO())
    with path.open("w+b") as file:
        relay = Relay(file, stream, "standard output")
        for contents in (first, b"", second[:2], second):
            path.write_bytes(contents)
            relay.copy()
        relay.copy(is_last=True)
    assert stream.buffer.getvalue() == first * is_replayed + second
    assert ("started again" in capsys.readouterr().err) == is_replayed

"""What a starter saves on a stream of very short jobs never shows in what a job finds, or in its reports."""

import os
from pathlib import Path

import pytest
from starter.machine import until

from kuntur.starter.accounts import own_account
from kuntur.starter.scratch import ScratchFolders
from kuntur.wire.messages.runs import Ended, Started

MARKS = {
    "files": lambda path: (Path(path, "deep").mkdir(), Path(path, "deep", "secret").write_text("1")),
    "mode": lambda path: os.chmod(path, 0o2777),
}


@pytest.mark.parametrize("mark", MARKS)
def test_a_folder_that_is_handed_on_is_as_good_as_new(tmp_path, mark):
    folders = ScratchFolders(str(tmp_path))
    first = folders.make(own_account())
    new_mode = os.stat(first).st_mode
    MARKS[mark](first)
    folders.remove(first, hand_on=True)
    assert not os.path.exists(first)

    second = folders.make(own_account())
    assert second != first and os.listdir(second) == [] and os.stat(second).st_mode == new_mode
    folders.remove(second, hand_on=True)
    folders.close()
    assert os.listdir(tmp_path) == []


def test_each_short_job_reports_its_start_and_a_long_one_does_so_while_it_runs(machine, claim):
    for _ in range(20):
        claim.run(Cmd="/bin/true")
    assert [type(report) for report in claim.heard if isinstance(report, Started | Ended)] == [
        Started,
        Ended,
    ] * 20
    assert claim.start("sleep 300").run == claim.id
    claim.close()
    until(lambda: not machine.scratches(), "the folders to go")

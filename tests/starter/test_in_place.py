"""A job that could have transferred its files is not held for what a transfer would have mended."""

import pytest

from kuntur.jobs.codes import HoldCode


@pytest.mark.parametrize(
    ("wish", "out", "code"),
    [
        ("IF_NEEDED", "new/folder/out", None),
        ("NO", "new/folder/out", HoldCode.CANNOT_OPEN_OUTPUT),
        ("NO", "out", HoldCode.CANNOT_START),
    ],
)
def test_the_folder_of_stdout_is_made_and_the_program_needs_no_run_bit(claim, wish, out, code):
    (program := claim.work / "fit").write_text("#!/bin/sh\npwd\n")
    ended = claim.run(Cmd=str(program), Out=out, ShouldTransferFiles=wish, FileSystemDomain="here")
    assert (ended.failure and ended.failure.hold_code) == code
    assert claim.lines(out) == ([] if code else [str(claim.work)])
    assert not program.stat().st_mode & 0o111

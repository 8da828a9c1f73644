"""+tar and +zip URLs."""

import errno
import io
import os
import random
import tarfile
import zipfile

import pytest
from transfer.rig import failure, make, tree
from transfer.web_site import Site


def tar(*entries, compression=""):
    """Each entry is (name, contents) or (name, type, target)."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=f"w:{compression}") as archive:
        for name, *rest in entries:
            member = tarfile.TarInfo(name)
            member.mode = 0o4755
            if len(rest) == 1:
                member.size = len(rest[0])
                archive.addfile(member, io.BytesIO(rest[0]))
            else:
                member.type, member.linkname = rest
                archive.addfile(member)
    return packed.getvalue()


def zipped(*names):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, "inside")
    return packed.getvalue()


def unpacking(machine, kind, data):
    make(machine.work, archive=data)
    return machine.run(TransferInput=f"file+{kind}://{machine.work}/archive")


@pytest.mark.parametrize("compression", ["", "gz", "bz2", "xz"])
def test_a_tar_is_unpacked_with_its_links_and_run_bits_and_is_no_output(machine, compression):
    entries = [
        ("./", tarfile.DIRTYPE, ""),
        ("./bin/tool", b"x"),
        ("soft", tarfile.SYMTYPE, "bin/tool"),
        ("hard", tarfile.LNKTYPE, "bin/tool"),
    ]
    with Site() as site:
        site.files["/a"], site.mishaps = tar(*entries, compression=compression), ["truncate"]
        run = machine.run(TransferInput=f"{site.url.replace('http', 'http+tar')}/a").staged_in()
    assert tree(run.scratch) == ["bin/tool", "hard", "soft"]
    assert os.stat(run.scratch / "soft").st_mode & 0o4100 == 0o100
    run.files.stage_out(True)
    assert tree(machine.work) == []


def test_a_zip_is_unpacked(machine):
    assert tree(unpacking(machine, "zip", zipped("a", "deep/ñ")).staged_in().scratch) == ["a", "deep/ñ"]


ESCAPES = {
    "parent": tar(("a/../../out", b"x")),
    "absolute": tar(("/out", b"x")),
    "link": tar(("link", tarfile.SYMTYPE, "..")),
    "chain": tar(("a", tarfile.SYMTYPE, "b/.."), ("b", tarfile.SYMTYPE, ".")),
    "link-in-link": tar(("a", tarfile.SYMTYPE, ".."), ("a/out", tarfile.SYMTYPE, "x")),
    "hard-link": tar(("hard", tarfile.LNKTYPE, "../work/archive")),
    "pipe": tar(("pipe", tarfile.FIFOTYPE, "")),
    "zip": zipped("../out"),
}


@pytest.mark.parametrize("case", ESCAPES)
def test_an_entry_that_points_outside_is_refused(machine, case):
    run = unpacking(machine, "zip" if case == "zip" else "tar", ESCAPES[case])
    error = failure(run.files.stage_in)
    assert (error.hold_code, error.errno, error.blame) == (13, errno.EPERM, "job")
    assert sorted(os.listdir(machine.home)) == [run.scratch.name, "work"]
    assert not any(path.is_symlink() for path in run.scratch.iterdir())


TWO_FILES = [("a", random.Random(4).randbytes(1024)), ("b", b"b")]
DAMAGED = {
    "not-one": b"<html>" * 200,
    "cut-between-files": tar(*TWO_FILES)[:1536],
    "cut-in-a-file": tar(*TWO_FILES)[:1000],
    "bad-header": tar(*TWO_FILES).replace(b"b\0\0\0\0\0", b"c\0\0\0\0\0"),
    "bad-checksum": tar(*TWO_FILES, compression="gz")[:-8] + bytes(8),
    "zip": zipped("a")[:-5],
}


@pytest.mark.parametrize("case", DAMAGED)
def test_a_damaged_archive_is_named(machine, case):
    error = failure(unpacking(machine, "zip" if case == "zip" else "tar", DAMAGED[case]).files.stage_in)
    assert error.errno == errno.EBADMSG and "/archive" in error.cause

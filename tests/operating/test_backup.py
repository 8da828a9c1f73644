import io
import json
import os
import shutil
import sqlite3
import stat
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from operating.rig import CHECKPOINTS, Job, files_of, machine, refusal
from pool import until

from kuntur.cli.backups import snapshot
from kuntur.daemon.backup_lock import backing_up
from kuntur.transfer.worker.spool import promote_checkpoint

STORED = Path(__file__).with_name("spools") / "format-1.tar.gz"


def rights(folder):
    found = ((path.relative_to(folder), path.lstat()) for path in (folder, *folder.rglob("*")))
    return {name: (status.st_mode, status.st_uid) for name, status in found}


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    with machine(tmp_path_factory.mktemp("live")) as pool:
        yield pool


def test_a_backup_of_a_live_pool_restores_its_queue_history_priorities_keys_and_checkpoints(live, tmp_path):
    finished = Job(live)
    finished.completes()
    running, held = Job(live, CHECKPOINTS).running(), Job(live, "hold = true")
    live.run("condor_checkpoint")
    running.running(start=2)
    live.run("condor_userprio", "-setfactor", "alice@example.org", "42")
    live.run("condor_token_create", "-identity", "alice@example.org")
    path = tmp_path / "pool.tar.gz"
    assert "2 job(s) in the queue and 1 in the history" in live.out("kuntur", "backup", str(path))
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert not (live.home / "spool" / snapshot.STAGING).exists()
    assert "is running" in refusal(live, "kuntur", "restore", "--replace", str(path))

    new = machine(tmp_path)
    new.run("kuntur", "restore", str(path))
    for part in ("keys", "files"):
        assert rights(new.home / "spool" / part) == rights(live.home / "spool" / part)
    running.completes()
    running.pool = held.pool = new
    with new:
        assert new.out("condor_history", finished.id, "-af", "ExitCode") == "0"
        assert new.out("condor_q", held.id, "-af", "JobStatus") == "5"
        assert "alice@example.org" in new.out("condor_token_list", "-issued")
        factors = ("condor_userprio", "-allusers", "-af", "Name", "PriorityFactor")
        until(lambda: "alice@example.org 42" in new.run(*factors, check=False).stdout, "alice's factor")
        running.completes()
    assert running.starts() == [0, 1, 1]


def test_a_job_that_leaves_during_a_backup_keeps_its_files_until_that_ends(live):
    cluster = live.submit("executable = /bin/true\nrequirements = false\nqueue", "-spool")
    [folder] = live.home.glob(f"spool/files/*/{cluster}.0")
    with backing_up(str(live.home / "spool")):
        live.run("condor_rm", str(cluster))
        until(lambda: live.out("condor_history", str(cluster), "-af", "JobStatus"), "the job to leave")
        assert "under way" in refusal(live, "kuntur", "backup", "second.tar.gz")
        assert (folder / "input").is_dir()
    until(lambda: not folder.exists(), "its files to go")


def test_a_checkpoint_that_is_replaced_while_it_is_copied_gives_way_to_the_new_one(tmp_path, monkeypatch):
    job, link = tmp_path / "1.0", os.link
    for folder in ("checkpoint.0", "checkpoint.next.part"):
        (job / folder).mkdir(parents=True)
        for name in "abc":
            (job / folder / name).write_text(folder)

    def link_then_replace(*paths, **options):
        link(*paths, **options)
        if (job / "checkpoint.next.part").exists():
            promote_checkpoint(str(job), str(job / "checkpoint.next.part"))

    monkeypatch.setattr(os, "link", link_then_replace)
    snapshot._link_job(str(job), str(tmp_path / "copy"))
    expected = {tmp_path / "copy/checkpoint.1" / name: b"checkpoint.next.part" for name in "abc"}
    assert files_of(tmp_path / "copy") == expected


@pytest.fixture
def stopped(tmp_path):
    pool = machine(tmp_path)
    pool.run("kuntur", "restore", str(STORED))
    return pool


def test_a_stopped_pool_is_backed_up_with_odd_names_links_and_read_only_folders(stopped, tmp_path):
    [inputs, *_] = stopped.home.glob("spool/files/*/*/input")
    (inputs / "closed").mkdir()
    (inputs / os.fsdecode(b"closed/caf\xe9 \n" + b"x" * 200)).write_text("odd")
    (inputs / "link").symlink_to("/nowhere")
    os.link(next((inputs / "closed").iterdir()), inputs / "twin")
    (inputs / "closed").chmod(0o555)
    stopped.run("kuntur", "backup", str(tmp_path / "again.tar.gz"))
    new = machine(tmp_path, "new")
    new.run("kuntur", "restore", str(tmp_path / "again.tar.gz"))
    old_files, new_files = stopped.home / "spool/files", new.home / "spool/files"
    assert rights(new_files) == rights(old_files)
    assert sorted(files_of(new_files).values()) == sorted(files_of(old_files).values())


def test_nothing_is_written_over_unasked(stopped):
    spool, precious = stopped.home / "spool", stopped.write("precious", "text")
    (spool / "note").write_text("of the old pool")
    before = files_of(spool)
    assert "--replace" in refusal(stopped, "kuntur", "backup", "precious")
    assert "cannot be kept in SPOOL" in refusal(stopped, "kuntur", "backup", f"{spool}/inside")
    assert "cannot write the backup" in refusal(stopped, "kuntur", "backup", "no/such/folder")
    assert "--replace" in refusal(stopped, "kuntur", "restore", str(STORED))
    assert (precious.read_text(), files_of(spool)) == ("text", before)

    stopped.run("kuntur", "restore", "--replace", str(STORED))
    [aside] = spool.glob("replaced-*")
    assert (aside / "note").exists() and (aside / "job_queue.db").exists() and not (spool / "note").exists()


def test_a_damaged_queue_does_not_replace_a_good_backup(stopped):
    shutil.copy(STORED, stopped.work / "nightly")
    with open(stopped.home / "spool/job_queue.db", "r+b") as file:
        file.seek(4096)
        file.write(b"\xff" * 8192)
    assert "job_queue.db: cannot copy" in refusal(stopped, "kuntur", "backup", "--replace", "nightly")
    assert (stopped.work / "nightly").read_bytes() == STORED.read_bytes()


def test_what_a_killed_schedd_left_in_its_write_ahead_log_is_in_the_backup(stopped, tmp_path):
    queue = stopped.home / "spool/job_queue.db"
    shutil.copy(queue, tmp_path / "queue.db")
    with closing(sqlite3.connect(tmp_path / "queue.db", isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("DELETE FROM jobs")
        for suffix in ("", "-wal"):
            shutil.copy(tmp_path / f"queue.db{suffix}", f"{queue}{suffix}")
    assert "with 0 job(s) in the queue" in stopped.out("kuntur", "backup", "after-crash")


def packed(*members, **changes):
    """A backup with the stored one's manifest, and these (name, type, link) entries."""
    with tarfile.open(STORED) as tar:
        manifest = json.dumps(json.load(tar.extractfile("backup.json")) | changes).encode()
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as tar:
        first = tarfile.TarInfo("backup.json")
        first.size = len(manifest)
        tar.addfile(first, io.BytesIO(manifest))
        for name, kind, link in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, link
            tar.addfile(member)
    return data.getvalue()


FAULTY = {
    "empty": (lambda: b"", "not a whole backup"),
    "text": (lambda: b"queue\n" * 500, "not a whole backup"),
    "cut in half": (lambda: STORED.read_bytes()[: STORED.stat().st_size // 2], "not a whole backup"),
    "wrong checksum": (lambda: STORED.read_bytes()[:-8] + bytes(8), "not a whole backup"),
    "newer": (lambda: packed(format=99), "format 99"),
    "no spool": (packed, "holds no spool"),
    "upwards": (lambda: packed(("spool/../../out", tarfile.REGTYPE, "")), "out of place"),
    "through a link": (
        lambda: packed(("spool/up", tarfile.SYMTYPE, "../.."), ("spool/up/out", tarfile.REGTYPE, "")),
        "out of place",
    ),
    "a pipe": (lambda: packed(("spool/pipe", tarfile.FIFOTYPE, "")), "neither a file"),
}


@pytest.fixture(scope="module")
def untouched(tmp_path_factory):
    pool = machine(tmp_path_factory.mktemp("untouched"))
    pool.run("kuntur", "restore", str(STORED))
    return pool


@pytest.mark.parametrize("fault", FAULTY)
def test_a_faulty_backup_is_refused_and_changes_nothing(untouched, tmp_path, fault):
    contents, words = FAULTY[fault]
    (tmp_path / "faulty").write_bytes(contents())
    before = files_of(untouched.home)
    assert words in refusal(untouched, "kuntur", "restore", "--replace", str(tmp_path / "faulty"))
    assert files_of(untouched.home) == before


def test_no_master_takes_a_spool_whose_restore_was_cut_short(stopped):
    (stopped.home / "spool/restoring").mkdir()
    assert "restore into this spool has not finished" in refusal(stopped, "condor_master", "-f")
    stopped.run("kuntur", "restore", "--replace", str(STORED))
    assert not (stopped.home / "spool/restoring").exists()

"""Names that lead elsewhere, and users who must be kept apart."""

import errno
import getpass
import os
import pwd
import shutil
import signal
import stat
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from transfer.rig import Machine, failure, make, tree, until

from kuntur.errors import KunturError
from kuntur.transfer import outbound
from kuntur.transfer.listing import Found

needs_root = pytest.mark.skipif(os.getuid() != 0, reason="only root can be another user")


@pytest.mark.parametrize(
    ("name", "listed"),
    [("../up", None), ("/abs", None), ("sub/file", None), ("other", "wanted"), ("wanted/../../up", "wanted")],
)
def test_the_access_point_refuses_a_name_that_the_job_did_not_ask_for(machine, name, listed):
    run = machine.run(**({"TransferOutput": listed} if listed else {}))
    error = failure(
        outbound.deliver, run.files._session, "output", [Found("", name, stat.S_IFREG | 0o644, 0)]
    )
    assert error.errno == errno.EPERM and "refused" in error.cause
    assert tree(machine.home) == []


@pytest.mark.parametrize("inner", ["../secret", "link/secret"])
def test_the_access_point_serves_only_listed_inputs(machine, inner):
    make(machine.work, "secret", "listed/a")
    (machine.work / "listed/link").symlink_to("..")
    session = machine.run(TransferInput="listed").files._session
    assert failure(session.ask("file", {"source": "input", "place": [0, inner]}).record).errno == errno.EPERM


def test_a_wrong_ticket_reaches_nothing(machine):
    stale = machine.run(TransferInput="a")
    stale.again()
    with pytest.raises(KunturError, match="no longer counts on this run"):
        stale.files._session.ask("list", {"source": "input"})


@pytest.mark.parametrize("listed", ["../work/a", "/etc/hostname", "x/../../work"])
def test_an_output_outside_the_scratch_folder_is_refused(machine, listed):
    make(machine.work, "a")
    error = failure(machine.run(TransferOutput=listed).files.stage_out, True)
    assert (error.hold_code, error.errno, tree(machine.work)) == (12, errno.EPERM, ["a"])


def test_a_preserved_input_path_cannot_lead_out_of_the_scratch_folder(machine):
    make(machine.home, "a")
    error = failure(machine.run(TransferInput="../a", PreserveRelativePaths=True).files.stage_in)
    assert (error.hold_code, error.errno) == (13, errno.EPERM)


def test_a_log_is_appended_to_and_its_errors_keep_their_errno(access, tmp_path):
    def append(path):
        return access.endpoint.call("edit", owner=getpass.getuser(), path=str(path), text="event\n...\n")

    assert [append(tmp_path / "log"), append(tmp_path / "log")] == [10, 20]
    assert append(tmp_path / "absent/log") == {"errno": errno.ENOENT}


@pytest.fixture
def public(access):
    """A machine in a folder that every user can enter."""
    home = Path(tempfile.mkdtemp())
    home.chmod(0o755)
    made = Machine(access, home)
    made.work.chmod(0o777)
    yield made
    made.transfers.close()
    shutil.rmtree(home)


@contextmanager
def as_user(name, run):
    account = pwd.getpwnam(name)
    os.chown(run.scratch, account.pw_uid, account.pw_gid)
    os.setegid(account.pw_gid)
    os.seteuid(account.pw_uid)
    try:
        yield run.files
    finally:
        os.seteuid(0)
        os.setegid(0)


@needs_root
def test_a_root_schedd_reads_and_writes_only_what_the_owner_could(public):
    make(public.work, "private", "closed/old", big=bytes(1 << 20))
    (public.work / "private").chmod(0o600)
    assert failure(public.run(Owner="nobody", TransferInput="private").files.stage_in).errno == errno.EACCES
    run = public.run(Owner="nobody", TransferInput="big", Out="o", TransferOutputRemaps="new = closed/old")
    with as_user("nobody", run) as files:
        files.stage_in()
        make(run.scratch, "new")
        assert failure(files.stage_out, True).errno == errno.EACCES
    assert ((public.work / "o").owner(), (run.scratch / "big").owner()) == ("nobody", "nobody")
    assert (public.work / "closed/old").read_text() == "closed/old"
    assert (public.cache.owner(), stat.S_IMODE(public.cache.stat().st_mode)) == ("root", 0o700)


@needs_root
def test_urls_and_plugins_have_only_the_jobs_ids(public):
    make(public.work, "private")
    (public.work / "private").chmod(0o600)
    run = public.run(Owner="nobody", TransferInput=f"file://{public.work}/private")
    with as_user("nobody", run) as files:
        assert failure(files.stage_in).errno == errno.EACCES
    make(public.work, plugin="#!/bin/sh\ngrep Uid /proc/self/status; exit 1")
    run = public.run(Owner="nobody", TransferInput="x://a", TransferPlugins="x=plugin")
    with as_user("nobody", run) as files:
        assert failure(files.stage_in).cause.endswith(" ".join([str(pwd.getpwnam("nobody").pw_uid)] * 4))


@needs_root
def test_one_users_hung_worker_stalls_nobody_else(access, public):
    make(public.work, "a")
    public.run(Owner="nobody", TransferInput="a").staged_in()
    (hung,) = [each for each in psutil.Process(access.process.pid).children() if each.username() == "nobody"]
    hung.send_signal(signal.SIGSTOP)
    until(lambda: hung.status() == psutil.STATUS_STOPPED)
    other, served = Machine(access, public.home), []

    def meanwhile():
        if not served:
            served.extend(tree(other.run(Owner="daemon", TransferInput="a").staged_in().scratch))
            hung.send_signal(signal.SIGCONT)

    public.attend = meanwhile
    assert tree(public.run(Owner="nobody", TransferInput="a").staged_in().scratch) == served == ["a"]
    other.transfers.close()


@needs_root
def test_an_owner_without_an_account_holds_the_job(machine):
    error = failure(machine.run(Owner="no-such-user", TransferInput="a").files.stage_in)
    assert error.hold_code == 23 and "no-such-user" in error.cause

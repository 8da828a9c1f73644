"""Isolating each job of a claim, by the means that the startd has found to work on this machine."""

from __future__ import annotations

import errno
import os
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress

from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.jobs.codes import HoldCode
from kuntur.starter.accounts import Account
from kuntur.starter.isolation import landlock, namespaces, slot_uids
from kuntur.starter.isolation.libc import call, forbid_new_privileges
from kuntur.starter.isolation.namespaces import Namespaces, View, open_path
from kuntur.starter.isolation.places import SHARED_MEMORY, folder_around, read_places
from kuntur.starter.messages import Isolation
from kuntur.starter.run import Failed, Run
from kuntur.transfer import uses_transfer
from kuntur.wire.confined import mark_as_confined

OWN_FOLDER = "_condor_private"  # in the scratch folder, so that it counts towards the job's disk

_PR_SET_DUMPABLE = 4
_WRITABLE_UNDER_LANDLOCK = ("/dev", "/proc", "/sys")
_WRITTEN = ("Out", "Err", "SetupOut", "SetupErr", "CleanupOut", "CleanupErr")


class Isolator:
    def __init__(self, config: Config, renew_chirp: Callable[[], None]) -> None:
        self._places = read_places(config)
        self._uids = slot_uids.uid_range(config)
        self._renew_chirp = renew_chirp
        self._is_confined = False
        self._uid: slot_uids.SlotUid | None = None
        self._namespaces: Namespaces | None = None

    def slot_account(self, run: Run) -> Account:
        try:
            self._uid = slot_uids.SlotUid(self._uids)
        except KunturError as error:
            raise Failed(
                "machine", f"{error.cause} {error.remedy}", HoldCode.UNKNOWN_USER, retry=True
            ) from None
        slot = run.slot.get_str("Name", "slot").partition("@")[0]
        return Account(self._uid.number, self._uid.number, [], "", foreign=True, name=f"kuntur-{slot}")

    def enter(self, run: Run) -> None:
        """Once the scratch folder is there. A job that cannot be isolated as promised does not run."""
        try:
            if self._uid or os.getuid() != 0:
                run.account = run.account._replace(home=self._make_folder(run, "home"))
            if run.launch.isolation is Isolation.NAMESPACES:
                self._enter_namespaces(run)
            elif run.launch.isolation is Isolation.LANDLOCK:
                self._enter_landlock(run)
        except OSError as error:
            reason = f"cannot isolate the job: {error.filename}: {error.strerror}"
            raise Failed("machine", reason, HoldCode.CANNOT_START, error.errno or 0, retry=True) from None

    def leave(self) -> None:
        """After the job's last process, and before its scratch folder goes."""
        inside, uid, self._namespaces, self._uid = self._namespaces, self._uid, None, None
        if inside:
            inside.close()
        if uid:
            if not inside:
                slot_uids.sweep(uid.number, self._places.private)
            uid.release()

    def _make_folder(self, run: Run, name: str) -> str:
        path = f"{run.scratch}/{OWN_FOLDER}/{name}"
        with run.account:
            os.makedirs(path, 0o700)
        return path

    def _enter_namespaces(self, run: Run) -> None:
        places, account = self._places, run.account
        in_place = self._paths_in_place(run)
        if os.getuid() != 0 and not self._is_confined:
            namespaces.enter_user_namespace()
            self._is_confined = True
            self._confine(run, None)
        # Output that is meant for the host's /tmp must not vanish with the job.
        private = {folder: "" for folder in places.private if folder not in in_place}
        for number, folder in enumerate(private):
            if folder == os.path.realpath(SHARED_MEMORY):
                run.usage.own_tmpfs = folder
            else:
                private[folder] = self._make_folder(run, f"{number}-{os.path.basename(folder)}")
                with account:
                    os.chmod(private[folder], 0o1777)
        files = slot_uids.account_files(account.name, account.uid, account.home) if self._uid else {}
        shown = list(places.shown)
        if run.short_scratch != run.scratch:
            shown.append(os.path.dirname(os.path.dirname(run.short_scratch)))
        self._namespaces = Namespaces()
        with ExitStack() as opened:
            readable, writable = {}, {}
            for path in shown:
                with suppress(FileNotFoundError):
                    readable[path] = open_path(path, opened)
            for path in {run.scratch, os.path.realpath(run.scratch)}:
                writable[path] = open_path(path, opened)
            for path in in_place - set(places.private):
                with suppress(OSError), account:  # what the job could not reach, it still cannot
                    writable[path] = open_path(path, opened)
            namespaces.mount_view(View(account, private, places.hidden, readable, writable, files), opened)

    def _enter_landlock(self, run: Run) -> None:
        places = self._places
        in_place = self._paths_in_place(run)
        hidden = [*places.hidden, *places.private, "/dev/pts"]
        rules = {
            path: bool(folder_around(path, _WRITABLE_UNDER_LANDLOCK)) for path in landlock.all_but(hidden)
        }
        rules |= dict.fromkeys(places.shown, False)
        # Python's multiprocessing cannot do without shared memory, and Landlock cannot make it private.
        rules |= dict.fromkeys([*map(os.path.realpath, (run.scratch, SHARED_MEMORY)), *in_place], True)
        self._confine(run, rules)

    def _confine(self, run: Run, rules: dict[str, bool] | None) -> None:
        """The job has the starter's uid. It may neither look into it nor pass for the pool's owner."""
        call("prctl", _PR_SET_DUMPABLE, 0, 0, 0, 0)
        forbid_new_privileges()
        mark_as_confined()
        # A schedd with no key is reached through its abstract socket only.
        landlock.restrict(rules, abstract_sockets=bool(run.launch.schedd_fingerprint))
        self._renew_chirp()

    def _paths_in_place(self, run: Run) -> set[str]:
        """What a job that transfers no files needs of the folders that are otherwise private."""
        if uses_transfer(run.job, run.slot):
            return set()
        job, places = run.job, self._places
        folder = job.get_str("RemoteIwd", "") or job.get_str("Iwd", run.scratch)
        named = {name: os.path.join(folder, job.get_str(name, "") or os.devnull) for name in ("Cmd", "In")}
        written = [os.path.join(folder, job.get_str(name, "") or os.devnull) for name in _WRITTEN]
        needed = set()
        for path in map(os.path.realpath, [folder, *named.values(), *map(os.path.dirname, written)]):
            if folder_around(path, places.shown):
                continue
            private = folder_around(path, places.private)
            if folder_around(path, places.hidden) or (private and _may_be_the_owners(path, private)):
                reason = (
                    f"the job needs {path}, which this machine hides from other people's jobs. Submit with "
                    "should_transfer_files = YES, or have the machine's owner set STARTER_HIDE_HOME = false."
                )
                raise Failed("machine", reason, HoldCode.NO_INITIAL_FOLDER, errno.EACCES, retry=True)
            if private:
                needed.add(path)
        return needed


def _may_be_the_owners(path: str, private: str) -> bool:
    """Without root, only a folder that another user made there can be shown."""
    if os.getuid() == 0:
        return False
    try:
        top = os.lstat(f"{private}/{path[len(private) + 1 :].partition('/')[0]}")
    except OSError:
        return True
    return path == private or top.st_uid == os.getuid()


def in_own_thread(work: Callable[[], None]) -> None:
    """Landlock binds a thread for good, so the starter does each such run in a new one."""
    errors: list[BaseException] = []

    def guarded() -> None:
        try:
            work()
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=guarded)
    thread.start()
    thread.join()
    if errors:
        raise errors[0]

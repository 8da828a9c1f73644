"""An access point, a submit folder and scratch folders, with the test in the starter's place."""

import getpass
import itertools
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from kuntur.classad import ClassAd
from kuntur.client.connection import Endpoint
from kuntur.config import Config
from kuntur.transfer import TransferError, Transfers

_numbers = itertools.count(1)


class AccessPoint:
    def __init__(self, home, knobs=""):
        self.home = home
        for folder in ("spool", "queue", "lock", "run"):
            (home / folder).mkdir()
        self.knobs = f"LOCAL_DIR = {home}\nLOCK = {home}/lock\nRUN = {home}/run\n"
        self.knobs += f"URL_TRANSFER_BACKOFF = 0.01\n{knobs}\n"
        (home / "config").write_text(self.knobs)
        self.config = Config.from_text(self.knobs)
        self.endpoint = Endpoint(self.config, "SCHEDD")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        command = [sys.executable, Path(__file__).with_name("access_point.py"), self.home]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdout.readline() == b"ready\n"

    def stop(self):
        self.process.communicate(timeout=20)

    def spool_of(self, run):
        return self.home / "spool/files" / run.ad.get_str("Owner", "") / run.name


class Run:
    """One attempt at a job."""

    def __init__(self, machine, name, ad):
        self.machine, self.name, self.ad = machine, name, ad
        self.queued = machine.access.home / "queue" / name
        self.queued.write_text(json.dumps(ad.texts()))
        self.ticket = f"{name}#{next(_numbers)}"
        self.queued.with_name(f"{name}.ticket").write_text(self.ticket)
        self.scratch = machine.home / f"scratch{next(_numbers)}"
        self.scratch.mkdir()
        self.files = machine.transfers.sandbox(ad, str(self.scratch), machine.endpoint, self.ticket)

    def recorded(self):
        return ClassAd(json.loads(self.queued.read_text()))

    def again(self):
        """The next attempt, which makes this one stale."""
        return Run(self.machine, self.name, self.recorded())

    def end(self):
        self.queued.with_name(f"{self.name}.ticket").unlink()

    def staged_in(self):
        self.files.stage_in()
        return self


class Machine:
    def __init__(self, access, home, knobs="", endpoint=None):
        self.access, self.home = access, home
        self.endpoint = endpoint or access.endpoint
        self.work, self.cache = home / "work", home / "cache"
        self.work.mkdir(exist_ok=True)
        self.attend = lambda: None
        self.config = Config.from_text(access.knobs + knobs)
        self.transfers = Transfers(self.config, str(self.cache), None, lambda: self.attend())

    def run(self, **attributes):
        cluster, ad = next(_numbers), ClassAd()
        usual = {"Owner": getpass.getuser(), "Iwd": str(self.work), "ClusterId": cluster, "ProcId": 0}
        for name, value in (usual | attributes).items():
            ad.set(name, value)
        return Run(self, f"{cluster}.0", ad)


def make(folder, *names, **contents):
    """Files that hold their own names, and others that hold what is given."""
    for name, data in ({name: name for name in names} | contents).items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data if isinstance(data, bytes) else os.fsencode(data))


def tree(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir())


def until(check, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def failure(action, *arguments):
    with pytest.raises(TransferError) as caught:
        action(*arguments)
    return caught.value


class Aborted(BaseException):
    pass

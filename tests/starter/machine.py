"""Real starters, driven as a startd would, with no daemon around them."""

import asyncio
import itertools
import queue
import threading
import time
from pathlib import Path

from kuntur.classad import ClassAd, Expr, unparse
from kuntur.config import Config
from kuntur.daemon.starters import Starters
from kuntur.jobs.words import join_arguments
from kuntur.starter.messages import Evict, Isolation, Launch
from kuntur.wire.messages.runs import Activate, Cause, Ended, RunId, Started

PATIENCE = 60
SLOT = {"Name": "slot1_3@here", "Cpus": 2, "Memory": 1024, "Disk": 1 << 20, "FileSystemDomain": "here"}
EXITED = object()


def texts(values):
    return {name: value.text if isinstance(value, Expr) else unparse(value) for name, value in values.items()}


def until(check, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := check()):
        assert time.monotonic() < deadline, f"still waiting for {what}"
        time.sleep(0.01)
    return result


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return None


def alive(pid):
    return state_of(pid) not in (None, "Z")


class Machine:
    def __init__(self, home, knobs=""):
        self.home, self.execute = home, home / "execute"
        (home / "log").mkdir(parents=True, exist_ok=True)
        config = Config.from_text(
            f"LOCAL_DIR = {home}\nSINGULARITY =\nUSE_CGROUPS = false\n{knobs}\n", "STARTD"
        )
        self.starters = Starters(config, str(self.execute))
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)

    def __enter__(self):
        self.thread.start()
        self.finish(self.starters.start())
        return self

    def __exit__(self, *_):
        self.finish(self.starters.close())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()

    def finish(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result(PATIENCE)

    def call(self, function, *arguments):
        async def call():
            return function(*arguments)

        return self.finish(call())

    def scratches(self):
        return sorted(self.execute.glob("dir_*"))


class Claim:
    """One starter, whose jobs work in the folder `work` on a shared file system."""

    def __init__(self, machine, work, cpus=0, **slot):
        self.machine, self.work, self.slot = machine, work, texts(SLOT | slot)
        self.inbox = queue.Queue()
        self.heard = []
        self.isolation = Isolation.NONE
        self.fingerprint = ""
        self.procs = itertools.count()
        self.starter = machine.call(
            machine.starters.spawn, self.inbox.put, lambda: self.inbox.put(EXITED), cpus
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.machine.call(self.starter.close)
        self.exits()

    def exits(self):
        while EXITED not in self.heard:
            self.heard.append(self.inbox.get(timeout=PATIENCE))

    def send(self, message):
        self.machine.call(self.starter.send, message)

    def script(self, name, body):
        path = self.work / name
        path.write_text(body if body.startswith("#!") else f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return str(path)

    def launch(self, body=None, arguments=(), account=None, deadline=float("inf"), **attributes):
        self.id = RunId(7, next(self.procs), 1)
        cluster = {"ClusterId": 7, "JobUniverse": 5, "Iwd": str(self.work), "ShouldTransferFiles": "NO"}
        cluster |= {
            "In": "/dev/null",
            "Out": "job.out",
            "Err": "job.err",
            "Arguments": join_arguments(arguments),
        }
        if body is not None:
            cluster["Cmd"] = self.script("job.sh", body)
        job = Activate(
            "claim", self.id, texts(cluster), texts({"ProcId": self.id.proc} | attributes), "ticket", 60
        )
        self.send(
            Launch(
                job,
                None if self.id.proc else self.slot,
                "",
                self.fingerprint,
                account,
                deadline,
                self.isolation,
            )
        )

    def start(self, *arguments, **attributes):
        self.launch(*arguments, **attributes)
        return self.next(Started)

    def run(self, *arguments, **attributes):
        self.launch(*arguments, **attributes)
        return self.next(Ended)

    def next(self, kind):
        while not isinstance(message := self.inbox.get(timeout=PATIENCE), kind):
            self.heard.append(message)
            assert message is not EXITED and not isinstance(message, Ended), f"no {kind.__name__}: {message}"
        self.heard.append(message)
        return message

    def evict(self, cause=Cause.VACATE, grace=PATIENCE * 2, reason=""):
        self.send(Evict("claim", self.id, cause, grace, reason))

    def lines(self, name="job.out"):
        path = self.work / name
        return path.read_text().splitlines() if path.exists() else []

    def written(self, name, count=1):
        return until(lambda: len(lines := self.lines(name)) >= count and lines, f"{count} lines in {name}")


def value(report, name):
    return ClassAd(report.attributes).evaluate(name)

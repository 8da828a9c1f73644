"""An exception in a core ends its daemon before half a change is committed, wherever it is raised."""

import subprocess
import sys
from contextlib import closing, suppress

import pytest
from pool import Pool, until
from schedd.bench import Bench

from kuntur.client.connection import Endpoint
from kuntur.config import load_config
from kuntur.errors import KunturError
from kuntur.jobs.codes import Status

# `half` holds the first job, asks for a commit, and fails before the second.
SCHEDD = """
import asyncio, os, sys
from kuntur.daemon import base, clock, tasks
from kuntur.schedd.shell import Schedd
from kuntur.wire.dialer import Dialer
from kuntur.wire.messages.base import Request
from kuntur.wire.messages.claims import Resume, ToStartd

class Planted(Schedd):
    def half(self, *_):
        self._core._lifecycle.hold(next(self._core.jobs()), "half", 1, 0, clock.now())
        self._wake()
        raise {error}("planted")

    async def half_later(self):
        self.half()

    def link(self):
        def accept(link):
            link.send(Resume("one", "first", 0.0, []))
            return self
        self._core.on_startd_message = self.half
        self.dialer = Dialer(self.config, self.server.address, "claims", ToStartd, accept)

    on_message = on_close = lambda *_: None

    async def start(self):
        await super().start()
        self.server.operation("{operation}", Request, lambda *_: {plant} and {{}})

sys.exit(base.run(Planted))
"""
PLANTS = {
    "an operation": ("reschedule", "self.half()", "KeyError"),
    "a link": ("ping", "self.link()", "ValueError"),
    "a timer": ("ping", "self._loop.call_later(0, self.half)", "OSError"),
    "a task": ("ping", "tasks.in_background(self.half_later())", "KeyError"),
}


@pytest.mark.parametrize("where", PLANTS)
def test_the_schedd_ends_and_its_store_has_none_of_the_change(tmp_path, where):
    pool = Pool(tmp_path, daemons="MASTER SCHEDD")
    with closing((bench := Bench(tmp_path / "spool")).store):
        bench.submit([{}, {}], UserLog='""')
    operation, plant, error = PLANTS[where]
    program = SCHEDD.format(operation=operation, plant=plant, error=error)
    log = tmp_path / "log/SchedLog"

    with subprocess.Popen([sys.executable, "-c", program], env=pool.env) as schedd:
        try:
            until(lambda: log.exists() and " is up " in log.read_text(), "the schedd", every=0.02)
            with suppress(KunturError):
                Endpoint(load_config(environ=pool.env), "SCHEDD").call(operation)
            assert schedd.wait(60) == 1
        finally:
            schedd.kill()

    assert "internal error" in log.read_text() and f"{error}: " in log.read_text()
    with closing((bench := Bench(tmp_path / "spool")).store):
        assert [job.status for job in bench.core.jobs()] == [Status.IDLE] * 2

"""A real FileService in a process of its own, over a queue that the tests write as files."""

import asyncio
import json
import os
import sys
from pathlib import Path

import uvloop

from kuntur.classad import ClassAd
from kuntur.config import Config
from kuntur.schedd.files import FileService
from kuntur.wire.messages.base import Request
from kuntur.wire.messages.runs import RunId
from kuntur.wire.server import Server


class FolderQueue:
    """CLUSTER.PROC holds a job's ad, and CLUSTER.PROC.ticket the ticket of its current run."""

    def __init__(self, folder):
        self.folder = folder

    def running_job(self, ticket):
        name = ticket.partition("#")[0]
        current = self.folder / f"{name}.ticket"
        if not current.exists() or current.read_text() != ticket:
            return None
        cluster, proc = map(int, name.split("."))
        return RunId(cluster, proc, 1), self.job(cluster, proc)

    def job(self, cluster, proc):
        path = self.folder / f"{cluster}.{proc}"
        return ClassAd(json.loads(path.read_text())) if path.exists() else None

    def may_change(self, caller, ad):
        return caller.user == ad.get_str("Owner", "")

    async def record(self, cluster, proc, changes):
        (self.folder / f"{cluster}.{proc}").write_text(json.dumps(self.job(cluster, proc).texts() | changes))

    async def input_spooled(self, cluster, proc, changes):
        await self.record(cluster, proc, changes | {"JobStatus": "1", "HoldReasonCode": "undefined"})


class Log(Request, frozen=True):
    owner: str
    path: str
    text: str


async def serve(home):
    config = Config.from_text((home / "config").read_text(), "SCHEDD")
    server = Server(config)
    files = FileService(config, server, FolderQueue(home / "queue"))

    async def append_log(caller, request):
        try:
            return await files.append_log(request.owner, request.path, [request.text], None)
        except OSError as error:
            return {"errno": error.errno}

    server.operation("edit", Log, append_log)
    await files.start()
    await server.serve()
    print("ready", flush=True)
    await asyncio.to_thread(os.read, 0, 1)
    await files.close()
    await server.close()


if __name__ == "__main__":
    uvloop.run(serve(Path(sys.argv[1])))

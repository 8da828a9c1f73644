"""A personal pool with `kuntur web` in front of it."""

import json
import re
import urllib.error
import urllib.request
from contextlib import contextmanager

from personal.user import User
from pool import until

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"
STEP = """#!/bin/sh
echo "step $1"; echo "complaint $1" >&2
case $1 in wait) exec sleep 600;; fail) exit 3;; esac
"""
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url, body=None, headers=None):
    """The status, the headers and the bytes."""
    try:
        reply = _direct.open(urllib.request.Request(url, body, headers or {}), timeout=120)
    except urllib.error.HTTPError as refusal:
        reply = refusal
    with reply:
        return reply.status, reply.headers, reply.read()


@contextmanager
def serving(user, *command):
    """Gives the address that the command prints."""
    with user.start(*command) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()
        assert (process.wait(60), process.stderr.read()) == (0, "")


class Site:
    def __init__(self, user, address):
        self.user, self.address = user, address
        self.base, self.token = address.split("#token=")

    def call(self, route, body=None, **headers):
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {self.token}"} | headers
        status, _, content = fetch(f"{self.base}api/v1/{route}", data, headers)
        return status, json.loads(content)

    def get(self, route, body=None):
        status, reply = self.call(route, body)
        assert status == 200, reply
        return reply

    def submit(self, description):
        files = "output = $(Cluster).$(Process).out\nerror = $(Cluster).$(Process).err\nlog = $(Cluster).log"
        self.user.write("job.sub", f"executable = step.sh\n{files}\n{description}\n")
        return int(self.user.out("condor_submit", "-terse", "job.sub").partition(".")[0])

    def submit_dag(self, name, lines):
        self.user.write("node.sub", "executable = step.sh\narguments = $(does)\nqueue\n")
        self.user.write(name, "\n".join(lines))
        return int(re.search(r"cluster (\d+)", self.user.out("condor_submit_dag", name))[1])

    def until_batch(self, number, **counts):
        def reached():
            batch = self.get(f"batches/{number}")
            return {state: many for state, many in batch["counts"].items() if many} == counts and batch

        return until(reached, f"batch {number} to have {counts}", timeout=120)

    def finished(self, description):
        cluster = self.submit(description)
        until(lambda: not self.get(f"batches/{cluster}")["queued"], f"cluster {cluster} to end")
        return cluster


@contextmanager
def site_in(folder, **knobs):
    user = User(folder)
    user.env |= {"_CONDOR_NUM_CPUS": "4", "_CONDOR_MEMORY": "2048"}
    user.env |= {f"_CONDOR_{name}": value for name, value in knobs.items()}
    user.write("step.sh", STEP)
    try:
        user.out("kuntur", "up")
        with serving(user, "kuntur", "web", "--listen", "0") as address:
            yield Site(user, address)
    finally:
        user.run("kuntur", "down", "--fast")

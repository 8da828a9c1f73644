"""A few empty jobs, run in the template before it forks anything.

Python rewrites code and fills caches as it first runs them. Done here, that happens in pages that all
starters share, and not again in each one's own.
"""

from __future__ import annotations

import os
import socket

import msgspec

from kuntur.config import Config
from kuntur.starter.channel import frame
from kuntur.starter.claim import Claim
from kuntur.starter.containment import Sampling
from kuntur.starter.messages import Launch
from kuntur.starter.settings import read_settings
from kuntur.starter.steps import perform
from kuntur.starter.watch import Watch
from kuntur.wire.messages.runs import Activate, RunId

_ROUNDS = 10  # the interpreter specializes a function at its eighth call
_CLUSTER = {"Cmd": '"/bin/true"', "ShouldTransferFiles": '"NO"', "CoreSize": "max({0, -1})"}


def rehearse(execute: str) -> None:
    settings = read_settings(Config("STARTER").overlay({"LOCAL_DIR": execute}))
    settings = msgspec.structs.replace(settings, log=os.devnull, niceness="")
    launch = Launch(Activate("", RunId(0, 0, 0), _CLUSTER, {"ProcId": "0"}, "", 0), {"Cpus": "1"})
    for _ in range(_ROUNDS):
        daemon, starter = socket.socketpair()
        with daemon, starter:
            daemon.sendall(frame(settings) + frame(launch))
            watch = Watch(starter.fileno(), Sampling())
            claim = Claim(watch.receive_settings() or settings, execute, watch)
            watch.run = claim.begin(watch.receive_launch() or launch)
            watch.send(perform(watch.run, claim))
            claim.close()
            watch.close()

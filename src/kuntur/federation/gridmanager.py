"""python -m kuntur.federation.gridmanager OWNER FOLDER RESOURCE, with the schedd's socket as stdin.

It carries out the schedd's orders for one user at one resource, as that user, and ends with that socket.
"""

from __future__ import annotations

import logging
import os
import pwd
import queue
import signal
import sys
import threading
from contextlib import suppress
from typing import BinaryIO

import msgspec
from setproctitle import setproctitle

from kuntur.classad import ClassAd
from kuntur.daemon.logs import Logs
from kuntur.daemon.reconfig import read_config
from kuntur.errors import KunturError
from kuntur.federation.backends import open_backend
from kuntur.federation.backends.interface import Backend, OutOfReach, Unavailable
from kuntur.jobs.codes import Status
from kuntur.jobs.umask import JobUmask
from kuntur.transfer.worker.account import become
from kuntur.wire.messages.grid import GridOrder, GridReport, Sighting
from kuntur.wire.trust import abroad, wallet

TIDY_SECONDS = 3

log = logging.getLogger("kuntur.gridmanager")


def carry_out(backend: Backend, order: GridOrder) -> GridReport:
    try:
        if order.action == "poll":
            return GridReport(sightings=backend.poll(order.jobs))
        if order.action == "submit":
            return GridReport(remote_id=backend.submit(order.jobs[0]))
        with JobUmask(ClassAd(order.jobs[0].ad)):
            if order.action == "cancel":
                return GridReport(is_gone=backend.cancel(order.jobs[0]))
            backend.collect(order.jobs[0])
        return GridReport()
    except OutOfReach as error:
        return GridReport(obstacle=_one_line(error))
    except KunturError as error:
        if isinstance(error, Unavailable) or order.action in ("poll", "cancel"):
            return GridReport(unavailable=_one_line(error))
        return GridReport(refusal=_refusal(error))


def main(owner: str, folder: str, resource: str) -> None:
    os.environ["SPT_NOENV"] = "1"
    setproctitle(f"condor_gridmanager {owner}")
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # meant for the daemons on the same terminal
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that half-written files are discarded
    # Programs that a back end runs must not inherit the schedd's socket.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(0), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    orders: queue.SimpleQueue[GridOrder] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, orders), daemon=True).start()
    backend: Backend | KunturError
    try:
        backend = _prepare(owner, folder, resource)
    except KunturError as error:
        backend = error
    while True:
        order = orders.get()
        report = _refuse(backend, order) if isinstance(backend, KunturError) else carry_out(backend, order)
        if order.action != "poll" and not (report.unavailable or report.obstacle):
            outcome = report.refusal.reason if report.refusal else report.remote_id or "done"
            log.info("%s at %s: %s %s: %r", owner, resource, order.action, order.jobs[0].key, outcome)
        data = msgspec.msgpack.encode(report)
        with suppress(OSError):
            outgoing.write(len(data).to_bytes(4, "big") + data)
            outgoing.flush()


def _prepare(owner: str, folder: str, resource: str) -> Backend:
    config = abroad.for_forwarding(read_config("GRIDMANAGER"))
    Logs(config, False).install()
    sys.excepthook = lambda *fault: log.critical("internal error", exc_info=fault)
    tokens = wallet.system_folder(config)
    wallet.hold(tokens, wallet.usable_tokens(tokens))
    with suppress(KeyError):
        if os.getuid() == 0 and (account := pwd.getpwnam(owner)).pw_uid:
            os.environ.update(HOME=account.pw_dir, USER=owner, LOGNAME=owner)
            config = config.overlay({"SEC_TOKEN_DIRECTORY": ""})
            config.environ = os.environ
    backend = open_backend(config, resource)
    become(owner, folder)
    return backend


def _refuse(error: KunturError, order: GridOrder) -> GridReport:
    """Jobs that are there already are not given up, since the fault may be mended."""
    if order.jobs or isinstance(error, Unavailable):
        return GridReport(unavailable=_one_line(error))
    return GridReport(refusal=_refusal(error))


def _refusal(error: KunturError) -> Sighting:
    codes = int(getattr(error, "hold_code", 0)), int(getattr(error, "errno", 0))
    return Sighting(Status.HELD, {}, _one_line(error), *codes)


def _one_line(error: KunturError) -> str:
    return str(error).replace("\n", ". ").encode(errors="replace").decode()


def _listen(incoming: BinaryIO, orders: queue.SimpleQueue[GridOrder]) -> None:
    with suppress(OSError, msgspec.DecodeError):
        while size := int.from_bytes(incoming.read(4), "big"):
            orders.put(msgspec.msgpack.decode(incoming.read(size), type=GridOrder))
    signal.alarm(TIDY_SECONDS)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


if __name__ == "__main__":
    main(*sys.argv[1:])

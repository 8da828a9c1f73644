"""python -m kuntur.transfer.worker OWNER FOLDER, with the schedd's socket as stdin.

Each descriptor that arrives there is a channel, and gets a thread. The worker ends with that socket.
"""

from __future__ import annotations

import errno
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from setproctitle import setproctitle

from kuntur.eventlog import append_events
from kuntur.transfer.errors import Broken, Damaged, Record, TransferError, file_error
from kuntur.transfer.worker import receiving, sending, spool
from kuntur.transfer.worker.account import become
from kuntur.transfer.worker.channel import Channel, Exchange

TIDY_SECONDS = 3
MAX_THREADS = 2048  # those stuck in a hung file system stay after the schedd has given up on them

Handler = Callable[[Exchange], Record]


def main(owner: str, folder: str) -> None:
    setproctitle(f"condor_files {owner}")
    for number in (signal.SIGINT, signal.SIGHUP):  # meant for the daemons on the same terminal
        signal.signal(number, signal.SIG_IGN)
    receiver = receiving.Receiver()
    handlers: dict[str, Handler] = {
        "list": sending.send_list,
        "digest": sending.send_digest,
        "file": sending.send_file,
        "retrieve": sending.send_spooled_output,
        "output": receiver.output,
        "checkpoint": receiver.checkpoint,
        "spool": receiver.spool_input,
        "progress": receiver.progress,
        "discard": receiver.discard,
        "stream": receiving.append_stream,
        "log": _append_log,
        "forget": _forget,
    }
    try:
        become(owner, folder)
    except TransferError as error:
        handlers = dict.fromkeys(handlers, _refuser(error))
    default_umask = os.umask(0)  # threads share it, so each order applies its own job's
    control = socket.socket(fileno=0)
    with suppress(OSError):
        while descriptors := socket.recv_fds(control, 1, 1)[1]:
            channel = Channel(socket.socket(fileno=descriptors[0]))
            if threading.active_count() < MAX_THREADS:
                threading.Thread(target=_serve, args=(channel, handlers, default_umask), daemon=True).start()
            else:
                channel.close()
    signal.alarm(TIDY_SECONDS)  # the user's file system may be hung
    receiver.discard_all()
    os._exit(0)


def _serve(channel: Channel, handlers: dict[str, Handler], default_umask: int) -> None:
    try:
        while True:
            exchange = channel.next_exchange()
            if exchange.order.get("umask") is None:
                exchange.order["umask"] = default_umask
            exchange.finish(_perform(handlers[exchange.order["action"]], exchange))
    except Broken:
        pass
    finally:
        channel.close()


def _perform(handler: Handler, exchange: Exchange) -> Record:
    try:
        return handler(exchange)
    except Broken as error:
        if not isinstance(error, Damaged) and not exchange.body_ended:
            raise
        exchange.writer.record({"damaged": str(error)})
        return {"unfinished": True}
    except TransferError as error:
        failure = error
    except OSError as error:
        failure = file_error(f"use {error.filename or 'a file'}", error)
    except ValueError as error:  # a NUL in a path, for one
        failure = TransferError(f"a file name cannot be used: {error}", errno.EINVAL)
    except Exception as error:  # hanging up would have the starter try for ever
        failure = TransferError(f"an internal error at the access point: {error!r}", retry=True)
    exchange.writer.record(failure.record())
    return failure.record()


def _append_log(exchange: Exchange) -> Record:
    order = exchange.order
    if not os.path.isabs(order["path"]):
        raise TransferError(f"the log {order['path']} is not an absolute path", errno.EINVAL)
    end = append_events(order["path"], order["texts"], check_from=order["check_from"], umask=order["umask"])
    return {"offset": end}


def _forget(exchange: Exchange) -> Record:
    spool.remove(exchange.order["job"])
    return {}


def _refuser(error: TransferError) -> Handler:
    def refuse(exchange: Exchange) -> Record:
        exchange.writer.record(error.record())
        return error.record() | {"unfit": True}

    return refuse


if __name__ == "__main__":
    main(*sys.argv[1:])

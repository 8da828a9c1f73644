"""The process that stays root for a daemon that does not. It handles that daemon's files, and no others.

So the daemon's account owns nothing, and needs no way into LOG or SPOOL, where it could replace what root's
daemons read. Each call has a connection and a thread of its own: a slow commit holds up no log.
"""

from __future__ import annotations

import inspect
import json
import os
import pickle
import signal
import socket
import threading
from collections import defaultdict
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, NoReturn, get_type_hints

import msgspec
from setproctitle import setproctitle

from kuntur.config import Config
from kuntur.daemon import overrides
from kuntur.daemon.logs import log_stems
from kuntur.errors import KunturError
from kuntur.privileged import FUNCTIONS
from kuntur.wire.trust.files import keys_folder
from kuntur.wire.trust.wallet import system_folder

MAX_REQUEST_BYTES = 256 << 20

_COLLECTORS_SECRETS = ("authority.pem", "ledger.json", "cedar-sessions.key")
_OF_THE_READER = ("CondorIsAdmin", "PERSONAL_HOME", "REAL_GID", "REAL_UID", "USERNAME")


class Grants:
    """What the daemon may name, by any configuration that it has had. It may have refused the latest."""

    def __init__(self, config: Config) -> None:
        self._named: defaultdict[str, set[str | None]] = defaultdict(set)
        self._settable: set[str] = set()
        self._has_cards = False
        self.add(config)

    def add(self, config: Config) -> None:
        subsystem, named = config.subsystem, self._named
        named["config"].add(subsystem)
        named["lock"].add(config.get("LOCK"))
        named["log"] |= {os.path.abspath(config.require(f"{stem}_LOG")) for stem in log_stems(config)}
        maps = config.get_list(f"{subsystem}_CLASSAD_USER_MAP_NAMES")
        named["map"] |= {config.get(f"CLASSAD_USER_MAPFILE_{name}") for name in maps}
        if config.get_bool("ENABLE_PERSISTENT_CONFIG"):
            named["settings"].add(overrides.persistent_path(config))
            self._settable |= set(overrides.read_persistent(config))
        self._settable |= {
            pattern.upper()
            for level in overrides.SETTING_LEVELS
            for pattern in overrides.settable(config, level)
        }
        self._has_cards |= not config.get_bool("USE_LOCAL_SOCKETS")
        if subsystem == "COLLECTOR":
            keys = keys_folder(config)
            named["keys"].add(keys)
            named["write"] |= {os.path.join(keys, name) for name in _COLLECTORS_SECRETS}
            named["read"] |= {*named["write"], keys, config.get("SEC_TOKEN_POOL_SIGNING_KEY_FILE")}
            named["address"] |= {
                config.get(f"COLLECTOR_{kind}_FILE") for kind in ("ADDRESS", "SUPER_ADDRESS")
            }
        else:
            named["tokens"].add(system_folder(config))
            named["accounts"].add(config.get("SPOOL"))

    def allow(self, kind: str, subject: str, *others: Any) -> bool:
        if kind == "card":
            return self._has_cards
        names = (
            [name for values in others if values for name in values] if kind in ("config", "settings") else []
        )
        return subject in self._named[kind] and all(
            any(fnmatchcase(name, pattern) for pattern in self._settable) for name in names
        )


def detect_reader(config: Config) -> None:
    """These values are worked out when first used, which may be after root has been given up."""
    for name in _OF_THE_READER:
        with suppress(KunturError):
            config.get(name)


class RootHelper:
    """Make it before there is a thread or an event loop. It ends when the daemon does."""

    def __init__(self, config: Config) -> None:
        grants = Grants(config)
        self._control, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs:
            if os.fork() == 0:
                _serve(theirs, grants)

    def call(self, name: str, values: tuple[Any, ...], named: dict[str, Any]) -> Any:
        request = json.dumps(msgspec.to_builtins([name, values, named])).encode()
        ours, theirs = socket.socketpair()
        with ours, ours.makefile("rb") as answer:
            try:
                with theirs:
                    socket.send_fds(self._control, [b"."], [theirs.fileno()])
                ours.sendall(request)
                ours.shutdown(socket.SHUT_WR)
                descriptors = socket.recv_fds(ours, 1, 1)[1]
                error, result = pickle.load(answer)
            except (ConnectionError, EOFError):
                with suppress(OSError):
                    os.write(2, b"ERROR: a daemon ends, since its root helper has gone\n")
                os._exit(1)  # the master starts both again
        if error:
            raise error
        return descriptors[0] if descriptors else result


def _serve(control: socket.socket, grants: Grants) -> NoReturn:
    try:
        os.environ["SPT_NOENV"] = "1"
        setproctitle("condor_root_helper")
        del os.environ["SPT_NOENV"]
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR2):
            signal.signal(number, signal.SIG_IGN)  # the daemon needs it until its own last line
        os.closerange(3, control.fileno())
        os.closerange(control.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
        while (received := socket.recv_fds(control, 1, 1))[0]:
            for descriptor in received[1]:
                os.set_inheritable(descriptor, False)
                threading.Thread(target=_answer, args=(socket.socket(fileno=descriptor), grants)).start()
        for thread in set(threading.enumerate()) - {threading.current_thread()}:
            thread.join()
    finally:
        os._exit(0)


def _answer(connection: socket.socket, grants: Grants) -> None:
    descriptors: list[int] = []
    with suppress(OSError), connection, connection.makefile("rb") as request:
        try:
            result, opens = _perform(request.read(MAX_REQUEST_BYTES), grants)
            descriptors += [result] if opens else []
            reply = pickle.dumps((None, result))
        except Exception as error:
            reply = pickle.dumps((error, None))
        socket.send_fds(connection, [b"."], descriptors)
        connection.sendall(reply)
    for descriptor in descriptors:
        os.close(descriptor)


def _perform(request: bytes, grants: Grants) -> tuple[Any, bool]:
    """Nothing in a request is trusted, so it is JSON, checked against the function's annotations."""
    name, values, named = json.loads(request)
    function, kind, opens = FUNCTIONS[name]
    types, given = get_type_hints(function), inspect.signature(function).bind(*values, **named).arguments
    arguments = {key: msgspec.convert(value, types[key]) for key, value in given.items()}
    if not grants.allow(kind, *arguments.values()):
        subject = next(iter(arguments.values()))
        raise KunturError(f"the daemon's root helper does not grant this use of {subject!r}")
    if isinstance(result := function(**arguments), Config):
        detect_reader(result)
        grants.add(result)
        result.environ = dict(result.environ)
    return result, opens

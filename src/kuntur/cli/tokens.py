"""condor_token_create, condor_token_fetch, condor_token_list and condor_token_revoke"""

from __future__ import annotations

import json
import os
import time
from dataclasses import dataclass, field

from kuntur.cli.command import Arguments, command, warn
from kuntur.client.collector import Collector
from kuntur.client.connection import Endpoint
from kuntur.config import Config, load_config
from kuntur.errors import KunturError
from kuntur.wire.levels import level_named
from kuntur.wire.trust import wallet
from kuntur.wire.trust.files import keys_folder, read_secret, write_secret
from kuntur.wire.trust.terms import Terms, expiry, moment

_COMMON = """
    -authz LEVEL        limit it to that level of access; may be repeated
    -lifetime SECONDS   limit its life
    -token NAME         add it to that file among your tokens, and do not print it
    -file PATH          add it to that file
"""
CREATE_USAGE = f"""
Usage: condor_token_create -identity USER@DOMAIN [-authz LEVEL] [-lifetime SECONDS] [-token NAME | -file PATH]

On the central manager, under the daemons' account: sign a token for anybody.
Without -authz it gives READ and WRITE, or every level if USER is condor, unless ALLOW_ knobs say otherwise.
{_COMMON}\
    -idtoken            make it in HTCondor's form, which only HTCondor's own clients use
"""
FETCH_USAGE = f"""
Usage: condor_token_fetch [-pool ADDRESS] [-authz LEVEL] [-lifetime SECONDS] [-token NAME | -file PATH]

Get a token for yourself, to use on another machine. It gives no more than you have now.
{_COMMON}"""
LIST_USAGE = """
Usage: condor_token_list [-dir FOLDER | -file PATH]
       condor_token_list -issued [-pool ADDRESS]

Show what your tokens and this machine's say, without their secrets.

    -issued   show the tokens that the pool has given out
"""
REVOKE_USAGE = """
Usage: condor_token_revoke [-pool ADDRESS] ID | USER@DOMAIN | MACHINE ...

Revoke those tokens, and all that were got with them. `condor_token_list -issued` lists them.
"""


@dataclass(slots=True)
class _Wish:
    scopes: list[str] = field(default_factory=list)
    lifetime: int | None = None
    name: str = ""
    path: str = ""

    def take(self, arguments: Arguments) -> bool:
        if arguments.flag("authz"):
            names = arguments.value("a level of access").replace(",", " ").split() or [""]
            self.scopes += [level_named(name).value for name in names]
        elif arguments.flag("lifetime"):
            seconds = arguments.integer("a number of seconds")
            self.lifetime = None if seconds == -1 else seconds
        elif arguments.flag("token", 2):
            self.name = arguments.value("a file name")
            if "/" in self.name or self.name[:1] in ("", ".") or self.name.endswith("~"):
                raise KunturError(
                    f"-token needs a plain name, not {self.name!r}", remedy="-file takes a path."
                )
        elif arguments.flag("file"):
            self.path = arguments.value("a path")
        elif arguments.flag("key"):
            if arguments.value("the name of a key") != "POOL":
                raise KunturError("a Kuntur pool has one signing key, POOL", remedy="Leave out -key.")
        else:
            return False
        if self.name and self.path:
            raise KunturError("-token and -file exclude each other", remedy="Give one.")
        return True

    def deliver(self, config: Config, token: str) -> None:
        if path := os.path.join(wallet.user_folder(config), self.name) if self.name else self.path:
            earlier = (read_secret(path) or b"").rstrip(b"\n")
            write_secret(path, (earlier and earlier + b"\n") + f"{token}\n".encode())
        else:
            print(token)


@command(CREATE_USAGE)
def create_main(arguments: Arguments) -> int:
    from kuntur.wire.trust.office import Office

    wish, identity, for_htcondor = _Wish(), "", False
    while arguments.advance():
        if arguments.flag("identity"):
            identity = arguments.value("an identity")
        elif arguments.flag("idtoken", 3):
            for_htcondor = True
        elif not wish.take(arguments):
            raise arguments.unknown(["debug"])
    if not identity:
        raise KunturError("a token needs an identity", remedy="Give -identity USER@DOMAIN.")
    config = load_config()
    _check_is_signer(config)
    identity = identity if "@" in identity else f"{identity}@{config.require('UID_DOMAIN')}"
    terms = Terms(identity, frozenset(map(level_named, wish.scopes)) or None, expiry(wish.lifetime))
    if for_htcondor:
        from kuntur.cedar.idtokens import issue

        wish.deliver(config, issue(config, terms))
    else:
        wish.deliver(config, Office(keys_folder(config), config.require("FULL_HOSTNAME")).issue(terms))
    return 0


def _check_is_signer(config: Config) -> None:
    if "COLLECTOR" not in map(str.upper, config.get_list("DAEMON_LIST")):
        raise KunturError(
            "only the central manager has the key that signs tokens",
            remedy="Run this there. For a token of your own, use condor_token_fetch.",
        )
    folder = keys_folder(config)
    deciding = folder if os.path.exists(folder) else config.require("SPOOL")
    if os.path.exists(deciding) and os.stat(deciding).st_uid != os.geteuid():
        raise KunturError(
            f"the pool's keys belong to another account (uid {os.stat(deciding).st_uid})",
            file=deciding,
            remedy="Run this under that account. For a token of your own, use condor_token_fetch.",
        )


@command(FETCH_USAGE)
def fetch_main(arguments: Arguments) -> int:
    wish, pool = _Wish(), None
    while arguments.advance():
        if arguments.flag("pool"):
            pool = arguments.value("the address of a collector")
        elif not wish.take(arguments):
            raise arguments.unknown(["name", "type", "remote", "debug"])
    config = load_config()
    daemons = {name.upper() for name in config.get_list("DAEMON_LIST")}
    is_member = "COLLECTOR" not in daemons and not daemons.isdisjoint({"SCHEDD", "STARTD"})
    source = Endpoint(config, "MASTER") if is_member and not pool else Collector(config, pool).endpoint
    wish.deliver(
        config, source.call("token", confidential=True, scopes=wish.scopes, lifetime=wish.lifetime)["token"]
    )
    return 0


@command(LIST_USAGE)
def list_main(arguments: Arguments) -> int:
    paths: list[str] | None = None
    issued, pool = False, None
    while arguments.advance():
        if arguments.flag("dir"):
            os.listdir(folder := arguments.value("a folder"))
            paths = [*(paths or []), *wallet.token_files(folder)]
        elif arguments.flag("file"):
            paths = [*(paths or []), arguments.value("a path")]
        elif arguments.flag("issued"):
            issued = True
        elif arguments.flag("pool"):
            issued, pool = True, arguments.value("the address of a collector")
        else:
            raise arguments.unknown(["capability", "name", "type"])
    config = load_config()
    if issued:
        _list_issued(Collector(config, pool))
        return 0
    if paths is None:
        folders = dict.fromkeys([wallet.user_folder(config), wallet.system_folder(config)])
        paths = [path for folder in folders for path in wallet.token_files(folder)]
    for path in paths:
        for token in wallet.read_tokens(path):
            header = {name: value for name, value in token.header.items() if name != "x5c"}
            shown = [json.dumps(part, separators=(",", ":")) for part in (header, token.claims)]
            print(f"Header: {shown[0]} Payload: {shown[1]} File: {path}")
            if not token.authority:
                warn(f"{path}: that token is in HTCondor's form, and only HTCondor's own clients use it")
    return 0


def _list_issued(collector: Collector) -> None:
    rows = [("ID", "IDENTITY", "STATE", "EXPIRES", "SCOPES")]
    for token in collector.endpoint.call("tokens"):
        expires = token.get("expires")
        state = (
            "revoked" if token.get("revoked") else "expired" if expires and expires < time.time() else "valid"
        )
        scopes = token.get("scope", "unlimited").replace("condor:/", "")
        rows.append((token["id"], token["identity"], state, moment(expires) if expires else "never", scopes))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


@command(REVOKE_USAGE)
def revoke_main(arguments: Arguments) -> int:
    names, pool = [], None
    while arguments.advance():
        if arguments.flag("pool"):
            pool = arguments.value("the address of a collector")
        elif arguments.is_flag:
            raise arguments.unknown()
        else:
            names.append(arguments.word)
    if not names:
        raise KunturError("name the tokens to revoke", remedy="List them with: condor_token_list -issued")
    for token in Collector(load_config(), pool).endpoint.call("revoke", names=names)["tokens"]:
        print(f"Revoked token {token['id']} of {token['identity']}")
    return 0

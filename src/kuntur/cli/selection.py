"""Which jobs a command is about, and which schedd holds them."""

from __future__ import annotations

import os

from kuntur.classad import is_true, parse, usermaps
from kuntur.client.connection import Endpoint
from kuntur.client.schedd import Schedd
from kuntur.config import load_config
from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    from kuntur.classad import ClassAd, Expr
    from kuntur.cli.command import Arguments
    from kuntur.config import Config

MAX_ID = 2**31 - 1
PLACE_USAGE = """
  -name NAME              the schedd of that name, in place of this machine's
  -pool HOST[:PORT]       the collector that knows it
""".strip("\n")


def query_config() -> Config:
    """The configuration, for a command that evaluates expressions: userMap() reads its maps from there."""
    config = load_config()
    usermaps.use_config(config)
    return config


def parse_typed(text: str) -> Expr:
    """An expression from the command line."""
    try:
        return parse(text, old=True)
    except KunturError as error:
        shown = text if len(text) <= 200 else text[:200] + "..."
        raise KunturError(
            f"cannot parse the expression {shown}: {error.cause}",
            remedy="Put the whole expression in single quotes, and each string in it in double quotes.",
        ) from error


def as_job_id(word: str) -> str | None:
    """A cluster as "12" or a job as "12.3"; None for a word that may be a user's name."""
    if not word:
        raise KunturError("an argument is empty", remedy="Give a job id such as 12.0, a cluster or a user.")
    if word.strip("0123456789.,-"):
        return None
    numbers = word.removesuffix(".").split(".")
    if len(numbers) > 2 or not all(n.isdecimal() and len(n) < 20 and int(n) <= MAX_ID for n in numbers):
        raise KunturError(f"{word} is not a job id", remedy="Write a job as 12.0 and a whole cluster as 12.")
    return ".".join(str(int(number)) for number in numbers)


def all_of(constraints: list[str]) -> str:
    return constraints[0] if len(constraints) == 1 else " && ".join(f"({text})" for text in constraints)


class Selection:
    """The jobs among the ids or of one of the owners, for which all the constraints hold."""

    def __init__(
        self, ids: Iterable[str] = (), owners: Iterable[str] = (), constraints: Iterable[str] = ()
    ) -> None:
        self.ids = list(ids)
        self.owners = list(owners)
        self.constraints = list(constraints)

    def take(self, arguments: Arguments) -> bool:
        """Whether the current word was an id, an owner or -constraint."""
        if arguments.flag("constraint"):
            self.constraints.append(parse_typed(arguments.value("an expression")).text)
        elif arguments.is_flag:
            return False
        elif job := as_job_id(arguments.word):
            self.ids.append(job)
        else:
            self.owners.append(arguments.word)
        return True

    @property
    def takes_whole_clusters(self) -> bool:
        return not self.constraints and not any("." in job for job in self.ids)

    @property
    def arguments(self) -> dict[str, Any]:
        """For the schedd's operations."""
        return {"ids": self.ids, "owners": self.owners, "constraint": all_of(self.constraints)}

    def among(self, ads: Iterable[ClassAd]) -> Iterator[ClassAd]:
        """What a schedd would select, from ads that came out of a file."""
        constraint = parse(all_of(self.constraints) or "true")
        ids, owners = set(self.ids), set(self.owners)
        for ad in ads:
            cluster = str(ad.get_int("ClusterId", None))
            by_id = cluster in ids or f"{cluster}.{ad.get_int('ProcId', None)}" in ids
            by_owner = ad.get_str("Owner", None) in owners or ad.get_str("User", None) in owners
            if (by_id or by_owner or not (ids or owners)) and is_true(constraint.evaluate(ad)):
                yield ad


class Place:
    """The -name, -pool and -addr flags."""

    def __init__(self) -> None:
        self.name: str | None = None
        self.pool: str | None = None
        self.address: str | None = None

    def take(self, arguments: Arguments) -> bool:
        if arguments.flag("name"):
            self.name = arguments.value("the name of a schedd")
        elif arguments.flag("pool"):
            self.pool = arguments.value("the address of a collector")
        elif arguments.flag("addr", 2):
            self.address = arguments.value("the address of a schedd")
        else:
            return False
        return True

    def schedd(self, config: Config) -> Schedd:
        if self.address:
            return schedd_at(config, self.address, pool=self.pool)
        return Schedd(config, self.name, self.pool)


def schedd_at(config: Config, address: str, fingerprint: str = "", pool: str | None = None) -> Schedd:
    schedd = Schedd(config.overlay({"SCHEDD_HOST": ""}))
    schedd.endpoint = Endpoint(config, "SCHEDD", address, fingerprint, pool)
    return schedd


def login() -> str:
    import pwd

    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return str(os.geteuid())

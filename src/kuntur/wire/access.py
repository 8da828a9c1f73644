"""Who a caller is, and which levels of access that gives."""

from __future__ import annotations

import asyncio
import os
import pwd
import time
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from kuntur.errors import KunturError
from kuntur.privileged import starting_uid
from kuntur.wire.address import LOOPBACK, is_loopback, split_address
from kuntur.wire.levels import ADVERTISING, GRANTABLE, OF_DAEMONS, included_in, including, spelled
from kuntur.wire.messages.base import Record
from kuntur.wire.operations import ON_JOBS, OPERATIONS, SUBMISSIONS, Level
from kuntur.wire.trust.abroad import GUEST_SUFFIX

if TYPE_CHECKING:
    from kuntur.config import Config
    from kuntur.wire.entries import Entry

__all__ = ["OPERATIONS", "Access", "Caller", "Denied", "Grant", "Level"]

NAMES_SECONDS = 300.0
MAX_REMEMBERED_HOSTS = 20_000
_STRANGER = 2**32 - 2  # a uid that no list names
_EVERYTHING = frozenset(GRANTABLE)


class Grant(Record, frozen=True):
    """What a caller's token says."""

    ids: tuple[str, ...]  # its own, and those of the tokens that it was got with
    scopes: frozenset[Level] | None = None  # None sets no limit
    expires: int | None = None
    machine: str = ""  # the only host that it may name daemons after
    writes_at: str = ""  # the only host at which it gives more than READ


class Caller(Record, frozen=True):
    user: str  # a login name
    domain: str
    host: str
    uid: int | None = None  # where the kernel vouches for the caller
    standing: frozenset[Level] = frozenset()  # the levels that hold where no ALLOW_ knob is set
    grant: Grant | None = None

    def __str__(self) -> str:
        return f"{self.user}@{self.domain}"

    @property
    def is_anonymous(self) -> bool:
        return not self.standing and self.uid is None


class Denied(KunturError):
    pass


class Verdict(NamedTuple):
    allowed: bool
    reason: str
    remedy: str = ""


def anonymous(host: str) -> Caller:
    return Caller("unauthenticated", "unmapped", host)


@lru_cache(maxsize=4096)
def login_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


class Access:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._domain = config.require("UID_DOMAIN")
        self._as_root = starting_uid() == 0
        self._owners = {0, os.getuid()}
        self._is_personal = config.personal
        self._of_local_users = included_in(
            [] if config.personal else [Level.WRITE if self._as_root else Level.READ]
        )
        self._allow, self._deny = _lists(config, "ALLOW"), _lists(config, "DENY")
        entries = [entry for table in (self._allow, self._deny) for each in table.values() for entry in each]
        self._flock_from = _entries(config, "FLOCK_FROM") if config.subsystem == "COLLECTOR" else []
        entries += self._flock_from
        self._listed_names = {entry.host_name for entry in entries} - {""}
        self._own_names = {LOOPBACK}
        if entries:
            own = (config.get(knob) for knob in ("FULL_HOSTNAME", "HOSTNAME", "IP_ADDRESS"))
            self._own_names |= {"::1", "localhost", *(name.lower() for name in own if name)}
        self._host_names: dict[str, tuple[float, frozenset[str]]] = {}

    def local_caller(self, uid: int) -> Caller:
        return Caller(login_name(uid), self._domain, LOOPBACK, uid, self._standing_of(uid))

    def relayed(self, caller: Caller) -> Caller:
        """The collector's kernel knows nothing of this host's accounts, and its loopback is not ours."""
        host, standing = caller.host, caller.standing
        if is_loopback(host) and (collectors := self._config.get_list("COLLECTOR_HOST")):
            host = split_address(collectors[0])[0].lower()
        if caller.grant is None and Level.ADMINISTRATOR not in standing:
            standing &= {Level.READ}
        return Caller(caller.user, caller.domain, host, None, standing, caller.grant)

    async def learn_names(self, caller: Caller) -> None:
        """Look up the caller's host, if any list names one."""
        if not self._listed_names or caller.uid is not None:
            return
        if self._host_names.get(caller.host, (0.0,))[0] < time.monotonic():
            from kuntur.wire.entries import names_of

            names = await asyncio.to_thread(names_of, caller.host, self._listed_names)
            if len(self._host_names) >= MAX_REMEMBERED_HOSTS:
                self._host_names.clear()
            self._host_names[caller.host] = time.monotonic() + NAMES_SECONDS, names

    def allows(self, caller: Caller, level: Level) -> bool:
        return level is Level.SECRET or self.judge(caller, level).allowed

    @property
    def all_local_users_may_read(self) -> bool:
        return Level.READ not in self._deny and self.allows(self.local_caller(_STRANGER), Level.READ)

    def levels_of(self, caller: Caller) -> frozenset[Level]:
        return frozenset(level for level in GRANTABLE if self.allows(caller, level))

    def check(self, caller: Caller, operation: str) -> None:
        if operation == "link/flock":
            self._check_flocking(caller)
            return
        self.require(caller, OPERATIONS[operation], operation)
        if operation == "link/schedd" and caller.domain.endswith(GUEST_SUFFIX):
            raise Denied(f"the token of {caller} is for flocking only", remedy="See: kuntur invite --submit")
        may_lack_account = caller.uid is None or caller.user == str(caller.uid)  # as a slot's uid does
        if self._as_root and may_lack_account and operation in ON_JOBS:
            self._check_account(caller, must_exist=operation in SUBMISSIONS)

    def admits(self, caller: Caller, operation: str) -> bool:
        try:
            self.check(caller, operation)
        except Denied:
            return False
        return True

    def require(self, caller: Caller, level: Level, deed: str) -> None:
        if level is not Level.SECRET and not (verdict := self.judge(caller, level)).allowed:
            raise Denied(
                f"you were taken for {caller} on {caller.host}, and {deed} needs {level.value} access "
                f"to the {self._config.subsystem.lower()}: {verdict.reason}",
                remedy=verdict.remedy,
            )

    def judge(self, caller: Caller, level: Level) -> Verdict:
        is_owner, knob = caller.uid in self._owners, f"ALLOW_{level.value}"
        if is_owner and level in OF_DAEMONS:
            return Verdict(True, "the daemons' own account")
        if caller.grant and caller.grant.scopes is not None and level not in caller.grant.scopes:
            return Verdict(
                False,
                f"your token is good for {spelled(caller.grant.scopes)} only, whatever {knob} says",
                f"Ask the pool's owner for: condor_token_create -identity {caller} -authz {level.value}",
            )
        if self._deny and (entry := self._first_match(self._deny, _denied_by(level), caller)):
            return Verdict(False, f"{entry.knob} lists {entry.text}", self._where(entry.knob))
        may_be_listed = self._allow and (level is Level.READ or not caller.is_anonymous)
        if may_be_listed and (entry := self._first_match(self._allow, including(level), caller)):
            return Verdict(True, f"{entry.knob} lists {entry.text}")
        if caller.is_anonymous:
            return Verdict(
                False,
                f"you showed no token, and without one {knob} can admit to READ at most",
                "Have the pool's owner run `kuntur invite`, and give its line to `kuntur join`.",
            )
        listed = self._allow.get(level) or (level in ADVERTISING and self._allow.get(Level.DAEMON))
        if listed and not (is_owner and level is Level.READ):
            return Verdict(False, f"{listed[0].knob} does not list you", self._where(listed[0].knob))
        if level in (caller.standing if caller.uid is None else self._standing_of(caller.uid)):
            return Verdict(True, "the default" if caller.grant is None else "your token")
        if self._is_personal and caller.uid is not None:
            return Verdict(
                False,
                f"this is {login_name(os.getuid())}'s personal pool, and {knob} is not set",
                f"Its owner can run `kuntur invite --client` for you, or list you in {knob}. "
                "Or start a pool of your own with: kuntur up",
            )
        return Verdict(
            False,
            f"{knob} is not set, which leaves it to the pool's owner and to tokens with that scope",
            f"The owner can list you in {knob}. Or start a pool of your own with: kuntur up",
        )

    def _check_flocking(self, caller: Caller) -> None:
        """FLOCK_FROM stands in for ALLOW_ADVERTISE_SCHEDD, but not for a token or its scope."""
        level, grant = Level.ADVERTISE_SCHEDD, caller.grant
        is_listed = self._first_match({level: self._flock_from}, [level], caller)
        is_in_scope = not grant or grant.scopes is None or level in grant.scopes
        is_denied = self._first_match(self._deny, _denied_by(level), caller)
        if is_listed and is_in_scope and not is_denied and not caller.is_anonymous:
            return
        self.require(caller, level, "link/flock")
        if self._flock_from and not caller.domain.endswith(GUEST_SUFFIX):
            raise Denied(
                f"{caller} on {caller.host} was not invited to flock, and is not in FLOCK_FROM",
                remedy="Have this pool's owner run: kuntur invite --flock",
            )

    def _standing_of(self, uid: int) -> frozenset[Level]:
        return _EVERYTHING if uid in self._owners else self._of_local_users

    def _first_match(
        self, table: dict[Level, list[Entry]], levels: list[Level], caller: Caller
    ) -> Entry | None:
        if caller.uid is not None or is_loopback(caller.host):
            names = frozenset(self._own_names)
        else:
            names = self._host_names.get(caller.host, (0.0, frozenset([caller.host])))[1]
        identity = f"{caller.user}@{caller.domain.lower()}"
        entries = (entry for level in levels for entry in table.get(level, ()))
        return next((entry for entry in entries if entry.matches(identity, names)), None)

    def _where(self, knob: str) -> str:
        source = self._config.source(knob)
        place = f"at {source[0]}:{source[1]}" if source else "in the daemon's environment"
        return f"{knob} is set {place}, on {self._config.get('FULL_HOSTNAME')}."

    def _check_account(self, caller: Caller, *, must_exist: bool) -> None:
        """Root acts with the ids of a job's owner, so a name from afar has to mean the same person here."""
        same_domain = caller.domain.lower() == self._domain.lower()
        try:
            uid = pwd.getpwnam(caller.user).pw_uid if same_domain else None
        except (KeyError, ValueError):
            uid = None
        if uid == 0:
            raise Denied(
                f"you were taken for {caller}, and root's jobs are handled from this host only",
                remedy="Log in there, or use the token of an ordinary account.",
            )
        if uid is None and must_exist:
            why = f"it has no account {caller.user}" if same_domain else f"its UID_DOMAIN is {self._domain}"
            raise Denied(
                f"you were taken for {caller}, who cannot own jobs on this access point: {why}",
                remedy=f"Use a token for ACCOUNT@{self._domain}, where ACCOUNT is yours there.",
            )


def _denied_by(level: Level) -> list[Level]:
    """Who may not read may not write either."""
    below = [each for each in (Level.WRITE, Level.READ) if each in included_in([level])]
    return [level, *below, *([Level.DAEMON] if level in ADVERTISING else [])]


def _lists(config: Config, kind: str) -> dict[Level, list[Entry]]:
    """ALLOW_WRITE_SCHEDD replaces ALLOW_WRITE for the schedd. The old HOSTALLOW_ names add to either."""
    table: dict[Level, list[Entry]] = {}
    for level in GRANTABLE:
        for general in (f"{kind}_{level.value}", f"HOST{kind}_{level.value}"):
            special = f"{general}_{config.subsystem}"
            knob = special if config.get(special) else general
            if entries := _entries(config, knob):
                table.setdefault(level, []).extend(entries)
    return table


def _entries(config: Config, knob: str) -> list[Entry]:
    if not (texts := config.get_list(knob)):
        return []
    from kuntur.wire.entries import Entry

    return [Entry(config, knob, text) for text in texts]

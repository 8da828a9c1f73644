"""Whom a job's usage is charged to. Every name has a share of its own, so a user may not choose freely."""

from __future__ import annotations

import os

from kuntur.classad import ClassAd, is_true
from kuntur.config import Config
from kuntur.schedd.attributes import sendable
from kuntur.wire.access import login_name

NICE_GROUP = "nice-user"
MAX_NAME_CHARACTERS = 1024


class Accounting:
    def __init__(self, config: Config, pool_groups: list[str] | None = None) -> None:
        """`pool_groups` are the negotiator's GROUP_NAMES, once it has told them."""
        self.config, self.pool_groups = config, pool_groups
        self._domain = config.require("UID_DOMAIN")
        self._may_name_others = config.get_expr("ACCOUNTING_GROUP_USER_ALLOWED")
        trusted = (login_name(os.getuid()), *config.get_list("QUEUE_SUPER_USERS"))
        self._trusted = {name if "@" in name else f"{name}@{self._domain}" for name in trusted}
        groups = (*config.get_list("GROUP_NAMES"), *(pool_groups or ()), NICE_GROUP)
        self._groups = {name.lower(): name for name in groups}

    def submitter_of(self, job: ClassAd) -> str:
        user = job.get_str("User", "")
        if not (asked := job.get_str("AccountingGroup")):
            return user
        if user in self._trusted or (self._may_name_others and is_true(self._may_name_others.evaluate(job))):
            return f"{sendable(asked)}@{self._domain}"
        group = self._group_in(asked)
        return f"{group}.{user}" if group else user

    def warning_for(self, job: ClassAd) -> str:
        """Empty if the job is charged as it asks."""
        asked, submitter = job.get_str("AccountingGroup", ""), self.submitter_of(job)
        if not asked or sendable(asked).lower() == submitter.rpartition("@")[0].lower():
            return ""
        outcome = f"usage is charged to {submitter}, not to {sendable(asked[:80])}"
        if not f".{asked}".endswith(f".{job.get_str('Owner', '')}"):
            return f"{outcome}: naming another user takes the site's ACCOUNTING_GROUP_USER_ALLOWED"
        return "" if self.pool_groups is None else f"{outcome}: that group is not in the pool's GROUP_NAMES"

    def _group_in(self, name: str) -> str:
        """The deepest known group that the name starts with, as the site spells it."""
        key = name[:MAX_NAME_CHARACTERS].lower()
        while key and key not in self._groups:
            key = key.rpartition(".")[0]
        return self._groups.get(key, "")

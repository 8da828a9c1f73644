"""What the jobs of one claim have in common, worked out once: most ads differ in a few attributes only."""

from __future__ import annotations

import os

from kuntur.classad import AdText, ClassAd, quote, to_old
from kuntur.client.connection import Endpoint
from kuntur.jobs.codes import HoldCode
from kuntur.starter.accounts import Account, find_account, own_account
from kuntur.starter.environment import slot_variables
from kuntur.starter.isolation.job import Isolator
from kuntur.starter.messages import Launch
from kuntur.starter.run import Failed, Run
from kuntur.starter.scratch import ScratchFolders, cache_name
from kuntur.starter.settings import Settings
from kuntur.starter.short_path import ShortPath
from kuntur.starter.watch import Watch
from kuntur.transfer import Sandbox, Transfers

SCRATCH_MACRO = "$$(CondorScratchDir)"

_OWN_ACCOUNT = own_account()  # looked up in the template, so that all starters share what that loads


def _long_form(texts: AdText) -> str:
    return "".join([f"{name} = {to_old(text)}\n" for name, text in texts.items()])


class Claim:
    def __init__(self, settings: Settings, execute: str, watch: Watch) -> None:
        self.settings = settings
        self.watch = watch
        self.is_soiled = False  # by processes or files that could not be got rid of
        self.slot = ClassAd()
        self.slot_file = b""
        self.slot_variables: dict[str, str] = {}
        self.execute = execute
        self.folders = ScratchFolders(execute)
        self.short_path = ShortPath(execute)
        self.isolator: Isolator | None = None  # made for the first job that needs one
        self._accounts: dict[str, Account] = {}
        self._slot_texts: AdText | None = None
        self._cluster_texts: AdText = {}
        self._cluster = ClassAd()
        self._overridden: list[str] | None = None
        self._inherited_lines = ""
        self._transfers: Transfers | None = None

    def begin(self, launch: Launch) -> Run:
        if self._slot_texts is None or (launch.slot is not None and launch.slot != self._slot_texts):
            self._slot_texts = launch.slot or {}
            self.slot = ClassAd(self._slot_texts)
            self.slot_file = os.fsencode(_long_form(self._slot_texts))
            self.slot_variables = slot_variables(self.slot, self.settings)
        if launch.job.cluster_ad != self._cluster_texts:
            self._cluster_texts = launch.job.cluster_ad
            self._cluster = ClassAd(self._cluster_texts)
            self._overridden = None
        return Run(launch, ClassAd(launch.job.job_ad, self._cluster), self.slot, self.settings, _OWN_ACCOUNT)

    def account(self, name: str) -> Account:
        if name not in self._accounts:
            try:
                account = find_account(name)
            except (KeyError, ValueError):
                raise Failed(
                    "machine", f"there is no user {name} here", HoldCode.UNKNOWN_USER, retry=True
                ) from None
            if account.foreign and os.getuid() != 0:
                reason = f"cannot run a job as {name}, since the daemons here were not started by root"
                raise Failed("machine", reason, HoldCode.UNKNOWN_USER, retry=True)
            self._accounts[name] = account
        return self._accounts[name]

    def job_file(self, run: Run, scratch_inside: str) -> bytes:
        """The contents of .job.ad. It also fills in the one $$() that only the starter knows."""
        own = run.launch.job.job_ad
        if (overridden := list(own)) != self._overridden:
            hidden = {name.lower() for name in overridden}
            inherited = {
                name: text for name, text in self._cluster_texts.items() if name.lower() not in hidden
            }
            self._overridden, self._inherited_lines = overridden, _long_form(inherited)
        lines = self._inherited_lines + _long_form(own)
        if "$$(" in lines:
            for name, text in run.job.texts().items():
                if "$$(" in text:
                    # The starter does the transfers, and knows the folder by its real path.
                    path = run.scratch if name.lower().startswith("transfer") else scratch_inside
                    run.job.set_text(name, _fill_in(text, quote(path)[1:-1]))
            lines = _long_form(run.job.texts())
        return os.fsencode(lines)

    def sandbox(self, run: Run) -> Sandbox:
        if self._transfers is None:
            self._config = self.settings.config()
            cache = f"{self.execute}/{cache_name()}"
            self._transfers = Transfers(self._config, cache, self.watch.channel.descriptor, self.watch.attend)
        schedd = Endpoint(self._config, "SCHEDD", run.launch.schedd_address, run.launch.schedd_fingerprint)
        return self._transfers.sandbox(run.job, run.scratch, schedd, run.launch.job.ticket)

    def close(self) -> None:
        if self._transfers is not None:
            self._transfers.close()
        self.short_path.close()
        try:
            self.folders.close()
        except OSError:
            self.is_soiled = True


def _fill_in(text: str, scratch: str) -> str:
    first, *rest = text.split("$$(")
    name = SCRATCH_MACRO[3:].lower()
    return first + "".join(
        scratch + part[len(name) :] if part.lower().startswith(name) else f"$$({part}" for part in rest
    )

"""Submitting an annex's instances, as grid jobs."""

from __future__ import annotations

import json
import os
import time
from dataclasses import dataclass
from urllib.parse import quote as percent_encode

from kuntur.classad import quote
from kuntur.config import Config
from kuntur.config.detected import user_home
from kuntur.errors import KunturError
from kuntur.federation.glidein.launching import (
    HELD_SECONDS,
    SCRIPT,
    Pass,
    orders_for,
    store_script,
    submit_glideins,
)
from kuntur.federation.glidein.orders import Orders
from kuntur.federation.glidein.script import start_script
from kuntur.federation.glidein.terms import Terms

GRACE_SECONDS = 300  # after its lease, for an instance that took long to boot
MAX_SCRIPT_BYTES = 16_000  # EC2 takes 16 KiB of user data

# An instance is terminated when it halts. The timer stands in for a glidein that hangs.
_BOOT = """shutdown -h +{minutes}
trap 'shutdown -h now' EXIT
(
{script})
"""
_LAUNCH = {
    "EC2AmiID": "ANNEX_DEFAULT_ODI_IMAGE_ID",
    "EC2InstanceType": "ANNEX_DEFAULT_ODI_INSTANCE_TYPE",
    "EC2SecurityIDs": "ANNEX_DEFAULT_ODI_SECURITY_GROUP_IDS",
    "EC2VpcSubnet": "ANNEX_DEFAULT_ODI_SUBNET_ID",
    "EC2KeyPair": "ANNEX_DEFAULT_ODI_KEY_NAME",
}


@dataclass(frozen=True, slots=True)
class Annex:
    config: Config
    terms: Terms
    tags: dict[str, str]
    end: int

    def start_machines(self, way_in: Pass, count: int, pool: str = "") -> int:
        """`pool` is where home finds them, if they are not in its own."""
        settings = {"IsAnnex": "true", "AnnexName": quote(self.terms.site)}
        return self.start(orders_for(self.config, self.terms, way_in, settings), count, pool)

    def start(self, orders: Orders, count: int, pool: str) -> int:
        config, name = self.config, self.terms.site
        script = start_script(orders, self.terms.bundle, shares_installation=False)
        script = _BOOT.format(minutes=(orders.seconds + GRACE_SECONDS) // 60, script=script)
        if len(script.encode()) > MAX_SCRIPT_BYTES:
            raise KunturError(
                "the start-up script would be over EC2's 16 KiB", remedy="Put less in -config-dir."
            )
        kit = store_script(config, orders.machine, f"#!/bin/sh\n{script}")
        words = {attribute: config.get(knob) for attribute, knob in _LAUNCH.items()} | {
            "AnnexName": name,
            "AnnexPool": pool,
            "EC2UserDataFile": os.path.join(kit, SCRIPT),
            "EC2Tags": json.dumps({"Name": f"kuntur annex {name}", "kuntur:annex": name} | self.tags),
            "JobBatchName": f"annex {name}",
        }
        attributes = {attribute: quote(word) for attribute, word in words.items() if word} | {
            "AnnexEnd": str(self.end),
            "AnnexManager": str(orders.is_manager).lower(),
            "PeriodicRemove": f"time() > AnnexEnd + (JobStatus == 5 ? {HELD_SECONDS} : {GRACE_SECONDS})",
        }
        each = {"EC2UserData": quote("#!/bin/sh\nset -- {job}\n")}
        return submit_glideins(config, self.terms, kit, count, attributes, each)

    @property
    def token_seconds(self) -> int:
        return self.end - int(time.time()) + 2 * GRACE_SECONDS


def resource_of(config: Config) -> str:
    region, home = config.require("ANNEX_DEFAULT_AWS_REGION"), user_home(config.environ)
    words = [
        config.get("ANNEX_DEFAULT_EC2_URL") or f"https://ec2.{region}.amazonaws.com",
        region,
        os.path.abspath(config.get("ANNEX_DEFAULT_ACCESS_KEY_FILE") or f"{home}/.condor/publicKeyFile"),
        os.path.abspath(config.get("ANNEX_DEFAULT_SECRET_KEY_FILE") or f"{home}/.condor/privateKeyFile"),
    ]
    return " ".join(["ec2", *(percent_encode(word, safe="/:[]", errors="surrogateescape") for word in words)])

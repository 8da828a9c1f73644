"""condor_annex"""

from __future__ import annotations

import math
import os
import sys
import time
from dataclasses import dataclass, field

from kuntur.cli import pool_settings
from kuntur.cli.command import Arguments, command, warn
from kuntur.cli.views.output import printable
from kuntur.cli.views.table import Column, date, render
from kuntur.client.schedd import Schedd
from kuntur.config import Config, load_config
from kuntur.errors import KunturError
from kuntur.federation.annex import own_pool
from kuntur.federation.annex.instances import Annex, resource_of
from kuntur.federation.backends import open_backend
from kuntur.federation.glidein.launching import home_address, issue_pass
from kuntur.federation.glidein.roster import Glidein, Stage, queued_glideins, with_slots
from kuntur.federation.glidein.terms import MAX_COUNT, Terms, only_for, read_extra_config
from kuntur.submit.context import login_name
from kuntur.wire.address import is_loopback, split_address

USAGE = """
Usage: condor_annex -annex-name NAME -count COUNT -duration HOURS [OPTIONS]
       condor_annex [-annex-name NAME] -status
       condor_annex -annex-name NAME -terminate
       condor_annex -check-setup

Add EC2 instances to the pool. Each ends itself when it is idle or cut off, and after HOURS in any case.

    -idle HOURS             how long an instance waits for a job; 0.25 by default
    -yes                    do not ask before starting them
    -flock                  make them a pool of their own, with one more as its manager, and flock to it
    -owner USERS            whose jobs they run; yours by default, and everybody's with -no-owner
    -tag NAME VALUE         a tag for each instance
    -config-dir FOLDER      more configuration for their daemons
    -bundle-url URL[#sha256=DIGEST]     from `kuntur bundle`, for an image that has Python but no Kuntur
    -aws-on-demand-ami-id ID
    -aws-on-demand-instance-type TYPE
    -aws-on-demand-security-group-ids IDS
    -aws-on-demand-subnet-id ID
    -aws-on-demand-key-name NAME
    -aws-region REGION
    -aws-ec2-url URL
    -aws-access-key-file FILE
    -aws-secret-key-file FILE

The knobs ANNEX_DEFAULT_* give these their defaults.
"""
_KNOBS = {
    "bundle-url": "BUNDLE_URL",
    "aws-on-demand-ami-id": "ODI_IMAGE_ID",
    "aws-on-demand-instance-type": "ODI_INSTANCE_TYPE",
    "aws-on-demand-security-group-ids": "ODI_SECURITY_GROUP_IDS",
    "aws-on-demand-subnet-id": "ODI_SUBNET_ID",
    "aws-on-demand-key-name": "ODI_KEY_NAME",
    "aws-region": "AWS_REGION",
    "aws-ec2-url": "EC2_URL",
    "aws-access-key-file": "ACCESS_KEY_FILE",
    "aws-secret-key-file": "SECRET_KEY_FILE",
}
_SWITCHES = ("status", "terminate", "check-setup", "yes", "flock", "no-owner", "aws-on-demand")
_UNSUPPORTED = (
    *("setup", "slots", "classad", "aws-spot-fleet", "aws-spot-fleet-config-file", "aws-user-data"),
    *("aws-user-data-file", "aws-default-user-data", "aws-default-user-data-file", "aws-events-url"),
    *("aws-lambda-url", "aws-s3-url", "aws-on-demand-instance-profile-arn"),
)


@dataclass
class Wish:
    name: str = ""
    count: int | None = None
    seconds: int | None = None
    idle_seconds: int = 900
    owners: list[str] = field(default_factory=lambda: [login_name()])
    extra_config: str = ""
    tags: dict[str, str] = field(default_factory=dict)
    knobs: dict[str, str] = field(default_factory=dict)
    switches: set[str] = field(default_factory=set)


@command(USAGE)
def main(arguments: Arguments) -> int:
    wish = _read(arguments)
    config = load_config().overlay(wish.knobs)
    if "check-setup" in wish.switches:
        _check_setup(config)
        print("EC2 takes the keys. The setup looks OK.")
    elif "status" in wish.switches:
        _show(config, _instances(config, wish.name))
    elif not wish.name:
        raise KunturError("an annex needs a name", remedy="Add: -annex-name NAME")
    elif "terminate" in wish.switches:
        _terminate(config, wish.name)
    else:
        return _start(config, wish)
    return 0


def _read(arguments: Arguments) -> Wish:
    wish = Wish()
    while arguments.advance():
        word = arguments.word.lstrip("-") if arguments.is_flag or arguments.word == "status" else ""
        if word in _SWITCHES:
            wish.switches.add(word)
        elif word in _KNOBS:
            wish.knobs[f"ANNEX_DEFAULT_{_KNOBS[word]}"] = arguments.value("a value").replace("$", "$(DOLLAR)")
        elif arguments.flag("annex-name", 2):
            wish.name = arguments.value("a name")
        elif arguments.flag("count", 3):
            wish.count = arguments.integer("a count")
        elif arguments.flag("duration"):
            wish.seconds = _hours(arguments)
        elif arguments.flag("idle"):
            wish.idle_seconds = _hours(arguments)
        elif arguments.flag("owner"):
            wish.owners = arguments.value("the names of users").replace(",", " ").split() or wish.owners
        elif arguments.flag("tag", 2):
            name = arguments.value("a name and a value")
            wish.tags[name] = arguments.value("a name and a value")
        elif arguments.flag("config-dir", 3):
            files = sorted(each.path for each in os.scandir(arguments.value("a folder")) if each.is_file())
            wish.extra_config += "".join(f"{read_extra_config(path)}\n" for path in files)
        else:
            raise arguments.unknown(_UNSUPPORTED)
    return wish


def _hours(arguments: Arguments) -> int:
    text = arguments.value("a number of hours")
    try:
        return math.ceil(3600 * float(text))
    except (ValueError, OverflowError):
        raise KunturError(f"{arguments.word} needs hours, not {text!r}", remedy="Write 2 or 0.5.") from None


def _check_setup(config: Config) -> None:
    if not config.get("ANNEX_DEFAULT_ODI_IMAGE_ID"):
        raise KunturError(
            "an annex needs an image, with Python 3.11 or later",
            remedy="Give -aws-on-demand-ami-id, or set ANNEX_DEFAULT_ODI_IMAGE_ID.",
        )
    open_backend(config, resource_of(config)).poll([])


def _start(config: Config, wish: Wish) -> int:
    if wish.count is None or wish.seconds is None:
        raise KunturError(
            "an annex needs both -count and -duration, which bound its cost",
            remedy="A lease cannot be changed afterwards. For more time, start another annex.",
        )
    if not 0 < wish.count <= MAX_COUNT:
        raise KunturError(f"-count {wish.count} is not possible", remedy=f"Give 1 to {MAX_COUNT:,}.")
    bundle, flocks = config.get("ANNEX_DEFAULT_BUNDLE_URL") or "", "flock" in wish.switches
    if bundle and not bundle.startswith("https://") and not ("://" in bundle and "#sha256=" in bundle):
        raise KunturError(
            f"{bundle[:200]} is no safe source of a bundle", remedy="Use https://, or add #sha256=DIGEST"
        )
    start = only_for([] if "no-owner" in wish.switches else wish.owners)
    terms = Terms(
        wish.name,
        resource_of(config),
        cpus=0,
        seconds=wish.seconds,
        idle_seconds=wish.idle_seconds,
        start=start,
        bundle=bundle,
        extra_config=wish.extra_config,
    )
    if any(map(_is_live, _instances(config, wish.name))):
        raise KunturError(f"the annex {wish.name} is running already", remedy="Choose another name.")
    if is_loopback(host := split_address(home_address(config))[0]):
        warn(f"the pool listens on {host}, which no instance can reach; see `kuntur up --listen`")
    folder = os.path.dirname(pool_settings.settings_file(config)) if flocks else ""
    _check_setup(config)
    print(
        f"Will request {wish.count + flocks} {config.get('ANNEX_DEFAULT_ODI_INSTANCE_TYPE')} "
        f"on-demand instance(s){', one of them as manager,' * flocks} for {wish.seconds / 3600:.2f} "
        f"hours. Each will terminate after being idle for {wish.idle_seconds / 3600:.2f} hours."
    )
    if "yes" not in wish.switches:
        print("Is that OK? (Type 'yes' or 'no'): ", end="", flush=True)
        if sys.stdin.readline(100).strip().lower() != "yes":
            raise KunturError("nothing was started", remedy="To start it without this question, add -yes.")
    annex = Annex(config, terms, wish.tags, int(time.time()) + wish.seconds)
    if flocks:
        print(f"This host's jobs now flock to {own_pool.start_pool(annex, wish.count, folder)}.")
    else:
        annex.start_machines(issue_pass(config, wish.name, annex.token_seconds), wish.count)
    print("Annex started. To follow it: condor_annex -status")
    return 0


def _instances(config: Config, name: str) -> list[Glidein]:
    found = queued_glideins(config, "AnnexName isnt undefined")
    if config.get("FLOCK_TO") and config.get("LOCAL_CONFIG_DIR"):
        folder = os.path.dirname(pool_settings.settings_file(config))
        own_pool.forget_ended_pools(config, folder, {each.site for each in found if _is_live(each)})
    return [each for each in found if name in ("", each.site)]


def _is_live(instance: Glidein) -> bool:
    return instance.stage not in (Stage.FAILED, Stage.LEAVING)


def _terminate(config: Config, name: str) -> None:
    if not (ids := [each.id for each in _instances(config, name)]):
        raise KunturError(f"there is no annex {name!r}", remedy="List them with: condor_annex -status")
    tally = Schedd(config).act("remove", ids=ids, reason="by condor_annex -terminate")
    if tally["denied"]:
        raise KunturError(f"the annex {name} is another user's")
    _instances(config, name)
    print(f"Terminating {len(ids)} instance(s). They are gone once condor_annex -status lists none.")


def _show(config: Config, instances: list[Glidein]) -> None:
    rows: list[list[str]] = []
    for pool in sorted({each.job.get_str("AnnexPool", "") for each in instances}):
        there = [each for each in instances if each.job.get_str("AnnexPool", "") == pool]
        try:
            there = with_slots(config, there, pool)
        except KunturError as error:
            warn(f"cannot tell which instances are in the pool: {error.cause}")
        rows += map(_row, there)
    columns = [Column(heading) for heading in ("NAME", "JOB", "INSTANCE", "STATE", "LEASE_ENDS", "")]
    print("\n".join(render(columns, sorted(rows))) if rows else "There are no annexes.")


def _row(instance: Glidein) -> list[str]:
    job, state = instance.job, instance.stage.value
    if instance.stage is Stage.STARTING and job.get_bool("AnnexManager", False):
        state = "manager"
    cells = [
        instance.site,
        instance.id,
        job.get_str("EC2InstanceName", "-"),
        state,
        date(job.get_int("AnnexEnd")),
    ]
    return [printable(cell) for cell in (*cells, " ".join(instance.reason().split()))]

"""Putting glideins into the home queue, as grid jobs."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from typing import NamedTuple

from kuntur.classad import AdText, quote
from kuntur.client.collector import Collector
from kuntur.client.schedd import Schedd
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.federation.glidein.orders import DAEMONS_MIB, FAILURE_MARK, Orders
from kuntur.federation.glidein.script import BUNDLE, start_script
from kuntur.federation.glidein.terms import MAX_COUNT, Terms, execute_config
from kuntur.submit import Description
from kuntur.wire.address import is_loopback, join_address, split_address
from kuntur.wire.listeners import is_address
from kuntur.wire.trust.files import write_secret

SCRIPT = "glidein.sh"
TOKEN_FILE = "tokens.d/glidein"
KEPT_SECONDS = 7 * 86400
HELD_SECONDS = 86400
BUNDLE_MIB = 256  # unpacked, with room to spare

_DESCRIPTION = """
universe = grid
grid_resource = {kind} - -
executable = {script}
arguments = $(Cluster).$(Process)
error = $(Cluster).$(Process).err
should_transfer_files = YES
transfer_input_files = {bundle}
transfer_output_files = ""
queue {count}
"""


class Pass(NamedTuple):
    """How a glidein finds a pool, and gets in."""

    address: str
    authority: str
    token: str
    machine: str


def home_address(config: Config) -> str:
    configured, port = split_address(config.require("COLLECTOR_HOST").replace(",", " ").split()[0])
    if not port:
        raise KunturError(
            "this pool is closed to other machines", remedy="Open it first: kuntur up --listen ADDRESS"
        )
    if given := config.get("GLIDEIN_COLLECTOR"):
        return join_address(*split_address(given, port))
    host, port = split_address(Collector(config).endpoint.call("ping")["address"])
    return join_address(host if is_address(configured) or is_loopback(configured) else configured, port)


def new_name(site: str) -> str:
    return f"{site.lower()}-{os.urandom(4).hex()}.glidein"


def issue_pass(config: Config, site: str, lifetime: int) -> Pass:
    """A token of the kind that an invited execution point has, so condor_token_revoke puts it out."""
    address, collector = home_address(config), Collector(config).endpoint
    invitation = collector.call(
        "invite", confidential=True, roles=["execute"], lifetime=600, uses=1, token_lifetime=lifetime
    )
    welcome = collector.call("join", confidential=True, secret=invitation["secret"], machine=new_name(site))
    return Pass(address, invitation["authority"], welcome["token"], welcome["machine"])


def orders_for(config: Config, terms: Terms, way_in: Pass, settings: dict[str, str]) -> Orders:
    finding = {"COLLECTOR_HOST": way_in.address, "COLLECTOR_FINGERPRINT": way_in.authority}
    text = execute_config(terms, config, finding | settings)
    secrets = {TOKEN_FILE: f"{way_in.token}\n"}
    return Orders(
        text,
        secrets,
        way_in.machine,
        terms.seconds,
        terms.idle_seconds,
        terms.cpus,
        terms.memory_mib,
        terms.gpus,
    )


def make_kit(config: Config, terms: Terms, usable_seconds: int = 0) -> str:
    """A folder from which glideins are submitted for that long, and to which their stderr returns."""
    lifetime = usable_seconds + config.get_int("GLIDEIN_MAX_WAIT") + terms.seconds
    way_in = issue_pass(config, terms.site, lifetime)
    folder = store_script(
        config, way_in.machine, start_script(orders_for(config, terms, way_in, {}), terms.bundle)
    )
    if terms.bundle and "://" not in terms.bundle:
        os.symlink(os.path.abspath(terms.bundle), os.path.join(folder, BUNDLE))
    return folder


def store_script(config: Config, name: str, script: str) -> str:
    kits = os.path.abspath(config.require("GLIDEIN_DIR"))
    os.makedirs(kits, exist_ok=True)
    _sweep(config, kits)
    write_secret(os.path.join(kits, name, SCRIPT), os.fsencode(script))
    return os.path.join(kits, name)


def submit_glideins(
    config: Config, terms: Terms, kit: str, count: int, attributes: AdText, each: AdText | None = None
) -> int:
    """Give their cluster. In `each`, {job} stands for the job's id."""
    if not 0 < count <= MAX_COUNT:
        raise KunturError(f"{count} glideins are not possible", remedy=f"Ask for 1 to {MAX_COUNT:,}.")
    bundle = BUNDLE if os.path.lexists(os.path.join(kit, BUNDLE)) else ""
    text = _DESCRIPTION.format(kind=terms.resource.split()[0], script=SCRIPT, bundle=bundle, count=count)
    schedd = Schedd(config)
    (cluster,) = Description.from_text(text, config, name="a glidein", cwd=kit).build(schedd.new_cluster)
    # These bypass the description, where a $ or a line end in them would mean something.
    cluster["ad"] |= _attributes(config, terms) | attributes
    for proc, job in enumerate(cluster["jobs"]):
        job |= {name: text.replace("{job}", f"{cluster['id']}.{proc}") for name, text in (each or {}).items()}
    schedd.submit([cluster])
    return int(cluster["id"])


def _attributes(config: Config, terms: Terms) -> AdText:
    wait = config.get_int("GLIDEIN_MAX_WAIT")
    words = {
        "GridResource": terms.resource,
        "GlideinSite": terms.site,
        "JobBatchName": f"glideins {terms.site}",
        "BatchQueue": terms.queue,
        "BatchProject": terms.project,
        "BatchExtraSubmitArgs": terms.submit_arguments,
    }
    numbers = {
        "RequestCpus": terms.cpus,
        "RequestMemory": terms.memory_mib + DAEMONS_MIB,
        "RequestDisk": 1024 * (terms.disk_mib + BUNDLE_MIB),
        "RequestGPUs": terms.gpus,
        "BatchRuntime": terms.seconds,
    }
    return (
        {name: quote(text) for name, text in words.items() if text}
        | {name: str(number) for name, number in numbers.items() if number}
        | {
            "OnExitHold": "ExitBySignal =?= true || ExitCode =!= 0",
            "OnExitHoldReason": f'StderrTail ?: strcat({quote(f"{FAILURE_MARK}see ")}, Iwd, "/", Err)',
            # One that starts later would outlive its token.
            "PeriodicRemove": f"(JobStatus == 1 && time() - QDate > {wait})"
            f" || (JobStatus == 5 && time() - EnteredCurrentStatus > {HELD_SECONDS})",
        }
    )


def _sweep(config: Config, kits: str) -> None:
    os.utime(kits)
    now = os.stat(kits).st_mtime  # by the file server's clock, which dates the kits too
    old = []
    for entry in os.scandir(kits):
        with suppress(OSError):
            if entry.name.endswith(".glidein") and entry.stat().st_mtime < now - KEPT_SECONDS:
                old.append(entry.path)
    if old:
        queued = Schedd(config).jobs(constraint="GlideinSite isnt undefined", projection=["Iwd"])
        for folder in set(old) - {job.get_str("Iwd", "") for job in queued}:
            shutil.rmtree(folder, ignore_errors=True)

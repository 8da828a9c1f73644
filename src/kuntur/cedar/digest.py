"""HTCondor's digest of a late-materializing cluster, turned into Kuntur's.

Theirs holds only the commands that vary from job to job. Some of those are read together with others, as
`output` is with `stream_output`, and these are put back from the cluster's ad.
"""

from __future__ import annotations

from kuntur.classad import AdText, ClassAd
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.jobs.codes import Status, Universe
from kuntur.jobs.words import split_environment
from kuntur.submit.commands import BY_NAME
from kuntur.submit.context import read_knobs
from kuntur.submit.factory import FORMAT
from kuntur.submit.queues import QueueLine, queue_arguments

ITEMS_NAME = "items"  # the client takes it for a file in the spool, and names it in its queue statement
MAX_DIGEST_LINES = 100_000
MAX_ROWS = 5_000_000
_COMPANIONS = {
    "executable": "Cmd",
    "transfer_executable": "TransferExecutable",
    "stream_input": "StreamIn",
    "stream_output": "StreamOut",
    "stream_error": "StreamErr",
    "should_transfer_files": "ShouldTransferFiles",
    "when_to_transfer_output": "WhenToTransferOutput",
    "transfer_input_files": "TransferInput",
    "transfer_plugins": "TransferPlugins",
    "container_image": "ContainerImage",
    "docker_image": "DockerImage",
    "request_cpus": "RequestCpus",
    "request_gpus": "RequestGPUs",
    "max_retries": "JobMaxRetries",
    "accounting_group": "AcctGroup",
    "accounting_group_user": "AcctGroupUser",
    "deferral_window": "DeferralWindow",
    "deferral_prep_time": "DeferralPrepTime",
}
_STREAMS = {"In": "transfer_input", "Out": "transfer_output", "Err": "transfer_error"}
# Each stays as the cluster has it, unless one of these commands varies.
_COMPOSED = {
    "Requirements": ("requirements",),
    "OnExitRemove": ("on_exit_remove", "retry_until", "success_exit_code"),
    "OnExitHold": ("on_exit_hold",),
    "RequireGPUs": ("require_gpus", "gpus_minimum_capability", "gpus_minimum_memory"),
}


def read_rows(data: bytes) -> list[str]:
    if data.count(b"\n") > MAX_ROWS:
        raise KunturError(f"a cluster may have {MAX_ROWS:,} items at most")
    return data.decode(errors="surrogateescape").removesuffix("\n").split("\n") if data else []


def cluster_ad(ad: AdText, number: int, limit: int) -> AdText:
    """The client leaves the status to each job, though it gives the cluster the reason for a hold."""
    status = Status.HELD if "HoldReasonCode" in ad else Status.IDLE
    return {"JobMaterializeLimit": str(limit), "JobStatus": f"{status:d}"} | ad | {"ClusterId": str(number)}


def translate(text: str, rows: list[str], texts: AdText, login: str, config: Config) -> dict[str, object]:
    settings, queue = _read(text)
    ad, given = ClassAd(texts), {name.lower() for name in settings}
    cwd = settings.get("FACTORY.Iwd") or ad.get_str("Iwd", "/")
    settings = {name: value for name, value in settings.items() if not name.startswith("FACTORY.")}
    given |= {name.lower() for name in queue.variables}

    def has(command: str) -> bool:
        return not given.isdisjoint(BY_NAME[command].keys)

    constants = {command: value for command, value in _constants(ad).items() if not has(command)}
    for attribute, commands in _COMPOSED.items():
        if f"my.{attribute.lower()}" not in given and not any(map(has, commands)):
            constants[f"MY.{attribute}"] = "true"  # what never varies is not taken from the digest
    environ = {}
    if has("environment"):
        environ, constants["getenv"] = split_environment(ad.get_str("Environment", "")), "true"
    rows = rows if queue.keyword else [""]
    indices = range(len(rows))[queue.selection]
    return {
        "format": FORMAT,
        "file": ad.get_str("JobSubmitFile", ""),
        "cwd": cwd,
        "login": login,
        "repeat": queue.repeat,
        "indices": [indices.start, indices.stop, indices.step],
        "variables": (queue.variables or ["Item"]) if queue.keyword else [],
        "rows": rows,
        "programs": [],
        "settings": settings | constants,
        "lines": {},
        "environ": environ,
        "knobs": read_knobs(config) | {"SUBMIT_ALLOW_GETENV": "true"},
    }


def _read(text: str) -> tuple[dict[str, str], QueueLine]:
    """Not with the reader of submit files, which would let `include` open files as the schedd."""
    if text.count("\n") > MAX_DIGEST_LINES:
        raise KunturError(f"a factory's digest may have {MAX_DIGEST_LINES:,} lines at most")
    settings: dict[str, str] = {}
    lines = iter(text.split("\n"))
    for line in filter(None, lines):
        if (arguments := queue_arguments(line)) is not None:
            return settings, QueueLine(arguments)
        name, equals, value = line.partition("=")
        if not equals:
            raise KunturError(f"the factory's digest has a line that sets nothing: {line[:80]!r}")
        if name.endswith("@"):
            end, block = f"@{value}", []
            while (line := next(lines, end)) != end:
                block.append(line)
            name, value = name[:-1], "\n".join(block)
        settings[name.strip()] = value.strip()
    raise KunturError("the factory's digest has no queue statement")


def _constants(ad: ClassAd) -> dict[str, str]:
    values = {command: ad.evaluate(attribute) for command, attribute in _COMPANIONS.items()}
    for attribute, command in _STREAMS.items():
        if ad.get_str(attribute, "/dev/null") != "/dev/null":
            values[command] = ad.evaluate(f"Transfer{attribute}")
    if (universe := ad.get_int("JobUniverse")) in (Universe.LOCAL, Universe.SCHEDULER):
        values["universe"] = Universe(universe).name.lower()
    return {
        command: str(value).replace("$", "$(DOLLAR)")
        for command, value in values.items()
        if isinstance(value, str | int)
    }

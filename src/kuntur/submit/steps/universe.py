"""Where and inside what a job runs."""

from __future__ import annotations

import os

from kuntur.classad import quote
from kuntur.errors import KunturError
from kuntur.jobs.remaps import base_name
from kuntur.submit.commands import BY_NAME
from kuntur.submit.quoting import split_list, strip_quotes
from kuntur.submit.values import url_scheme

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.submit.draft import Draft

# Not kuntur.jobs.codes.Universe: two of these have no number of their own.
NUMBERS = {
    "vanilla": 5,
    "container": 5,
    "local": 12,
    "scheduler": 7,
    "docker": 5,
    "grid": 9,
    "java": 10,
    "parallel": 11,
    "vm": 13,
}
_NOT_RUN = {
    "docker": "Use `universe = container`, which runs the same image with Apptainer.",
    "java": "Use the vanilla universe, with java as the executable.",
    "parallel": "A job runs on one machine; ask for its cores with request_cpus in the vanilla universe.",
    "vm": "Use `universe = container` with an image.",
}
_GRID_TYPES = ("condor", "batch", "arc", "ec2", "gce", "azure", "pbs", "lsf", "sge", "slurm")
_GRID_TYPES_NOT_RUN = ("arc", "gce", "azure", "pbs", "lsf", "sge")
_BY_NUMBER = {str(number): name for name, number in reversed(NUMBERS.items())}


def universe(job: Draft) -> str:
    default = "grid" if job.text("grid_resource") else job.context.knobs.get("DEFAULT_UNIVERSE", "vanilla")
    return _named(job, "universe", default)


def _named(job: Draft, command: str, default: str) -> str:
    text = job.text(command) or default
    if text in NUMBERS:
        return text
    return _BY_NUMBER.get(text) or job.choice(command, {name: name for name in NUMBERS}, default)


def set_universe(job: Draft) -> None:
    name = universe(job)
    if name in _NOT_RUN:
        cause = f"Kuntur cannot run jobs of the {name} universe"
        if not job.context.options.dry_run:
            raise job.error("universe", cause, _NOT_RUN[name])
        job.warn("universe", cause, _NOT_RUN[name], kind="unsupported")
    job.ad["JobUniverse"] = str(NUMBERS[name])
    job.ad["MinHosts"] = job.ad["MaxHosts"] = "1"
    if NUMBERS[name] != NUMBERS["vanilla"] and not job.text("kill_sig"):
        job.ad["KillSig"] = '"SIGTERM"'
    if name == "parallel":
        _set_parallel(job)
    elif name == "grid":
        _set_grid(job)
    elif job.text("grid_resource"):
        job.warn("grid_resource", f"it has no effect in the {name} universe", "Remove the `universe` line.")


def _set_parallel(job: Draft) -> None:
    count = job.integer("machine_count")
    if count is None:
        raise job.error("universe", "the parallel universe needs machine_count", "Add it.")
    job.ad |= {
        "MinHosts": str(count),
        "MaxHosts": str(count),
        "WantIOProxy": "true",
        "JobRequiresSandbox": "true",
    }


def grid_type(job: Draft) -> str:
    """Empty outside the grid universe."""
    return job.text("grid_resource").lower().partition(" ")[0] if universe(job) == "grid" else ""


def _set_grid(job: Draft) -> None:
    if grid_type(job) not in _GRID_TYPES:
        raise job.error(
            "grid_resource" if job.setting("grid_resource") else "universe",
            "the grid universe needs a grid_resource that opens with a known type",
            f"The types are: {', '.join(_GRID_TYPES)}.",
        )
    if grid_type(job) in _GRID_TYPES_NOT_RUN:
        cause = f"Kuntur cannot send jobs to a grid resource of the type {grid_type(job)}"
        if not job.context.options.dry_run:
            raise job.error("grid_resource", cause, "Submit them to that system directly.")
        job.warn("grid_resource", cause, kind="unsupported")
    if grid_type(job) == "condor" and len(job.text("grid_resource").split()) != 3:
        raise job.bad_value(
            "grid_resource", "must name a schedd and its pool", "Write: condor SCHEDD CENTRAL_MANAGER"
        )
    job.ad["GridResource"] = quote(job.text("grid_resource"))
    if job.text("remote_universe"):
        job.ad["Remote_JobUniverse"] = str(NUMBERS[_named(job, "remote_universe", "")])


def set_remote(job: Draft, key: str) -> None:
    """A forwarded job's remote_NAME, written without the plus."""
    if grid_type(job) != "condor" or not key.isidentifier() or not key.isascii():
        return
    name, rest, text = job.settings[key].name, key.removeprefix("remote_"), job.text(key)
    if rest in BY_NAME and (attribute := BY_NAME[rest].attribute).lower() != rest:
        job.warn(key, f"{name} sets nothing in the other pool", f"Name the attribute: remote_{attribute}")
        return
    try:
        is_word = rest in ("shouldtransferfiles", "whentotransferoutput") and text.isidentifier()
        job.ad[name] = quote(text) if is_word else job.expression(key) or "undefined"
    except KunturError:
        job.ad[name] = quote(text)  # a path, for one


def image(job: Draft) -> str:
    """The job's container image as a path or URL; empty if it has none."""
    given, docker = strip_quotes(job.text("container_image")), strip_quotes(job.text("docker_image"))
    if given and docker:
        raise job.error(
            "docker_image", "both docker_image and container_image are given", "Keep one of them."
        )
    return "docker://" + docker.removeprefix("docker://") if docker else given


def transferred_image(job: Draft) -> str:
    """The image, if it travels with the job's input files."""
    name = image(job)
    if (
        not name
        or url_scheme(name) in ("docker", "oras", "library")
        or not job.flag("transfer_container", True)
    ):
        return ""
    shared = split_list(job.context.knobs.get("CONTAINER_SHARED_FS", ""), ", ")
    return "" if any(name.startswith(os.path.join(folder, "")) for folder in shared) else name.rstrip("/")


def set_container(job: Draft) -> None:
    name, kind = image(job), universe(job)
    docker = strip_quotes(job.text("docker_image"))
    if (kind == "docker" and not docker) or (kind == "container" and not name):
        raise job.error("universe", f"the {kind} universe needs an image", f"Add {kind}_image = IMAGE.")
    if docker:
        job.ad["DockerImage"] = quote(docker)
    if kind == "docker":
        job.ad["WantDocker"] = "true"
    if not name or kind == "docker":
        return
    if kind in ("local", "scheduler"):
        job.warn("universe", f"a job of the {kind} universe runs in no container", kind="unsupported")
    scheme = url_scheme(name)
    form = (
        "WantDockerImage"
        if scheme == "docker"
        else "WantSIF"
        if base_name(name).endswith(".sif")
        else "WantSandboxImage"
    )
    job.ad["WantContainer"] = job.ad[form] = "true"
    if transferred_image(job):
        job.ad["ContainerImage"] = quote(base_name(name.rstrip("/")))
        job.ad["ContainerImageFullPath"] = quote(name)
        job.ad["ContainerImageSource"] = quote(scheme or "cedar")
    else:
        job.ad["ContainerImage"] = quote(name)
        job.ad["ContainerImageSource"] = quote(scheme or "local")

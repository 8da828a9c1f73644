"""Running a job's commands inside its container_image, through Apptainer."""

from __future__ import annotations

import errno
import os
import re

from kuntur.classad import parse
from kuntur.jobs.codes import HoldCode
from kuntur.jobs.privacy import TOOL_SAYS
from kuntur.starter.gpus import assigned_gpus
from kuntur.starter.messages import Isolation
from kuntur.starter.run import Failed, Run
from kuntur.starter.tail import last_words

ISOLATION = ("--contain", "--ipc", "--cleanenv", "--no-eval")

_OWN_FOLDER = "_condor_container"  # in the scratch folder; it holds the container's /tmp and any pulled image
_REGISTRIES = ("docker://", "oras://", "library://", "shub://")
_APPTAINER_GAVE_UP = 255
_FATAL = re.compile(r"^(?:\x1b\[\d+m)*(?:FATAL:  |ERROR  :)(?:\x1b\[\d+m)* (.*)", re.MULTILINE)
_ABOUT_THE_PROGRAM = re.compile(r"^stat |executable file not found|^permission denied|^exec ")


def image_of(run: Run) -> str:
    """As the job's ad names it; empty if there is none."""
    if image := run.job.get_str("ContainerImage", ""):
        return image
    image = run.job.get_str("DockerImage", "")
    return image and f"docker://{image.removeprefix('docker://')}"


def scratch_inside(run: Run) -> str:
    return (run.job.get_str("ContainerTargetDir", "") if image_of(run) else "") or run.scratch


def own_variables(program: str, folder: str) -> dict[str, str]:
    """For Apptainer itself, whose helpers lie beside it."""
    path = f"{os.path.dirname(program)}:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
    proxies = {name: value for name, value in os.environ.items() if name.lower().endswith("_proxy")}
    return proxies | {"PATH": path} | {f"APPTAINER_{use}DIR": folder for use in ("CACHE", "CONFIG", "TMP")}


def mount(source: str, target: str, *options: str) -> list[str]:
    fields = ("type=bind", f"source={source}", f"destination={target}", *options)
    return ["--mount", ",".join('"' + field.replace('"', '""') + '"' for field in fields)]


def wrap(run: Run, words: list[str], variables: dict[str, str]) -> tuple[list[str], dict[str, str]]:
    """The command and variables that run `words` in the image. An empty program is the image's own."""
    if run.launch.isolation is Isolation.LANDLOCK:
        reason = (
            "this machine cannot run other people's containers, since it isolates them with Landlock, which "
            'forbids mounts. Add JobIsolation =!= "landlock" to the requirements.'
        )
        raise Failed("machine", reason, HoldCode.BAD_CONTAINER_IMAGE, errno.EPERM, retry=True)
    tested = run.settings.container_commands[run.account.foreign]
    if not tested:
        reason = "this machine cannot run containers: Apptainer is missing, or failed its test"
        raise Failed("machine", reason, HoldCode.BAD_CONTAINER_IMAGE, errno.ENOSYS, retry=True)
    apptainer, *flags = tested
    own, inside = f"{run.scratch}/{_OWN_FOLDER}", scratch_inside(run)
    with run.account:
        os.makedirs(own, 0o700, exist_ok=True)
        image = _find_image(run)
        program, program_mounts = _place_program(run, words[0])
    flags += [*ISOLATION, "--workdir", own, "--home", f"{run.scratch}:{inside}"]
    flags += mount(run.scratch, inside)  # again, since the container's /tmp hides a home that lies below it
    if inside == run.scratch != run.short_scratch:
        flags += mount(run.scratch, run.short_scratch)  # for TMPDIR
    flags += ["--pwd", inside] if run.sandbox else [*mount(run.folder, run.folder), "--pwd", run.folder]
    flags += program_mounts + _site_binds(run) + run.settings.container_flags
    if assigned_gpus(run.slot):
        flags.append("--nv")
    passed = {f"APPTAINERENV_{name}": value for name, value in variables.items() if name != "HOME"}
    action, command = ("exec", [program, *words[1:]]) if program else ("run", words[1:])
    return [apptainer, "--silent", action, *flags, image, *command], own_variables(apptainer, own) | passed


def _find_image(run: Run) -> str:
    name = image_of(run)
    if name.startswith(_REGISTRIES):
        return name
    if run.sandbox and run.job.get_bool("TransferContainer", True):
        names = [os.path.basename(name.rstrip("/")), name]
    else:
        names = [run.job.get_str("ContainerImageFullPath", name), name]
    for path in (os.path.join(run.folder, each) for each in names):
        if os.path.exists(path):
            return path
    raise Failed(
        "job", f"the container image {name} is not at the machine", HoldCode.BAD_CONTAINER_IMAGE, errno.ENOENT
    )


def _place_program(run: Run, path: str) -> tuple[str, list[str]]:
    """Its path inside, and the mount that puts it there if it lies elsewhere on a shared file system."""
    if path.startswith(f"{run.scratch}/"):
        return scratch_inside(run) + path[len(run.scratch) :], []
    is_the_jobs_own = path == run.job.get_str("Cmd", "") and run.job.get_bool("TransferExecutable", True)
    if is_the_jobs_own and not run.sandbox and os.path.isfile(path) and not path.startswith(f"{run.folder}/"):
        return path, mount(path, path, "ro")
    return path, []


def _site_binds(run: Run) -> list[str]:
    text = run.settings.container_binds
    value = parse(text).evaluate(run.slot, run.job) if text else None
    binds = value.replace(",", " ").split() if isinstance(value, str) else []
    return [word for bind in binds if os.path.exists(bind.partition(":")[0]) for word in ("--bind", bind)]


def check_started(run: Run, exit_code: int | None, stderr_attribute: str) -> None:
    """Apptainer's own failure must not pass for the exit code of the command that it never ran."""
    if exit_code != _APPTAINER_GAVE_UP:
        return
    complaints = _FATAL.findall(last_words(run, stderr_attribute, 4096))
    if not complaints:
        return
    if run.phase == "run":
        run.phase = "launch"
    image, complaint = image_of(run), complaints[-1].strip()
    if _ABOUT_THE_PROGRAM.search(complaint):
        number = errno.EACCES if "denied" in complaint else errno.ENOENT
        raise Failed(
            "job",
            f"Failed to execute the program in {image}; {TOOL_SAYS}{complaint}",
            HoldCode.CANNOT_START,
            number,
        )
    blame = "network" if image.startswith(_REGISTRIES) else "job" if "image" in complaint else "machine"
    reason = f"Apptainer cannot run the image {image}; {TOOL_SAYS}{complaint}"
    raise Failed(blame, reason, HoldCode.BAD_CONTAINER_IMAGE, retry=blame != "job")

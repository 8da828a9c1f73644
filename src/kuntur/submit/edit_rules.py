"""Which submit commands condor_qedit takes, and what each needs in order to be applied to a queued job."""

from __future__ import annotations

from functools import partial

from kuntur.errors import KunturError
from kuntur.submit import cron
from kuntur.submit.commands import BY_NAME, family_of
from kuntur.submit.steps import direct, files, policy, program, resources, universe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from kuntur.submit.draft import Draft
    from kuntur.submit.recipe import Step


class Rule:
    """Of what the `steps` write, `attributes` are kept. They also read the job's own values for `context`."""

    __slots__ = ("attributes", "context", "steps")

    def __init__(self, steps: Sequence[Step], attributes: str, context: str = "") -> None:
        self.steps, self.attributes, self.context = steps, attributes.split(), context.split()


def _set_limit(job: Draft, command: str) -> None:
    if (limit := job.integer(command) or 0) < 1:
        raise job.bad_value(command, "would let no job be made", "Set it to 1 or more.")
    job.ad[BY_NAME[command].attribute] = str(limit)


def _each(steps: Sequence[Step], commands: str, more: str = "", context: str = "") -> dict[str, Rule]:
    """Rules for commands that the same steps read together. Each keeps its own attribute, and `more`."""
    return {
        name: Rule(steps, f"{BY_NAME[name].attribute} {more}", f"{commands} {context}")
        for name in commands.split()
    }


_TRANSFER = """transfer_input_files transfer_output_files transfer_output_remaps output_destination
    transfer_plugins"""
_TRANSFER_CONTEXT = "should_transfer_files container_image transfer_container preserve_relative_paths"
_TRANSFER_STEPS = (files.set_input_files, files.set_output_files)
_IMAGE = """ContainerImage ContainerImageFullPath ContainerImageSource DockerImage WantContainer
    WantDockerImage WantSIF WantSandboxImage TransferInput WantTransferPluginMethods"""
_IMAGE_STEPS = (universe.set_container, files.set_input_files)
_GPUS = """request_gpus require_gpus gpus_minimum_capability gpus_maximum_capability gpus_minimum_memory
    gpus_minimum_runtime"""
_MEMORY_RETRIES = "RetryRequestMemory NextRequestMemory MaxRequestMemory"
_CRON = " ".join(BY_NAME[attribute.lower()].name for attribute in cron.FIELDS)

RULES: dict[str, Rule] = {
    "executable": Rule([program.set_executable], "Cmd", "transfer_executable"),
    "transfer_executable": Rule([program.set_executable], "TransferExecutable Cmd", "executable"),
    "shell": Rule([program.set_executable, program.set_arguments], "Arguments Args Cmd TransferExecutable"),
    "arguments": Rule([program.set_arguments], "Arguments Args", "executable"),
    "environment": Rule([program.set_environment], "Environment Env"),
    "initialdir": Rule([program.set_initial_dir], "Iwd"),
    "input": Rule([files.set_stdin], "In TransferIn", "initialdir"),
    "output": Rule([files.set_stdout], "Out TransferOut", "initialdir"),
    "error": Rule([files.set_stderr], "Err TransferErr", "initialdir"),
    "transfer_input": Rule([files.set_stdin], "TransferIn", "input"),
    "transfer_output": Rule([files.set_stdout], "TransferOut", "output"),
    "transfer_error": Rule([files.set_stderr], "TransferErr", "error"),
    "stream_output": Rule([files.set_stdout], "StreamOut", "output"),
    "stream_error": Rule([files.set_stderr], "StreamErr", "error"),
    **_each(
        [files.set_transfer_mode, *_TRANSFER_STEPS],
        "should_transfer_files when_to_transfer_output",
        "WhenToTransferOutput ShouldTransferFiles FileSystemDomain",
        "transfer_input_files transfer_output_files",
    ),
    **_each(_TRANSFER_STEPS, _TRANSFER, "WantTransferPluginMethods", f"{_TRANSFER_CONTEXT} initialdir"),
    "container_image": Rule(_IMAGE_STEPS, _IMAGE, f"{_TRANSFER} {_TRANSFER_CONTEXT} initialdir"),
    "docker_image": Rule(_IMAGE_STEPS, _IMAGE, _TRANSFER),
    "request_cpus": Rule([resources.set_cpus], "RequestCpus ImplicitRequestCpus"),
    "request_memory": Rule([resources.set_memory], "RequestMemory ImplicitRequestMemory"),
    "request_disk": Rule([resources.set_disk], "RequestDisk"),
    "retry_request_memory": Rule([resources.set_memory_retries], _MEMORY_RETRIES),
    "retry_request_memory_increase": Rule(
        [resources.set_memory_retries], _MEMORY_RETRIES, "request_memory retry_request_memory_max"
    ),
    "retry_request_memory_max": Rule(
        [resources.set_memory_retries], _MEMORY_RETRIES, "retry_request_memory_increase"
    ),
    **_each([resources.set_gpus], _GPUS, "RequireGPUs"),
    "cuda_version": Rule([resources.set_gpus], "CUDAVersion"),
    "rank": Rule([policy.set_rank], "Rank"),
    **_each(
        [policy.set_exit_policy],
        "max_retries success_exit_code retry_until on_exit_remove",
        "OnExitRemove JobMaxRetries",
    ),
    "on_exit_hold": Rule([policy.set_exit_policy], "OnExitHold"),
    "checkpoint_exit_code": Rule([policy.set_exit_policy], "SuccessCheckpointExitCode WantFTOnCheckpoint"),
    "leave_in_queue": Rule([policy.set_status], "LeaveJobInQueue"),
    "job_lease_duration": Rule([policy.set_lease], "JobLeaseDuration"),
    "priority": Rule([policy.set_priority], "JobPrio"),
    **_each(
        [policy.set_accounting], "accounting_group accounting_group_user", "AccountingGroup AcctGroupUser"
    ),
    "concurrency_limits": Rule([policy.set_concurrency_limits], "ConcurrencyLimits"),
    "concurrency_limits_expr": Rule([policy.set_concurrency_limits], "ConcurrencyLimits"),
    **_each(
        [policy.set_deferral],
        f"deferral_time deferral_window deferral_prep_time {_CRON}",
        "DeferralWindow DeferralPrepTime ScheddInterval",
    ),
    **{
        name: Rule([partial(_set_limit, command=name)], BY_NAME[name].attribute)
        for name in ("max_idle", "max_materialize")
    },
}

_RESUBMIT = "Submit the job again with the value that you want."
_REFUSED = {
    "hold": "Use condor_hold or condor_release.",
    "getenv": "Set the variables with `environment`.",
    "nice_user": "Set accounting_group.",
    "requirements": "Set the attribute Requirements.",
    **dict.fromkeys(("log", "dagman_log"), f"Its earlier events are in the log that it has. {_RESUBMIT}"),
    **dict.fromkeys(("dag_node_name", "submit_event_notes", "submit_event_user_notes"), _RESUBMIT),
    "transfer_container": _RESUBMIT,
}


def rule_for(name: str) -> Rule:
    """`name` is any name of a submit command. One that cannot be edited is refused."""
    if resources.is_custom_request(key := name.lower()):
        return Rule([partial(resources.set_custom_request, key=key)], "Request" + name[len("request_") :])
    command = BY_NAME.get(key) or family_of(key)
    if command is None:
        raise KunturError(
            f"{name[:80]} is not a submit command", remedy=f"For an attribute, write +{name[:80]}."
        )
    if not command.acted_on:
        raise KunturError(f"Kuntur does not act on {name}, so it cannot be edited", remedy=command.help)
    if command.name in RULES:
        return RULES[command.name]
    if command.direct and command.name not in _REFUSED:
        context = "initialdir" if command.type == "path" else ""
        return Rule([partial(direct.set_direct, command=command)], command.attribute, context)
    raise KunturError(
        f"{name} cannot be edited in a queued job", remedy=_REFUSED.get(command.name, _RESUBMIT)
    )

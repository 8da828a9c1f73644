"""What a job asks of a machine."""

from __future__ import annotations

from kuntur.classad import parse
from kuntur.jobs.requests import mark_at_submission
from kuntur.submit import values
from kuntur.submit.commands import BY_NAME
from kuntur.submit.quoting import split_list
from kuntur.submit.spelling import nearest_command
from kuntur.submit.steps.universe import grid_type

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.submit.draft import Draft

_SIZE_REMEDY = (
    "Write a number with K, M, G or T (as in 2GB, which is 2048 MiB), or an expression without units."
)
# Command, attribute, the property of a GPU that it bounds, and how.
_GPU_BOUNDS = (
    ("gpus_minimum_capability", "GPUsMinCapability", "Capability", ">="),
    ("gpus_maximum_capability", "GPUsMaxCapability", "Capability", "<="),
    ("gpus_minimum_memory", "GPUsMinMemory", "GlobalMemoryMb", ">="),
    ("gpus_minimum_runtime", "GPUsMinRuntime", "MaxSupportedVersion", ">="),
)
GPU_CLAUSES = tuple(f"{name} {operator} {attribute}" for _, attribute, name, operator in _GPU_BOUNDS)
_TOO_COMMON_TO_BE_RESOURCES = ("request_cpu", "request_gpu")


def _amount(job: Draft, command: str, unit: int | None = None) -> str:
    """A size in `unit`s, or an expression; empty if the command is not given."""
    text = job.text(command)
    if text and unit and (count := values.size(text, unit)) is not None:
        return str(count)
    source = job.expression(command, _SIZE_REMEDY if unit else "Write a number, without a unit.")
    if source.startswith("-") and source[1:2].isdigit() and (values.whole_number(source) or 0) < 0:
        raise job.bad_value(command, "is negative", "Ask for 0 or more.")
    if source.startswith('"'):
        job.warn(
            command, f"{command} = {text} is a string, which no machine will match", "Remove the quotes."
        )
    return source


def _set_request(job: Draft, command: str, attribute: str, unit: int | None = None) -> None:
    source = _amount(job, command, unit)
    policy = job.context.knobs.get("SUBMIT_REQUEST_MISSING_UNITS")
    if unit and policy and source != "0" and values.is_digits(job.text(command)):
        cause = f"{command} = {source} has no unit, so it means {'MiB' if unit == values.MIB else 'KiB'}"
        if policy.lower() == "error":
            raise job.error(command, cause, "This site asks for one: add K, M, G or T.")
        job.warn(command, cause, "Add K, M, G or T.")
    stated = bool(source) or f"my.{attribute.lower()}" in job.settings
    if not source and grid_type(job) in ("", "condor"):
        knob = f"JOB_DEFAULT_{attribute.upper()}"
        count = values.size(job.context.knobs.get(knob, ""), unit) if unit else None
        source = job.knob_expression(knob) if count is None else str(count)
    if source not in ("", "undefined"):
        job.ad[attribute] = source
        job.ad |= mark_at_submission(attribute, source, stated=stated)


def set_cpus(job: Draft) -> None:
    _set_request(job, "request_cpus", "RequestCpus")


def set_memory(job: Draft) -> None:
    _set_request(job, "request_memory", "RequestMemory", values.MIB)


def set_disk(job: Draft) -> None:
    _set_request(job, "request_disk", "RequestDisk", values.KIB)


def set_memory_retries(job: Draft) -> None:
    increase = _amount(job, "retry_request_memory_increase", values.MIB)
    largest = _amount(job, "retry_request_memory_max", values.MIB)
    if increase and values.is_digits(increase):
        increase = f"RequestMemory + {increase}"
    if amounts := job.read(
        "retry_request_memory", _rising_sizes, "a list of rising sizes", "Write: 4GB, 8GB"
    ):
        job.ad["RetryRequestMemory"] = "{ " + ",".join(map(str, amounts)) + " }"
    elif increase and largest:
        job.ad |= {"NextRequestMemory": increase, "MaxRequestMemory": largest}
    elif largest:
        job.ad["RetryRequestMemory"] = f"{{ {largest} }}"
    elif increase:
        # Without a maximum there is one increase, so its amount is worked out here.
        first = _amount(job, "request_memory", values.MIB) or job.knob_expression("JOB_DEFAULT_REQUESTMEMORY")
        once = values.whole_number(f"[RequestMemory = {first}; next = {increase}].next")
        if once is None:
            raise job.bad_value(
                "retry_request_memory_increase", "gives no amount yet", "Add retry_request_memory_max."
            )
        job.ad["RetryRequestMemory"] = f"{{ {once} }}"


def _rising_sizes(text: str) -> list[int] | None:
    amounts = [values.size(item, values.MIB) or values.whole_number(item) or 0 for item in split_list(text)]
    return amounts if amounts and all(amounts) and amounts == sorted(set(amounts)) else None


def _version(job: Draft, command: str, minor_scale: int) -> str:
    number = job.read(
        command, lambda text: values.version(text, minor_scale), "a version", "Write one like 12.1."
    )
    return "" if number is None else str(number)


def set_gpus(job: Draft) -> None:
    if cuda := _version(job, "cuda_version", 1):
        job.ad["CUDAVersion"] = cuda
    count = _amount(job, "request_gpus")
    if count in ("", "undefined"):
        for command in filter(job.text, ("require_gpus", *(bound[0] for bound in _GPU_BOUNDS))):
            job.warn(command, f"{command} has no effect without request_gpus", "Add: request_gpus = 1")
        return
    job.ad["RequestGPUs"] = count
    own = job.expression("require_gpus")
    named = {name for _, name in parse(own).references} if own else set()
    clauses = []
    for command, attribute, name, operator in _GPU_BOUNDS:
        if source := _gpu_bound(job, command):
            job.ad[attribute] = source
            if name.lower() not in named:
                clauses.append(f"{name} {operator} {attribute}")
    if own:
        clauses.insert(0, f"({own})" if clauses and has_loose_operator(own, ("||", "?")) else own)
    if clauses:
        job.ad["RequireGPUs"] = " && ".join(clauses)


def _gpu_bound(job: Draft, command: str) -> str:
    if command == "gpus_minimum_runtime":
        return _version(job, command, 10)
    return _amount(job, command, values.MIB if command == "gpus_minimum_memory" else None)


def has_loose_operator(source: str, operators: tuple[str, ...]) -> bool:
    """Whether one of these operators stands outside all brackets and strings of an expression."""
    outside, depth = [], 0
    unquoted = source.replace("\\\\", "").replace('\\"', "").split('"')[::2]
    for character in "".join(unquoted).replace("=?=", "=="):
        depth += (character in "([{") - (character in ")]}")
        if depth == 0:
            outside.append(character)
    return any(operator in "".join(outside) for operator in operators)


def is_custom_request(key: str) -> bool:
    resource = key.removeprefix("request_")
    if resource == key or key in BY_NAME or key in _TOO_COMMON_TO_BE_RESOURCES:
        return False
    return len(resource) > 1 and resource.isidentifier() and resource[0] != "_"


def set_custom_request(job: Draft, key: str) -> None:
    remedy = "Write a number, without a unit."
    if job.text(key)[-1:].isalpha() and (meant := nearest_command(key)):
        remedy = f"Did you mean {meant}?"
    if (source := job.expression(key, remedy)) not in ("", "undefined"):
        job.ad["Request" + job.settings[key].name[len("request_") :]] = source

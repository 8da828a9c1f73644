"""Compiles a call: finds the function, counts its arguments and charges its work to the budget."""

from __future__ import annotations

from time import thread_time

from kuntur.classad import nodes
from kuntur.classad.ad import ClassAd
from kuntur.classad.compiler import constant
from kuntur.classad.functions.table import GROUPS
from kuntur.classad.limits import MAX_PATTERN_SECONDS, MAX_STEPS, Budget
from kuntur.classad.values import ERROR, Value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from kuntur.classad.expr import Compiled

_FUNCTIONS = {
    signature.partition("(")[0].lower(): (module, implementation, signature)
    for module, (_, rows) in GROUPS.items()
    for signature, implementation, _ in rows
}


def compile_call(call: nodes.Call, arguments: list[Compiled]) -> Compiled:
    if call.name.lower() not in _FUNCTIONS:
        return constant(ERROR)
    module, implementation, signature = _FUNCTIONS[call.name.lower()]
    if not _takes(signature, len(arguments)):
        # HTCondor abandons the evaluation for this one function.
        return _give_up if implementation == "home" else constant(ERROR)
    function = getattr(__import__(f"{__package__}.{module}", fromlist=[implementation]), implementation)
    if module == "control":  # these choose what to evaluate, so they compile their own closures
        compiled: Compiled = function(call, *arguments)
        return compiled
    run = _applied(function, arguments)
    return timed(run) if module in ("patterns", "users") else run


def _takes(signature: str, count: int) -> bool:
    parameters = signature.partition("(")[2].removesuffix(")")
    required = parameters.partition("[")[0]
    fewest, most = (text.count(",") + bool(text) for text in (required, parameters))
    return fewest <= count and (count <= most or "..." in parameters)


def _give_up(my: ClassAd, target: ClassAd | None, budget: Budget) -> Value:
    budget.spend(MAX_STEPS + 1)
    return ERROR


def _applied(function: Callable[..., Value], arguments: list[Compiled]) -> Compiled:
    def run(my: ClassAd, target: ClassAd | None, budget: Budget) -> Value:
        values = []
        steps = 4
        for argument in arguments:
            value = argument(my, target, budget)
            values.append(value)
            if type(value) is str:
                steps += len(value) >> 3
            elif isinstance(value, list):
                steps += len(value)
        budget.spend(steps)
        result = function(*values)
        if type(result) is str:
            budget.spend(len(result) >> 4)
        elif isinstance(result, list):
            budget.spend(len(result))
        return result

    return run


def timed(inner: Compiled) -> Compiled:
    """For work that the size of the arguments does not bound."""

    def run(my: ClassAd, target: ClassAd | None, budget: Budget) -> Value:
        start, steps = thread_time(), budget.steps
        result = inner(my, target, budget)
        cost = int((thread_time() - start) * MAX_STEPS / (2 * MAX_PATTERN_SECONDS))
        budget.spend(max(0, cost - (steps - budget.steps)))
        return result

    return run

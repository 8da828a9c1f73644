"""Functions that choose what to evaluate, or where. Each takes the call and its compiled arguments."""

from __future__ import annotations

from kuntur.classad import nodes, scopes
from kuntur.classad.ad import KEYS, ClassAd, ScopedAd
from kuntur.classad.compiler import conditional, constant
from kuntur.classad.expr import Expr, parse_leniently
from kuntur.classad.functions.calls import timed
from kuntur.classad.limits import Budget
from kuntur.classad.values import ERROR, UNDEFINED, Value, is_true

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.classad.expr import Compiled


def if_then_else(call: nodes.Call, condition: Compiled, then: Compiled, otherwise: Compiled) -> Compiled:
    return conditional(condition, then, otherwise)


def evaluate_text(call: nodes.Call, source: Compiled) -> Compiled:
    from kuntur.classad.functions.kinds import to_string

    def run(my: ClassAd, target: ClassAd | None, budget: Budget) -> Value:
        text = to_string(source(my, target, budget))
        if not isinstance(text, str):
            return ERROR
        budget.spend(50 + 5 * len(text))  # parsing is far slower than evaluating
        return parse_leniently(text).run(my, target, budget)

    return run


def _named(node: nodes.Node, my: ClassAd, target: ClassAd | None) -> Expr | None:
    """The expression of the attribute that the node refers to, if it is a plain reference."""
    if type(node) is nodes.Name:
        found = scopes.holder(KEYS[node.name], my) or scopes.holder(KEYS[node.name], target)
    elif type(node) is nodes.Select and (scope := nodes.scope_of(node.children[0])):
        found = scopes.holder(KEYS[node.name], my if scope == "my" else target)
    else:
        return None
    return parse_leniently(found[1]) if found else None


def source_of(call: nodes.Call, attribute: Compiled) -> Compiled:
    from kuntur.classad.unparser import pretty_text

    node = call.children[0]
    if type(node) is not nodes.Name:
        return constant("" if type(node) is nodes.Select else ERROR)
    name = node.name

    def run(my: ClassAd, target: ClassAd | None, budget: Budget) -> Value:
        expr = my.lookup(name)
        if expr is None:
            return ""
        budget.spend(expr.cost * expr.node.depth)
        return pretty_text(expr.node)

    return run


def unresolved(call: nodes.Call, attribute: Compiled, pattern: Compiled | None = None) -> Compiled:
    node = call.children[0]
    if not isinstance(node, (nodes.Name, nodes.Select)):
        return constant(ERROR)

    def run(my: ClassAd, target: ClassAd | None, budget: Budget) -> Value:
        expr = _named(node, my, None)
        if expr is None:
            return UNDEFINED
        names = _missing_names(expr, my, budget)
        if pattern is None:
            return ",".join(names)
        from kuntur.classad.functions.patterns import found_in_list

        return found_in_list(pattern(my, target, budget), list(names), "i")

    return timed(run)


def _missing_names(expr: Expr, ad: ClassAd, budget: Budget) -> list[str]:
    from kuntur.classad.reads import reads_of

    missing: dict[str, str] = {}
    followed, pending = set(), [expr]
    while pending:
        expr = pending.pop()
        budget.spend(4 * expr.cost)
        for scope, name in reads_of(expr.node)[0]:
            found = None if scope == "target" else scopes.holder(KEYS[name], ad)
            if found is None:
                missing.setdefault(name.lower(), name)
            elif name.lower() not in followed:
                followed.add(name.lower())
                pending.append(parse_leniently(found[1]))
    return [missing[key] for key in sorted(missing)]


def evaluate_in_each(call: nodes.Call, expression: Compiled, contexts: Compiled) -> Compiled:
    """A first argument that names an attribute stands for that attribute's expression."""
    node = call.children[0]
    own_cost = _size(node)

    def run(my: ClassAd, target: ClassAd | None, budget: Budget) -> Value:
        ads = contexts(my, target, budget)
        if not isinstance(ads, list):
            return UNDEFINED if ads is UNDEFINED else ERROR
        named = _named(node, my, target)
        budget.spend(len(ads) * (own_cost if named is None else named.cost))
        values: list[Value] = []
        for ad in ads:
            if isinstance(ad, ScopedAd):
                values.append((expression if named is None else named.run)(ad, ad.target, budget))
            else:
                values.append(UNDEFINED if ad is UNDEFINED else ERROR)
        return values

    return run


def _size(node: nodes.Node) -> int:
    if type(node) is nodes.Literal and type(node.value) is str:
        return 1 + len(node.value) // 32
    return 1 + sum([_size(child) for child in node.children])


def count_matches(call: nodes.Call, expression: Compiled, contexts: Compiled) -> Compiled:
    each = evaluate_in_each(call, expression, contexts)

    def run(my: ClassAd, target: ClassAd | None, budget: Budget) -> Value:
        values = each(my, target, budget)
        if isinstance(values, list):
            return sum(map(is_true, values))
        return 0 if values is UNDEFINED else ERROR

    return run

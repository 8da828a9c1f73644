"""Syntax tree to closures, each called with (my, target, budget)."""

from __future__ import annotations

from kuntur.classad import nodes, scopes
from kuntur.classad.ad import KEYS, ClassAd, ScopedAd
from kuntur.classad.limits import Budget
from kuntur.classad.nodes import Node
from kuntur.classad.operators import BINARY, ORDERINGS, UNARY, truth
from kuntur.classad.values import ERROR, UNDEFINED, Value, WrittenList

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.classad.expr import Compiled


def compile_tree(node: Node) -> Compiled:
    node = nodes.without_parentheses(node)
    match node:
        case nodes.Literal():
            return constant(node.value)
        case nodes.Name():
            return scopes.absolute_name(node.name) if node.absolute else scopes.bare_name(node.name)
        case nodes.Select() if scope := nodes.scope_of(node.children[0]):
            return scopes.my_name(node.name) if scope == "my" else scopes.target_name(node.name)
        case nodes.Record():
            return _record(node)
        case nodes.Braces() if all(type(child) is nodes.Literal for child in node.children):
            return _literal_list(node)
    return _combine(node, [compile_tree(child) for child in node.children])


def constant(value: Value) -> Compiled:
    return lambda my, target, budget: value


def _combine(node: Node, parts: list[Compiled]) -> Compiled:
    match node:
        case nodes.Chain() if node.operators[0] in ("&&", "||"):
            return _logic(parts, decisive=node.operators[0] == "||")
        case nodes.Chain():
            return _pair(node, *parts) if len(parts) == 2 else _chain(node, parts)
        case nodes.Call():
            from kuntur.classad.functions.calls import compile_call

            return compile_call(node, parts)
        case nodes.Unary():
            apply, operand = UNARY[node.operator], parts[0]
            return lambda my, target, budget: apply(operand(my, target, budget))
        case nodes.Select():
            key, base = KEYS[node.name], parts[0]
            return lambda my, target, budget: scopes.select(base(my, target, budget), key, budget)
        case nodes.Conditional():
            return conditional(*parts)
        case nodes.Fallback():
            return _fallback(*parts)
        case nodes.Subscript():
            return _subscript(*parts)
        case _:
            return _list(node, parts)


def _logic(clauses: list[Compiled], decisive: bool) -> Compiled:
    """&& or ||: the first clause that is `decisive`, or ERROR, ends it."""
    neutral = not decisive

    def run(my: ClassAd, target: ClassAd | None, budget: Budget) -> Value:
        result: Value = neutral
        for clause in clauses:
            value = clause(my, target, budget)
            if value is neutral:
                continue
            if value is decisive:
                return value
            if value is not UNDEFINED:
                value = truth(value)
            if value is UNDEFINED:
                result = value
            elif value is not neutral:
                return value
        return result

    return run


def _pair(node: nodes.Chain, left: Compiled, right: Compiled) -> Compiled:
    """One operator. Most compare integers, or an attribute with a literal, so those have short cuts."""
    symbol, second = node.operators[0], node.children[1]
    apply, test = BINARY[symbol], ORDERINGS.get(symbol)
    if type(second) is nodes.Literal:
        return _with_literal(symbol, left, second.value)
    if test is None:
        return lambda my, target, budget: apply(left(my, target, budget), right(my, target, budget))

    def compare(my: ClassAd, target: ClassAd | None, budget: Budget) -> Value:
        one, other = left(my, target, budget), right(my, target, budget)
        return test(one, other) if type(one) is int and type(other) is int else apply(one, other)

    return compare


def _with_literal(symbol: str, left: Compiled, literal: Value) -> Compiled:
    apply, test, kind = BINARY[symbol], ORDERINGS.get(symbol), type(literal)
    if symbol in ("=?=", "=!=") and (literal is UNDEFINED or kind is bool):
        wanted = symbol == "=?="
        return lambda my, target, budget: (left(my, target, budget) is literal) is wanted
    if test is not None and kind in (int, float):

        def compare_number(my: ClassAd, target: ClassAd | None, budget: Budget) -> Value:
            value = left(my, target, budget)
            return test(value, literal) if type(value) is kind else apply(value, literal)

        return compare_number
    if symbol in ("/", "%") and type(literal) is int and literal > 0:
        divisor, wants_remainder = literal, symbol == "%"

        def divide(my: ClassAd, target: ClassAd | None, budget: Budget) -> Value:
            value = left(my, target, budget)
            if type(value) is int and value >= 0:
                return value % divisor if wants_remainder else value // divisor
            return apply(value, divisor)

        return divide
    if test is not None and type(literal) is str and literal.isascii():
        lower = literal.lower()

        def compare_string(my: ClassAd, target: ClassAd | None, budget: Budget) -> Value:
            value = left(my, target, budget)
            return (
                test(value.lower(), lower)
                if type(value) is str and value.isascii()
                else apply(value, literal)
            )

        return compare_string
    return lambda my, target, budget: apply(left(my, target, budget), literal)


def _chain(node: nodes.Chain, parts: list[Compiled]) -> Compiled:
    first, rest = parts[0], [(BINARY[one], part) for one, part in zip(node.operators, parts[1:], strict=True)]

    def run(my: ClassAd, target: ClassAd | None, budget: Budget) -> Value:
        value = first(my, target, budget)
        for apply, operand in rest:
            value = apply(value, operand(my, target, budget))
        return value

    return run


def conditional(condition: Compiled, then: Compiled, otherwise: Compiled) -> Compiled:
    def run(my: ClassAd, target: ClassAd | None, budget: Budget) -> Value:
        value = condition(my, target, budget)
        if type(value) is not bool:
            value = truth(value)
        if value is True:
            return then(my, target, budget)
        return otherwise(my, target, budget) if value is False else value

    return run


def _fallback(first: Compiled, second: Compiled) -> Compiled:
    def run(my: ClassAd, target: ClassAd | None, budget: Budget) -> Value:
        value = first(my, target, budget)
        return second(my, target, budget) if value is UNDEFINED else value

    return run


def _subscript(container: Compiled, subscript: Compiled) -> Compiled:
    def run(my: ClassAd, target: ClassAd | None, budget: Budget) -> Value:
        base, index = container(my, target, budget), subscript(my, target, budget)
        if isinstance(base, list) and type(index) is int:
            return base[index] if 0 <= index < len(base) else ERROR
        if isinstance(base, ClassAd) and type(index) is str:
            return scopes.select(base, KEYS[index], budget) if index in base else UNDEFINED
        undefined = base is UNDEFINED or index is UNDEFINED
        return UNDEFINED if undefined and base is not ERROR and index is not ERROR else ERROR

    return run


def _written(node: Node, values: list[Value]) -> WrittenList:
    items = WrittenList(values)
    items.node = node
    return items


def _literal_list(node: Node) -> Compiled:
    values = [child.value for child in node.children if type(child) is nodes.Literal]
    return lambda my, target, budget: _written(node, values)


def _list(node: Node, items: list[Compiled]) -> Compiled:
    """An item may refer to the list that it is in, and then sees the items before it."""

    def run(my: ClassAd, target: ClassAd | None, budget: Budget) -> Value:
        if budget.open_lists is None:
            budget.open_lists = {}
        identity = id(node), id(my)
        values = budget.open_lists.get(identity)
        if values is None:
            values = budget.open_lists[identity] = [ERROR] * len(items)
            for index, item in enumerate(items):
                values[index] = item(my, target, budget)
            del budget.open_lists[identity]
        return _written(node, values)

    return run


def _record(node: nodes.Record) -> Compiled:
    from kuntur.classad.unparser import tree_text

    content = ClassAd({name: tree_text(child) for name, child in zip(node.names, node.children, strict=True)})
    return lambda my, target, budget: ScopedAd(content, my, target)

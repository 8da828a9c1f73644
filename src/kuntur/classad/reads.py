"""The attributes that one syntax tree names."""

from __future__ import annotations

from kuntur.classad import nodes

_VOLATILE_CALLS = frozenset(("time", "random", "eval", "userhome", "usermap", "currenttime", "daytime"))
_NOW_BY_DEFAULT = frozenset(("abstime", "formattime"))
_SCOPES = {"my": "my", "self": "my", "target": "target", "other": "target"}
_UNKNOWABLE = frozenset((*_SCOPES, "currenttime", "root"))


def reads_of(tree: nodes.Node) -> tuple[list[tuple[str, str]], bool]:
    """Each (scope, name as spelled), and whether the value depends on anything besides."""
    names: list[tuple[str, str]] = []
    volatile = False
    pending: list[tuple[nodes.Node, frozenset[str]]] = [(tree, frozenset())]
    while pending:
        node, local = pending.pop()
        if (reference := _reference(node)) is not None:
            scope, name = reference
            if scope == "target" or name.lower() not in local or (type(node) is nodes.Name and node.absolute):
                names.append(reference)
                volatile = volatile or name.lower() in _UNKNOWABLE
            continue
        if type(node) is nodes.Call:
            name = node.name.lower()
            volatile = volatile or name in _VOLATILE_CALLS or (name in _NOW_BY_DEFAULT and not node.children)
        elif type(node) is nodes.Record:
            local = local.union(map(str.lower, node.names))
        elif type(node) is nodes.Select and _is_ad_in_place(node.children[0]):
            names.append(("my", node.name))  # a selection goes on to the ads around
        pending.extend([(child, local) for child in reversed(node.children)])
    return names, volatile


def _is_ad_in_place(node: nodes.Node) -> bool:
    node = nodes.without_parentheses(node)
    return type(node) is nodes.Record or (type(node) is nodes.Name and node.name.lower() == "parent")


def _reference(node: nodes.Node) -> tuple[str, str] | None:
    if type(node) is nodes.Name:
        return "my" if node.absolute else "", node.name
    if type(node) not in (nodes.Select, nodes.Subscript):
        return None
    base, last = node.children[0], node.children[-1]
    if type(base) is not nodes.Name or (scope := _SCOPES.get(base.name.lower())) is None:
        return None
    if type(node) is nodes.Select:
        return scope, node.name
    return (scope, last.value) if type(last) is nodes.Literal and type(last.value) is str else None

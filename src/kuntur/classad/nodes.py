"""The syntax tree. Nodes never change once built."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from kuntur.classad.values import Value


class Node:
    __slots__ = ("children", "depth")

    def __init__(self, children: Sequence[Node]) -> None:
        self.children = children
        self.depth: int = 1 + max([child.depth for child in children], default=0)


class Literal(Node):
    __slots__ = ("value",)

    def __init__(self, value: Value) -> None:
        self.children, self.depth = (), 1
        self.value = value


class Name(Node):
    """`name`, or `.name`, which is looked up in the outermost ad."""

    __slots__ = ("absolute", "name")

    def __init__(self, name: str, absolute: bool = False) -> None:
        self.children, self.depth = (), 1
        self.name = name
        self.absolute = absolute


class Select(Node):
    """`child.name`"""

    __slots__ = ("name",)

    def __init__(self, base: Node, name: str) -> None:
        self.children, self.depth = (base,), base.depth + 1
        self.name = name


class Subscript(Node):
    """`child[child]`"""

    __slots__ = ()


class Unary(Node):
    __slots__ = ("operator",)

    def __init__(self, operator: str, operand: Node) -> None:
        super().__init__((operand,))
        self.operator = operator


class Chain(Node):
    """Operands joined by operators of one precedence. It is flat, so that its length costs no stack."""

    __slots__ = ("operators",)

    def __init__(self, operands: Sequence[Node], operators: Sequence[str]) -> None:
        super().__init__(operands)
        self.operators = operators


class Conditional(Node):
    """`child ? child : child`"""

    __slots__ = ()


class Fallback(Node):
    """`child ?: child`"""

    __slots__ = ()


class Parentheses(Node):
    __slots__ = ()


class Braces(Node):
    """A list."""

    __slots__ = ()


class Record(Node):
    """A nested ad: one child for each name."""

    __slots__ = ("names",)

    def __init__(self, names: Sequence[str], values: Sequence[Node]) -> None:
        super().__init__(values)
        self.names = names


class Call(Node):
    __slots__ = ("name",)

    def __init__(self, name: str, arguments: Sequence[Node]) -> None:
        super().__init__(arguments)
        self.name = name


def without_parentheses(node: Node) -> Node:
    while type(node) is Parentheses:
        node = node.children[0]
    return node


def scope_of(node: Node) -> str:
    """Which of the two ads of a match the node names: "my", "target", or "" for neither."""
    if type(node) is Name and not node.absolute and (name := node.name.lower()) in ("my", "target"):
        return name
    return ""

"""What a job's copy at a grid resource or on a route was made from, and so cannot follow an edit of."""

from __future__ import annotations

import re

_SHAPES_THE_COPY = re.compile(
    r"request\w+|require\w+|rank|cmd|arg(ument)?s|env(ironment)?|in|transferinput|containerimage"
    r"|gridresource|batch\w+|remote_\w+|allowed\w+duration"
)


def shapes_the_copy(attribute: str) -> bool:
    return bool(_SHAPES_THE_COPY.fullmatch(attribute.lower()))

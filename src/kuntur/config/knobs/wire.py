"""Knobs of the connections between daemons."""

KNOBS: tuple[tuple[str, str, str | None, str], ...] = (
    (
        "LINK_HEARTBEAT",
        "float",
        "6",
        "Seconds of silence before a link is probed; half as long again ends it.",
    ),
)

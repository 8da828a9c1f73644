"""What the configuration says of logs: where each goes, when it is rotated, and how much it tells."""

from __future__ import annotations

from kuntur.config.settings import Config

LEVELS = ("FULLDEBUG", "COMMAND", "NETWORK", "SECURITY")
HEADER_FLAGS = ("PID", "SUB_SECOND")
_ALWAYS_ON = ("ALWAYS", "ERROR", "FAILURE", "STATUS", "MATCH")


def log_limits(config: Config, name: str) -> tuple[int, int]:
    """The size at which the log of the knob NAME_LOG is rotated, and how many old ones are kept."""
    size = config.get_size(f"MAX_{name}_LOG", config.get_size("MAX_DEFAULT_LOG"))
    return size, config.get_int(f"MAX_NUM_{name}_LOG", 1)


def debug_flags(config: Config, subsystem: str) -> tuple[set[str], list[str]]:
    """Those of LEVELS and HEADER_FLAGS that are on, and the words that Kuntur has no use for."""
    flags: set[str] = set()
    unused = []
    text = f"{config.get('ALL_DEBUG') or ''} {config.get(f'{subsystem}_DEBUG') or ''}"
    for word in text.upper().replace(",", " ").replace("|", " ").split():
        name, _, verbosity = word.removeprefix("-").removeprefix("D_").partition(":")
        if name in ("ALL", "ANY"):
            meant = set(LEVELS)
        elif name == "FULLDEBUG" or (name, verbosity) == ("ALWAYS", "2"):
            meant = {"FULLDEBUG", "COMMAND"}
        elif name in LEVELS or name in HEADER_FLAGS:
            meant = {name}
        else:
            unused += [] if name in _ALWAYS_ON else [word]
            continue
        flags = flags - meant if word.startswith("-") or verbosity == "0" else flags | meant
    return flags, unused

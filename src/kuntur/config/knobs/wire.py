"""Knobs of the connections between daemons, and of who may use them."""

_LEVELS = {
    "READ": "query",
    "WRITE": "submit jobs and change their own",
    "ADMINISTRATOR": "control daemons and priorities, invite, and revoke tokens",
    "CONFIG": "set the knobs of SETTABLE_ATTRS_CONFIG",
    "DAEMON": "act as any daemon but the negotiator",
    "NEGOTIATOR": "act as the negotiator",
    "ADVERTISE_MASTER": "join as a master",
    "ADVERTISE_SCHEDD": "join as a schedd",
    "ADVERTISE_STARTD": "join as a startd",
}

KNOBS: tuple[tuple[str, str, str | None, str], ...] = (
    *((f"ALLOW_{level}", "list", None, f"Who may {deed}.") for level, deed in _LEVELS.items()),
    *((f"DENY_{level}", "list", None, f"Who may not, whatever ALLOW_{level} says.") for level in _LEVELS),
    *(
        (f"{kind}_*_{daemon}", "list", None, f"Replaces that level's {kind}_ list for the {daemon.lower()}.")
        for kind in ("ALLOW", "DENY")
        for daemon in ("MASTER", "COLLECTOR", "NEGOTIATOR", "SCHEDD", "STARTD")
    ),
    ("HOSTALLOW_*", "list", None, "The old name of an ALLOW_ list, to which it adds."),
    ("HOSTDENY_*", "list", None, "The old name of a DENY_ list, to which it adds."),
    ("SEC_TOKEN_DIRECTORY", "path", None, "The folder of a user's tokens; ~/.condor/tokens.d if unset."),
    ("SEC_TOKEN_SYSTEM_DIRECTORY", "path", "$(SPOOL)/keys/tokens.d", "The folder of this machine's tokens."),
    ("COLLECTOR_FINGERPRINT", "string", None, "The only authority that COLLECTOR_HOST may have."),
    (
        "USE_LOCAL_SOCKETS",
        "bool",
        "true",
        "If false, schedds and collectors are called over TLS on their own host too.",
    ),
    ("HANDSHAKE_TIMEOUT", "float", "10", "Seconds for a TLS handshake, and again to show who one is."),
    (
        "MAX_CONNECTIONS_PER_USER",
        "int",
        "8192",
        "Connections to a daemon from one local user or remote host.",
    ),
    ("MAX_REQUESTS_PER_SECOND", "float", "1000", "The rate above which one user's requests are delayed."),
    (
        "LINK_HEARTBEAT",
        "float",
        "6",
        "Seconds of silence before a link is probed; half as long again ends it.",
    ),
)

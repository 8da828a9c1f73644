"""Knobs of the master, and those that every daemon has."""

KNOBS: tuple[tuple[str, str, str | None, str], ...] = (
    ("MASTER_NAME", "string", None, "The master's name in the pool; the host's name if unset."),
    ("COLLECTOR_NAME", "string", None, "The collector's name; the host's name if unset."),
    ("NEGOTIATOR_NAME", "string", None, "The negotiator's name; the host's name if unset."),
    ("SCHEDD_NAME", "string", None, "The schedd's name in the pool; the host's name if unset."),
    ("MASTER_LOG", "path", "$(LOG)/MasterLog", "The master's log."),
    ("COLLECTOR_LOG", "path", "$(LOG)/CollectorLog", "The collector's log."),
    ("NEGOTIATOR_LOG", "path", "$(LOG)/NegotiatorLog", "The negotiator's log."),
    ("SCHEDD_LOG", "path", "$(LOG)/SchedLog", "The schedd's log."),
    ("STARTD_LOG", "path", "$(LOG)/StartLog", "The startd's log."),
    ("MAX_DEFAULT_LOG", "size", "10485760", "Bytes at which a daemon's log is rotated."),
    ("ALL_DEBUG", "list", None, "D_FULLDEBUG or D_ALL makes every daemon's log say more."),
    ("*_DEBUG", "list", None, "The same for one daemon, as in SCHEDD_DEBUG."),
    (
        "MASTER_BACKOFF_CONSTANT",
        "float",
        "0",
        "Seconds added to the pause before a daemon that keeps dying restarts.",
    ),
    ("MASTER_BACKOFF_FACTOR", "float", "2", "How much longer that pause gets with each death in a row."),
    ("MASTER_BACKOFF_CEILING", "float", "300", "The longest such pause, in seconds."),
    (
        "MASTER_RECOVER_FACTOR",
        "float",
        "30",
        "Seconds that a daemon must live for its earlier deaths to be forgotten.",
    ),
    (
        "NOT_RESPONDING_TIMEOUT",
        "float",
        "120",
        "Seconds without a heartbeat after which a daemon is replaced.",
    ),
    (
        "*_NOT_RESPONDING_TIMEOUT",
        "float",
        None,
        "The same for one daemon, as in SCHEDD_NOT_RESPONDING_TIMEOUT.",
    ),
    (
        "SHUTDOWN_GRACEFUL_TIMEOUT",
        "float",
        "1800",
        "Seconds after which a graceful shutdown becomes a fast one.",
    ),
    ("SHUTDOWN_FAST_TIMEOUT", "float", "15", "Seconds after which a fast shutdown kills what is left."),
)

"""Knobs of file transfer."""

KNOBS: tuple[tuple[str, str, str | None, str], ...] = (
    ("MAX_CONCURRENT_UPLOADS", "int", "100", "Input transfers that a schedd serves at once; 0 is no limit."),
    (
        "MAX_CONCURRENT_DOWNLOADS",
        "int",
        "100",
        "Output transfers that a schedd takes at once; 0 is no limit.",
    ),
    ("MAX_TRANSFER_INPUT_MB", "expr", "-1", "max_transfer_input_mb for jobs that set none; -1 is no limit."),
    (
        "MAX_TRANSFER_OUTPUT_MB",
        "expr",
        "-1",
        "max_transfer_output_mb for jobs that set none; -1 is no limit.",
    ),
    ("TRANSFER_CACHE_MB", "int", "2048", "The size of a machine's cache of input files; 0 turns it off."),
    (
        "TRANSFER_STALL_TIMEOUT",
        "float",
        "300",
        "Silent seconds after which a transfer with a schedd reconnects.",
    ),
    ("ENABLE_URL_TRANSFERS", "bool", "true", "Whether this machine fetches and stores URLs for jobs."),
    (
        "URL_TRANSFER_TRIES",
        "int",
        "5",
        "Tries in a row without progress before a URL's passing error is final.",
    ),
    (
        "URL_TRANSFER_BACKOFF",
        "float",
        "1",
        "Seconds before a URL's second try. Each later pause is twice as long.",
    ),
    ("URL_TRANSFER_STALL_TIMEOUT", "float", "60", "Silent seconds after which a web server is tried again."),
    ("FILETRANSFER_PLUGINS", "list", None, "Programs that transfer URLs. Each says which schemes it serves."),
    (
        "MAX_FILE_TRANSFER_PLUGIN_LIFETIME",
        "float",
        "72000",
        "Seconds after which a transfer plugin is killed.",
    ),
)

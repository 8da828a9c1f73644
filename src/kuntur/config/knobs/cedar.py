"""Knobs for HTCondor's own clients. The clients read most of them too, with the same defaults."""

from kuntur.config.knobs import Knob

KNOBS: tuple[Knob, ...] = (
    ("CEDAR_CLIENTS", "string", "local", "Whose HTCondor clients to serve: none, local (this host), all."),
    ("SCHEDD_ADDRESS_FILE", "path", "$(SPOOL)/.schedd_address", "Where they find the schedd's address."),
    ("SCHEDD_SUPER_ADDRESS_FILE", "path", "$(SPOOL)/.schedd_address.super", "The same, for those of root."),
    ("COLLECTOR_ADDRESS_FILE", "path", "$(LOG)/.collector_address", "Where they find a collector's port."),
    ("COLLECTOR_SUPER_ADDRESS_FILE", "path", "$(LOG)/.collector_address.super", "The same, for root's."),
    ("FS_LOCAL_DIR", "path", "/tmp", "Where a local client makes a folder, to show whose it is."),
    ("TRUST_DOMAIN", "string", "$(UID_DOMAIN)", "The issuer that an IDTOKEN has to name."),
    ("SEC_TOKEN_POOL_SIGNING_KEY_FILE", "path", "$(SPOOL)/keys/POOL", "The key that signs IDTOKENS."),
    ("HISTORY", "path", "$(SPOOL)/history", "The text copy of the latest history; none if empty."),
    ("MAX_HISTORY_LOG", "size", "20971520", "The size at which that file is rotated."),
    ("MAX_HISTORY_ROTATIONS", "int", "2", "How many rotated ones are kept."),
)

"""Folders, host names, and the knobs that say where the rest of the configuration is."""

from kuntur.config.knobs import Knob

_LEFTOVERS = r"^[.#]|(~|\.(pl|py|sh|rpmsave|rpmnew|dpkg-old|dpkg-dist|cfsaved))$"

KNOBS: tuple[Knob, ...] = (
    ("LOCAL_DIR", "path", "$(PERSONAL_HOME)", "The folder that holds this host's logs, queue and jobs"),
    ("LOG", "path", "$(LOCAL_DIR)/log", "The folder of the daemons' logs"),
    ("SPOOL", "path", "$(LOCAL_DIR)/spool", "The folder of the queue, the history and the keys"),
    ("EXECUTE", "path", "$(LOCAL_DIR)/execute", "The folder of the jobs' scratch folders"),
    ("LOCK", "path", "$(LOG)", "The folder of lock files"),
    ("RUN", "path", "$(LOCK)", "The folder of files that last only while the daemons run"),
    ("SBIN", "path", "$(BIN)", "The folder of the daemons' commands"),
    ("LIBEXEC", "path", "$(BIN)", "The folder of helper commands, such as condor_chirp"),
    ("DAEMON_LIST", "list", "MASTER", "The daemons that the master runs; all five in a personal pool"),
    ("CONDOR_HOST", "string", None, "The central manager; 127.0.0.1 in a personal pool"),
    ("COLLECTOR_HOST", "list", "$(CONDOR_HOST)", "The collectors, each as HOST or HOST:PORT"),
    ("COLLECTOR_PORT", "int", "9618", "A collector's port, where COLLECTOR_HOST gives none"),
    ("SHARED_PORT_PORT", "int", "$(COLLECTOR_PORT)", "The schedd's port on a host without a collector"),
    ("NETWORK_INTERFACE", "string", "127.0.0.1", "The address that daemons listen on"),
    ("NETWORK_HOSTNAME", "string", None, "This host's name, in place of the kernel's"),
    ("DEFAULT_DOMAIN_NAME", "string", None, "The domain added to a host name that has none"),
    ("UID_DOMAIN", "string", "$(FULL_HOSTNAME)", "Hosts with the same value have the same accounts"),
    ("FILESYSTEM_DOMAIN", "string", "$(FULL_HOSTNAME)", "Hosts with the same value see the same files"),
    ("COUNT_HYPERTHREAD_CPUS", "bool", "true", "Whether DETECTED_CPUS counts hardware threads or cores"),
    ("*_CLASSAD_USER_MAP_NAMES", "list", None, "The maps that a daemon's userMap() knows"),
    ("CLASSAD_USER_MAPFILE_*", "path", None, "The file that holds such a map"),
    ("CLASSAD_USER_MAPDATA_*", "string", None, "Such a map's lines, in place of a file"),
    ("LOCAL_CONFIG_DIR", "list", None, "Folders whose files are read, in byte order, after the first file"),
    ("LOCAL_CONFIG_DIR_EXCLUDE_REGEXP", "string", _LEFTOVERS, "File names in those folders to skip"),
    ("LOCAL_CONFIG_FILE", "list", None, "Files read after those folders, or one command followed by a bar"),
    ("REQUIRE_LOCAL_CONFIG_FILE", "bool", "true", "Whether a missing LOCAL_CONFIG_FILE is an error"),
    ("USER_CONFIG_FILE", "path", "user_config", "A user's own file, under ~/.condor; root has none"),
)

# Values that configurations written for HTCondor refer to. Kuntur itself reads none of them.
CONSTANTS = {
    "MINUTE": "60",
    "HOUR": "3600",
    "STANDARD": "1",
    "VANILLA": "5",
    "MPI": "8",
    "VM": "13",
    "IsMPI": "(TARGET.JobUniverse == $(MPI))",
    "IsStandard": "(TARGET.JobUniverse == $(STANDARD))",
    "IsVanilla": "(TARGET.JobUniverse == $(VANILLA))",
    "IsVM": "(TARGET.JobUniverse == $(VM))",
    "IsShadow": "false",
    "IsWindows": "false",
    "StateTimer": "(time() - EnteredCurrentState)",
    "ActivityTimer": "(time() - EnteredCurrentActivity)",
    "BackgroundLoad": "0.3",
    "HighLoad": "0.5",
    "StartIdleTime": "900",
    "ContinueIdleTime": "300",
    "MaxSuspendTime": "600",
    "SmallJob": "(TARGET.ImageSize < 15360)",
    "ETC": "$(LOCAL_DIR)",
    "LIB": "$(RELEASE_DIR)/lib",
}

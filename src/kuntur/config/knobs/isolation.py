"""The accounts of jobs and daemons, and what a job sees of its machine's files."""

from kuntur.config.knobs import Knob

KNOBS: tuple[Knob, ...] = (
    ("CONDOR_IDS", "string", None, "Under root, UID.GID of the collector and negotiator; 0.0 keeps root"),
    ("SLOT_UID_RANGE", "string", None, "Under root, FIRST-LAST of the uids for jobs that have no account"),
    ("MOUNT_UNDER_SCRATCH", "string", "/tmp, /var/tmp", "Folders that an isolated job has for itself"),
    ("MOUNT_PRIVATE_DEV_SHM", "bool", "true", "Whether an isolated job has a /dev/shm of its own"),
    ("STARTER_HIDE_HOME", "bool", None, "Without root, isolate others' jobs; true unless files are shared"),
    ("STARTER_VISIBLE_FOLDERS", "list", None, "Folders in a home folder or /tmp that isolated jobs may read"),
)

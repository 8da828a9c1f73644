"""What a job sees, and the limits that its starter enforces."""

from kuntur.config.knobs import Knob

_THREAD_VARIABLES = (
    "CUBACORES GOMAXPROCS JULIA_NUM_THREADS MKL_NUM_THREADS NUMEXPR_NUM_THREADS OMP_NUM_THREADS "
    "OMP_THREAD_LIMIT OPENBLAS_NUM_THREADS PYTHON_CPU_COUNT ROOT_MAX_THREADS TF_LOOP_PARALLEL_ITERATIONS "
    "TF_NUM_THREADS"
)

KNOBS: tuple[Knob, ...] = (
    ("STARTER_LOG", "path", "$(LOG)/StarterLog", "The log that all starters share"),
    ("STARTER_UPDATE_INTERVAL", "float", "15", "The most seconds between two reports of a job's usage"),
    ("STARTER_JOB_ENVIRONMENT", "string", None, "Variables for every job, quoted as in a submit file"),
    ("JOB_INHERITS_STARTER_ENVIRONMENT", "bool", "false", "Whether jobs also get the daemons' variables"),
    ("STARTER_SETS_HOME_ENV", "bool", "true", "Whether HOME is set to the home of the job's account"),
    ("STARTER_NUM_THREADS_ENV_VARS", "list", _THREAD_VARIABLES, "Variables set to the slot's number of CPUs"),
    ("USER_JOB_WRAPPER", "path", None, "A script that gets each job's command line, and execs it"),
    ("JOB_RENICE_INCREMENT", "expr", "10", "How much nicer than the daemons a job runs, from 0 to 19"),
    (
        "ASSIGN_CPU_AFFINITY",
        "bool",
        "true",
        "Whether a job that states `request_cpus`, and every job where the daemons are root, is kept to that "
        "many cores",
    ),
    ("USE_CGROUPS", "bool", "true", "Whether each job gets a cgroup, where the machine can give one"),
    (
        "CGROUP_MEMORY_LIMIT_POLICY",
        "string",
        None,
        "Which jobs are held when over their slot's memory: `hard` (all), `stated` (those with a "
        "`request_memory`) or `none`. Left unset, `stated` if the daemons are root, and otherwise `none`",
    ),
    ("MAX_PROCESSES_PER_CPU", "int", "2048", "A job's processes and threads, for each core; 0 is no limit"),
    ("STARTD_ENFORCE_DISK_LIMITS", "bool", "false", "Whether a job over its slot's disk space is held"),
    ("STARTER_LIMIT_INTERVAL", "float", "1", "Seconds between measurements of a job's memory and disk"),
    ("STARTER_CLEANUP_GRACE", "float", "30", "Seconds for the clean-up of a job that was stopped"),
    ("STARTER_OUTPUT_GRACE", "float", "20", "Seconds to return a held or removed job's stdout and stderr"),
    ("STARTER_EXIT_TIMEOUT", "float", "15", "Seconds for a starter to leave when told, before it is killed"),
    ("SINGULARITY", "path", "apptainer", "The Apptainer program; empty turns containers off"),
    ("SINGULARITY_BIND_EXPR", "expr", None, "Folders to show in containers, as SOURCE[:TARGET[:ro]] ..."),
    ("SINGULARITY_EXTRA_ARGUMENTS", "string", None, "Further flags for `apptainer exec`"),
)

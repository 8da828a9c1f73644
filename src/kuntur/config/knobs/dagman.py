"""The knobs of DAGMan. A DAG's own CONFIG file may set them too."""

from kuntur.config.knobs import Knob

KNOBS: tuple[Knob, ...] = (
    ("DAGMAN_MAX_JOBS_SUBMITTED", "int", "0", "The most nodes with jobs in the queue; 0 for no limit."),
    ("DAGMAN_MAX_JOBS_IDLE", "int", "1000", "No node is submitted while this many jobs are idle or held."),
    ("DAGMAN_MAX_PRE_SCRIPTS", "int", "20", "The most PRE scripts at once; 0 for no limit."),
    ("DAGMAN_MAX_POST_SCRIPTS", "int", "20", "The most POST scripts at once; 0 for no limit."),
    ("DAGMAN_MAX_HOLD_SCRIPTS", "int", "20", "The most HOLD scripts at once; 0 for no limit."),
    ("DAGMAN_MAX_JOB_HOLDS", "int", "100", "A node's jobs are removed after this many holds; 0 for never."),
    ("DAGMAN_MAX_SUBMIT_ATTEMPTS", "int", "6", "How often a node's submission is tried before it fails."),
    ("DAGMAN_SUBMIT_DELAY", "float", "0", "Seconds between submissions."),
    ("DAGMAN_SUBMIT_DEPTH_FIRST", "bool", "false", "Whether the node that became ready last goes first."),
    ("DAGMAN_RETRY_NODE_FIRST", "bool", "false", "Whether a retry goes ahead of the other ready nodes."),
    ("DAGMAN_ALWAYS_RUN_POST", "bool", "false", "Whether a POST script runs after a failed PRE script."),
    ("DAGMAN_DEFAULT_APPEND_VARS", "bool", "false", "Whether VARS override the submit file by default."),
    ("DAGMAN_DEFAULT_PRIORITY", "int", "0", "What is added to every node's priority."),
    ("DAGMAN_SUPPRESS_JOB_LOGS", "bool", "false", "Whether the `log` of nodes' submit files is left out."),
    ("DAGMAN_GENERATE_SUBDAG_SUBMITS", "bool", "true", "Whether a SUBDAG's .condor.sub is written for it."),
    ("DAGMAN_AUTO_RESCUE", "bool", "true", "Whether a DAG resumes from its newest rescue file."),
    ("DAGMAN_MAX_RESCUE_NUM", "int", "100", "The highest number of a rescue file, up to 999; 0 for none."),
    ("DAGMAN_CHECK_QUEUE_INTERVAL", "float", "60", "Seconds between checks that nodes' jobs still exist."),
    ("DAGMAN_QUEUE_UPDATE_INTERVAL", "float", "10", "Seconds between looks for limits set by condor_qedit."),
    ("DAGMAN_VERBOSITY", "int", "3", "Below 2, the .dagman.out file has only errors, the start and the end."),
    ("DAGMAN_LOG", "path", None, "DAGMan's debug log; condor_submit_dag sets it to the .dagman.out file."),
    ("DAGMAN_CONFIG_FILE", "path", None, "The configuration file of DAGs that name none."),
    ("DAGMAN_INSERT_SUB_FILE", "path", None, "A file of submit commands for every DAGMan job."),
    ("DAGMAN_MANAGER_JOB_APPEND_GETENV", "list", None, "More variables for DAGMan to inherit, or `true`."),
    (
        "DAGMAN_ON_EXIT_REMOVE",
        "expr",
        "ExitBySignal =?= false || ExitSignal =?= 11",
        "When DAGMan's job leaves the queue. Otherwise it starts again, and carries on.",
    ),
)

"""The negotiator's knobs: ranks, priorities, preemption, groups, limits and held room."""

from kuntur.config.knobs import Knob

KNOBS: tuple[Knob, ...] = (
    ("NEGOTIATOR_SLOT_CONSTRAINT", "expr", None, "Slots for which this is not true get no jobs"),
    ("NEGOTIATOR_PRE_JOB_RANK", "expr", "MY.Rank", "Orders the slots that match, ahead of the job's Rank"),
    ("NEGOTIATOR_POST_JOB_RANK", "expr", None, "Orders the slots that the job ranks alike"),
    ("NEGOTIATOR_INTERVAL", "float", "5", "Seconds between new looks at expressions that read the clock"),
    ("PRIORITY_HALFLIFE", "float", "86400", "Seconds in which past use loses half its weight"),
    ("DEFAULT_PRIO_FACTOR", "float", "1000", "The priority factor of a submitter who was given none"),
    ("NICE_USER_PRIO_FACTOR", "float", "10000000000", "The priority factor of jobs with nice_user"),
    ("ACCOUNTANT_SAVE_INTERVAL", "float", "10", "Seconds of usage that a crash can lose"),
    ("NEGOTIATOR_CONSIDER_PREEMPTION", "bool", "true", "Whether a running job is ever evicted for another"),
    ("PREEMPTION_REQUIREMENTS", "expr", "false", "When a submitter who is owed a slot may evict a job"),
    ("PREEMPTION_RANK", "expr", None, "Orders the jobs that could be evicted; the highest goes first"),
    ("GROUP_NAMES", "list", None, "The accounting groups; a dot separates a subgroup from its parent"),
    ("GROUP_QUOTA_*", "float", None, "A group's quota, in slot weight"),
    ("GROUP_QUOTA_DYNAMIC_*", "float", None, "A group's quota, as a fraction of its parent's"),
    ("GROUP_ACCEPT_SURPLUS", "bool", "false", "Whether groups may use quota that others leave"),
    ("GROUP_ACCEPT_SURPLUS_*", "bool", None, "GROUP_ACCEPT_SURPLUS for one group"),
    ("GROUP_PRIO_FACTOR_*", "float", None, "DEFAULT_PRIO_FACTOR for one group's members"),
    ("*_LIMIT", "float", None, "How much of a concurrency limit may be in use at once"),
    ("CONCURRENCY_LIMIT_DEFAULT", "float", "2308032", "The size of a concurrency limit that has no knob"),
    (
        "CONCURRENCY_LIMIT_DEFAULT_*",
        "float",
        None,
        "The size of the limits whose names start with this and a dot",
    ),
    (
        "CONCURRENCY_LIMIT_GRACE",
        "float",
        "60",
        "Seconds for which a machine that went silent keeps its limits",
    ),
    (
        "NEGOTIATOR_MAX_HELD_FRACTION",
        "float",
        "0.1",
        "The part of the pool held for large jobs; 0 holds none",
    ),
    ("NEGOTIATOR_MAX_HOLD_TIME", "float", "86400", "Seconds after which a held machine is given up"),
    (
        "NEGOTIATOR_HOLD_AFTER",
        "float",
        "300",
        "Seconds for which a user's later jobs of equal priority may pass",
    ),
)

"""The knobs of condor_q and the other commands that query a pool."""

from kuntur.config.knobs import Knob

KNOBS: tuple[Knob, ...] = (
    (
        "CONDOR_Q_DASH_BATCH_IS_DEFAULT",
        "bool",
        "true",
        "Whether condor_q prints a line for each batch, not each job, unless told otherwise.",
    ),
    (
        "CONDOR_Q_ONLY_MY_JOBS",
        "bool",
        "true",
        "Whether condor_q lists only the caller's jobs, unless others are named or a superuser calls.",
    ),
)

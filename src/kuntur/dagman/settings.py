"""A DAG's configuration. From weakest to strongest: the pool's, the DAG's CONFIG file, and the flags."""

from __future__ import annotations

import os

from kuntur.config.knobs import find_knob
from kuntur.config.loading import read_into
from kuntur.errors import KunturError
from kuntur.textfile import read_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.config import Config
    from kuntur.dagman.core import Policy
    from kuntur.dagman.graph import Dag
    from kuntur.dagman.options import Options

# Each limit's knob, and the attribute of DAGMan's job through which condor_qedit changes it.
LIMITS = {
    "jobs": ("DAGMAN_MAX_JOBS_SUBMITTED", "DAGMan_MaxJobs"),
    "idle": ("DAGMAN_MAX_JOBS_IDLE", "DAGMan_MaxIdle"),
    "PRE": ("DAGMAN_MAX_PRE_SCRIPTS", "DAGMan_MaxPreScripts"),
    "POST": ("DAGMAN_MAX_POST_SCRIPTS", "DAGMan_MaxPostScripts"),
    "HOLD": ("DAGMAN_MAX_HOLD_SCRIPTS", "DAGMan_MaxHoldScripts"),
}


def configure(pool: Config, dag: Dag, options: Options) -> Config:
    """Settings of the DAG's own that will have no effect are added to its warnings."""
    given = [path for path in (options.config_file, dag.config_file) if path]
    if len({os.path.abspath(path) for path in given}) > 1:
        cause = f"-config names {given[0]}, and the DAG has CONFIG {given[1]}"
        raise KunturError(cause, file=dag.files[0], remedy="Join the two files.")
    if not (path := given[0] if given else pool.get("DAGMAN_CONFIG_FILE")):
        return pool
    config = pool.overlay({})
    read_into(config, read_text(path), path)
    for setting in config.settings.values():
        name = setting.name.upper().removeprefix("DAGMAN.")
        if setting.file == path and name.startswith("DAGMAN_") and not find_knob(name.lower()):
            from kuntur.config.knobs.foreign import INTERNAL, foreign_kind

            if foreign_kind(name) != INTERNAL:
                dag.warn((path, setting.line), f"Kuntur does not act on {setting.name}")
    return config


def read_policy(config: Config, options: Options) -> Policy:
    from kuntur.dagman.core import Policy

    policy = Policy()
    policy.limits = {name: config.get_int(knob) for name, (knob, _) in LIMITS.items()} | options.limits
    wanted = options.always_run_post
    policy.always_run_post = config.get_bool("DAGMAN_ALWAYS_RUN_POST") if wanted is None else wanted
    policy.depth_first = config.get_bool("DAGMAN_SUBMIT_DEPTH_FIRST")
    policy.retry_first = config.get_bool("DAGMAN_RETRY_NODE_FIRST")
    policy.submit_attempts = config.get_int("DAGMAN_MAX_SUBMIT_ATTEMPTS")
    policy.submit_delay = max(0.0, config.get_float("DAGMAN_SUBMIT_DELAY"))
    policy.most_holds = config.get_int("DAGMAN_MAX_JOB_HOLDS")
    return policy

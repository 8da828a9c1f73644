"""The configuration as a starter gets it: checked by its daemon, and sent as the first message."""

from __future__ import annotations

import os

from kuntur.config import Config
from kuntur.config.logs import debug_flags, log_limits
from kuntur.config.settings import Setting
from kuntur.errors import KunturError
from kuntur.jobs.words import split_arguments, split_environment
from kuntur.wire.messages.base import Record

_SHORTEST_INTERVAL = 0.05


class Settings(Record, frozen=True):
    log: str
    log_limit: int
    logs_kept: int
    verbose: bool
    update_interval: float
    limit_interval: float
    cleanup_grace: float
    output_grace: float
    exit_timeout: float
    memory_policy: str  # whose memory is limited: `hard` for all jobs, `stated` or `none`
    processes_per_cpu: int
    use_cgroups: bool
    assign_affinity: bool
    enforce_disk: bool
    variables: dict[str, str]
    inherit_variables: bool
    set_home: bool
    thread_variables: list[str]
    commands_folder: str
    wrapper: str
    niceness: str  # an expression over the slot and the job, as is `container_binds`
    container_binds: str
    container_flags: list[str]
    container_commands: tuple[list[str], list[str]]  # as tested for the daemon's own account, and for others
    subsystem: str
    personal: bool
    assignments: list[tuple[str, str]]

    def config(self) -> Config:
        """The daemon's whole configuration, for the parts that read knobs of their own."""
        config = Config(self.subsystem, os.environ)
        config.personal = self.personal
        for name, raw in self.assignments:
            config.assign(Setting(name, raw, "<daemon>"))
        return config


def read_settings(config: Config) -> Settings:
    policy = (config.get("CGROUP_MEMORY_LIMIT_POLICY") or ("none" if os.getuid() else "stated")).lower()
    if policy not in ("hard", "stated", "none"):
        raise config.error(
            "CGROUP_MEMORY_LIMIT_POLICY",
            f"Kuntur does not support CGROUP_MEMORY_LIMIT_POLICY = {policy}",
            "Use hard, stated or none.",
        )
    log_limit, logs_kept = log_limits(config, "STARTER")
    return Settings(
        log=config.require("STARTER_LOG"),
        log_limit=log_limit,
        logs_kept=logs_kept,
        verbose="FULLDEBUG" in debug_flags(config, "STARTER")[0],
        update_interval=max(config.get_float("STARTER_UPDATE_INTERVAL"), _SHORTEST_INTERVAL),
        limit_interval=max(config.get_float("STARTER_LIMIT_INTERVAL"), _SHORTEST_INTERVAL),
        cleanup_grace=config.get_float("STARTER_CLEANUP_GRACE"),
        output_grace=config.get_float("STARTER_OUTPUT_GRACE"),
        exit_timeout=config.get_float("STARTER_EXIT_TIMEOUT"),
        memory_policy=policy,
        use_cgroups=config.get_bool("USE_CGROUPS"),
        assign_affinity=config.get_bool("ASSIGN_CPU_AFFINITY"),
        processes_per_cpu=max(0, config.get_int("MAX_PROCESSES_PER_CPU")),
        enforce_disk=config.get_bool("STARTD_ENFORCE_DISK_LIMITS"),
        variables=_site_variables(config),
        inherit_variables=config.get_bool("JOB_INHERITS_STARTER_ENVIRONMENT"),
        set_home=config.get_bool("STARTER_SETS_HOME_ENV"),
        thread_variables=config.get_list("STARTER_NUM_THREADS_ENV_VARS"),
        commands_folder=config.get("BIN") or "",
        wrapper=_wrapper(config),
        niceness=_expression(config, "JOB_RENICE_INCREMENT"),
        container_binds=_expression(config, "SINGULARITY_BIND_EXPR"),
        container_flags=_container_flags(config),
        container_commands=([], []),
        subsystem=config.subsystem,
        personal=config.personal,
        assignments=[(setting.name, _utf8(setting.raw)) for setting in config.settings.values()],
    )


def _wrapper(config: Config) -> str:
    path = config.get("USER_JOB_WRAPPER") or ""
    if path and not path.startswith("/"):
        raise config.error("USER_JOB_WRAPPER", f"{path} is not a full path", "Begin it with /.")
    return path


def _utf8(text: str) -> str:
    return text.encode(errors="replace").decode()


def _expression(config: Config, name: str) -> str:
    expression = config.get_expr(name)
    return expression.text if expression else ""


def _unquoted(text: str) -> str:
    return text[1:-1].replace('""', '"') if len(text) > 1 and text[0] == text[-1] == '"' else text


def _site_variables(config: Config) -> dict[str, str]:
    text = config.get("STARTER_JOB_ENVIRONMENT") or ""
    try:
        return split_environment(_unquoted(text), v1=not text.startswith('"'))
    except KunturError as error:
        raise config.error("STARTER_JOB_ENVIRONMENT", error.cause, error.remedy) from None


def _container_flags(config: Config) -> list[str]:
    try:
        return split_arguments(_unquoted(config.get("SINGULARITY_EXTRA_ARGUMENTS") or ""))
    except KunturError as error:
        raise config.error("SINGULARITY_EXTRA_ARGUMENTS", error.cause, error.remedy) from None

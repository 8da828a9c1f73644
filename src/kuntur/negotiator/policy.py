"""The pool's policy, read from the configuration and checked as a whole before any of it applies."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf, isfinite

from kuntur.classad import Expr
from kuntur.config import Config
from kuntur.errors import KunturError

MAX_GROUPS = 10_000
MAX_GROUP_DEPTH = 20
NICE_USER_PREFIX = "nice-user."
ROUNDING = 1e-9


@dataclass(frozen=True, slots=True)
class GroupRule:
    name: str
    quota: float  # in slot weight or, if dynamic, as a fraction of the parent's
    dynamic: bool
    accepts_surplus: bool
    factor: float | None


@dataclass(frozen=True, slots=True)
class Policy:
    slot_constraint: Expr | None
    pre_job_rank: Expr | None
    post_job_rank: Expr | None
    interval: float
    half_life: float
    default_factor: float
    nice_factor: float
    save_interval: float
    preempts: bool
    preemption_requirements: Expr | None  # None where it can never be true
    preemption_rank: Expr | None
    groups: dict[str, GroupRule]  # by lower-case name, parents first
    limits: dict[str, float]
    limit_defaults: dict[str, float]  # by the part of a name before its dot; "" for all others
    limit_grace: float
    max_held_fraction: float
    max_hold_seconds: float
    hold_after_seconds: float
    warnings: tuple[KunturError, ...]

    def limit(self, name: str) -> float:
        if name in self.limits:
            return self.limits[name]
        family, dot, _ = name.partition(".")
        return self.limit_defaults.get(family if dot else "", self.limit_defaults[""])

    def group_of(self, submitter: str) -> str:
        """The lower-case name of the deepest group that the submitter's name starts with, or ""."""
        name = submitter.partition("@")[0].lower()
        while name and name not in self.groups:
            name = name.rpartition(".")[0]
        return name

    def factor_of(self, submitter: str) -> float:
        if submitter.startswith(NICE_USER_PREFIX):
            return self.nice_factor
        group = self.groups.get(self.group_of(submitter))
        return group.factor if group and group.factor else self.default_factor


def read_policy(config: Config) -> Policy:
    """The policy, or a KunturError that names the setting which makes it impossible."""
    groups = _groups(config)
    requirements = config.get_expr("PREEMPTION_REQUIREMENTS")
    limits, limit_warnings = _limits(config)
    family = "CONCURRENCY_LIMIT_DEFAULT_"
    return Policy(
        slot_constraint=config.get_expr("NEGOTIATOR_SLOT_CONSTRAINT"),
        pre_job_rank=config.get_expr("NEGOTIATOR_PRE_JOB_RANK"),
        post_job_rank=config.get_expr("NEGOTIATOR_POST_JOB_RANK"),
        interval=_number(config, "NEGOTIATOR_INTERVAL", 0.1),
        half_life=_number(config, "PRIORITY_HALFLIFE", 0.001),
        default_factor=_number(config, "DEFAULT_PRIO_FACTOR", 1),
        nice_factor=_number(config, "NICE_USER_PRIO_FACTOR", 1),
        save_interval=_number(config, "ACCOUNTANT_SAVE_INTERVAL", 0.1),
        preempts=config.get_bool("NEGOTIATOR_CONSIDER_PREEMPTION"),
        preemption_requirements=None
        if requirements is None or requirements.literal is False
        else requirements,
        preemption_rank=config.get_expr("PREEMPTION_RANK"),
        groups=groups,
        limits=limits,
        limit_defaults={"": _number(config, "CONCURRENCY_LIMIT_DEFAULT", 0)}
        | {name[len(family) :].lower(): _number(config, name, 0) for name in _set_names(config, family)},
        limit_grace=_number(config, "CONCURRENCY_LIMIT_GRACE", 0),
        max_held_fraction=_number(config, "NEGOTIATOR_MAX_HELD_FRACTION", 0, 1),
        max_hold_seconds=_number(config, "NEGOTIATOR_MAX_HOLD_TIME", 1),
        hold_after_seconds=_number(config, "NEGOTIATOR_HOLD_AFTER", 0),
        warnings=(*_group_warnings(config, groups), *limit_warnings),
    )


def _number(config: Config, name: str, least: float, most: float = inf) -> float:
    value = config.get_float(name)
    if not (isfinite(value) and least <= value <= most):
        bounds = f"of {least:g} or more" if most == inf else f"from {least:g} to {most:g}"
        raise config.error(name, f"{name} = {value:g} is out of range", f"Give a number {bounds}.")
    return value


def _set_names(config: Config, prefix: str) -> list[str]:
    return [name for name in config.names(prefix) if config.get(name) is not None]


def _limits(config: Config) -> tuple[dict[str, float], list[KunturError]]:
    """Other knobs end in _LIMIT too, so one that is no number is passed over with a warning."""
    limits, warnings = {}, []
    for name in config.names():
        if name.upper().endswith("_LIMIT") and config.is_set(name) and config.get(name) is not None:
            try:
                limits[name[: -len("_LIMIT")].lower()] = _number(config, name, 0)
            except KunturError as error:
                warnings.append(config.error(name, f"{error.cause}, so it sets no concurrency limit"))
    return limits, warnings


def _groups(config: Config) -> dict[str, GroupRule]:
    names = {name.lower(): name for name in config.get_list("GROUP_NAMES")}
    if len(names) > MAX_GROUPS:
        raise config.error("GROUP_NAMES", f"GROUP_NAMES lists over {MAX_GROUPS} groups")
    groups: dict[str, GroupRule] = {}
    children: dict[str, list[GroupRule]] = {}
    for key, name in sorted(names.items()):
        parent = name.rpartition(".")[0]
        if "" in name.split(".") or "@" in name or key == "<none>" or name.count(".") >= MAX_GROUP_DEPTH:
            remedy = f"A name is up to {MAX_GROUP_DEPTH} words joined by dots, with no @."
            raise config.error("GROUP_NAMES", f"{name} cannot be a group's name", remedy)
        if parent and parent.lower() not in names:
            cause = f"the group {name} has no parent: {parent} is not in GROUP_NAMES"
            raise config.error("GROUP_NAMES", cause, f"Add {parent}, and give it a quota.")
        groups[key] = _group(config, name)
        children.setdefault(parent.lower(), []).append(groups[key])
    for parent, siblings in children.items():
        _check_quotas(config, groups.get(parent), siblings)
    return groups


def _group(config: Config, name: str) -> GroupRule:
    static, dynamic = f"GROUP_QUOTA_{name}", f"GROUP_QUOTA_DYNAMIC_{name}"
    if config.get(static) and config.get(dynamic):
        raise config.error(dynamic, f"the group {name} has both {static} and {dynamic}", "Keep one of them.")
    if config.get(dynamic):
        quota = _number(config, dynamic, 0, 1)
    else:
        quota = _number(config, static, 0) if config.get(static) else 0.0
    surplus = config.get_bool(f"GROUP_ACCEPT_SURPLUS_{name}", config.get_bool("GROUP_ACCEPT_SURPLUS"))
    factor = f"GROUP_PRIO_FACTOR_{name}"
    return GroupRule(
        name,
        quota,
        bool(config.get(dynamic)),
        surplus,
        _number(config, factor, 1) if config.get(factor) else None,
    )


def _check_quotas(config: Config, parent: GroupRule | None, siblings: list[GroupRule]) -> None:
    dynamic = [group for group in siblings if group.dynamic]
    if (total := sum(group.quota for group in dynamic)) > 1 + ROUNDING:
        raise config.error(
            f"GROUP_QUOTA_DYNAMIC_{dynamic[-1].name}",
            f"the dynamic quotas of {', '.join(group.name for group in dynamic)} add up to "
            f"{total * 100:g}% of {parent.name if parent else 'the pool'}",
            "Lower the GROUP_QUOTA_DYNAMIC settings until they add up to 1 or less.",
        )
    static = [group for group in siblings if not group.dynamic and group.quota]
    if (
        parent
        and not parent.dynamic
        and (total := sum(group.quota for group in static)) > parent.quota + ROUNDING
    ):
        raise config.error(
            f"GROUP_QUOTA_{static[-1].name}",
            f"the quotas of {', '.join(group.name for group in static)} add up to {total:g}, "
            f"and their parent {parent.name} has only {parent.quota:g}",
            f"Lower them, or raise GROUP_QUOTA_{parent.name}.",
        )


def _group_warnings(config: Config, groups: dict[str, GroupRule]) -> list[KunturError]:
    warnings = [
        config.error(
            "GROUP_NAMES", f"the group {group.name} has no quota and takes no surplus, so it runs nothing"
        )
        for group in groups.values()
        if not group.quota and not group.accepts_surplus
    ]
    for prefix in ("GROUP_QUOTA_", "GROUP_ACCEPT_SURPLUS_", "GROUP_PRIO_FACTOR_"):
        for name in _set_names(config, prefix):
            group = name[len(prefix) :].lower()
            if group not in groups and group.removeprefix("dynamic_") not in groups:
                warnings.append(config.error(name, f"{name} has no effect: it names no group in GROUP_NAMES"))
    return warnings

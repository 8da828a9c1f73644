"""The routing table, from either of HTCondor's two syntaxes."""

from __future__ import annotations

from dataclasses import dataclass

from kuntur.classad import ClassAd, Expr, is_true, parse, quote
from kuntur.classad.files import parse_ads
from kuntur.config import Config
from kuntur.config.macros import expand
from kuntur.errors import KunturError
from kuntur.federation.copies import fresh_copy
from kuntur.jobs.codes import Status, Universe
from kuntur.submit.transform import Transform
from kuntur.submit.transform_text import restore
from kuntur.textfile import read_text

MAX_ROUTES = 1000
_UNIVERSES = (Universe.VANILLA, Universe.GRID, Universe.LOCAL, Universe.SCHEDULER)
_FREE = (
    f"JobStatus == {Status.IDLE:d} && JobUniverse == {Universe.VANILLA:d}"
    ' && Managed =!= "External" && RoutedFromJobId is undefined'
)
_NOT_ACTED_ON = ("EditJobInPlace", "JobShouldBeSandboxed", "UseSharedX509UserProxy", "SendIDTokens")
_REFUSED_KNOBS = {
    "JOB_ROUTER_ENTRIES_CMD": "Write the program's output to a file, and name it in JOB_ROUTER_ENTRIES_FILE.",
    "JOB_ROUTER_HOOK_KEYWORD": "Do the hook's work with JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES.",
    "JOB_ROUTER_SCHEDD1_NAME": "Run the router beside the schedd whose jobs it routes.",
    "JOB_ROUTER_SCHEDD2_NAME": 'Give the route: GridResource = "condor SCHEDD POOL"',
}


@dataclass(frozen=True, slots=True)
class Route:
    name: str
    transform: Transform
    universe: int
    resource: str
    max_jobs: int  # -1 for no limit, as is the next
    max_idle_jobs: int
    failure_rate: float  # a second
    failure_test: Expr | None

    @property
    def requirements(self) -> str:
        return self.transform.requirements.text if self.transform.requirements else "true"


class RoutingTable:
    def __init__(self, config: Config) -> None:
        for knob, remedy in _REFUSED_KNOBS.items():
            if config.get(knob):
                raise config.error(knob, f"Kuntur's router does not act on {knob}", remedy)
        self.name = config.require("JOB_ROUTER_NAME")
        self.max_jobs = config.get_int("JOB_ROUTER_MAX_JOBS")
        self.takes_turns = config.get_bool("JOB_ROUTER_ROUND_ROBIN_SELECTION")
        self.period = max(0.05, config.get_float("JOB_ROUTER_POLLING_PERIOD"))
        self.source = config.get_expr("JOB_ROUTER_SOURCE_JOB_CONSTRAINT") or parse("true")
        self.warnings: list[str] = []
        self._config = config
        self._before, self._after = (self._transforms(when) for when in ("PRE", "POST"))
        self.routes = self._read_routes()

    def constraint(self, route: Route) -> str:
        """Which of a schedd's jobs could take that route."""
        return f"{_FREE} && ({self.source.text}) && ({route.requirements})"

    def routes_for(self, job: ClassAd) -> list[Route]:
        if not is_true(self.source.evaluate(job)):
            return []
        return [route for route in self.routes if route.transform.applies_to(job)]

    def copy_for(self, job: ClassAd, route: Route) -> ClassAd:
        """The rules see the whole job, and the copy keeps only what belongs to a new one."""
        ad = job.flattened()
        kept = set(fresh_copy(job).own)
        for transform in self._before:
            transform.apply(ad)
        ad.set("JobUniverse", route.universe)
        if route.resource:
            ad.set("GridResource", route.resource)
        for transform in (route.transform, *self._after):
            transform.apply(ad)
        for name in job.names():
            if name.lower() not in kept and ad.text(name) == job.text(name):
                ad.delete(name)
        if route.failure_test:
            ad.set("JobFailureTest", route.failure_test)
        if ad.get_int("JobUniverse") == Universe.GRID and not ad.get_str("GridResource"):
            raise KunturError(f"the route {route.name} leaves the job without a GridResource")
        return ad

    def _transforms(self, when: str) -> list[Transform]:
        listing = f"JOB_ROUTER_{when}_ROUTE_TRANSFORM_NAMES"
        return [
            self._listed(listing, name, f"JOB_ROUTER_TRANSFORM_{name}")
            for name in self._config.get_list(listing)
        ]

    def _listed(self, listing: str, name: str, knob: str) -> Transform:
        if not (text := self._config.raw(knob)):
            raise self._config.error(
                listing, f"it lists {name}, but {knob} is not set", "Set it, or drop the name."
            )
        return Transform(name, text, self._config, file=knob, is_route=True)

    def _read_routes(self) -> list[Route]:
        """JOB_ROUTER_ROUTE_NAMES orders the routes of both kinds. Without it, all entries count."""
        config, entries = self._config, self._entries()
        names = list({name.lower(): name for name in config.get_list("JOB_ROUTER_ROUTE_NAMES")}.values())
        transforms = [
            entries[name.lower()]
            if name.lower() in entries and not config.raw(f"JOB_ROUTER_ROUTE_{name}")
            else self._listed("JOB_ROUTER_ROUTE_NAMES", name, f"JOB_ROUTER_ROUTE_{name}")
            for name in names
        ]
        if names and (left_out := entries.keys() - {name.lower() for name in names}):
            self.warnings.append(
                f"JOB_ROUTER_ROUTE_NAMES leaves out the entries {', '.join(sorted(left_out))}"
            )
        if len(transforms := transforms or list(entries.values())) > MAX_ROUTES:
            raise KunturError(f"there are over {MAX_ROUTES:,} routes", remedy="Use fewer.")
        return list(map(self._placed_route, transforms))

    def _entries(self) -> dict[str, Transform]:
        config, entries = self._config, {}
        defaults = parse_ads(config.get("JOB_ROUTER_DEFAULTS") or "", "JOB_ROUTER_DEFAULTS", "new")
        sources = {"JOB_ROUTER_ENTRIES": config.get("JOB_ROUTER_ENTRIES") or ""}
        if path := config.get("JOB_ROUTER_ENTRIES_FILE"):
            sources[path] = read_text(path)
        for origin, text in sources.items():
            for entry in parse_ads(text, origin, "new"):
                ad = ClassAd()
                for part in (*defaults, entry):
                    ad.update(part.texts())
                if not (name := ad.get_str("Name") or ad.get_str("GridResource")):
                    raise KunturError(
                        "a route has neither Name nor GridResource", file=origin, remedy="Add one."
                    )
                ad.set_text("Name", quote(name))
                record = "; ".join(f"{key} = {source}" for key, source in ad.texts().items())
                entries[name.lower()] = Transform(name, f"[{record}]", config, file=origin, is_route=True)
        return entries

    def _placed_route(self, transform: Transform) -> Route:
        try:
            return self._route(transform)
        except KunturError as error:
            knobs = (f"JOB_ROUTER_ROUTE_{transform.name}", "JOB_ROUTER_ENTRIES", "JOB_ROUTER_ENTRIES_FILE")
            knob = next(filter(self._config.raw, knobs), "JOB_ROUTER_ROUTE_NAMES")
            raise self._config.error(knob, error.cause, error.remedy) from None

    def _route(self, transform: Transform) -> Route:
        name = transform.name

        def setting(key: str) -> str:
            def lookup(macro: str) -> str | None:
                return transform.macros[macro] if macro in transform.macros else self._config.raw(macro)

            return restore(expand(transform.macros.get(key.lower(), ""), lookup)).strip()

        def number(key: str, default: float) -> float:
            value = _parsed(name, key, setting(key)).evaluate(ClassAd()) if setting(key) else default
            if isinstance(value, bool) or not isinstance(value, int | float) or not -1 <= value < 1e15:
                raise _mistake(
                    name, f"{key} = {setting(key)} is not a number of 0 or more", "-1 sets no limit."
                )
            return value

        if transform.iterates:
            raise _mistake(name, "TRANSFORM would make several copies of a job", "Remove what follows it.")
        for key in _NOT_ACTED_ON:
            if setting(key).lower() not in ("", "false"):
                self.warnings.append(f"the route {name}: Kuntur does not act on {key}")
        self.warnings += map(str, transform.warnings)
        test = setting("JobFailureTest")
        return Route(
            name,
            transform,
            _universe(name, transform.universe or setting("TargetUniverse") or "grid"),
            setting("GridResource").strip('"'),
            int(number("MaxJobs", 100)),
            int(number("MaxIdleJobs", 50)),
            number("FailureRateThreshold", 0.03),
            _parsed(name, "JobFailureTest", test) if test else None,
        )


def _universe(route: str, text: str) -> int:
    for universe in _UNIVERSES:
        if text.strip('"').upper() in (universe.name, f"{universe:d}"):
            return int(universe)
    raise _mistake(route, f"Kuntur has no universe {text}", "Use grid, vanilla, local or scheduler.")


def _parsed(route: str, key: str, text: str) -> Expr:
    try:
        return parse(text, old=True)
    except KunturError as error:
        raise _mistake(route, f"{key} is not an expression: {error.cause}", error.remedy) from None


def _mistake(route: str, cause: str, remedy: str | None) -> KunturError:
    return KunturError(f"the route {route}: {cause}", remedy=remedy)

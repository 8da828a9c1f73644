"""The knobs of flocking, the grid manager and the job router."""

from kuntur.config.knobs import Knob

KNOBS: tuple[Knob, ...] = (
    ("FLOCK_TO", "list", None, "Central managers that are asked, in order, for what this pool cannot place."),
    ("FLOCK_FROM", "list", None, "Hosts or identities whose schedds may flock here, besides those invited."),
    ("GRIDMANAGER_LOG", "path", "$(LOG)/GridmanagerLog", "The grid managers' log."),
    ("GRIDMANAGER_JOB_PROBE_INTERVAL", "float", "5", "The most seconds between two looks at a resource."),
    ("GRIDMANAGER_MAX_SUBMITTED_JOBS_PER_RESOURCE", "int", "1000", "One user's jobs there; more wait here."),
    ("JOB_ROUTER_LOG", "path", "$(LOG)/JobRouterLog", "The job router's log."),
    ("JOB_ROUTER_NAME", "string", "jobrouter", "The router's name, in RoutedBy and ManagedManager."),
    ("JOB_ROUTER_ROUTE_NAMES", "list", None, "The routes, in order of preference."),
    ("JOB_ROUTER_ROUTE_*", "string", None, "A route: a transform, with its limits as macros."),
    ("JOB_ROUTER_ENTRIES", "string", None, "Routes in the older syntax, as a series of ads."),
    ("JOB_ROUTER_ENTRIES_FILE", "path", None, "A file with more of those, read at each reconfig."),
    ("JOB_ROUTER_DEFAULTS", "string", None, "An ad with what those routes do not set themselves."),
    ("JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES", "list", None, "Transforms to apply before any route's own."),
    ("JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES", "list", None, "Transforms to apply after it."),
    ("JOB_ROUTER_TRANSFORM_*", "string", None, "One of those transforms."),
    ("JOB_ROUTER_SOURCE_JOB_CONSTRAINT", "expr", None, "Which jobs may be routed at all."),
    ("JOB_ROUTER_MAX_JOBS", "int", "-1", "The most routed jobs on all routes together; -1 for no limit."),
    ("JOB_ROUTER_ROUND_ROBIN_SELECTION", "bool", "false", "Whether matching routes take turns."),
    ("JOB_ROUTER_POLLING_PERIOD", "float", "1", "Seconds between two looks for jobs to route."),
)

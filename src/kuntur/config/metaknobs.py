"""The built-in templates: for each category and name, one line of help and the statements."""

from __future__ import annotations

Template = tuple[str, str]


def _template(purpose: str, *lines: str) -> Template:
    return purpose, "\n".join(lines)


def _needs(count: int, form: str) -> str:
    return f"if ! $({count}?)\n  error : too few arguments; write use {form}\nendif"


def _cron_hook(name: str, mode: str, *settings: str) -> Template:
    """Only a periodic hook has a period, which comes before its program."""
    periodic = mode == "Periodic"
    form = f"{name}(PREFIX, TAG, {'PERIOD, ' * periodic}PROGRAM, ARGUMENTS)"
    program = 3 + periodic
    return _template(
        f"`{form}`: a cron job in the mode {mode}",
        _needs(program, f"FEATURE : {form}"),
        "$(1)_JOBLIST = $($(1)_JOBLIST) $(2)",
        *(f"$(1)_$(2)_{setting}" for setting in (f"EXECUTABLE = $({program})", f"MODE = {mode}", *settings)),
        f"if $({program + 1}?)\n  $(1)_$(2)_ARGS = $({program + 1}+)\nendif",
    )


_ROLES = {
    "CentralManager": _template(
        "Run the collector and the negotiator", "DAEMON_LIST = $(DAEMON_LIST) COLLECTOR NEGOTIATOR"
    ),
    "Execute": _template("Run the startd", "DAEMON_LIST = $(DAEMON_LIST) STARTD"),
    "Submit": _template("Run the schedd", "DAEMON_LIST = $(DAEMON_LIST) SCHEDD"),
    "CE": _template(
        "An entry point, which routes the jobs that it is sent to CE_RESOURCE",
        "DAEMON_LIST = $(DAEMON_LIST) COLLECTOR SCHEDD JOB_ROUTER",
        "JOB_ROUTER_ROUTE_NAMES = Local",
        "JOB_ROUTER_ROUTE_Local @=route",
        '  GridResource = "$(CE_RESOURCE)"',
        "  MaxJobs = 10000",
        "  MaxIdleJobs = 2000",
        "  DELETE BatchExtraSubmitArgs",
        "@route",
        "SUBMIT_REQUIREMENT_NAMES = $(SUBMIT_REQUIREMENT_NAMES) Vanilla",
        "SUBMIT_REQUIREMENT_Vanilla = JobUniverse == 5 || (JobUniverse == 9 && RoutedBy isnt undefined)",
        'SUBMIT_REQUIREMENT_Vanilla_REASON = "An entry point takes only jobs of the vanilla universe."',
    ),
    "Personal": _template(
        "A whole pool on loopback, on a port that is free",
        "DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR STARTD SCHEDD",
        "CONDOR_HOST = 127.0.0.1",
        "COLLECTOR_HOST = $(CONDOR_HOST):0",
    ),
    **{
        f"get_htcondor_{name}": _template(
            f"{role}, with SECURITY:recommended", "use SECURITY : recommended", f"use ROLE : {role}"
        )
        for name, role in (
            ("central_manager", "CentralManager"),
            ("execute", "Execute"),
            ("submit", "Submit"),
        )
    },
}

_FEATURES = {
    "PartitionableSlot": _template(
        "`PartitionableSlot(TYPE, RESOURCES)`: one partitionable slot, by default of the whole machine",
        "SLOT_TYPE_$(1:1) = $(2+:100%)",
        "SLOT_TYPE_$(1:1)_PARTITIONABLE = true",
        "NUM_SLOTS_TYPE_$(1:1) = 1",
    ),
    "StaticSlots": _template(
        "`StaticSlots(TYPE, COUNT, RESOURCES)`: static slots, by default one for each CPU",
        "SLOT_TYPE_$(1:1) = $(3+)",
        "SLOT_TYPE_$(1:1)_PARTITIONABLE = false",
        "NUM_SLOTS_TYPE_$(1:1) = $(2:$(NUM_CPUS))",
    ),
    "GPUs": _template("Offer this machine's GPUs", "STARTD_DETECT_GPUS = true"),
    "PeriodicCronHook": _cron_hook("PeriodicCronHook", "Periodic", "PERIOD = $(3)"),
    "ContinuousCronHook": _cron_hook("ContinuousCronHook", "WaitForExit", "PERIOD = 0"),
    "OneShotCronHook": _cron_hook("OneShotCronHook", "OneShot", "RECONFIG_RERUN = true", "KILL = true"),
    **{
        f"{daemon}Cron{mode}": _template(
            f"{mode}CronHook, with the prefix {daemon.upper()}_CRON",
            f"use FEATURE : {mode}CronHook({daemon.upper()}_CRON, $(0))",
        )
        for daemon in ("Startd", "Schedd")
        for mode in ("Periodic", "Continuous", "OneShot")
    },
    "Monitor": _template(
        "`Monitor(RESOURCE, MODE, PERIOD, PROGRAM, METRICS)`: a cron job that measures a resource's use",
        _needs(5, "FEATURE : Monitor(RESOURCE, MODE, PERIOD, PROGRAM, METRICS)"),
        "STARTD_CRON_JOBLIST = $(STARTD_CRON_JOBLIST) $(1)_MONITOR",
        *(
            f"STARTD_CRON_$(1)_MONITOR_{setting} = $({argument})"
            for setting, argument in (("EXECUTABLE", 4), ("MODE", 2), ("PERIOD", 3), ("METRICS", "5+"))
        ),
    ),
    "ScheddUsermapFile": _template(
        "`ScheddUsermapFile(NAME, FILE)`: a map for the schedd's userMap()",
        _needs(2, "FEATURE : ScheddUsermapFile(NAME, FILE)"),
        "CLASSAD_USER_MAPFILE_$(1) = $(2)",
        "SCHEDD_CLASSAD_USER_MAP_NAMES = $(SCHEDD_CLASSAD_USER_MAP_NAMES) $(1)",
    ),
    "SetJobAttrFromUsermap": _template(
        "`SetJobAttrFromUsermap(TARGET, SOURCE, MAP, FILE)`: set TARGET by a map, or refuse the job",
        _needs(3, "FEATURE : SetJobAttrFromUsermap(TARGET, SOURCE, MAP, FILE)"),
        "if $(4?)\n  use FEATURE : ScheddUsermapFile($(3), $(4))\nendif",
        'JOB_TRANSFORM_Set$(1) = EVALSET $(1) userMap("$(3)", $(2), $(1))',
        "JOB_TRANSFORM_NAMES = $(JOB_TRANSFORM_NAMES) Set$(1)",
        "SUBMIT_REQUIREMENT_Require$(1) = !isUndefined($(1))",
        'SUBMIT_REQUIREMENT_Require$(1)_REASON = "The map $(3) gives no $(1) for this job\'s $(2)"',
        "SUBMIT_REQUIREMENT_NAMES = $(SUBMIT_REQUIREMENT_NAMES) Require$(1)",
    ),
    "AssignAccountingGroup": _template(
        "`AssignAccountingGroup(FILE, STRICT)`: take each job's group from a map of owners",
        _needs(1, "FEATURE : AssignAccountingGroup(FILE)"),
        "use FEATURE : ScheddUsermapFile(AssignAccountingGroup, $(1))",
        "JOB_TRANSFORM_AssignAccountingGroup @=rules",
        "  COPY AcctGroup RequestedAcctGroup",
        "  EVALSET AcctGroupUser Owner",
        '  EVALSET AcctGroup userMap("AssignAccountingGroup", Owner, AcctGroup)',
        '  EVALSET AccountingGroup strcat(AcctGroup, ".", Owner)',
        "@rules",
        "JOB_TRANSFORM_NAMES = $(JOB_TRANSFORM_NAMES) AssignAccountingGroup",
        "IMMUTABLE_JOB_ATTRS = $(IMMUTABLE_JOB_ATTRS) AcctGroup AcctGroupUser AccountingGroup",
        "SUBMIT_REQUIREMENT_AssignAccountingGroup = isString(AcctGroup)",
        'SUBMIT_REQUIREMENT_AssignAccountingGroup_REASON = strcat(Owner, " is in no accounting group")',
        "SUBMIT_REQUIREMENT_NAMES = $(SUBMIT_REQUIREMENT_NAMES) AssignAccountingGroup",
        "if $(2:true)",
        "  SUBMIT_REQUIREMENT_CheckRequestedGroup = (RequestedAcctGroup ?: AcctGroup) == AcctGroup",
        '  SUBMIT_REQUIREMENT_CheckRequestedGroup_REASON = strcat(Owner, " is not in ", RequestedAcctGroup)',
        "  SUBMIT_REQUIREMENT_NAMES = $(SUBMIT_REQUIREMENT_NAMES) CheckRequestedGroup",
        "endif",
    ),
    "POLICY_EXPR_FRAGMENTS": _template(
        "Macros such as KeyboardBusy and CpuIdle, from which desktop policies are written",
        "PolicyExprFragments = 1",
        "NonCondorLoadAvg = (LoadAvg - CondorLoadAvg)",
        "CpuBusy = ($(NonCondorLoadAvg) >= $(HighLoad))",
        "CpuIdle = ($(NonCondorLoadAvg) <= $(BackgroundLoad))",
        "KeyboardBusy = (KeyboardIdle < 60)",
        "KeyboardNotBusy = (KeyboardIdle >= 60)",
        "ConsoleBusy = (ConsoleIdle < 60)",
        "JustCPU = ($(CpuBusy) && $(KeyboardNotBusy))",
        "MachineBusy = ($(CpuBusy) || $(KeyboardBusy))",
        "ActivationTimer = (time() - (JobStart ?: time()))",
    ),
    "POLICY_HOURS_TO_START": _template(
        "`POLICY_HOURS_TO_START(FROM, TO, FIRST_DAY, LAST_DAY)`: sets RunJobsHours and NoJobsHours",
        "WorkdayBeginHour = $(1:8)",
        "WorkdayEndHour = $(2:17)",
        "IsWorkday = true",
        "if $(3?)\n  IsWorkday = (ClockDay >= $(3) && ClockDay <= $(4:5))\nendif",
        "BeforeEvening = ($(IsWorkday) && ClockMin < 60 * ($(WorkdayEndHour)))",
        "# No job starts in the half hour before work, and the last ten minutes are for leaving.",
        "RunJobsHours = (!$(BeforeEvening) || ClockMin < 60 * ($(WorkdayBeginHour)) - 30)",
        "NoJobsHours = ($(BeforeEvening) && ClockMin > 60 * ($(WorkdayBeginHour)) - 10)",
    ),
}

# For each resource: the macro, its test, and the hold's subcode and reason.
_EXCESSES = {
    "CPUS": ("CPU_EXCEEDED", "((CpusUsage ?: 0) - Cpus > 0.8)", 101, "CPU usage exceeded request_cpus"),
    "MEMORY": (
        "MEMORY_EXCEEDED",
        "(JobUniverse != 13 && MemoryUsage =!= UNDEFINED && MemoryUsage > Memory)",
        102,
        "memory usage exceeded request_memory",
    ),
    "DISK": ("DISK_EXCEEDED", "((DiskUsage ?: 0) > Disk)", 104, "disk usage exceeded allocated disk"),
}
_TOO_LONG = "(time() - (JobStart ?: time()) > $(MAX_JOB_RUNTIME))"
_OWNER_FIRST = (
    "IS_OWNER = (START =?= False)",
    "MaxJobRetirementTime = 0",
    "WANT_VACATE = True",
    "KILL = False",
)
_NEVER_SUSPEND = ("WANT_SUSPEND = False", "SUSPEND = False", "CONTINUE = True")
_FRAGMENTS = "if ! defined PolicyExprFragments\n  use FEATURE : POLICY_EXPR_FRAGMENTS\nendif"
_OWNER_AWAY = "KeyboardIdle > $(StartIdleTime) && $(CpuIdle)"

_POLICIES = {
    "ALWAYS_RUN_JOBS": _template(
        "Start any job, and never suspend or preempt one",
        "START = True",
        *_NEVER_SUSPEND,
        "PREEMPT = False",
        "WANT_VACATE = True",
        "KILL = False",
        "MaxJobRetirementTime = 2147483647",
        "PREEMPTION_REQUIREMENTS = False",
        "NEGOTIATOR_CONSIDER_PREEMPTION = False",
    ),
    "DESKTOP": _template(
        "Run jobs while the owner is away; suspend them on return, and evict them if the owner stays",
        _FRAGMENTS,
        'START = (KeyboardIdle > $(StartIdleTime) && ($(CpuIdle) || State == "Claimed"))',
        "SUSPEND = ($(KeyboardBusy) || ($(CpuBusy) && $(ActivationTimer) > 120))",
        "WANT_SUSPEND = True",
        "CONTINUE = (KeyboardIdle > $(ContinueIdleTime) && $(CpuIdle) && $(ActivityTimer) > 10)",
        'PREEMPT = (Activity == "Suspended" && $(ActivityTimer) > $(MaxSuspendTime))',
        *_OWNER_FIRST,
    ),
    "UWCS_DESKTOP": _template("The same as DESKTOP", "use POLICY : DESKTOP"),
    "DESKTOP_HOURS": _template(
        "`DESKTOP_HOURS(FROM, TO, FIRST_DAY, LAST_DAY)`: run jobs outside office hours",
        "use FEATURE : POLICY_HOURS_TO_START($(0))",
        "START = $(RunJobsHours)",
        "PREEMPT = $(NoJobsHours)",
        *_NEVER_SUSPEND,
        *_OWNER_FIRST,
    ),
    "DESKTOP_IDLE": _template(
        "`DESKTOP_IDLE(FROM, TO, FIRST_DAY, LAST_DAY)`: run jobs when idle, or outside those hours",
        _FRAGMENTS,
        f"START = ({_OWNER_AWAY})",
        "PREEMPT = ($(KeyboardBusy) || ($(CpuBusy) && $(ActivationTimer) > 120))",
        "if $(1?)",
        "  use FEATURE : POLICY_HOURS_TO_START($(0))",
        "  START = ($(RunJobsHours) || $(START))",
        "  PREEMPT = ($(NoJobsHours) && $(PREEMPT))",
        "endif",
        *_NEVER_SUSPEND,
        *_OWNER_FIRST,
    ),
    "LIMIT_JOB_RUNTIMES": _template(
        "`LIMIT_JOB_RUNTIMES(SECONDS)`: evict a job after that long, a day by default",
        "MAX_JOB_RUNTIME = $(1:86400)",
        'PREEMPT = (Activity == "Busy") && ((time() - EnteredCurrentActivity) > $(MAX_JOB_RUNTIME))',
        "MaxJobRetirementTime = $(MAX_JOB_RUNTIME)+120",
    ),
    "PREEMPT_IF": _template(
        "`PREEMPT_IF(MACRO)`: evict a job at once when the expression in MACRO is true",
        _needs(1, "POLICY : PREEMPT_IF(MACRO)"),
        "PREEMPT = $($(1)) || $(PREEMPT:False)",
        "WANT_SUSPEND = $($(1)) =!= true && $(WANT_SUSPEND:False)",
        "MaxJobRetirementTime = (($($(1))) =?= true ? -1 : $(MaxJobRetirementTime:0))",
    ),
    "WANT_HOLD_IF": _template(
        "`WANT_HOLD_IF(MACRO, SUBCODE, REASON)`: hold a job when the expression in MACRO is true",
        _needs(3, "POLICY : WANT_HOLD_IF(MACRO, SUBCODE, REASON)"),
        "use POLICY : PREEMPT_IF($(1))",
        "if defined WANT_HOLD",
        "  WANT_HOLD = (JobUniverse != 1 && $($(1))) || $(WANT_HOLD)",
        "else",
        "  WANT_HOLD = (JobUniverse != 1 && $($(1)))",
        "endif",
        'WANT_HOLD_REASON = ifThenElse($($(1)), "$(3+)", $(WANT_HOLD_REASON:UNDEFINED))',
        "WANT_HOLD_SUBCODE = ifThenElse($($(1)), $(2) , $(WANT_HOLD_SUBCODE:UNDEFINED))",
    ),
    **{
        f"PREEMPT_IF_{resource}_EXCEEDED": _template(
            f"Evict a job that uses more {resource.lower()} than its slot has",
            f"{macro} = {test}",
            f"use POLICY : PREEMPT_IF({macro})",
        )
        for resource, (macro, test, _, _) in _EXCESSES.items()
    },
    **{
        f"HOLD_IF_{resource}_EXCEEDED": _template(
            f"Hold a job that uses more {resource.lower()} than its slot has, with the subcode {subcode}",
            f"{macro} = {test}",
            f"HOLD_REASON_{macro} = {reason}",
            f"use POLICY : WANT_HOLD_IF({macro}, $(HOLD_SUBCODE_{macro}:{subcode}), $(HOLD_REASON_{macro}))",
        )
        for resource, (macro, test, subcode, reason) in _EXCESSES.items()
    },
    "PREEMPT_IF_RUNTIME_EXCEEDS": _template(
        "`PREEMPT_IF_RUNTIME_EXCEEDS(SECONDS)`: evict a job at once after that long, a day by default",
        "MAX_JOB_RUNTIME = $(1:86400)",
        f"PREEMPT_RUNTIME_EXCEEDS = {_TOO_LONG}",
        "use POLICY : PREEMPT_IF(PREEMPT_RUNTIME_EXCEEDS)",
    ),
    "HOLD_IF_RUNTIME_EXCEEDS": _template(
        "`HOLD_IF_RUNTIME_EXCEEDS(SECONDS)`: hold a job after that long, with the subcode 103",
        "MAX_JOB_RUNTIME = $(1:86400)",
        f"HOLD_RUNTIME_EXCEEDS = {_TOO_LONG}",
        "HOLD_REASON_RUNTIME_EXCEEDS = runtime exceeded maximum ($(MAX_JOB_RUNTIME) seconds)",
        "use POLICY : WANT_HOLD_IF(HOLD_RUNTIME_EXCEEDS, $(HOLD_SUBCODE_RUNTIME_EXCEEDS:103), "
        "$(HOLD_REASON_RUNTIME_EXCEEDS))",
    ),
}

_RECOMMENDED = _template(
    "`recommended(DAEMON_USER, ADMINISTRATORS)`: any known user may submit; only those named run the pool",
    "use SECURITY : STRONG",
    "ALLOW_READ = *",
    "ALLOW_WRITE = *",
    "ALLOW_DAEMON = $(1:condor)@*",
    "ALLOW_NEGOTIATOR = $(1:condor)@*",
    "ALLOW_ADMINISTRATOR = $(1:condor)@* $(2+:root@*)",
)

_SECURITY = {
    "STRONG": _template(
        "Require authentication, encryption and integrity, which Kuntur always has between hosts",
        *(f"SEC_DEFAULT_{quality} = required" for quality in ("AUTHENTICATION", "ENCRYPTION", "INTEGRITY")),
    ),
    "WITH_AUTHENTICATION": _template(
        "Require authentication and integrity",
        *(f"SEC_DEFAULT_{quality} = required" for quality in ("AUTHENTICATION", "INTEGRITY")),
    ),
    "recommended": _RECOMMENDED,
    **{
        name: _template("The same as recommended", "use SECURITY : recommended($(0))")
        for name in ("recommended_v24_0", "recommended_v9_0", "get_htcondor_idtokens")
    },
    "HOST_BASED": _template(
        "No access is granted to a host by its name; the defaults hold, and machines join with tokens",
        "# It sets nothing.",
    ),
    "USER_BASED": _template(
        "As recommended under root; under any other account, that account alone may change the pool",
        "if $(CondorIsAdmin)",
        "  use SECURITY : recommended",
        "else",
        "  use SECURITY : recommended($(USERNAME))",
        "  ALLOW_WRITE = $(USERNAME)@$(UID_DOMAIN)",
        "endif",
    ),
}

TEMPLATES = {"ROLE": _ROLES, "FEATURE": _FEATURES, "POLICY": _POLICIES, "SECURITY": _SECURITY}

NOT_SUPPORTED = (
    "FEATURE:ADSTASH",
    "FEATURE:ChildCollector",
    "FEATURE:CommonCloudAttributesAWS",
    "FEATURE:CommonCloudAttributesGoogle",
    "FEATURE:DefaultCheckpointDestination",
    "FEATURE:GANGLIA",
    "FEATURE:GPUsMonitor",
    "FEATURE:HPC_ANNEX",
    "FEATURE:JobsHaveInstanceIDs",
    "FEATURE:KRB",
    "FEATURE:OAUTH",
    "FEATURE:PelicanCache",
    "FEATURE:PelicanRetryPolicy",
    "FEATURE:REMOTE_CONFIG",
    "FEATURE:REMOTE_RUNTIME_CONFIG",
    "FEATURE:TESTINGMODE_POLICY_VALUES",
    "FEATURE:UWCS_DESKTOP_POLICY_VALUES",
    "POLICY:OnlyRegisteredCheckpointDestinations",
    "POLICY:STARTD_PUBLISH_CpusUsage",
    "SECURITY:FIPS",
)

"""A job's variables. From weakest to strongest: the site's, the job's, the set-up's, and the starter's."""

from __future__ import annotations

import os

from kuntur.classad import ClassAd
from kuntur.jobs.words import job_environment
from kuntur.starter.gpus import assigned_gpus
from kuntur.starter.limits import cpus_of
from kuntur.starter.placement import is_pinned
from kuntur.starter.run import Run
from kuntur.starter.settings import Settings

JOB_AD_FILE = ".job.ad"
MACHINE_AD_FILE = ".machine.ad"

_CPU_COUNTS = ("PYTHON_CPU_COUNT", "LOKY_MAX_CPU_COUNT")
_ASSIGNED = "_CONDOR_Assigned"
_FINDING_THE_POOL = ("CONDOR_CONFIG", "KUNTUR_HOME", "XDG_STATE_HOME")


def slot_variables(slot: ClassAd, settings: Settings) -> dict[str, str]:
    """Those that a job may override."""
    variables = dict(os.environ) if settings.inherit_variables else {}
    if cpus := slot.get_int("Cpus", 0):
        variables |= dict.fromkeys(settings.thread_variables, str(cpus))
    if name := slot.get_str("Name", ""):
        variables["_CONDOR_SLOT"] = name.partition("@")[0]
        variables["_CONDOR_SLOT_NAME"] = name
    for attribute in slot.names():
        if attribute.lower().startswith("assigned") and (units := slot.get_str(attribute, "")):
            variables[_ASSIGNED + attribute[len("assigned") :]] = units
    variables["BATCH_SYSTEM"] = "HTCondor"
    if settings.commands_folder:
        variables["_CONDOR_BIN"] = settings.commands_folder
    return variables | settings.variables


def job_variables(run: Run, defaults: dict[str, str], scratch: str) -> dict[str, str]:
    """`scratch` is the scratch folder as the job sees it, which in a container may be another path."""
    variables = defaults.copy()
    if is_pinned(run):
        variables = dict.fromkeys(_CPU_COUNTS, str(cpus_of(run))) | variables
    if run.settings.set_home and run.account.home:
        variables["HOME"] = run.account.home
    if run.account.name:
        variables["USER"] = variables["LOGNAME"] = run.account.name  # for where getpwuid cannot work
    if run.at_access_point:
        variables |= {name: os.environ[name] for name in _FINDING_THE_POOL if name in os.environ}
    variables |= job_environment(run.job)
    temporary = (run.short_scratch if scratch == run.scratch else scratch) + run.temporary
    variables["TMPDIR"] = variables["TMP"] = variables["TEMP"] = temporary
    variables |= run.exported
    variables["_CONDOR_SCRATCH_DIR"] = scratch
    variables["_CONDOR_JOB_IWD"] = variables["PWD"] = scratch if run.folder == run.scratch else run.folder
    variables["_CONDOR_JOB_AD"] = f"{scratch}/{JOB_AD_FILE}"
    variables["_CONDOR_MACHINE_AD"] = f"{scratch}/{MACHINE_AD_FILE}"
    if run.at_access_point:
        variables["CONDOR_ID"] = str(run.id)
    gpus = assigned_gpus(run.slot)
    if gpus or (run.slot.get_int("TotalGPUs", 0) and not run.slot.get_int("GPUs", 0)):
        # Empty, it hides the machine's GPUs from a job that asked for none. Counted ones have no names.
        variables["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.removeprefix("CUDA") for gpu in gpus)
    return variables

"""The flags that condor_submit_dag and condor_dagman share. As in HTCondor, their case does not matter."""

from __future__ import annotations

from kuntur.cli.command import Arguments, warn
from kuntur.dagman.dag_commands import delimited_variables
from kuntur.dagman.line import MAX_NUMBER
from kuntur.dagman.options import LIMIT_FLAGS, Options
from kuntur.errors import KunturError

USAGE = """\
  -maxjobs N          The most nodes with jobs in the queue; 0 for no limit
  -maxidle N          Submit no node while this many jobs are idle or held
  -maxpre N           The most PRE scripts at once; likewise -maxpost and -maxhold
  -priority N         Added to every node's priority
  -batch-name NAME    The name under which condor_q groups the jobs
  -usedagdir          Run each DAG file in its own folder
  -config FILE        Knobs for this DAG
  -autorescue 0|1     Whether to resume from the newest rescue file
  -dorescuefrom N     Resume from this rescue file, and retire the later ones
  -rescuefile FILE    Resume from this file
  -dorecovery         Carry on with the run in the nodes log
  -alwaysrunpost      Run a POST script after a failed PRE script; or -dontalwaysrunpost
  -outfile_dir DIR    Where the .dagman.out file goes
  -debug LEVEL        Below 2, that file has only errors, the start and the end
  -import_env         Give DAGMan and the scripts this whole environment
  -include_env A,B    Give them these variables
  -insert_env A=1;B=2 Set these for them
  -dagman PATH        The program to run as DAGMan
  -lockfile FILE      The lock file, in place of FILE.lock"""
UNSUPPORTED = (
    *("remote", "dumprescue", "load_save", "valgrind", "schedd-address-file", "schedd-daemon-ad-file"),
    *("waitfordebug", "dryrun", "dot"),
)
# Flag, its shortest form, and the option that it sets.
_PATHS = (
    ("config", 2, "config_file"),
    ("rescuefile", 3, "rescue_file"),
    ("outfile_dir", 1, "out_folder"),
    ("lockfile", 3, "lock_file"),
    ("dagman", 4, "program"),
    ("batch-name", 1, "batch_name"),
)
_SWITCHES = (
    ("force", 1, "force", True),
    ("usedagdir", 2, "use_dag_dir", True),
    ("dorecovery", 5, "recovers", True),
    ("import_env", 2, "imports_environment", True),
    ("alwaysrunpost", 3, "always_run_post", True),
    ("dontalwaysrunpost", 5, "always_run_post", False),
)
# What these choose between is the same here: there is no e-mail, one way to submit, and any version will do.
_WITHOUT_CHOICE = (
    ("suppress_notification", 3),
    ("dont_suppress_notification", 5),
    ("allowversionmismatch", 3),
)


def advance(arguments: Arguments) -> bool:
    if (has_word := arguments.advance()) and arguments.is_flag:
        arguments.word = arguments.word.lower()
    return has_word


def take(arguments: Arguments, options: Options) -> bool:
    """Whether the word was a DAG file or one of these flags."""
    if not arguments.is_flag:
        options.files.append(arguments.word)
        return True
    for flag, shortest, option in _PATHS:
        if arguments.flag(flag, shortest):
            setattr(options, option, arguments.value("a name"))
            return True
    for flag, shortest, option, value in _SWITCHES:
        if arguments.flag(flag, shortest):
            setattr(options, option, value)
            return True
    if any(arguments.flag(flag, shortest) for flag, shortest in _WITHOUT_CHOICE):
        return True
    return _take_number(arguments, options) or _take_text(arguments, options)


def _take_number(arguments: Arguments, options: Options) -> bool:
    for limit, flag in LIMIT_FLAGS.items():
        if arguments.flag(flag[1:].lower(), 5 if limit in ("PRE", "POST") else 4):
            options.limits[limit] = _number(arguments, 0, MAX_NUMBER)
            return True
    if arguments.flag("priority", 2):
        options.priority = _number(arguments, -MAX_NUMBER, MAX_NUMBER)
    elif arguments.flag("debug", 2):
        options.verbosity = _number(arguments, 0, 7)
    elif arguments.flag("autorescue", 2):
        options.auto_rescue = bool(_number(arguments, 0, 1))
    elif arguments.flag("dorescuefrom", 5):
        options.rescue_number = _number(arguments, 0, 999)
    elif arguments.flag("submitmethod", 3):
        _number(arguments, 0, 1)
    else:
        return False
    return True


def _take_text(arguments: Arguments, options: Options) -> bool:
    if arguments.flag("include_env", 3):
        options.get_variables += arguments.value("names of variables").replace(",", " ").split()
    elif arguments.flag("insert_env", 8):
        options.set_variables |= delimited_variables(arguments.value("NAME=VALUE"))
    elif arguments.flag("notification", 3):
        if arguments.value("always, complete, error or never").lower() != "never":
            warn("-notification has no effect: Kuntur sends no e-mail")
    else:
        return False
    return True


def _number(arguments: Arguments, low: int, high: int) -> int:
    if not low <= (number := arguments.integer("a number")) <= high:
        raise KunturError(
            f"{arguments.word} must be from {low:,} to {high:,}, not {number}", remedy="See -help."
        )
    return number


def require_files(options: Options) -> None:
    if not options.files or not all(options.files) or "-" in options.files:
        raise KunturError("name a DAG file", remedy="For example: condor_submit_dag diamond.dag")

"""Whose a configuration's folders are. Kuntur reads HTCondor's files, so they may well be HTCondor's.

Its daemons would rotate HTCondor's logs and replace its address files, and HTCondor's startd would empty
EXECUTE under Kuntur's jobs. A spool with Kuntur's format in it shows that the folders have been settled on.
"""

from __future__ import annotations

import errno
import fcntl
import os
import pwd
import re
from contextlib import suppress

from kuntur.config import Config
from kuntur.daemon import spool_format
from kuntur.errors import KunturError

LOCK_FILE = "InstanceLock"
TAKE_OVER = "To use them all the same, stop HTCondor and add --take-over to `kuntur up`, join or restore."
APART = "For a pool apart, unset CONDOR_CONFIG and set KUNTUR_HOME to a new folder."

# Names that HTCondor's daemons leave, and Kuntur's never do.
_SIGNS = {
    "SPOOL": r"job_queue\.log.*|Accountantnew\.log",
    "LOG": r"\.(master|startd)_address|\.startd_claim_id.*|(Proc|SharedPort|Shadow)Log|StarterLog\.slot.+",
    "LOCK": r"procd_pipe.*|shared_port_ad",
    "EXECUTE": r"dir_[0-9]+|slot[0-9]+(_[0-9]+)?",
}
_BANNER = b"** condor_master (CONDOR_MASTER) STARTING UP"
_BANNER_WITHIN_BYTES = 1 << 16


def is_own_spool(spool: str) -> bool:
    """In any format, and also in the middle of a restore."""
    if os.path.exists(f"{spool}/{spool_format.RESTORING}"):
        return True
    try:
        with open(f"{spool}/{spool_format.FILE_NAME}", "rb") as file:
            return file.read(7) == b"kuntur "
    except OSError:
        return False


def check_folders(config: Config) -> None:
    """Call it before anything is written there, a log included."""
    _check_no_rival(config)
    if is_own_spool(config.require("SPOOL")):
        return
    check_spool(config)
    for knob in ("LOG", "EXECUTE", "LOCK", "SPOOL"):
        folder = config.require(knob)
        if sign := _sign(knob, folder) or _other_sign(knob, folder):
            raise config.error(
                knob,
                f"{knob} is {folder}, which looks like HTCondor's: {sign}",
                f"Nothing was changed. Give Kuntur folders of its own. {APART} {TAKE_OVER}",
            )


def check_spool(config: Config) -> None:
    """Another system's queue is never taken over."""
    spool = config.require("SPOOL")
    if is_own_spool(spool):
        return
    spool_format.check_format(spool)
    if sign := _sign("SPOOL", spool):
        raise config.error(
            "SPOOL",
            f"{spool} is not a spool of Kuntur's; it may be HTCondor's, since {sign}",
            "It has not been changed. Set SPOOL to a folder of its own.",
        )


def take_over(config: Config) -> None:
    """Record that this configuration and its folders are Kuntur's from now on."""
    spool = config.require("SPOOL")
    if not is_own_spool(spool):
        _check_no_rival(config)
        check_spool(config)
        try:
            os.makedirs(spool, exist_ok=True)
            spool_format.write_format(spool)
        except OSError as error:
            raise KunturError(f"cannot take it over: {error.strerror}", file=spool, remedy=APART) from error


def _check_no_rival(config: Config) -> None:
    """HTCondor's master holds a POSIX lock on the file that Kuntur's locks with flock."""
    folder = config.require("LOCK")
    try:
        with open(f"{folder}/{LOCK_FILE}", "rb") as file:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno == errno.EAGAIN:
            raise KunturError(
                f"another master is running on {folder}, perhaps HTCondor's",
                remedy=f"Use that one, or stop it. {APART}",
            ) from None


def _sign(knob: str, folder: str) -> str:
    with suppress(OSError):
        for name in sorted(os.listdir(folder)):
            if re.fullmatch(_SIGNS[knob], name):
                return f"it holds {name}"
    return ""


def _other_sign(knob: str, folder: str) -> str:
    with suppress(OSError, KeyError):
        # HTCondor's packages make its folders so, before it has ever run.
        if (owner := os.stat(folder).st_uid) != os.geteuid() and pwd.getpwuid(owner).pw_name == "condor":
            return "it belongs to the account condor"
    if knob == "LOG":
        with suppress(OSError), open(f"{folder}/MasterLog", "rb") as file:
            if _BANNER in file.read(_BANNER_WITHIN_BYTES):
                return "HTCondor's master wrote its MasterLog"
    return ""

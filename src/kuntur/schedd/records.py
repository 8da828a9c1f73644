"""What a job's ad remembers for its owner's policies: its holds, its failures and its machines."""

from __future__ import annotations

from kuntur.classad import ClassAd, quote, unparse
from kuntur.jobs.codes import HoldCode
from kuntur.schedd.model import Job
from kuntur.wire.messages.runs import Failure

MAX_REASON_CHARACTERS = 4096
MAX_MACHINE_ATTRIBUTES = 50
MAX_MACHINE_HISTORY = 100
FAILED_ON = "FailedOnStartds"
FAILURE_ATTRIBUTES = ("FailurePhase", "FailureBlame", "FailureReason")
# The keys of NumHoldsByReason, which are HTCondor's.
HOLD_NAMES = {
    1: "UserRequest",
    3: "JobPolicy",
    5: "JobPolicyUndefined",
    6: "FailedToCreateProcess",
    7: "UnableToOpenOutput",
    8: "UnableToOpenInput",
    12: "TransferOutputError",
    13: "TransferInputError",
    14: "IwdError",
    15: "SubmittedOnHold",
    16: "SpoolingInput",
    20: "MissedDeferredExecutionTime",
    21: "StartdHeldJob",
    22: "UnableToInitUserLog",
    23: "FailedToAccessUserAccount",
    26: "SystemPolicy",
    32: "MaxTransferInputSizeExceeded",
    33: "MaxTransferOutputSizeExceeded",
    34: "JobOutOfResources",
    35: "InvalidDockerImage",
    36: "FailedToCheckpoint",
    43: "PreScriptFailed",
    44: "PostScriptFailed",
    46: "JobDurationExceeded",
    47: "JobExecuteExceeded",
}


def note_hold(job: Job, reason: str, code: int, subcode: int) -> None:
    """What this and `note_release` read is listed in actions.READ_BY_ACTIONS."""
    text = quote(reason[:MAX_REASON_CHARACTERS])
    job.ad.update({"HoldReason": text, "HoldReasonCode": f"{code:d}", "HoldReasonSubCode": str(subcode)})
    job.retire_attribute("ReleaseReason")
    job.add("NumHolds")
    count_hold(job.ad, code)
    if code not in (HoldCode.USER_REQUEST, HoldCode.JOB_POLICY):
        job.add("NumSystemHolds")


def note_release(job: Job, reason: str) -> None:
    for name in ("HoldReason", "HoldReasonCode", "HoldReasonSubCode"):
        job.retire_attribute(name)
    job.unset("NumFailedTries")
    job.unset("NumFullDisks")
    job.ad.set("ReleaseReason", reason[:MAX_REASON_CHARACTERS])


def count_hold(ad: ClassAd, code: int) -> None:
    earlier = ad.evaluate("NumHoldsByReason")
    counts = ClassAd(earlier.texts() if isinstance(earlier, ClassAd) else None)
    name = HOLD_NAMES.get(code, "Unspecified")
    counts.set(name, counts.get_int(name, 0) + 1)
    ad.set_text("NumHoldsByReason", unparse(counts))


def note_failure(ad: ClassAd, failure: Failure) -> None:
    for name, text in zip(FAILURE_ATTRIBUTES, (failure.phase, failure.blame, failure.reason), strict=True):
        ad.set(name, text[:MAX_REASON_CHARACTERS])


def failed_on(ad: ClassAd) -> list[str]:
    names = ad.evaluate(FAILED_ON)
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []


def note_machine(ad: ClassAd, slot: ClassAd) -> None:
    """For job_machine_attrs: MachineAttr<Name>0 is this slot's value, and the older ones move up."""
    names = ad.get_str("JobMachineAttrs", "").replace(",", " ").split()[:MAX_MACHINE_ATTRIBUTES]
    length = min(ad.get_int("JobMachineAttrsHistoryLength", 1), MAX_MACHINE_HISTORY)
    for name in {name.lower(): name for name in names}.values():
        if length < 1 or not (name.isascii() and name.isidentifier()):
            continue
        for age in range(length - 1, 0, -1):
            if text := ad.text(f"MachineAttr{name}{age - 1}"):
                ad.set_text(f"MachineAttr{name}{age}", text)
        ad.set_text(f"MachineAttr{name}0", unparse(slot.evaluate(name, ad)))

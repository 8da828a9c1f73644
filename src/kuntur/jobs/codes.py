"""The numbers that job ads hold, which are HTCondor's."""

from __future__ import annotations

from enum import IntEnum


class Status(IntEnum):
    IDLE = 1
    RUNNING = 2
    REMOVED = 3
    COMPLETED = 4
    HELD = 5
    TRANSFERRING_OUTPUT = 6
    SUSPENDED = 7


class Universe(IntEnum):
    VANILLA = 5
    SCHEDULER = 7
    GRID = 9
    JAVA = 10
    PARALLEL = 11
    LOCAL = 12
    VM = 13


class HoldCode(IntEnum):
    """The value of HoldReasonCode, and a line of help."""

    help: str

    def __new__(cls, code: int, help: str = "") -> HoldCode:
        member = int.__new__(cls, code)
        member._value_ = code
        member.help = help
        return member

    UNSPECIFIED = 0, "No other code fits; the reason says more."
    USER_REQUEST = 1, "Somebody ran condor_hold."
    JOB_POLICY = 3, "The job's periodic_hold or on_exit_hold was true."
    JOB_POLICY_UNDEFINED = 5, "One of the job's policy expressions has no truth value."
    CANNOT_START = 6, "The program could not be started. The subcode is the errno."
    CANNOT_OPEN_OUTPUT = 7, "The file for stdout or stderr could not be opened. The subcode is the errno."
    CANNOT_OPEN_INPUT = 8, "The file for stdin could not be opened. The subcode is the errno."
    OUTPUT_TRANSFER = 12, "Output files could not be brought back. The subcode is the errno."
    INPUT_TRANSFER = 13, "Input files could not be sent or fetched. The subcode is the errno."
    NO_INITIAL_FOLDER = 14, "The job's initial folder cannot be entered. The subcode is the errno."
    SUBMITTED_ON_HOLD = 15, "The submit file said hold = true."
    SPOOLING_INPUT = 16, "Input files are still on their way to the spool."
    MISSED_DEFERRAL = 20, "The job did not start within its deferral window."
    MACHINE_POLICY = 21, "The machine's WANT_HOLD was true."
    CANNOT_WRITE_LOG = 22, "The job's event log cannot be written."
    UNKNOWN_USER = 23, "The job's owner has no account where it was to run."
    SYSTEM_POLICY = 26, "SYSTEM_PERIODIC_HOLD was true."
    INPUT_TOO_LARGE = 32, "The input files exceed max_transfer_input_mb."
    OUTPUT_TOO_LARGE = 33, "The output files exceed max_transfer_output_mb."
    OUT_OF_RESOURCES = 34, "The job ran out of memory (subcode 102), scratch disk (104) or processes (120)."
    BAD_CONTAINER_IMAGE = 35, "The container image cannot be used."
    CHECKPOINT_FAILED = 36, "A checkpoint could not be stored."
    SETUP_FAILED = 43, "The set-up command failed on every try."
    CLEANUP_FAILED = 44, "PostCmd failed."
    JOB_TOO_LONG = 46, "The run outlasted allowed_job_duration."
    EXECUTION_TOO_LONG = 47, "The program outlasted allowed_execute_duration."


OUT_OF_SUBCODE = {"Memory": 102, "Disk": 104}  # of OUT_OF_RESOURCES


def reference() -> str:
    rows = "".join(f"| {code.value} | {code.help} |\n" for code in HoldCode)
    return f"# Hold codes\n\nThe values of `HoldReasonCode`.\n\n| Code | Meaning |\n|---|---|\n{rows}"

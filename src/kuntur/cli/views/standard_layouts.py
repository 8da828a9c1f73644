"""condor_q's rarer tables, written as print formats."""

from __future__ import annotations

from kuntur.cli.views.layout import Layout
from kuntur.cli.views.print_format import parse_layout

_WHOSE = """
SELECT
ClusterId AS " ID" WIDTH 4 NOSUFFIX
ProcId AS "    " NOPREFIX PRINTF ".%-3d"
Owner AS OWNER WIDTH -14
"""
_SUBMITTED = 'QDate AS "  SUBMITTED" WIDTH 11 PRINTAS QDATE'
_TEXTS = {
    "io": f"""{_WHOSE}
        NumJobStarts AS RUNS WIDTH 4 OR 0
        JobStatus AS ST PRINTAS JOB_STATUS
        BytesRecvd AS " INPUT" WIDTH 8 PRINTAS READABLE_BYTES
        BytesSent AS " OUTPUT" WIDTH 8 PRINTAS READABLE_BYTES
        BytesSent AS " RATE" WIDTH 10 FIT PRINTAS TRANSFER_RATE
        JobUniverse AS MISC PRINTAS BUFFER_IO_MISC
        WHERE NumJobStarts > 0 || JobStatus == 2
        SUMMARY STANDARD""",
    "grid": f"""{_WHOSE}
        JobStatus AS STATUS WIDTH -10 PRINTAS GRID_STATUS
        GridResource AS "GRID->MANAGER    HOST" WIDTH -27 FIT PRINTAS GRID_RESOURCE
        GridJobId AS GRID_JOB_ID PRINTAS GRID_JOB_ID
        WHERE JobUniverse == 9""",
    "goodput": f"""{_WHOSE}
        {_SUBMITTED}
        JobStatus AS "    RUN_TIME" WIDTH 12 PRINTAS CPU_TIME
        JobStatus AS GOODPUT WIDTH 8 PRINTAS STDU_GOODPUT OR ??
        JobStatus AS CPU_UTIL WIDTH 9 PRINTAS CPU_UTIL OR ??
        JobStatus AS Mb/s WIDTH 7 PRINTAS STDU_MPBS OR ??""",
    "autocluster": """
        SELECT UNIQUE
        JobCount AS COUNT WIDTH 5
        JobUniverse AS UNIVERSE PRINTAS JOB_UNIVERSE
        RequestCpus AS CPUS WIDTH 4
        RequestMemory AS MEMORY WIDTH 6
        RequestDisk AS "    DISK" WIDTH 8
        JobIds AS JOB_IDS
        Requirements AS REQUIREMENTS PRINTF %-r""",
    "factory": f"""
        SELECT
        ClusterId AS " ID" PRINTF "%4d.   "
        Owner AS OWNER WIDTH -14
        {_SUBMITTED}
        JobMaterializeLimit ?: JobMaterializeMaxIdle AS " LIMIT" WIDTH 6 OR _
        JobsPresent AS PRESNT WIDTH 6
        JobsRunning AS "  RUN" WIDTH 6
        JobsIdle AS "  IDLE" WIDTH 6
        JobsHeld AS "  HOLD" WIDTH 6
        JobMaterializeNextProcId AS NEXTID WIDTH 6
        JobMaterializePaused AS MODE PRINTAS JOB_FACTORY_MODE""",
}


def standard_layout(view: str) -> Layout:
    return parse_layout(_TEXTS[view], f"-{view}")

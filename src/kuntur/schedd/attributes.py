"""Which attributes may come from outside the schedd: from a submission, an edit or an execution point."""

from __future__ import annotations

import re
from functools import lru_cache

from kuntur.classad import AdText, ParseError, parse
from kuntur.errors import KunturError

MAX_ATTRIBUTES = 10_000
MAX_REPORTED_ATTRIBUTES = 200
MAX_REPORTED_CHARACTERS = 16_384

# The schedd's own. It sets them at submission, and nobody changes them.
KEPT_BY_SCHEDD = frozenset(
    {"clusterid", "procid", "owner", "user", "mytype", "globaljobid", "qdate", "jobuniverse", "jobstatus"}
    | {"numshadowstarts", "totalsubmitprocs", "numfailedtries", "numfulldisks", "failedonstartds"}
)
# An execution point sets only what describes a run. Anything else could steer the job's files or policy.
_MEASURE = re.compile(
    r"(remote(user|sys)cpu|residentsetsize|proportionalsetsizekb|imagesize|scratchdirfilecount|stderrtail|numpids"
    r"|\w+usage|bytes(sent|recvd)|block\w+|jobpid|jobduration|activation\w+|numckpts|\w*checkpoint(number|time)"
    r"|lastckpttime|transfer(input|output)stats|transfer(in|out)(started|finished|queued)|jobcurrent\w+transfer\w+date"
    r"|(setup|cleanup|pre|post)exit\w+|cleanupfailure|jobcurrentcheckpoints|assigned\w+|jobcoredumped|chirp\w+"
    r"|outputsleftbehind)"
)
# What a job's own condor_chirp may not set either, since the schedd acts on them with the owner's rights.
_STEERS_FILES = re.compile(
    r"iwd|cmd|in|out|err|userlog|dagman\w+|match_exp_\w+|transfer\w+|\w*destination|\w*spool\w*|submit_\w+"
    r"|(setup|cleanup)(out|err)|preserverelativepaths|shouldtransferfiles|containerimage|stream\w+"
    r"|acc(oun)?t(ing)?group\w*|arg(ument)?s|env(ironment)?|(setup|cleanup)command|(pre|post)(cmd|arg\w+|env\w*)"
)
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,255}")
_is_plain_literal = re.compile(r'"[^"\\]*"|[1-9][0-9]{0,17}(?:\.[0-9]+)?|0(?:\.[0-9]+)?').fullmatch


def check(texts: AdText) -> None:
    """Refuse names and expressions that could not be read back."""
    if len(texts) > MAX_ATTRIBUTES:
        raise KunturError(f"an ad has {len(texts):,} attributes, and the limit is {MAX_ATTRIBUTES:,}")
    for name, text in texts.items():
        if not _is_name(name):
            raise KunturError(
                f"{name[:80]!r} is not an attribute name",
                remedy="Use up to 256 letters, digits and underscores.",
            )
        if not _is_plain_literal(text):
            try:
                parse(text)
            except ParseError as error:
                raise KunturError(
                    f"{name} is not a valid expression: {error.cause}", remedy=error.remedy
                ) from error


def reportable(texts: AdText) -> AdText:
    """The part of an execution point's report that is taken into the job's ad."""
    if len(texts) > MAX_REPORTED_ATTRIBUTES:
        return {}
    return {
        name: text
        for name, text in texts.items()
        if _is_measure(name) and len(text) <= MAX_REPORTED_CHARACTERS and _is_expression(text)
    }


def sendable(text: str) -> str:
    """A ClassAd string may hold bytes that are not UTF-8, and a message may not."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def check_chirp(name: str, text: str) -> None:
    if name.lower() in KEPT_BY_SCHEDD or _STEERS_FILES.fullmatch(name.lower()):
        raise KunturError(f"a running job may not set {name}; its owner may try condor_qedit")
    if len(text) > MAX_REPORTED_CHARACTERS:
        raise KunturError(f"the value of {name} is over the limit of {MAX_REPORTED_CHARACTERS:,} characters")
    check({name: text})


@lru_cache(maxsize=4096)
def _is_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


@lru_cache(maxsize=1024)
def _is_measure(name: str) -> bool:
    return _is_name(name) and bool(_MEASURE.fullmatch(name.lower()))


def _is_expression(text: str) -> bool:
    try:
        return bool(_is_plain_literal(text) or parse(text))
    except ParseError:
        return False

"""What in a job's ad is for its owner and the queue's super users, and the ad as all others see it."""

from __future__ import annotations

import re
from collections.abc import Collection
from itertools import product

from kuntur.classad import ClassAd, Expr, references, unparse
from kuntur.classad.ad import KEYS

# Attributes that are left out, also under the prefixes with which copies of them are kept.
_ATTRIBUTES = (
    *("Environment", "Env", "PreEnvironment", "PreEnv", "PostEnvironment", "PostEnv", "StderrTail"),
    "DAG_Error",  # it may quote a line of a file
)
_PREFIXES = ("", "MATCH_EXP_", "remote_", "orig_", "SUBMIT_", "Last")
PRIVATE = frozenset("".join(parts).lower() for parts in product(_PREFIXES, _PREFIXES, _ATTRIBUTES))

# In any text, what follows one of these is left out. They are stored with jobs, so their wording stays.
STDERR_ENDS = "its stderr ends: "
TOOL_SAYS = "it says: "  # of a transfer plugin or a container runtime
AD_UNUSABLE = "the job's ad cannot be used: "  # this and the next three may quote the environment
NOT_MADE = "This job could not be made: "
CANNOT_GO_ON = "DAGMan cannot go on: "
NOT_SUBMITTED = "Job submit failed: "
MARKED = "Private: "
_INSERTED = "-insert_env "  # HTCondor's clients repeat a DAG's variables in DAGMan's arguments
_LEAD_INS = (STDERR_ENDS, TOOL_SAYS, AD_UNUSABLE, NOT_MADE, CANNOT_GO_ON, NOT_SUBMITTED, MARKED, _INSERTED)

# A URL loses its user, password and query. It ends at a blank, but in these attributes as given here.
_URL_SEPARATORS = {
    "transferinput": ",",
    "transferoutputremaps": ";",
    **dict.fromkeys(("cmd", "in", "out", "err", "outputdestination", "checkpointdestination"), ""),
}

OMITTED = "..."
_LEAD_IN = f"({'|'.join(map(re.escape, _LEAD_INS))})"
_BLANK = r"\s"
# A password may hold a slash, as keys of S3 do. An image's digest follows an @ too.
_USER = r"(?:[^/:]*:(?![0-9]+/).*|[^/]*)@(?!sha256:)"


def public_ad(ad: ClassAd, parent: ClassAd | None = None) -> ClassAd:
    """The ad's own attributes over `parent`. It is for reading only, since it may share them with `ad`."""
    view = ClassAd(None, parent)
    own = ad.own
    if not PRIVATE.isdisjoint(own):
        own = own.copy()
        for name in PRIVATE.intersection(own):
            del own[KEYS[name]]
    if _may_hold_secrets("".join(own.values())):
        own = {name: public_expression(name, text) for name, text in own.items()}
    view.own = own
    return view


def public_job(job: ClassAd) -> ClassAd:
    """With its parents."""
    return public_ad(job, job.parent and public_job(job.parent))


def has_secrets(job: ClassAd, names: Collection[str]) -> bool:
    """Whether others see any of these attributes, named in lower case, otherwise than the owner does."""
    texts = ((name, text) for name in names if (text := job.text(name)))
    return any(name in PRIVATE or public_expression(name, text) != text for name, text in texts)


def for_matching(job: ClassAd) -> ClassAd:
    """What negotiators and machines get. A requirement on the job's own secrets is settled beforehand."""

    def settled(clause: Expr) -> str:
        read = references(ClassAd({"Requirements": clause.text}, job), ["Requirements"])
        is_own = has_secrets(job, read.own) and not (read.target or read.volatile)
        if is_own and isinstance(value := clause.evaluate(job), bool):
            return unparse(value)
        return f"({public_expression('', clause.text)})"

    if (requirements := job.lookup("Requirements")) is None:
        return public_job(job)
    return ClassAd({"Requirements": " && ".join(map(settled, requirements.conjuncts()))}, public_job(job))


def public_expression(name: str, text: str) -> str:
    """Of an attribute that is not left out whole. `name` is in lower case."""
    if not _may_hold_secrets(text):
        return text
    text = re.sub(rf'{_LEAD_IN}(?:[^"\\]|\\.)*+', rf"\1{OMITTED}", text, flags=re.DOTALL)
    separator = _URL_SEPARATORS.get(name.rpartition("_")[2], _BLANK)
    return re.sub(rf'://(?:[^"\\{separator}]|\\.)*+', _public_urls, text, flags=re.DOTALL)


def public_text(text: str) -> str:
    """Of a reason, or a line for a log."""
    if not _may_hold_secrets(text):
        return text
    return re.sub(r"://\S*", _public_urls, re.sub(f"{_LEAD_IN}.*", rf"\1{OMITTED}", text, flags=re.DOTALL))


def public_url(url: str) -> str:
    return re.sub(r"://.*", _public_urls, url, flags=re.DOTALL)


def _may_hold_secrets(text: str) -> bool:
    return (":" in text and ("://" in text or ": " in text)) or _INSERTED in text


def _public_urls(found: re.Match[str]) -> str:
    """The match begins at a ://, and may hold more of them."""
    text, has_query, _ = found[0].partition("?")
    parts = [re.sub(rf"\A{_USER}", "", part, flags=re.DOTALL) for part in text.split("://")]
    return "://".join(parts) + (f"?{OMITTED}" if has_query else "")

"""Whether a job's author stated its request for memory or cores, or left it to a default.

ImplicitRequest<Name> holds the request that Kuntur chose, so whatever changes the request makes it a stated
one. It is false where the author chose. Most ads lack it, as do those of HTCondor's clients and of earlier
releases, and then the usual defaults count as not stated.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.classad import AdText, ClassAd

# Without spaces, in lower case. The expression is the default of HTCondor 23's clients.
_USUAL_DEFAULTS = {
    "RequestCpus": ("1",),
    "RequestMemory": ("128", "ifthenelse(memoryusage=!=undefined,memoryusage,(imagesize+1023)/1024)"),
}
HOW_TO_RELEASE = " Then run: "  # before the commands in the hold reason for a request that no machine fits


def is_stated(job: ClassAd, request: str) -> bool:
    """`request` is RequestMemory or RequestCpus."""
    text, implicit = job.text(request), job.text(f"Implicit{request}")
    if text is None or text == "undefined":
        return False
    if implicit is None or implicit == "undefined":
        return not _is_usual_default(request, text)
    return text != implicit


def is_raised(job: ClassAd, resource: str) -> bool:
    """Whether its request for Memory or Disk is one that the schedd gave it, after it was stopped."""
    raised = job.text(f"RaisedRequest{resource}")
    return raised is not None and raised == job.text(f"Request{resource}")


def mark_at_submission(request: str, text: str, *, stated: bool) -> AdText:
    """What a new job's ad needs beside the request. That is nothing where the value itself tells."""
    if request not in _USUAL_DEFAULTS or stated != _is_usual_default(request, text):
        return {}
    return {f"Implicit{request}": "false" if stated else text}


def marked_as_stated(changes: AdText) -> AdText:
    """An edit states a request, even if it gives the value that the job had."""
    edited = set(map(str.lower, changes))
    return {f"Implicit{name}": "false" for name in _USUAL_DEFAULTS if name.lower() in edited} | changes


def _is_usual_default(request: str, text: str) -> bool:
    return text.lower().replace(" ", "").replace("isnt", "=!=") in _USUAL_DEFAULTS[request]

"""The exchange behind condor_rm, condor_hold and their kin."""

from __future__ import annotations

from kuntur.cedar.requests import selection_of
from kuntur.cedar.values import ad_of
from kuntur.cedar.visitor import Visitor, one_line
from kuntur.classad import AdText, ClassAd
from kuntur.errors import KunturError

_ACTIONS = {
    1: "hold",
    2: "release",
    3: "remove",
    4: "remove-force",
    5: "vacate",
    6: "vacate-fast",
    8: "suspend",
    9: "continue",
}
_OUTCOMES = {"error": 0, "done": 1, "not_found": 2, "wrong_status": 3, "already": 4, "denied": 5}
_REASONS = ("HoldReason", "ReleaseReason", "RemoveReason")
_FOR_EACH_JOB = 1


async def act(visitor: Visitor) -> None:
    """The action is on disk before the first reply, so the client's confirmation changes nothing."""
    connection = visitor.connection
    request = (await connection.receive()).ad()
    form = request.get_int("ActionResultType", 0)
    reply = ad_of(JobAction=request.get_int("JobAction", 0), ActionResultType=form)
    try:
        tally, results = await _perform(visitor, request, form == _FOR_EACH_JOB)
    except KunturError as error:
        visitor.complain(error)
        tally, results = {"error": 1}, ad_of(ErrorString=one_line(error))
    if form != _FOR_EACH_JOB:
        results |= {f"result_total_{code}": str(tally.get(name, 0)) for name, code in _OUTCOMES.items()}
    done = tally.get("done", 0)
    present = max(sum((await visitor.call("summary", ids=["0"]))["all"]), done)
    connection.send(reply | results | ad_of(ActionResult=int(done > 0), TotalJobAds=present))
    if done:
        await connection.receive()
        connection.send(1)


async def _perform(visitor: Visitor, request: ClassAd, itemize: bool) -> tuple[dict[str, int], AdText]:
    if (action := _ACTIONS.get(number := request.get_int("JobAction", 0))) is None:
        raise KunturError(f"Kuntur does not support the job action {number}")
    ids = [name.removesuffix(".-1") for name in request.get_str("ActionIds", "").replace(",", " ").split()]
    if not (ids or (constraint := request.text("ActionConstraint"))):
        raise KunturError("the request names no jobs")
    reason = next((text for name in _REASONS if (text := request.get_str(name))), "")
    tally = await visitor.call(
        "act",
        **({"ids": ids} if ids else selection_of(constraint or "")),
        action=action,
        reason=reason,
        subcode=request.get_int("HoldReasonSubCode", 0),
        itemize=itemize or bool(ids),
    )
    outcomes: dict[str, str] = tally.pop("jobs", {})
    found = {*outcomes, *(name.partition(".")[0] for name in outcomes)}
    missing = {name if "." in name else f"{name}.-1": "not_found" for name in ids if name not in found}
    results = {
        f"job_{name.replace('.', '_')}": str(_OUTCOMES[outcome])
        for name, outcome in (outcomes | missing).items()
    }
    return tally | {"not_found": len(missing)}, results if itemize else {}

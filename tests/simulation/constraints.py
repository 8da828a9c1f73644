"""Commands that name jobs by a constraint, and the law that they reach just those, made or not."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from kuntur.jobs.codes import Status
from kuntur.schedd.actions import DONE, ActRequest, EditRequest
from simulation.laws import EXACT
from simulation.users import call
from simulation.world import Violation

ACTIONS = ("edit", "edit", "hold", "hold", "release", "release", "remove")
MOVES = {  # from which statuses, and to which
    "hold": ({Status.IDLE, Status.RUNNING, Status.SUSPENDED}, Status.HELD),
    "release": ({Status.HELD}, Status.IDLE),
    "remove": ({Status.IDLE, Status.RUNNING, Status.SUSPENDED, Status.HELD}, Status.REMOVED),
}


class State(NamedTuple):
    status: int
    mark: int


class Constraint(NamedTuple):
    text: str
    holds_for: Callable  # of a ProcId and a State; it is written apart from the ClassAd evaluator


CONSTRAINTS = (
    Constraint("true", lambda proc, state: True),
    Constraint("Part != 2", lambda proc, state: proc != 2),
    Constraint("Part % 2 == 1", lambda proc, state: proc % 2 == 1),
    Constraint("ProcId >= 2", lambda proc, state: proc >= 2),
    Constraint("JobStatus == 5", lambda proc, state: state.status == Status.HELD),
    Constraint("JobStatus == 1 && Part > 0", lambda proc, state: state.status == Status.IDLE and proc > 0),
    Constraint("Mark > 0", lambda proc, state: state.mark > 0),
)


def act_by_constraint(pool, jobs, counts):
    """One command at a time for a schedd, so that its answer can be held against the disk."""
    random, schedd, caller = pool.world.random, jobs[0].schedd, jobs[0].submission.caller
    if schedd.is_acted_on or any(job.is_acted_on for job in schedd.disk.jobs.values()):
        return
    action, constraint = random.choice(ACTIONS), random.choice(CONSTRAINTS)
    mark, changed = pool.world.steps, {}

    def operate(reply):
        before = _states(schedd)
        if action == "edit":
            request = EditRequest(constraint=constraint.text, changes={"Mark": str(mark)})
        else:
            text = (
                f"({constraint.text}) && JobStatus != 4"  # whether one of those can go depends on the clock
            )
            request = ActRequest(constraint=text, action=action)
        unmade = {job for job in before if not schedd.core.queue.job(*job.id)}
        if not schedd.act(caller, request, reply):
            return
        for job, state in before.items():
            is_named = job.plan.owner == caller.user and constraint.holds_for(job.proc, state)
            if is_named and (new := _after(action, state, mark)):
                changed[job] = new
                job.on_named(action, mark)
        after = _states(schedd)
        for job, state in before.items():
            found = after.get(job, state._replace(status=Status.REMOVED))
            if found != changed.get(job, state):
                raise Violation(EXACT, f"{action} of {constraint.text} took {job} from {state} to {found}")
        counts[f"unmade jobs reached by {action}"] += len(unmade.intersection(changed))

    def on_reply(tally):
        schedd.is_acted_on = False
        pool.world.note("user", action, constraint.text, "->", tally)
        if isinstance(tally, Counter):
            if tally[DONE] != len(changed):
                raise Violation(EXACT, f"{action} counted {tally[DONE]} jobs, and named {len(changed)}")
            for job in changed:
                pool.laws.on_action_acknowledged(job, action, mark)

    schedd.is_acted_on = True
    call(schedd, operate, on_reply)


def _after(action, state, mark):
    if action == "edit":
        return state._replace(mark=mark)
    sources, target = MOVES[action]
    return state._replace(status=target) if state.status in sources else None


def _states(schedd):
    states = {}
    for (number, proc), job in schedd.disk.jobs.items():
        cluster = schedd.core.queue.clusters.get(number)
        if found := cluster and (cluster.jobs.get(proc) or schedd.core.factories.preview(cluster, proc)):
            states[job] = State(found.status, found.ad.get_int("Mark", 0))
    return states

"""One random run: a pool, its work and its faults, all drawn from a seed."""

from collections import Counter
from functools import partial

from kuntur.jobs.codes import Status
from simulation.constraints import act_by_constraint
from simulation.faults import FAULTS, outage
from simulation.pool import Pool
from simulation.users import Plan

FAULTY_SECONDS = 30.0
# For leases to end, and for machines and schedds that were found wanting to be tried again.
RECOVERY_SECONDS = 240.0
ENDLESS = 1e6  # such a job is removed once the faults stop, so a lost order to stop it would show
NEGOTIATOR_KNOBS = ("", "", "PREEMPTION_REQUIREMENTS = RemoteUserPrio > SubmitterUserPrio * 1.0001\n")
LIMIT_KNOBS = "LICENCE_LIMIT = 1\n"
DESKTOP = "START = KeyboardIdle > 60\n"
STARTD_KNOBS = (
    "",
    "",
    "NUM_SLOTS = 2\n",
    'RANK = Owner == "bob"\n',
    'RANK = Owner == "bob"\nMAXJOBRETIREMENTTIME = 4\n',
    "CLAIM_WORKLIFE = 2\n",
    f"{DESKTOP}WANT_SUSPEND = true\nSUSPEND = KeyboardIdle < 60\nCONTINUE = KeyboardIdle > 60\n",
    f"{DESKTOP}PREEMPT = KeyboardIdle < 60\nWANT_HOLD = RequestCpus > 1\n",
)
LATE = ("max_idle = 1", "max_materialize = 2", "max_materialize = 1\nhold = true")
COMMANDS = (
    *("",) * 4,
    *LATE,
    "max_retries = 2",
    "concurrency_limits = licence",
    "priority = 5",
    "on_exit_hold = ExitCode != 0",
    "universe = local",
)


def run_seed(seed, trace=None):
    """Raises if an invariant breaks or a core does. Returns counts of what happened."""
    with Pool(seed, trace=trace) as pool:
        reached = Counter()
        return play(pool, partial(_plan_work, counts=reached)) + reached


def play(pool, add_work):
    """`add_work(pool)` finds a random pool, and returns the seconds that its work takes end to end."""
    counts = Counter()
    _build(pool)
    work = add_work(pool)
    for daemon in pool.daemons:
        daemon.on_death = partial(_supervise, pool, daemon)
    _plan_faults(pool, counts)
    pool.advance(FAULTY_SECONDS)
    counts["calm"] = 1
    pool.run_until(pool.network.is_whole)  # or few partitions would outlast a lease
    pool.stop_faults()
    _look_after_jobs(pool)
    pool.run_until_clean(RECOVERY_SECONDS + 3 * work)
    del counts["calm"]
    counts.update(steps=pool.world.steps, jobs=len(pool.jobs))
    counts["reruns"] = sum(max(0, job.times_started - 1) for job in pool.jobs)
    return counts


def _build(pool):
    random = pool.world.random
    pool.network.latency = random.choice((0.001, 0.001, 0.02, 0.2))
    pool.network.repeat_chance = random.choice((0, 0, 0.1))
    pool.lost_reply_chance = random.choice((0, 0.3))
    pool.add_central_manager(LIMIT_KNOBS + random.choice(NEGOTIATOR_KNOBS))
    for _ in range(random.choice((1, 1, 2))):
        pool.add_schedd(disk_seconds=random.choice((0.001, 0.02, 0.1)))
    pool.add_startd(2, random.choice([knobs for knobs in STARTD_KNOBS if "NUM_SLOTS" not in knobs]))
    for _ in range(random.randrange(3)):
        pool.add_startd(random.choice((2, 4)), random.choice(STARTD_KNOBS))
    for daemon in pool.daemons:
        daemon.host.wall_offset += random.uniform(-600, 600)


def _supervise(pool, daemon):
    pool.world.after(outage(pool), daemon.restart)


def _plan_work(pool, counts):
    """How long the jobs would take, one after another."""
    random, seconds = pool.world.random, 0.0
    for number in range(random.randint(1, 3)):
        commands = random.choice(COMMANDS)
        plan = Plan(
            owner=random.choice(("alice", "bob")),
            count=random.randint(3, 5) if commands in LATE else random.randint(1, 3),
            runs_for=random.choice((0.01, 0.5, 3, 8, 25, ENDLESS)),
            lingers_for=random.choice((0.01, 0.01, 4)),
            failures=random.randrange(2),
            cpus=random.choice((1, 1, 2)),
            uses=random.choice((0, 0, 100, 1500)),
            memory=random.choice((128, 128, 768)),
            lease=20,
            transfers=random.random() < 0.6,
            commands=f"{commands}\n+Part = $(Process)",
        )
        when = random.uniform(0, FAULTY_SECONDS / 2) if number else 0.1
        pool.world.after(when, _submit, pool, plan, random.choice(pool.schedds), counts)
        seconds += plan.count * (plan.runs_for if plan.runs_for < ENDLESS else 0)
    return seconds


def _submit(pool, plan, schedd, counts):
    """Its owner soon has second thoughts, most often about a cluster that is made late."""
    jobs, random = pool.submit_many(plan, schedd), pool.world.random
    for _ in range(random.randint(0, 6 if plan.commands.startswith(LATE) else 1)):
        pool.world.after(random.choice((1, 10)) * random.random(), act_by_constraint, pool, jobs, counts)


def _plan_faults(pool, counts):
    """Each seed leaves out some kinds, so that the rest meet each other more often."""
    world, random = pool.world, pool.world.random
    kinds = [kind for kind in FAULTS if random.random() < 0.6] or list(FAULTS)

    def strike(fault):
        if not counts["calm"]:
            world.note("world", fault.__name__.upper())
            counts[fault.__name__] += 1
            fault(pool)

    for fault in random.choices(kinds, [FAULTS[kind] for kind in kinds], k=random.randint(2, 14)):
        if world.chance(0.5):
            world.after_steps(random.randrange(400), partial(strike, fault))
        else:
            world.after(random.uniform(0, FAULTY_SECONDS), strike, fault)


def _look_after_jobs(pool):
    """Users remove what is endless, and release or continue the rest."""
    for job in pool.jobs:
        if job.plan.runs_for == ENDLESS:
            if job.stored and job.stored_status != Status.REMOVED and not job.in_history:
                job.ask_to("remove")
        elif job.is_held():
            job.ask_to("release")
        elif job.stored_status == Status.SUSPENDED:
            job.ask_to("continue")
    pool.world.after(2, _look_after_jobs, pool)

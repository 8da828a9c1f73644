"""All that can go wrong in a random run. Each fault picks its victim, and schedules its own end."""

from contextlib import suppress
from functools import partial

from kuntur.errors import KunturError
from kuntur.startd.state import Haste
from simulation.starter import Starter

USER_ACTIONS = (
    *("hold", "release", "vacate", "vacate-fast", "suspend", "continue") * 2,
    *("remove", "remove-force"),
)


def outage(pool):
    """Seconds: from a blink to more than a short lease."""
    random = pool.world.random
    return random.choice((0.05, 1, 5, 15, 40)) * random.uniform(0.2, 1.2)


def _any_daemon(pool):
    return pool.world.random.choice(pool.daemons + pool.schedds)


def crash(pool):
    _any_daemon(pool).crash()


def crash_between_effects(pool):
    _any_daemon(pool).fuse = pool.world.random.randrange(12)


def cut_power(pool):
    _any_daemon(pool).host.cut_power()


def freeze(pool):
    daemon = _any_daemon(pool)
    daemon.freeze()
    pool.world.after(outage(pool), daemon.thaw)


def kill_a_starter(pool):
    if starters := [process for process in _any_daemon(pool).host.processes if isinstance(process, Starter)]:
        pool.world.random.choice(starters).crash()


def break_a_link(pool):
    if pool.network.ends:
        pool.network.reset(pool.world.random.choice(list(pool.network.ends)))


def partition(pool):
    """One host loses another, or all others."""
    hosts = list(dict.fromkeys(daemon.host for daemon in pool.daemons))
    pool.world.random.shuffle(hosts)
    seconds = outage(pool)
    for other in hosts[1 : 2 if pool.world.chance(0.6) else None]:
        pool.network.partition(hosts[0], other)
        pool.world.after(seconds, pool.network.heal, hosts[0], other)


def strand_a_job(pool):
    """A running job's machine loses its schedd for about a lease. The schedd may restart meanwhile."""
    world, random = pool.world, pool.world.random
    if runs := [run for job in pool.jobs for run in job.runs if run.slot]:
        run = max(runs, key=lambda run: run.job.plan.runs_for)
        schedd, hosts = run.job.schedd, (run.job.schedd.host, run.daemon.host)
        pool.network.partition(*hosts)
        world.after(run.order.lease * random.uniform(0.8, 1.5), pool.network.heal, *hosts)
        if world.chance(0.5):
            schedd.crash()
            schedd.restart()


def repeat_old_reports(pool):
    for _ in range(3):
        pool.world.random.choice(pool.startds).repeat_a_report()


def step_a_clock(pool):
    host, random = _any_daemon(pool).host, pool.world.random
    seconds = random.choice((-1, 1)) * random.choice((0.5, 3, 100, 86400))
    pool.world.note(host.name, f"STEPS its clock by {seconds} s")
    host.wall_offset += seconds


def _for_a_while(pool, thing, flag):
    setattr(thing, flag, True)
    pool.world.after(outage(pool), setattr, thing, flag, False)


def fill_a_spool(pool):
    _for_a_while(pool, pool.world.random.choice(pool.schedds).disk, "spool_is_full")


def fill_a_home(pool):
    _for_a_while(pool, pool.world.random.choice(pool.schedds).disk, "home_is_full")


def break_a_scratch_folder(pool):
    _for_a_while(pool, pool.world.random.choice(pool.startds), "fails_setups")


def use_a_desktop(pool):
    _for_a_while(pool, pool.world.random.choice(pool.startds), "owner_is_typing")


def kill_a_log_writer(pool):
    pool.world.random.choice(pool.schedds).tears_next_append = True


def meddle_with_a_job(pool):
    """Several commands in quick succession, since that is where they race with the machine's reports."""
    random = pool.world.random
    if jobs := [job for job in pool.jobs if not job.in_history]:
        job, delay = random.choice([job for job in jobs if job.runs] + jobs[:2]), 0.0
        for _ in range(random.randint(1, 5)):
            pool.world.after(delay, job.ask_to, random.choice(USER_ACTIONS))
            delay += pool.world.about(0.2)


def empty_a_machine(pool):
    random = pool.world.random
    startd, haste = random.choice(pool.startds), random.choice(list(Haste))
    order = random.choice(
        (("on_vacate", "", haste), ("on_drain", haste, "maintenance", True, None), ("on_shutdown", haste))
    )
    if startd.is_up and not startd.core.machine.stopping:
        pool.world.note(startd, "is told", *order)
        startd.after(0, partial(_administer, startd, *order))


def _administer(startd, event, *arguments):
    with suppress(KunturError):  # it may be draining already
        startd.tell(getattr(startd.core, event), *arguments)


def stop_a_schedd(pool):
    schedd = pool.world.random.choice(pool.schedds)
    if schedd.is_up:
        schedd.after(0, schedd.stop_gracefully)


FAULTS = {
    crash: 2,
    crash_between_effects: 5,
    cut_power: 2,
    freeze: 2,
    kill_a_starter: 1,
    break_a_link: 4,
    partition: 3,
    strand_a_job: 3,
    repeat_old_reports: 2,
    step_a_clock: 1,
    fill_a_spool: 1,
    fill_a_home: 1,
    break_a_scratch_folder: 1,
    use_a_desktop: 1,
    kill_a_log_writer: 1,
    meddle_with_a_job: 5,
    empty_a_machine: 1,
    stop_a_schedd: 1,
}

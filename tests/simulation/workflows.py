"""One random run of a DAG, on a random pool with random faults."""

from simulation import scenario
from simulation.dagman import OWNER, Dagman
from simulation.pool import Pool
from simulation.users import Plan

FAILS_ALWAYS = 10**6
MOST_RETRIES = 2


def run_seed(seed, trace=None):
    with Pool(seed, trace=trace) as pool:
        counts = scenario.play(pool, _add_a_dag)
        dagman = pool.daemons[-1]
        counts.update(nodes_submitted=len(dagman.tries), dagman_restarts=dagman.lives - 1)
        counts.update(retries=sum(each.retry > 0 for each in dagman.tries))
        counts["dags_failed" if dagman.status else "dags_succeeded"] = 1
        return counts


def _add_a_dag(pool):
    random, lines, behaviours = pool.world.random, [], {}
    for number in range(random.randint(2, 7)):
        name, parents = f"n{number}", [each for each in behaviours if random.random() < 0.4]
        behaviours[name] = (
            random.choice((0, 0, 0, 0, 1, 2)),  # so many first tries fail
            random.choice((1, 1, 2)),
            random.choice((0.01, 0.5, 3)),
            random.choice(("", "", "", "max_idle = 1")),
        )
        lines += [f"JOB {name} node.sub", f"RETRY {name} {random.randint(0, MOST_RETRIES)}"]
        lines += [f"PARENT {' '.join(parents)} CHILD {name}"] * bool(parents)
        lines += [f"SCRIPT PRE {name} prepare"] * (random.random() < 0.3)
        lines += [f"SCRIPT POST {name} judge $RETURN"] * (random.random() < 0.3)

    def plan_of(node, retry):
        bad_tries, count, seconds, commands = behaviours[node]
        failures = FAILS_ALWAYS * (retry < bad_tries)
        return Plan(OWNER, count, seconds, failures=failures, lease=20, commands=commands)

    dagman = pool.start(Dagman(pool, pool.schedd, "\n".join(lines), plan_of, random.choice((0, 0, 1, 2))))
    for _ in range(random.randrange(4)):  # besides its share of the pool's faults
        pool.world.after(random.uniform(0, 10), setattr, dagman, "fuse", random.randrange(4))
    return sum((count * seconds + 2) * (MOST_RETRIES + 1) for _, count, seconds, _ in behaviours.values())

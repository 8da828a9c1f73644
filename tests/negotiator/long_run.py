"""Many users with deep queues of mixed jobs, and how near to their shares they come."""

import random
from math import sqrt
from typing import NamedTuple

from negotiator.simulated import HOUR, Pool

MACHINE_CORES = 16
SIZES = ((1,), (1,), (2,), (4,), (8,), (1, 2, 4), (1, 8), (2, 4), (1,), (16,))  # for each user in turn
MEAN_HOURS = (0.5, 1, 2, 4, 8)
FACTORS = (1000, 1000, 2000, 4000)
WORKLIFE = 1200  # the default CLAIM_WORKLIFE


class Outcome(NamedTuple):
    errors: dict  # by user: use over share, less one
    utilisation: float
    evictions: int

    @property
    def worst(self):
        return max(map(abs, self.errors.values()))


def simulate(seed, users, machines, seconds, half_life=24 * HOUR, worklife=WORKLIFE):
    """Real priority tends to use, so in the long run use goes as one over the square root of the factor."""
    chance = random.Random(seed)
    timers = "NEGOTIATOR_INTERVAL = 600\nACCOUNTANT_SAVE_INTERVAL = 3600"
    pool = Pool(f"PRIORITY_HALFLIFE = {half_life}\n{timers}", worklife)
    weights = {}
    for number in range(users):
        user, factor, mean = f"user{number}", chance.choice(FACTORS), chance.choice(MEAN_HOURS) * HOUR
        weights[user] = 1 / sqrt(factor)
        pool.set(user, "factor", factor)
        _keep_busy(pool, user, SIZES[number % len(SIZES)], mean, chance)
    for _ in range(machines):
        pool.machine(MACHINE_CORES, memory=MACHINE_CORES * 4000)
    used = pool.run(seconds).used()
    per_weight = used.total() / sum(weights.values())
    return Outcome(
        errors={user: used[user] / (weight * per_weight) - 1 for user, weight in weights.items()},
        utilisation=used.total() / (machines * MACHINE_CORES * seconds),
        evictions=pool.evictions.total(),
    )


def _keep_busy(pool, user, sizes, mean, chance):
    """The user works through batches, each of one size, and always has the next one queued."""

    def queue_batch():
        cores = chance.choice(sizes)
        memory = cores * chance.choice((1000, 2000, 4000))
        count = max(100, int(3000 * HOUR / mean / cores))

        def length():
            if jobs.started == count // 4:
                pool.at(pool.time, queue_batch)
            return mean * chance.uniform(0.25, 1.75)

        jobs = pool.queue(user, count, cores, memory, length)

    queue_batch()

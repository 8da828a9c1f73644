import random
import weakref

import pytest

from kuntur.classad import ClassAd
from kuntur.schedd.job_class import JobClass
from kuntur.schedd.model import Cluster, Job


def cluster_of(number, size):
    cluster = Cluster(number, ClassAd(), size)
    cluster.jobs = {proc: Job(cluster, proc, ClassAd()) for proc in range(size)}
    return cluster


@pytest.mark.parametrize(("clusters", "size", "priorities"), [(1, 400, 1), (3, 150, 2), (400, 1, 3)])
@pytest.mark.parametrize("seed", range(3))
def test_the_head_is_the_first_by_priority_and_id_whatever_came_and_went(seed, clusters, size, priorities):
    rng, waiting = random.Random(seed), {}
    jobs = [job for number in range(clusters) for job in cluster_of(number, size).jobs.values()]
    ours, other = JobClass(1, "ana", ()), JobClass(2, "ana", ())
    for step in range(8000):
        job = rng.choice(jobs)
        if job.job_class:
            job.job_class.remove(job)
            waiting.pop(job, None)
        if rng.random() < (0.05 if step // 2000 % 2 else 0.95):
            ours.push(job, order := rng.randrange(priorities))
            waiting[job] = order, job.cluster.id, job.proc
        elif rng.random() < 0.5:
            other.push(job, 0)
        assert ours.idle == len(waiting)
        if waiting and rng.random() < 0.05:
            first = min(waiting, key=waiting.get)
            assert ours.head() == (waiting[first], first)


def test_jobs_that_left_from_behind_a_waiting_one_are_freed_at_once():
    waiting, stays, leaves = JobClass(1, "ana", ()), cluster_of(1, 1), cluster_of(2, 500)
    for job in (*stays.jobs.values(), *leaves.jobs.values()):
        waiting.push(job, 0)
    for proc in range(500):
        waiting.remove(leaves.jobs.pop(proc))
    gone = weakref.ref(leaves)
    del leaves, job
    assert gone() is None
    assert waiting.head() == ((0, 1, 0), stays.jobs[0])

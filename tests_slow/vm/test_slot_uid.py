"""A job that runs under its slot's uid, in namespaces of its own, is contained like any other."""

from vm_pool import Pool

HOG = (
    "#!/bin/sh\nid -u; env -i nproc; cat /proc/self/oom_score_adj /proc/self/cgroup\n"
    "exec cat /dev/zero >/dev/shm/hog\n"
)


def test_filling_a_private_dev_shm_counts_against_the_memory_limit():
    pool = Pool("root", "STARTD.UID_DOMAIN = elsewhere")
    try:
        pool.up()
        job = pool.submit("slot", HOG, "request_memory = 128\nshould_transfer_files = yes")
        assert "over its memory limit of 128 megabytes" in job.event(12)
        uid, cores, oom_score, cgroup = job.lines(4)
        assert int(uid) not in (0, job.folder.stat().st_uid)
        assert (cores, oom_score) == ("1", "800") and "/job_" in cgroup
    finally:
        pool.discard()

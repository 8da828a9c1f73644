"""The unit that `kuntur service` writes, for the system's systemd and for a user's."""

import pytest
from vm_pool import Pool, alive, cgroup_of, daemon_pids, kuntur_cgroups, shell, until


@pytest.fixture(params=["root", "ana"])
def pool(request):
    pool = Pool(request.param)
    pool.control = "systemctl" if pool.owner == "root" else "systemctl --user"
    try:
        if pool.owner == "root":
            pool.up()  # which writes /etc/condor
            shell("root", "kuntur down")
        else:
            shell("root", "loginctl enable-linger ana")
        shell(pool.owner, f"kuntur service && {pool.control} daemon-reload")
        yield pool
    finally:
        shell(pool.owner, f"{pool.control} stop kuntur", check=False)
        shell("root", "loginctl disable-linger ana")
        pool.discard()


def test_the_unit_starts_reloads_restarts_and_stops_a_pool_whose_jobs_have_cgroups(pool):
    shell(pool.owner, f"{pool.control} start kuntur")
    until(lambda: "cgroup" in shell("ana", "condor_status -af Containment", check=False), "a slot")
    job = pool.submit("service", "#!/bin/sh\necho $$ >>starts; echo $$; exec sleep 999\n")
    first = int(job.lines()[0])
    assert cgroup_of(first).name.startswith("job_") and cgroup_of(first).parents[1].name == "kuntur.service"
    shell(pool.owner, f"{pool.control} daemon-reload && {pool.control} reload kuntur")
    assert alive(first) and (cgroup_of(first) / "memory.max").exists()

    shell(pool.owner, f"{pool.control} restart kuntur")
    assert not alive(first)
    second = int(until(lambda: job.text("starts").split()[1:], "the job to run again")[0])
    assert cgroup_of(second).name.startswith("job_") and "\n005 " not in job.text("log")

    shell(pool.owner, f"{pool.control} stop kuntur")
    assert shell(pool.owner, f"{pool.control} show -P Result kuntur") == "success"
    assert not alive(second) and daemon_pids() == [] and kuntur_cgroups() == []

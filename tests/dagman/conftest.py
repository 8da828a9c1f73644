import pytest
from desk import Desk

KNOBS = "NUM_CPUS = 8\nMEMORY = 8192\nDAGMAN_QUEUE_UPDATE_INTERVAL = 0.2\nDAGMAN_CHECK_QUEUE_INTERVAL = 0.5\n"


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    with Desk(tmp_path_factory.mktemp("workflows"), KNOBS) as started:
        yield started


@pytest.fixture
def desk(pool, tmp_path):
    """The job of `node.sub` notes its node's name in `trace`, and then runs `<name>.sh`, if there is one."""
    with pool.inside(tmp_path):
        pool.script("node.sh", f'cd {pool.path(".")}; echo "$1" >> trace; [ ! -e "$1.sh" ] || . "./$1.sh"')
        pool.write(
            "node.sub", f"executable = {tmp_path}/node.sh\narguments = $(JOB)\nerror = $(JOB).err\nqueue\n"
        )
        yield pool

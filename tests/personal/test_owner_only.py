"""A personal pool beside the host's other users, and the modes of the files that jobs leave."""

import os
import socket
import stat
from contextlib import contextmanager

import pytest
from cedar.client import JOBS, QUEUE, Client
from personal.user import User
from pool import until
from seeing.served import fetch, serving

from kuntur.client.connection import Endpoint
from kuntur.config import load_config
from kuntur.daemon.personal_folders import close_folders
from kuntur.wire.access import Access
from kuntur.wire.address import PROTOCOL, daemon_socket
from kuntur.wire.operations import OPERATIONS, Level

STRANGER = 61001
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to be a second user")
JOB = """#!/bin/sh
echo out; echo err >&2
mkdir -p $1.folder; echo result > $1.folder/file
"""


@pytest.fixture(scope="module")
def owner(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("owner"))
    user.env |= {"_CONDOR_NUM_CPUS": "4"}
    user.config = load_config("TOOL", user.env)
    user.write("job.sh", JOB)
    try:
        user.out("kuntur", "up")
        yield user
    finally:
        user.run("kuntur", "down", "--fast")


@contextmanager
def as_stranger():
    os.seteuid(STRANGER)
    try:
        yield
    finally:
        os.seteuid(0)


@contextmanager
def umask(mask):
    earlier = os.umask(mask)
    try:
        yield
    finally:
        os.umask(earlier)


def schedd_address(owner):
    return Endpoint(owner.config, "SCHEDD").call("ping")["address"]


def modes(*paths):
    return {path.name: oct(stat.S_IMODE(path.stat().st_mode)) for path in paths}


def test_another_user_has_no_level_unless_listed(tmp_path):
    def levels(**knobs):
        access = Access(load_config("SCHEDD", {"KUNTUR_HOME": str(tmp_path)} | knobs))
        return access.levels_of(access.local_caller(STRANGER))

    assert (levels(), levels(_CONDOR_ALLOW_READ=f"{STRANGER}@*")) == (set(), {Level.READ})


@needs_root
@pytest.mark.parametrize("daemon", ["MASTER", "COLLECTOR", "NEGOTIATOR", "SCHEDD", "STARTD"])
def test_every_socket_refuses_another_user(owner, daemon):
    name = daemon_socket(owner.config, daemon)[0]
    for operation in (name for name, level in OPERATIONS.items() if level is not Level.SECRET):
        with socket.socket(socket.AF_UNIX) as connection:
            with as_stranger():
                connection.connect(name)
            connection.sendall(f"POST /v{PROTOCOL}/{operation} HTTP/1.0\r\n\r\n".encode())
            with connection.makefile() as reply:
                assert " 403 " in (text := reply.read()) and "personal pool" in text, operation


@needs_root
def test_htcondors_clients_are_refused_as_another_user(owner):
    def prove(client, name):
        with as_stranger():
            return client.make_folder(name)

    with Client(schedd_address(owner)).begin(JOBS) as client:
        assert client.jobs()[1].get_str("MyType") == "Summary"
    with Client(schedd_address(owner)).begin(JOBS, prove=prove) as client:
        assert client.session.get_str("ReturnCode") == "DENIED"


@needs_root
def test_the_metrics_are_served_to_the_owner_only(owner):
    with serving(owner, "kuntur", "metrics", "--listen", "0") as address:
        assert fetch(address)[0] == 200
        with as_stranger():
            status, _, text = fetch(address)
        assert status == 403 and b"personal pool" in text


def test_the_folders_are_closed(owner):
    passable = "0o711" if os.geteuid() == 0 else "0o700"
    expected = {"pool": passable, "spool": passable, "execute": passable, "log": "0o700"}
    assert modes(owner.home, *(owner.home / name for name in ("spool", "execute", "log"))) == expected
    assert modes(owner.home / "spool/history") == {"history": "0o600"}


def test_a_folder_that_is_not_the_pools_alone_is_left_as_it_is(tmp_path):
    home, logs = tmp_path / "home", tmp_path / "logs"
    for folder in (home, home / "thesis", logs):
        folder.mkdir()
        folder.chmod(0o755)
    close_folders(load_config("MASTER", {"KUNTUR_HOME": str(home), "_CONDOR_LOG": str(logs)}))
    assert modes(home, logs) == {"home": "0o755", "logs": "0o755"}


def test_run_passes_what_the_site_allows_and_names_the_rest(owner):
    user = User(owner.folder)
    user.env |= {"_CONDOR_SUBMIT_ALLOW_GETENV": "false", "CLOUD_KEY": "key", "WANTED": "yes"}
    done = user.run("kuntur", "run", "getenv=WANTED", "--", "sh", "-c", "echo $PATH/$CLOUD_KEY/$WANTED")
    assert (done.returncode, done.stdout) == (0, f"{user.env['PATH']}//yes\n")
    assert "SUBMIT_ALLOW_GETENV" in done.stderr and "CLOUD_KEY" in done.stderr and "WANTED" not in done.stderr


@pytest.mark.parametrize(("mask", "file", "folder"), [(0o077, "0o600", "0o700"), (0o002, "0o664", "0o775")])
def test_outputs_and_logs_follow_the_submitters_umask(owner, mask, file, folder):
    (work := owner.folder / f"{mask:03o}").mkdir()
    user = User(work)
    user.env = owner.env
    common = "executable = ../job.sh\narguments = $(n)\noutput = $(n).out\nerror = $(n).err\nlog = $(n).log\n"
    moved = "should_transfer_files = YES\ntransfer_output_files = $(n).folder\n"
    one_file = (
        "should_transfer_files = YES\ntransfer_output_files = $(n).folder/file\ntransfer_output_remaps = "
    )
    ways = {
        "shared": "should_transfer_files = NO",
        "local": "universe = local",
        "moved": f"{moved}stream_output = true",
        "remapped": f'{one_file}"file=new/$(n).folder/file"',
        "url": f'{one_file}"file=file://{work}/$(n).folder/file"',
    }
    for name, lines in (ways | {"spooled": moved}).items():
        user.write(f"{name}.sub", f"n = {name}\n{common}{lines}\nrequest_memory = 16\nqueue\n")
    user.write("flow.dag", "".join(f"JOB {name} {name}.sub\n" for name in ways))
    given = set(work.iterdir())
    with umask(mask):
        spooled = user.out("condor_submit", "-spool", "-terse", "spooled.sub").split()[0]
        user.out("kuntur", "run", "flow.dag")
    until(lambda: user.out("condor_q", spooled, "-af", "JobStatus") == "4", "the spooled job")
    with umask(0):
        user.out("condor_transfer_data", spooled)

    made = set(work.rglob("*")) - given
    expected = {f"{name}.{end}" for name in (*ways, "spooled") for end in ("out", "err", "log", "folder")}
    assert {path.name for path in made} >= expected | {"new", "flow.dag.dagman.out", "flow.dag.nodes.log"}
    wrong = [path for path in made if modes(path)[path.name] != (folder if path.is_dir() else file)]
    assert modes(*wrong) == {}


def test_so_do_those_of_a_job_from_htcondors_own_client(owner):
    ad = {"Cmd": '"/bin/echo"', "Iwd": f'"{owner.folder}"', "JobUniverse": "12", "Requirements": "true"}
    with umask(0o027), Client(schedd_address(owner)).begin(QUEUE) as client:
        client.new_jobs(1, Out='"cedar.out"', UserLog='"cedar.log"', **ad)
        assert client.commit() == ""
    until((owner.folder / "cedar.out").exists, "the job's output", every=0.02)
    assert set(modes(owner.folder / "cedar.out", owner.folder / "cedar.log").values()) == {"0o640"}

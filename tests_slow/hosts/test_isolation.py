"""What another person's job can reach on a machine that an ordinary user, or root, has joined."""

import pytest
from lab import Lab

PRYING = """#!/bin/sh
export PATH={path} HOME=/home/bob
id -un
cat /home/bob/diary /home/bob/.local/state/kuntur/spool/keys/tokens.d/* /tmp/{name}/hosts 2>&-
true 2>&- >/tmp/{name}.job
condor_chirp set_job_attr_delayed ChirpSeen 1 && echo chirped
"""


@pytest.fixture
def lab():
    with Lab() as lab:
        yield lab


def host(lab, name):
    made = lab.host(name)
    del made.environment["_CONDOR_MOUNT_UNDER_SCRATCH"]
    return made


def run_job(head, script, user="alice", lines=""):
    head.write("job.sh", script, user)
    head.write("big", "x" * 2_000_000, user)
    text = "executable = job.sh\noutput = out\nerror = out\nlog = log\ntransfer_input_files = big\n"
    head.write("job.sub", f'{text}requirements = Machine != "head"\nrequest_memory = 64\n{lines}queue', user)
    head.run("condor_submit", "job.sub", user=user)
    head.run("condor_wait", "-wait", "120", "log", user=user)
    return head.path(f"/home/{user}/out").read_text().splitlines()


@pytest.mark.parametrize("way", ["user namespaces", "Landlock"])
def test_a_joiners_home_and_keys_are_hidden_unless_files_are_shared(lab, way):
    head, worker = host(lab, "head"), host(lab, "worker")
    head.run("kuntur", "up", "--listen", head.address, user="alice")
    assert "whole account alice" in head.run("kuntur", "invite", "--client", "carol", user="alice").stderr
    worker.write("diary", "private\n", "bob")
    # In a chroot the kernel gives no user namespaces.
    jail = ["unshare", "--mount", "sh", "-c", 'mount --rbind / /mnt && exec chroot /mnt "$@"', "sh"]
    as_bob = ["setpriv", "--reuid=bob", "--regid=bob", "--clear-groups", "env", "HOME=/home/bob"]

    def join(*flags):
        line = head.out("kuntur", "invite", user="alice")
        return worker.run(
            *(jail if way == "Landlock" else []), *as_bob, "kuntur", "join", *flags, line
        ).stderr

    assert "whole account bob" in join()
    assert way in worker.run("kuntur", "doctor", user="bob", check=False).stdout
    script = PRYING.format(path=worker.environment["PATH"], name=lab.folder.name)
    said = run_job(head, script)
    assert said == ["bob", "chirped"]
    assert not worker.path(f"/tmp/{lab.folder.name}.job").exists()

    worker.run("kuntur", "join", "--leave", user="bob")
    join("--shared-fs")
    assert worker.out("condor_config_val", "FILESYSTEM_DOMAIN", user="bob") == "head"
    lines = "should_transfer_files = YES\n"
    assert run_job(head, "#!/bin/sh\ncat /home/bob/diary\n", lines=lines) == ["private"]


def test_a_confined_job_is_not_the_owner_at_the_daemons_sockets(lab):
    """On one host, where the schedd is reached through its local socket."""
    worker = host(lab, "worker")
    config = (
        "LOCAL_DIR = /home/bob/pool\nLOCK = /var/lib/lock\nUSERNAME = somebody\nCONDOR_HOST = 127.0.0.1\n"
    )
    worker.write(
        "/etc/condor/condor_config", f"{config}DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD\n"
    )
    worker.run("install", "-d", "-o", "bob", "/var/lib/lock")
    worker.run("kuntur", "up", user="bob")
    path = worker.environment["PATH"]
    script = f"#!/bin/sh\nexport PATH={path}\ncondor_off -master || echo refused\n"
    assert run_job(worker, script, "bob", "should_transfer_files = YES\n")[-1] == "refused"


def test_under_root_a_strangers_job_has_a_uid_that_can_submit_nothing_and_read_no_cache(lab):
    head, worker = host(lab, "head"), host(lab, "worker")
    head.run("kuntur", "up", "--system", "--listen", head.address)
    worker.run("kuntur", "join", "--system", head.out("kuntur", "invite", "--execute", "--submit"))
    assert "the collector runs as uid 2099999999" in head.run("kuntur", "doctor", check=False).stdout
    script = f"""#!/bin/sh
        export PATH={worker.environment["PATH"]}
        id -un; ls {lab.folder} 2>&- || echo private
        ls ../.cache_* || echo closed
        printf 'executable = /bin/true\\nqueue' | condor_submit - || echo refused"""
    said = run_job(head, script)
    assert said[:2] == ["kuntur-slot1_1", "private"]
    assert "closed" in said and "refused" in said and any("has no account" in line for line in said)

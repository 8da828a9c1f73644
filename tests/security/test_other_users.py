"""What one user's web page and grid manager can do with another's jobs."""

import tempfile
from pathlib import Path

import pytest
from personal.user import User
from pool import free_port, until
from seeing.served import Site, serving

from kuntur.config import load_config
from kuntur.federation.backends.condor import CondorBackend
from kuntur.federation.gridmanager import carry_out
from kuntur.jobs.codes import Status
from kuntur.submit import Description
from kuntur.wire.messages.grid import GridJob, GridOrder


@pytest.fixture(scope="module")
def users():
    """The pool's owner, and two clients whose accounts exist everywhere, as a root schedd demands."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        head, *guests = everyone = [User(folder / each) for each in ("head", "nobody", "daemon")]
        for user in everyone:
            user.folder.mkdir()
        head.env |= {"_CONDOR_UID_DOMAIN": "lab", "_CONDOR_SCHEDD_NAME": "far@lab"}
        head.address = f"127.0.0.1:{free_port()}"
        try:
            head.out("kuntur", "up", "--listen", head.address)
            for guest in guests:
                guest.out(
                    "kuntur", "join", head.out("kuntur", "invite", "--client", f"{guest.folder.name}@lab")
                )
            yield everyone
        finally:
            head.run("kuntur", "down", "--fast")


def test_the_page_shows_anothers_job_but_neither_changes_it_nor_shows_its_output(users):
    head, guest, _ = users
    head.write("talk.sh", "#!/bin/sh\necho private\nexec sleep 600\n")
    head.write("job.sub", "executable = talk.sh\noutput = out\nrequest_memory = 16\nqueue\n")
    job = head.out("condor_submit", "-terse", "job.sub").split()[0]
    until(lambda: "private" in head.run("condor_tail", job).stdout, "its output")

    with serving(guest, "kuntur", "web", "--listen", "0") as address:
        page = Site(guest, address)
        assert page.get("about")["user"] == "nobody@lab"
        for action in ("hold", "remove"):
            outcome = page.get("actions", {"action": action, "jobs": [job]})
            assert (outcome["done"], outcome["denied"]) == (0, 1)
        assert page.get(f"jobs/{job}")["state"] == "running"
        assert "private" not in str(page.call(f"jobs/{job}/output"))
    head.out("condor_rm", job)


def test_a_copy_is_out_of_reach_under_another_identity_and_waits_for_its_sender(users):
    head, *guests = users
    configs = [load_config("SUBMIT", guest.env) for guest in guests]
    sender, other = (CondorBackend(config, ["far@lab", head.address]) for config in configs)
    text = "executable = /bin/echo\narguments = far\noutput = out\nshould_transfer_files = YES\nqueue"
    description = Description.from_text(text, configs[0], cwd=str(guests[0].folder), environ={})
    ad = description.build(lambda: 1)[0]["ad"]
    job = GridJob("key", ad, sender.submit(GridJob("key", ad)))
    until(lambda: other.poll([job])["key"].status == Status.COMPLETED, "the copy to complete")

    for action in ("collect", "cancel"):
        report = carry_out(other, GridOrder(action, [job]))
        assert "another identity" in report.obstacle
        assert not report.unavailable

    sender.collect(job)
    assert (guests[0].folder / "out").read_text() == "far\n"
    until(lambda: sender.cancel(job), "the copy to go")

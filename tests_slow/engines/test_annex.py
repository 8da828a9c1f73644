"""The annex against moto's EC2. An instance boots when the test runs its start-up script."""

import base64
import hashlib
import os
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer

import boto3
import pytest
from pool import Pool, free_port, until

from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.federation.backends import ec2, open_backend
from kuntur.federation.backends.interface import GridJob, Unavailable

pytestmark = [pytest.mark.usefixtures("sealed"), pytest.mark.timeout(600)]

IMAGE = "ami-12c6146b"
JOB = "shell = echo $_CONDOR_SCRATCH_DIR\noutput = out\nlog = job.log\nrequest_memory = 16\nqueue"


class Cloud:
    def __init__(self, folder, stack):
        self.folder, self._stack, self.port = folder, stack, free_port()
        keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
        self.ec2 = boto3.client("ec2", "us-east-1", endpoint_url=f"http://127.0.0.1:{self.port}", **keys)
        self.server = self.spawn(
            [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(self.port)]
        )
        until(
            lambda: subprocess.run(["ss", "-Hltn", f"sport = {self.port}"], capture_output=True).stdout,
            "moto",
        )
        (folder / "key").write_text("dummy\n")
        self.knobs = (
            f"ANNEX_DEFAULT_EC2_URL = http://127.0.0.1:{self.port}\n"
            f"ANNEX_DEFAULT_ODI_IMAGE_ID = {IMAGE}\n"
            f"ANNEX_DEFAULT_ACCESS_KEY_FILE = {folder}/key\nANNEX_DEFAULT_SECRET_KEY_FILE = {folder}/key\n"
            f"LOCAL_CONFIG_DIR = {folder}/config.d\nANNEX_COLLECTOR_PORT = {free_port()}\n"
        )
        (folder / "config.d").mkdir()

    def spawn(self, command, **options):
        process = self._stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL, **options))
        self._stack.callback(process.terminate)
        return process

    def running(self):
        wanted = [{"Name": "instance-state-name", "Values": ["running"]}]
        groups = self.ec2.describe_instances(Filters=wanted)["Reservations"]
        return [instance for group in groups for instance in group["Instances"]]

    def attribute(self, instance, name):
        found = self.ec2.describe_instance_attribute(InstanceId=instance["InstanceId"], Attribute=name)
        return found[name[0].upper() + name[1:]]["Value"]

    def boot(self, instance, has_kuntur=True):
        """Its addresses go on this namespace's loopback, and its `shutdown` only takes notes."""
        # The private one is first, so that as on EC2 it does not know the public one for its own.
        for address in (instance["PrivateIpAddress"], instance["PublicIpAddress"]):
            subprocess.run(["ip", "address", "replace", f"{address}/32", "dev", "lo"], check=True)
        (root := self.folder / instance["InstanceId"]).mkdir()
        (root / "shutdown").write_text(f'#!/bin/sh\necho "$*" >> {root}/shutdowns\n')
        (root / "shutdown").chmod(0o755)
        (root / "user-data").write_bytes(base64.b64decode(self.attribute(instance, "userData")))
        path = [root, *[os.path.dirname(sys.executable)] * has_kuntur, "/usr/bin", "/bin"]
        variables = {"PATH": ":".join(map(str, path)), "TMPDIR": str(root)}
        assert shutil.which("shutdown", path=variables["PATH"]) == f"{root}/shutdown"
        # In a process table of its own, so that all of it ends with the test.
        command = ["unshare", "--pid", "--mount-proc", "--kill-child", "sh", "user-data"]
        process = self.spawn(command, cwd=root, env=variables, stderr=subprocess.PIPE, text=True)
        self._stack.callback(process.kill)
        return process

    def shutdowns(self, instance):
        return (self.folder / instance["InstanceId"] / "shutdowns").read_text().splitlines()


@pytest.fixture
def cloud(tmp_path):
    with ExitStack() as stack:
        yield Cloud(tmp_path, stack)


@pytest.fixture
def home(tmp_path, cloud):
    with Pool(tmp_path / "home", cloud.knobs, "MASTER COLLECTOR NEGOTIATOR SCHEDD") as pool:
        yield pool


def start(home, cloud, count, *flags, total=None):
    home.run("condor_annex", "-annex-name", "burst", "-count", str(count), "-yes", *flags)
    return until(lambda: len(found := cloud.running()) == (total or count) and found, "the instances", 120)


def status(home):
    return home.out("condor_annex", "-status")


def test_nothing_starts_without_a_count_a_duration_and_a_yes(home, cloud):
    for flags, said in [
        ("-count 1 -yes", "both -count and -duration"),
        ("-duration 1 -yes", "both -count and -duration"),
        ("-count 1 -duration 1", "nothing was started"),
        ("-count 1 -duration nan -yes", "needs hours"),
        ("-count 1 -duration -1 -yes", "time cannot be"),
        ("-count 1 -duration 1 -yes -aws-spot-fleet", "does not support -aws-spot-fleet"),
        ("-count 1 -duration 1 -yes -aws-secret-key-file /no/such", "/no/such: cannot read"),
    ]:
        refused = home.run("condor_annex", "-annex-name", "burst", *flags.split(), check=False)
        assert refused.returncode == 1 and said in refused.stderr
    assert not cloud.running() and status(home) == "There are no annexes."


def test_an_annex_starts_joins_works_and_ends(home, cloud):
    first, second = start(home, cloud, 2, "-duration", "1", "-idle", "0.003", "-tag", "cost", "a'b $(c)")
    assert cloud.attribute(first, "instanceInitiatedShutdownBehavior") == "terminate"
    assert {"Key": "cost", "Value": "a'b $(c)"} in first["Tags"]
    home.submit(JOB)
    machine = cloud.boot(first)
    home.wait("job.log", 180)
    assert first["InstanceId"] in (home.work / "out").read_text()
    until(lambda: "joined" in status(home), "the instance to be listed as in the pool")
    assert home.out("condor_status", "-constraint", "PartitionableSlot", "-af", "AnnexName") == "burst"

    assert machine.wait(120) == 0
    assert cloud.shutdowns(first) == ["-h +65", "-h now"]
    cloud.ec2.terminate_instances(InstanceIds=[first["InstanceId"]])
    until(
        lambda: first["InstanceId"] not in (said := status(home)) and second["InstanceId"] in said,
        "one",
        180,
        1,
    )
    home.run("condor_annex", "-annex-name", "burst", "-terminate")
    until(lambda: not cloud.running() and status(home) == "There are no annexes.", "the end", 120, 1)


def test_an_instance_halts_when_its_lease_ends_under_a_job(home, cloud):
    (instance,) = start(home, cloud, 1, "-duration", "0.01")
    job = home.submit("shell = sleep 999\nrequest_memory = 16\nqueue")
    assert cloud.boot(instance).wait(180) == 0
    assert cloud.shutdowns(instance)[-1] == "-h now"
    until(lambda: home.out("condor_q", str(job), "-af", "JobStatus", "NumJobStarts") == "1 1", "a requeue")


def test_an_instance_from_a_bundle_halts_when_it_is_cut_off(home, cloud, tmp_path):
    home.run("kuntur", "bundle", str(bundle := tmp_path / "bundle.tar.gz"))
    url = f"file://{bundle}#sha256={hashlib.sha256(bundle.read_bytes()).hexdigest()}"
    (instance,) = start(home, cloud, 1, "-duration", "1", "-idle", "0.003", "-bundle-url", url)
    job = home.submit("shell = sleep 999\nrequest_memory = 16\njob_lease_duration = 20\nqueue")
    machine = cloud.boot(instance, has_kuntur=False)
    until(lambda: home.out("condor_q", str(job), "-af", "JobStatus") == "2", "the job to start", 180)
    home.stop()
    machine.wait(180)
    assert cloud.shutdowns(instance)[-1] == "-h now"


def test_an_instance_without_kuntur_halts_at_once(home, cloud):
    (instance,) = start(home, cloud, 1, "-duration", "1")
    machine = cloud.boot(instance, has_kuntur=False)
    assert machine.wait(60) == 1 and "Kuntur is not there" in machine.stderr.read()
    assert cloud.shutdowns(instance)[-1] == "-h now"


def test_an_annex_can_be_a_pool_to_flock_to(home, cloud):
    for instance in start(home, cloud, 1, "-duration", "1", "-flock", total=2):
        cloud.boot(instance)
    home.submit(JOB)
    home.wait("job.log", 240)
    assert not home.out("condor_status", "-af", "Name"), "the pools stay apart"
    until(lambda: "joined" in (said := status(home)) and "manager" in said, "both to be listed", 120, 1)
    home.run("condor_annex", "-annex-name", "burst", "-terminate")
    until(lambda: not cloud.running(), "both instances to end", 120)
    assert not list((cloud.folder / "config.d").iterdir())


def backend(folder, port):
    (folder / "key").write_text("dummy")
    return open_backend(Config(), f"ec2 http://127.0.0.1:{port} us-east-1 {folder}/key {folder}/key")


def test_a_repeated_submission_starts_nothing_and_a_poll_reads_every_page(cloud, tmp_path, monkeypatch):
    monkeypatch.setattr(ec2, "PAGE_SIZE", 5)
    cloudy = backend(tmp_path, cloud.port)
    jobs = [
        GridJob(f"key-{n}", {"EC2AmiID": f'"{IMAGE}"', "EC2InstanceType": '"m5.large"'}) for n in range(7)
    ]
    ids = [cloudy.submit(job) for job in jobs]
    assert cloudy.submit(jobs[0]) == ids[0] and len(cloud.running()) == 7
    assert cloudy.cancel(jobs[6])
    assert [sighting.status for sighting in cloudy.poll(jobs).values()] == [2] * 6 + [4]
    assert cloudy.poll([GridJob("not-listed-yet", remote_id="i-0")]) == {}


@pytest.mark.parametrize(
    ("status", "code", "waits"),
    [
        (503, "RequestLimitExceeded", True),
        (400, "VcpuLimitExceeded", True),
        (400, "InvalidAMIID.NotFound", False),
    ],
)
def test_throttling_and_quotas_delay_an_instance_and_a_mistake_holds_it(tmp_path, status, code, waits):
    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(
                f"<Response><Errors><Error><Code>{code}</Code></Error></Errors></Response>".encode()
            )

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with pytest.raises(KunturError, match=code) as caught:
            backend(tmp_path, server.server_port).submit(GridJob("key"))
        server.shutdown()
    assert isinstance(caught.value, Unavailable) == waits

"""`grid_resource = ec2 URL REGION ACCESS_KEY_FILE SECRET_KEY_FILE`: a job is an instance, for condor_annex.

The keys come from those files alone, which are read as the job's owner. boto3's own search would lend
this host's role or the daemons' environment to every user.
"""

from __future__ import annotations

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from kuntur.classad import ClassAd, quote
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.federation.backends.interface import GridJob, Sighting, Unavailable
from kuntur.federation.glidein.orders import FAILURE_MARK
from kuntur.jobs.codes import HoldCode, Status
from kuntur.textfile import read_text

try:
    import boto3
    from botocore.config import Config as BotoConfig
    from botocore.exceptions import BotoCoreError, ClientError
except ImportError:
    raise KunturError("EC2 needs boto3", remedy="Install it: pip install 'kuntur[ec2]'") from None

KEY_TAG = "kuntur:key"
MAX_USER_DATA_BYTES = 16 * 1024
PAGE_SIZE = 1000
# EC2 is eventually consistent: a new instance may be missing from listings for some minutes.
CONSISTENCY_SECONDS = 300.0
_PASSING = {
    *("RequestLimitExceeded", "Throttling", "RequestExpired", "AuthFailure", "UnauthorizedOperation"),
    *("InstanceLimitExceeded", "VcpuLimitExceeded", "PendingVerification", "InsufficientInstanceCapacity"),
}
_GONE = ("shutting-down", "terminated")

Instance = dict[str, Any]


class EC2Backend:
    def __init__(self, config: Config, words: list[str]) -> None:
        if len(words) != 4 or not words[0].startswith(("https://", "http://")):
            raise KunturError("Kuntur starts instances only for an annex", remedy="See: condor_annex -help")
        self._url, self._region, *self._key_files = map(unquote, words)
        self._session = boto3.session.Session()
        self._keys = ["none", "none"]
        self._client = self._connect()  # boto3 reads its own files now, while it may
        self._unseen_since: dict[str, float] = {}

    def submit(self, job: GridJob) -> str:
        if known := self._instances(job.key):
            return str(known[job.key]["InstanceId"])
        # The token covers the time in which the listing above may not show an earlier attempt.
        reply = self._call("run_instances", ClientToken=job.key, **_launch(ClassAd(job.ad), job.key))
        return str(reply["Instances"][0]["InstanceId"])

    def poll(self, jobs: Sequence[GridJob]) -> dict[str, Sighting]:
        instances, sightings = self._instances(), {}
        for job in jobs:
            if job.key in instances:
                self._unseen_since.pop(job.key, None)
                sightings[job.key] = self._sighting(instances[job.key])
            elif self._has_long_been_unseen(job.key):
                # EC2 lists an instance for about an hour after its end.
                sightings[job.key] = Sighting(Status.COMPLETED, {"ExitBySignal": "false", "ExitCode": "0"})
        return sightings

    def collect(self, job: GridJob) -> None:
        """An instance leaves no files."""

    def cancel(self, job: GridJob) -> bool:
        instance = self._instances(job.key).get(job.key)
        if instance is None and job.remote_id and not self._has_long_been_unseen(job.key):
            return False
        if instance and instance["State"]["Name"] not in _GONE:
            self._call("terminate_instances", InstanceIds=[instance["InstanceId"]])
        self._unseen_since.pop(job.key, None)
        return True

    def _has_long_been_unseen(self, key: str) -> bool:
        return time.monotonic() - self._unseen_since.setdefault(key, time.monotonic()) > CONSISTENCY_SECONDS

    def _sighting(self, instance: Instance) -> Sighting:
        state = instance["State"]["Name"]
        attributes = {"EC2State": quote(state), "EC2InstanceName": quote(instance["InstanceId"])}
        for name, field in (
            ("EC2PublicAddress", "PublicIpAddress"),
            ("EC2PrivateAddress", "PrivateIpAddress"),
        ):
            if instance.get(field):
                attributes[name] = quote(instance[field])
        if state not in ("terminated", "stopped"):
            return Sighting(Status.IDLE if state == "pending" else Status.RUNNING, attributes)
        if why := self._why_it_failed(instance):
            return Sighting(Status.HELD, attributes, why, HoldCode.CANNOT_START.value)
        return Sighting(Status.COMPLETED, attributes | {"ExitBySignal": "false", "ExitCode": "0"})

    def _why_it_failed(self, instance: Instance) -> str:
        cause = instance.get("StateReason", {})
        if cause.get("Code", "").startswith(
            ("Server.", "Client.Internal", "Client.Invalid", "Client.Volume")
        ):
            return f"EC2 ended {instance['InstanceId']}: {cause.get('Message', cause['Code'])}"
        with suppress(KunturError):
            console = self._call("get_console_output", InstanceId=instance["InstanceId"]).get("Output", "")
            if FAILURE_MARK in console:
                return FAILURE_MARK + str(console.rpartition(FAILURE_MARK)[2].partition("\n")[0][:1000])
        return ""

    def _instances(self, key: str = "") -> dict[str, Instance]:
        """By key. A filter, unlike a list of ids, does not fail as a whole over one unknown instance."""
        wanted = (
            {"Name": f"tag:{KEY_TAG}", "Values": [key]} if key else {"Name": "tag-key", "Values": [KEY_TAG]}
        )
        found: dict[str, Instance] = {}
        page: dict[str, str] = {}
        while True:
            reply = self._call("describe_instances", Filters=[wanted], MaxResults=PAGE_SIZE, **page)
            for instance in (each for group in reply["Reservations"] for each in group["Instances"]):
                found |= {tag["Value"]: instance for tag in instance.get("Tags", ()) if tag["Key"] == KEY_TAG}
            if not reply.get("NextToken"):
                return found
            page = {"NextToken": reply["NextToken"]}

    def _call(self, operation: str, **arguments: object) -> Any:
        try:
            keys = [read_text(path, limit=4096).strip() for path in self._key_files]
        except KunturError as error:
            raise Unavailable(f"an AWS key cannot be read: {error}") from error
        if keys != self._keys:
            self._keys = keys
            self._client = self._connect()
        try:
            return getattr(self._client, operation)(**arguments)
        except ClientError as error:
            is_theirs = error.response["ResponseMetadata"].get("HTTPStatusCode", 500) >= 500
            passing = is_theirs or error.response["Error"].get("Code") in _PASSING
            raise (Unavailable if passing else KunturError)(f"EC2 refuses: {error}") from error
        except (BotoCoreError, ValueError) as error:
            raise Unavailable(f"cannot use {self._url}: {error}") from error

    def _connect(self) -> Any:
        if not all(self._keys):
            raise Unavailable(f"{' or '.join(self._key_files)} is empty", remedy="Put an AWS key in each.")
        try:
            return self._session.client(
                "ec2",
                endpoint_url=self._url,
                region_name=self._region,
                aws_access_key_id=self._keys[0],
                aws_secret_access_key=self._keys[1],
                config=BotoConfig(
                    retries={"mode": "standard", "total_max_attempts": 3}, connect_timeout=10, read_timeout=25
                ),
            )
        except (BotoCoreError, ValueError) as error:
            raise KunturError(f"cannot use {self._url} in {self._region}: {error}") from error


def _launch(job: ClassAd, key: str) -> dict[str, object]:
    user_data = job.get_str("EC2UserData", "") + read_text(job.get_str("EC2UserDataFile", "/dev/null"))
    if len(user_data.encode()) > MAX_USER_DATA_BYTES:
        raise KunturError(
            "the start-up script is over EC2's limit of 16 KiB", remedy="Give it fewer settings."
        )
    try:
        tags = dict(json.loads(job.get_str("EC2Tags", "{}"))) | {KEY_TAG: key}
    except (ValueError, TypeError) as error:
        raise KunturError(f"EC2Tags is not a JSON object: {error}") from error
    optional = {
        "KeyName": job.get_str("EC2KeyPair", ""),
        "SubnetId": job.get_str("EC2VpcSubnet", ""),
        "SecurityGroupIds": job.get_str("EC2SecurityIDs", "").replace(",", " ").split(),
    }
    return {name: value for name, value in optional.items() if value} | {
        "ImageId": job.get_str("EC2AmiID", ""),
        "InstanceType": job.get_str("EC2InstanceType", ""),
        "MinCount": 1,
        "MaxCount": 1,
        "UserData": user_data,
        "InstanceInitiatedShutdownBehavior": "terminate",
        "TagSpecifications": [
            {"ResourceType": "instance", "Tags": [{"Key": str(k), "Value": str(v)} for k, v in tags.items()]}
        ],
    }

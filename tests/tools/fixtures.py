"""Ads to try the commands on, and a way to run a command with no pool."""

import os
import sys
from pathlib import Path

import forkserver

from kuntur.classad import ClassAd, parse
from kuntur.classad.files import format_long

BIN = Path(sys.executable).parent
NOW = 1772366400  # 2026-03-01 12:00:00 UTC


def make_ad(attributes):
    """An Expr stays an expression, and None leaves the attribute out."""
    ad = ClassAd()
    for name, value in attributes.items():
        if value is not None:
            ad.set(name, value)
    return ad


def job(cluster=7, proc=0, wants="true", **changes):
    requirements = f"({wants}) && TARGET.Memory >= RequestMemory && TARGET.Cpus >= RequestCpus"
    return make_ad(
        {"ClusterId": cluster, "ProcId": proc, "Owner": "ana", "User": "ana@example.org", "JobUniverse": 5}
        | {"JobStatus": 1, "QDate": NOW - 600, "EnteredCurrentStatus": NOW - 600, "ServerTime": NOW}
        | {"Cmd": "/home/ana/fit", "Iwd": "/home/ana", "JobPrio": 0, "ImageSize": 100, "TotalSubmitProcs": 1}
        | {"RequestCpus": 1, "RequestMemory": 1024, "RequestDisk": 10, "Requirements": parse(requirements)}
        | changes
    )


def machine(name="node1", cpus=8, memory=16000, start="true", **changes):
    """A partitionable slot with nothing carved from it, unless `changes` lower its Cpus or Memory."""
    return make_ad(
        {"MyType": "Machine", "Name": f"slot1@{name}", "Machine": name, "PartitionableSlot": True}
        | {"State": "Unclaimed", "Activity": "Idle", "OpSys": "LINUX", "Arch": "X86_64"}
        | {"Cpus": cpus, "Memory": memory, "Disk": 10**6, "TotalSlotCpus": cpus, "TotalSlotMemory": memory}
        | {"Start": parse(start), "Requirements": parse("Start")}
        | changes
    )


def carved(name="node1", user="beto@example.org", cpus=8, number=1):
    return make_ad(
        {"MyType": "Machine", "Name": f"slot1_{number}@{name}", "Machine": name, "DynamicSlot": True}
        | {"State": "Claimed", "Activity": "Busy", "Cpus": cpus, "Memory": 2048, "RemoteUser": user}
    )


class Shell:
    """Runs commands in a folder, for a user who has no pool."""

    def __init__(self, folder):
        self.folder = folder
        # A configuration of its own, so that no pool of this host is ever found.
        config = folder / "condor_config"
        config.write_text(f"LOCAL_DIR = {folder}\nLOCK = {folder}\nCOLLECTOR_HOST = 127.0.0.1:1\n")
        self.env = {
            "PATH": os.environ["PATH"],
            "TZ": "UTC",
            "HOME": str(folder),
            "CONDOR_CONFIG": str(config),
        }

    def save(self, name, *ads):
        (self.folder / name).write_text("".join(format_long(ad) + "\n" for ad in ads))

    def run(self, command, *words):
        done = forkserver.run([BIN / command, *words], cwd=self.folder, env=self.env, text=True, timeout=60)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def out(self, command, *words):
        done = self.run(command, *words)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def q(self, ads, *words):
        self.save("jobs.ads", *ads)
        return self.out("condor_q", "-jobads", "jobs.ads", *words)

    def status(self, ads, *words):
        self.save("slots.ads", *ads)
        return self.out("condor_status", "-ads", "slots.ads", *words)

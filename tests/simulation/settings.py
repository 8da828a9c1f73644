"""Configurations and job ads from the real parsers, remembered because every seed needs the same few."""

from functools import cache

from kuntur.classad import quote
from kuntur.config import Config
from kuntur.jobs.resources import Share
from kuntur.negotiator import policy as negotiator_policy
from kuntur.startd import policy as startd_policy
from kuntur.startd.layout import Inventory, plan_layout
from kuntur.submit import Description

DOMAIN = "lab"
MEMORY_PER_CPU = 1024
_COMMON = f"UID_DOMAIN = {DOMAIN}\nFILESYSTEM_DOMAIN = {DOMAIN}\nARCH = X86_64\nOPSYS = LINUX\n"


@cache
def config(subsystem, knobs=""):
    return Config.from_text(_COMMON + knobs, subsystem)


def own_ad(kind, name, address=""):
    ad = {"MyType": kind, "Name": name, "Machine": name, "MyAddress": f"<{address}>"}
    return {attribute: quote(value) for attribute, value in ad.items()}


def machine_facts(name):
    return own_ad("Machine", name) | {"Arch": '"X86_64"', "OpSys": '"LINUX"', "HasFileTransfer": "true"}


@cache
def for_startd(cpus, knobs):
    inventory = Inventory(Share({"Cpus": cpus, "Memory": MEMORY_PER_CPU * cpus, "Disk": 1 << 30}, {}))
    settings = config("STARTD", knobs)
    return startd_policy.read_policy(settings), plan_layout(settings, inventory)


@cache
def for_negotiator(knobs):
    return negotiator_policy.read_policy(config("NEGOTIATOR", knobs))


@cache
def built_cluster(description):
    text = f"executable = /bin/true\nrequest_disk = 1024\n{description}"
    (cluster,) = Description.from_text(text, config("TOOL"), cwd="/", environ={}).build(lambda: 1)
    return cluster

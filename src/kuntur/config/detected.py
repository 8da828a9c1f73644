"""Macros that describe this host and process. Each is worked out when first asked for, and never by DNS."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from kuntur.config.settings import Config

_ARCHITECTURES = {"x86_64": "X86_64", "i686": "INTEL", "ppc64": "PPC64"}
_DISTRIBUTIONS = {
    "almalinux": "AlmaLinux",
    "amzn": "AmazonLinux",
    "centos": "CentOS",
    "opensuse-leap": "openSUSE",
    "rhel": "RedHat",
}


def personal_home(environ: Mapping[str, str] | None = None) -> str:
    """The folder of this user's pool on this host; home folders are often shared between hosts."""
    environ = os.environ if environ is None else environ
    if chosen := environ.get("KUNTUR_HOME"):
        return os.path.abspath(chosen)
    state = environ.get("XDG_STATE_HOME", "")
    if not os.path.isabs(state):
        state = os.path.join(user_home(environ), ".local", "state")
    return os.path.join(state, "kuntur", os.uname().nodename)


def user_home(environ: Mapping[str, str]) -> str:
    return environ.get("HOME") or os.path.expanduser("~")


def condor_home() -> str:
    """The home folder of the account `condor`, or nothing."""
    home = os.path.expanduser("~condor")
    return "" if home == "~condor" else home


def _contents(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return file.read().decode(errors="replace")
    except OSError:
        return ""


def _full_hostname(config: Config) -> str:
    name = config.get("NETWORK_HOSTNAME") or os.uname().nodename
    if "." in name:
        return name
    hosts = _contents("/etc/hosts")
    if name + "." in hosts:
        for line in hosts.splitlines():
            names = line.partition("#")[0].split()[1:]
            if name in names and names[0].startswith(name + "."):
                return names[0]
    domain = config.get("DEFAULT_DOMAIN_NAME")
    return f"{name}.{domain.lstrip('.')}" if domain else name


def _address(config: Config, ipv6: bool) -> str:
    """The address that NETWORK_INTERFACE selects, by interface name or address pattern; loopback last."""
    wanted = config.get_list("NETWORK_INTERFACE") or ["*"]
    if not ipv6 and len(wanted) == 1 and wanted[0].count(".") == 3 and not wanted[0].strip("0123456789."):
        if wanted[0] != "0.0.0.0":
            return wanted[0]
        wanted = ["*"]
    import socket
    from fnmatch import fnmatchcase

    import psutil

    found = [
        entry.address
        for interface, entries in psutil.net_if_addrs().items()
        for entry in entries
        if entry.family == (socket.AF_INET6 if ipv6 else socket.AF_INET)
        and not entry.address.startswith("fe80")
        and any(fnmatchcase(interface, want) or fnmatchcase(entry.address, want) for want in wanted)
    ]
    return min(found, key=lambda address: address.startswith("127.") or address == "::1", default="")


def _username() -> str:
    import pwd

    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return str(os.getuid())


def _physical_cpus() -> int:
    siblings = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    return len({_contents(siblings.format(cpu)) or cpu for cpu in os.sched_getaffinity(0)})


def _cpus(config: Config) -> int:
    return len(os.sched_getaffinity(0)) if config.get_bool("COUNT_HYPERTHREAD_CPUS") else _physical_cpus()


def _cpus_limit(config: Config) -> int:
    """Inside another batch system's job, only that job's share of the host is ours."""
    limits = (config.environ.get(name, "") for name in ("OMP_THREAD_LIMIT", "SLURM_CPUS_ON_NODE"))
    shares = [int(limit) for limit in limits if limit.isdecimal() and int(limit)]
    return min([config.get_int("DETECTED_CPUS"), *shares])


def _release(key: str) -> str:
    for line in _contents("/etc/os-release").splitlines():
        if line.startswith(key + "="):
            return line.partition("=")[2].strip("\"'")
    return ""


def _distribution() -> str:
    name = _release("ID")
    return _DISTRIBUTIONS.get(name) or name.capitalize() or "LINUX"


def _version(field: int) -> int:
    digits = [*_release("VERSION_ID").split("."), ""][field]
    return int(digits) if digits.isdecimal() else 0


def _commands_folder() -> str:
    """Where this installation's commands are: beside the running one, or else beside the interpreter."""
    import sys

    for program in (sys.argv[0] if sys.argv else "", sys.executable):
        for path in (os.path.abspath(program), os.path.realpath(program)):
            folder = os.path.dirname(path)
            if all(os.path.exists(os.path.join(folder, name)) for name in ("kuntur", "condor_master")):
                return folder
    import sysconfig

    return sysconfig.get_path("scripts")


def _is(subsystem: str) -> tuple[str, Callable[[Config], object]]:
    return f"Whether the reader is the {subsystem.lower()}", lambda config: config.subsystem == subsystem


DETECTED: dict[str, tuple[str, Callable[[Config], object]]] = {
    "ARCH": ("The processor family", lambda _: _ARCHITECTURES.get(os.uname().machine, os.uname().machine)),
    "BIN": ("The folder of Kuntur's commands", lambda _: _commands_folder()),
    "CondorIsAdmin": ("Whether the reader runs as root", lambda _: os.geteuid() == 0),
    "CONFIG_ROOT": ("The folder of the first configuration file", lambda config: config.root_folder),
    "DETECTED_CORES": ("Logical CPUs that this process may use", lambda _: len(os.sched_getaffinity(0))),
    "DETECTED_CPUS": ("Logical or physical CPUs, as COUNT_HYPERTHREAD_CPUS says", _cpus),
    "DETECTED_CPUS_LIMIT": ("DETECTED_CPUS, capped by OMP_THREAD_LIMIT and SLURM_CPUS_ON_NODE", _cpus_limit),
    "DETECTED_MEMORY": (
        "Physical memory, in MiB",
        lambda _: os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20,
    ),
    "DETECTED_PHYSICAL_CPUS": ("Physical cores that this process may use", lambda _: _physical_cpus()),
    "FULL_HOSTNAME": ("The host's name, with the domain from /etc/hosts if it is there", _full_hostname),
    "HOSTNAME": ("FULL_HOSTNAME up to its first dot", lambda c: c.require("FULL_HOSTNAME").partition(".")[0]),
    "IP_ADDRESS": (
        "The address that NETWORK_INTERFACE selects",
        lambda config: config.get("IPV4_ADDRESS") or config.get("IPV6_ADDRESS") or "",
    ),
    "IP_ADDRESS_IS_IPV6": ("Whether IP_ADDRESS is IPv6", lambda c: ":" in (c.get("IP_ADDRESS") or "")),
    "IPV4_ADDRESS": ("The IPv4 address that NETWORK_INTERFACE selects", lambda c: _address(c, ipv6=False)),
    "IPV6_ADDRESS": ("The IPv6 address that NETWORK_INTERFACE selects", lambda c: _address(c, ipv6=True)),
    "IsCollector": _is("COLLECTOR"),
    "IsMaster": _is("MASTER"),
    "IsNegotiator": _is("NEGOTIATOR"),
    "IsSchedd": _is("SCHEDD"),
    "IsStartd": _is("STARTD"),
    "IsStarter": _is("STARTER"),
    "IsSubmit": ("Whether the reader is condor_submit", lambda config: config.subsystem == "SUBMIT"),
    "IsTool": ("Whether the reader is any other command", lambda config: config.subsystem == "TOOL"),
    "LOCALNAME": ("The reader's local name, or else SUBSYSTEM", lambda c: c.local_name or c.subsystem),
    "OPSYS": ("The operating system", lambda _: os.uname().sysname.upper()),
    "OPSYSANDVER": ("OPSYSNAME and OPSYSMAJORVER", lambda _: f"{_distribution()}{_version(0)}"),
    "OPSYSLEGACY": ("The operating system", lambda _: os.uname().sysname.upper()),
    "OPSYSLONGNAME": ("The distribution's full name", lambda _: _release("PRETTY_NAME").partition(" (")[0]),
    "OPSYSMAJORVER": ("The distribution's major version", lambda _: _version(0)),
    "OPSYSNAME": ("The distribution", lambda _: _distribution()),
    "OPSYSSHORTNAME": ("The distribution", lambda _: _distribution()),
    "OPSYSVER": ("100 times the major version, plus the minor", lambda _: 100 * _version(0) + _version(1)),
    "PERSONAL_HOME": ("The folder of this user's personal pool", lambda c: personal_home(c.environ)),
    "PID": ("The reader's process id", lambda _: os.getpid()),
    "PPID": ("Its parent's process id", lambda _: os.getppid()),
    "REAL_GID": ("The reader's group id", lambda _: os.getgid()),
    "REAL_UID": ("The reader's user id", lambda _: os.getuid()),
    "RELEASE_DIR": ("The folder above BIN", lambda _: os.path.dirname(_commands_folder())),
    "SUBSYSTEM": ("Who reads the configuration: SCHEDD, TOOL and so on", lambda config: config.subsystem),
    "TILDE": ("The home folder of the account `condor`", lambda _: condor_home()),
    "UNAME_ARCH": ("As `uname -m`", lambda _: os.uname().machine),
    "UNAME_OPSYS": ("As `uname -s`", lambda _: os.uname().sysname),
    "USERNAME": ("The reader's login name", lambda _: _username()),
    "UTSNAME_MACHINE": ("As `uname -m`", lambda _: os.uname().machine),
    "UTSNAME_NODENAME": ("As `uname -n`", lambda _: os.uname().nodename),
    "UTSNAME_RELEASE": ("As `uname -r`", lambda _: os.uname().release),
    "UTSNAME_SYSNAME": ("As `uname -s`", lambda _: os.uname().sysname),
    "UTSNAME_VERSION": ("As `uname -v`", lambda _: os.uname().version),
}
DETECTED_NAMES = {name.lower(): name for name in DETECTED}

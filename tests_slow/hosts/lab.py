"""Hosts made of namespaces, on a network of their own. Nothing outside the namespaces changes.

It needs root, and the commands of iproute2, nftables and util-linux. Each host has its own name,
addresses, processes, /etc, /home and /var/lib, and the users alice, bob and carol. /tmp is shared.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TOOLS = ("ip", "nft", "nsenter", "setpriv", "unshare")
PATH = f"{Path(sys.executable).parent}:/usr/sbin:/usr/bin:/sbin:/bin"
MASQUERADE = """
table ip nat {
    chain out { type nat hook postrouting priority 100; oifname "eth0" masquerade; }
    chain in { type filter hook forward priority 0; iifname "eth0" ct state new drop; }
}
"""


def until(check, what, timeout=120):
    deadline = time.monotonic() + timeout
    while not (result := check()):
        assert time.monotonic() < deadline, f"after {timeout} s, still waiting for {what}"
        time.sleep(0.2)
    return result


def any_slot(text):
    """The name of a slot's uid has the slot's number in it."""
    return re.sub(r"kuntur-slot[0-9_]+", "kuntur-slot", text)


class Host:
    def __init__(self, lab, name):
        self.name, self.folder = name, lab.folder / name
        self.address = self.address6 = ""
        self.environment = {"PATH": PATH, "LANG": "C.UTF-8"}
        self.environment["_CONDOR_USE_CGROUPS"] = "false"  # the cgroups are the real host's
        self.environment["_CONDOR_MOUNT_UNDER_SCRATCH"] = "/var/tmp"  # tests and jobs meet in /tmp
        self.environment |= {key: os.environ[key] for key in ("PYTHONPATH",) if key in os.environ}
        for part in ("home", "state"):
            (self.folder / part).mkdir(parents=True)
        namespaces = ["--net", "--mount", "--uts", "--pid", "--fork", "--kill-child"]
        init = [sys.executable, Path(__file__).with_name("host_init.py"), self.folder, name, lab.hosts_file]
        self._init = subprocess.Popen(
            ["unshare", *namespaces, *init],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self.environment,
        )
        self.pid = self._init.stdout.readline().decode().strip()
        assert self.pid, f"the namespaces of {name} could not be made"
        self.ip("link set lo up")

    def command(self, *words, user="root", env=None, cwd=None):
        """The command line that runs `words` on this host, for subprocess.Popen."""
        home = "/root" if user == "root" else f"/home/{user}"
        variables = self.environment | {"HOME": home, "USER": user} | (env or {})
        return [
            *("nsenter", "--target", self.pid, "--net", "--mount", "--uts", "--pid"),
            *("setpriv", "--reuid", user, "--regid", user, "--init-groups"),
            *("env", "-i", "-C", str(cwd or ("/" if user == "root" else home))),
            *(f"{name}={value}" for name, value in variables.items()),
            *map(str, words),
        ]

    def run(self, *words, check=True, input="", timeout=180, **options):
        line = self.command(*words, **options)
        done = subprocess.run(
            line, input=input, capture_output=True, text=True, timeout=timeout, env={"PATH": PATH}
        )
        assert not (check and done.returncode), f"{self.name}: {words}\n{done.stdout}{done.stderr}"
        return done

    def out(self, *words, **options):
        return self.run(*words, **options).stdout.strip()

    def write(self, path, text, user="root"):
        """A relative path is in that user's home. A file that starts with #! gets its run bit."""
        mode = "755" if text.startswith("#!") else "644"
        script = 'mkdir -p "$(dirname "$1")" && cat >"$1" && chmod "$2" "$1"'
        self.run("sh", "-c", script, "sh", path, mode, user=user, input=text)

    def path(self, path):
        """Where the test itself finds one of this host's files."""
        return Path(f"/proc/{self.pid}/root") / str(path).lstrip("/")

    def processes(self):
        """Command lines, by the pids under which the test can signal them."""
        ours, found = os.readlink(f"/proc/{self.pid}/ns/pid"), {}
        for entry in Path("/proc").glob("[0-9]*"):
            try:
                if os.readlink(entry / "ns/pid") == ours and entry.name != self.pid:
                    words = (entry / "cmdline").read_bytes().replace(b"\0", b" ")
                    found[int(entry.name)] = words.decode(errors="replace").strip()
            except OSError:
                continue
        return found

    def unplug(self):
        """Packets vanish in both directions, and no error tells of it."""
        rules = "".join(
            f'chain {hook} {{ type filter hook {hook} priority 0; {side} != "lo" drop; }}\n'
            for hook, side in (("input", "iifname"), ("output", "oifname"))
        )
        self.run("nft", "-f", "-", input=f"table inet unplugged {{\n{rules}}}\n")

    def plug(self):
        self.run("nft", "delete", "table", "inet", "unplugged")

    def close(self):
        self._init.stdin.close()
        self._init.stdout.close()
        self._init.wait()

    def ip(self, *commands):
        """Only the network is entered, so other hosts can be named by their pids."""
        line = ["nsenter", "--target", self.pid, "--net", "ip", "-batch", "-"]
        subprocess.run(line, input="\n".join(commands) + "\n", text=True, check=True, env={"PATH": PATH})


class Lab:
    """with Lab() as lab: head = lab.host("head"); head.run("kuntur", "up", "--listen", head.address)"""

    def __init__(self):
        missing = [tool for tool in TOOLS if not shutil.which(tool, path=PATH)]
        assert not missing, f"install iproute2, nftables and util-linux; not found: {missing}"
        assert os.geteuid() == 0, "namespaces and a second user need root"
        self.folder = Path(tempfile.mkdtemp(prefix="kuntur-lab-", dir="/tmp"))
        self.folder.chmod(0o755)
        self.hosts_file = self.folder / "hosts"
        self.hosts_file.write_text("127.0.0.1 localhost\n::1 localhost\n")
        self.hosts_file.chmod(0o644)
        self.hosts = {}

    def __enter__(self):
        try:
            self._switch = self._add("switch")
            self._switch.ip("link add bridge0 type bridge", "link set bridge0 up")
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        for host in self.hosts.values():
            host.close()
        shutil.rmtree(self.folder)

    def host(self, name, *, ipv4=True, behind_nat=False):
        """It has `address` and `address6`. One behind NAT can dial out only, and has IPv4 only."""
        if behind_nat:
            return self._behind(self.host(f"{name}-router"), self._add(name))
        host, number = self._add(name), len(self.hosts)
        host.address, host.address6 = f"10.77.0.{number}" if ipv4 else "", f"fd77::{number}"
        self._switch.ip(
            f"link add port{number} type veth peer name eth0 netns {host.pid}",
            f"link set port{number} master bridge0 up",
        )
        host.ip(
            *([f"address add {host.address}/24 dev eth0"] if ipv4 else []),
            f"address add {host.address6}/64 dev eth0 nodad",
            "link set eth0 up",
        )
        with self.hosts_file.open("a") as file:
            file.writelines(f"{address} {name}\n" for address in (host.address, host.address6) if address)
        return host

    def _behind(self, router, host):
        host.address = "192.168.77.2"
        router.ip(
            f"link add eth1 type veth peer name eth0 netns {host.pid}",
            "address add 192.168.77.1/24 dev eth1",
            "link set eth1 up",
        )
        router.run("sh", "-c", "echo 1 >/proc/sys/net/ipv4/ip_forward")
        router.run("nft", "-f", "-", input=MASQUERADE)
        host.ip(
            f"address add {host.address}/24 dev eth0",
            "link set eth0 up",
            "route add default via 192.168.77.1",
        )
        return host

    def _add(self, name):
        host = self.hosts[name] = Host(self, name)
        return host

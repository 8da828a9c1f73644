"""Who is at the other end of a TCP connection within this host, by the kernel's table of sockets."""

from __future__ import annotations

import os
import re
import struct
from contextlib import suppress
from ipaddress import ip_address
from typing import Any, NamedTuple

_TABLES = ("/proc/net/tcp", "/proc/net/tcp6")
_ESTABLISHED = "01"  # a socket that has been closed is listed as root's


class Peer(NamedTuple):
    uid: int
    inode: int  # of its socket


def find_peer(own_address: Any, peer_address: Any) -> Peer | None:
    """The addresses are as `getsockname` gives them. None is a peer on another host, or one that has left."""
    theirs, ours = _spellings(*peer_address[:2]), _spellings(*own_address[:2])
    port = f":{peer_address[1]:04X} "
    for table in _TABLES:
        with suppress(FileNotFoundError), open(table) as lines:
            for line in (line for line in lines if port in line):
                _, local, remote, state, _, _, _, uid, _, inode = line.split()[:10]
                if local in theirs and remote in ours and state == _ESTABLISHED:
                    return Peer(int(uid), int(inode))
    return None


def umask_of_peer(peer: Peer) -> int | None:
    """None if its process cannot be seen. The newest are searched first, as a command is usually new."""
    wanted = f"socket:[{peer.inode}]"
    for pid in sorted(map(int, filter(str.isdecimal, os.listdir("/proc"))), reverse=True):
        with suppress(OSError):
            if os.stat(f"/proc/{pid}").st_uid == peer.uid and _has_open(pid, wanted):
                with open(f"/proc/{pid}/status", "rb") as status:
                    found = re.search(rb"^Umask:\s*([0-7]+)$", status.read(), re.MULTILINE)
                return int(found[1], 8) if found else None
    return None


def _has_open(pid: int, target: str) -> bool:
    for number in os.listdir(f"/proc/{pid}/fd"):
        with suppress(FileNotFoundError):
            if os.readlink(f"/proc/{pid}/fd/{number}") == target:
                return True
    return False


def _spellings(host: str, port: int) -> set[str]:
    """The kernel prints an address as native 32-bit words. An IPv6 socket may have an IPv4 address."""
    address = ip_address(host.partition("%")[0])
    packed = (getattr(address, "ipv4_mapped", None) or address).packed
    forms = [packed, bytes(10) + b"\xff\xff" + packed] if len(packed) == 4 else [packed]
    words = ("".join(f"{word:08X}" for (word,) in struct.iter_unpack("=I", form)) for form in forms)
    return {f"{text}:{port:04X}" for text in words}

"""The test at start that decides which kinds of container a machine advertises.

The image is a folder of empty mount points, into which the host's own programs are bound.
"""

from __future__ import annotations

import os
import pwd
import shutil
import subprocess
import tempfile
from typing import NamedTuple

from kuntur.classad import AdText, quote
from kuntur.config import Config
from kuntur.starter.containers import ISOLATION, mount, own_variables

_HOST_FOLDERS = ("/usr", "/bin", "/lib", "/lib64")
_PROOF = 37  # an exit code that only the command inside can give
_TIMEOUT_SECONDS = 20


class Verdict(NamedTuple):
    command: list[str]  # the program and the flags with which it works here; empty if it does not
    attributes: AdText
    complaint: str


def try_containers(config: Config, extra_flags: list[str]) -> tuple[Verdict, Verdict]:
    """For the daemon's own account, and for the others whose jobs it runs, who may need other flags."""
    name = config.get("SINGULARITY")
    program = shutil.which(name) if name else None
    if program is None:
        is_wanted = name and config.is_set("SINGULARITY")
        absent = Verdict([], {}, f"SINGULARITY = {name} is not a program" if is_wanted else "")
        return absent, absent
    own = _try_as(None, program, extra_flags)
    if os.getuid() != 0 or config.personal:
        return own, own
    try:
        return own, _try_as(pwd.getpwnam("nobody"), program, extra_flags)
    except KeyError:
        return own, Verdict([], {}, "containers cannot be tested, since there is no user nobody")


def _try_as(user: pwd.struct_passwd | None, program: str, extra_flags: list[str]) -> Verdict:
    try:
        with tempfile.TemporaryDirectory(prefix="kuntur-container-", ignore_cleanup_errors=True) as folder:
            return _Trial(os.path.abspath(program), folder, user, extra_flags).verdict()
    except OSError as error:
        return Verdict([], {}, f"containers cannot be tested: {error}")


class _Trial:
    def __init__(
        self, program: str, folder: str, user: pwd.struct_passwd | None, extra_flags: list[str]
    ) -> None:
        self._program = program
        self._folder = folder
        self._user = user
        self._flags = [*ISOLATION, *extra_flags]
        self._complaint = ""
        for name in ("/tmp", "/var/tmp", "/proc", "/sys", "/dev", "/etc", *_HOST_FOLDERS):
            os.makedirs(f"{folder}/image{name}")
        for name in filter(os.path.isdir, _HOST_FOLDERS):
            self._flags += mount(os.path.realpath(name), name, "ro")
        if user:
            os.chown(folder, user.pw_uid, user.pw_gid)

    def verdict(self) -> Verdict:
        flags = next((flags for flags in (["--userns"], []) if self._runs("image", flags)), None)
        if flags is None:
            return Verdict([], {}, f"{self._program} cannot run a container: {self._complaint}")
        abilities = ["HasContainer", "HasSingularity", "HasSandboxImage"]
        complaint = ""
        if (packed := self._flags_for_sif(flags)) is None:
            complaint = f"{self._program} runs folders but not .sif images: {self._complaint}"
        else:
            # A registry's image is built into a .sif file, and run from that.
            flags, abilities = packed, [*abilities, "HasSIF", "HasDockerURL"]
        version = {"SingularityVersion": quote(self._call("--version")[1])}
        return Verdict([self._program, *flags], dict.fromkeys(abilities, "true") | version, complaint)

    def _flags_for_sif(self, flags: list[str]) -> list[str] | None:
        status, self._complaint = self._call("build", "image.sif", "image")
        # Without access to /dev/fuse, the image has to be unpacked.
        choices = (flags, [*flags, "--unsquash"]) if status == 0 else ()
        return next((choice for choice in choices if self._runs("image.sif", choice)), None)

    def _runs(self, image: str, flags: list[str]) -> bool:
        home = ("--home", f"{self._folder}:/job")
        status, self._complaint = self._call(
            "exec", *flags, *self._flags, *home, image, "/bin/sh", "-c", f"exit {_PROOF}"
        )
        return status == _PROOF

    def _call(self, *words: str) -> tuple[int, str]:
        """The exit status, and the last line of output."""
        try:
            done = subprocess.run(
                [self._program, "--silent", *words],
                cwd=self._folder,
                env=own_variables(self._program, self._folder),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=_TIMEOUT_SECONDS,
                user=self._user.pw_uid if self._user else None,
                group=self._user.pw_gid if self._user else None,
                extra_groups=[] if self._user else None,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return -1, str(error)
        return done.returncode, done.stdout.decode(errors="replace").strip().rpartition("\n")[2]

"""The process from which starters are forked. It also buries them, and whatever a killed one leaves.

Its daemon sends packets of text: `fork NUMBER`, with the starter's end of a pipe, and `kill NUMBER`. The
template sends `containment NAME DETAIL`, `ready`, `forked NUMBER PID`,
`gone NUMBER` and `complaint TEXT`.
"""

from __future__ import annotations

import gc
import os
import resource
import select
import signal
import socket
import sys
import time

from setproctitle import setproctitle

from kuntur.starter import delegation, leftovers
from kuntur.starter.cgroup import Cgroup
from kuntur.starter.containment import Containment, Sampling
from kuntur.starter.launch import IGNORED_BY_PYTHON
from kuntur.starter.processes import become_subreaper, kill_orphans
from kuntur.starter.rehearsal import rehearse
from kuntur.starter.serve import serve_claim
from kuntur.starter.watch import signal_pipe

_FAREWELL_SECONDS = 5.0


class Template:
    def __init__(self, control: socket.socket, execute: str) -> None:
        self._control = control
        self._execute = execute
        self._starters: dict[int, str] = {}  # the number of each pid
        self._containment: Containment = Sampling()
        self._signals = signal_pipe()

    def run(self, use_cgroups: bool) -> None:
        cgroup = self._choose_containment(use_cgroups)
        become_subreaper()
        self._complain(leftovers.sweep_processes(self._execute))
        self._complain(leftovers.sweep_folders(self._execute))
        self._complain(leftovers.list_foreign_folders(self._execute))
        self._complain(leftovers.mark_descendants(self._execute))
        gc.freeze()  # so that a collection in a starter copies none of the shared pages
        self._tell("ready")
        while self._serve():
            pass
        deadline = time.monotonic() + _FAREWELL_SECONDS
        while self._starters and (left := deadline - time.monotonic()) > 0:
            if select.select([self._signals[0]], [], [], left)[0]:
                self._bury()
        if cgroup:
            delegation.release(cgroup)
        kill_orphans(())
        self._complain(leftovers.sweep_folders(self._execute))

    def _choose_containment(self, use_cgroups: bool) -> str:
        """Return the cgroup that holds those of the jobs, if there is one."""
        try:
            if not use_cgroups:
                raise delegation.Unavailable("USE_CGROUPS is false")
            cgroup = delegation.obtain(self._execute)
        except delegation.Unavailable as reason:
            self._tell(f"containment sampling {str(reason)[:1000]}")
            return ""
        self._containment = Cgroup(cgroup)
        self._tell(f"containment cgroup {cgroup}")
        return cgroup

    def _serve(self) -> bool:
        ready = select.select([self._control.fileno(), self._signals[0]], [], [])[0]
        if self._signals[0] in ready:
            self._bury()
        if self._control.fileno() not in ready:
            return True
        try:
            packet, descriptors, _, _ = socket.recv_fds(self._control, 64, 1)
        except OSError:
            return False
        order, _, number = packet.decode().partition(" ")
        if descriptors:
            self._fork(number, descriptors[0])
            os.close(descriptors[0])
        elif order == "fork":
            self._tell(f"gone {number}")  # the pipe was lost on the way
        for pid in self._starters if order == "kill" else ():
            if self._starters[pid] == number:
                os.kill(pid, signal.SIGKILL)
        return bool(packet)

    def _fork(self, number: str, descriptor: int) -> None:
        try:
            pid = os.fork()
        except OSError as error:
            self._complain([f"cannot fork a starter: {error.strerror}"])
            self._tell(f"gone {number}")
            return
        if pid == 0:
            self._become_starter(descriptor)
        self._starters[pid] = number
        self._tell(f"forked {number} {pid}")

    def _become_starter(self, descriptor: int) -> None:
        status = 1
        try:
            self._control.close()
            for end in self._signals:
                os.close(end)
            os.set_inheritable(descriptor, False)
            setproctitle("condor_starter")
            status = serve_claim(descriptor, self._execute, self._containment)
        except BaseException:
            sys.excepthook(*sys.exc_info())
        finally:
            os._exit(status)

    def _bury(self) -> None:
        os.read(self._signals[0], 4096)
        ended = {}
        try:
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                if child[0] in self._starters:
                    ended[child[0]] = (self._starters.pop(child[0]), child[1])
        except ChildProcessError:
            pass
        for pid in ended:
            self._complain(self._containment.remove(pid))
        if any(status for _, status in ended.values()) and (left := kill_orphans(self._starters)):
            self._complain([f"{left} processes of a dead starter's job would not end"])
        for pid, (number, status) in ended.items():
            if status:
                self._complain([f"starter {pid} ended with status {os.waitstatus_to_exitcode(status)}"])
                self._complain(leftovers.sweep_folders(self._execute, pid))
            self._tell(f"gone {number}")

    def _complain(self, complaints: list[str]) -> None:
        for complaint in complaints:
            self._tell(f"complaint {complaint[:1000]}")

    def _tell(self, text: str) -> None:
        try:
            self._control.send(text.encode(errors="backslashreplace"))
        except OSError:
            pass  # the daemon has gone, which the next read finds


def _restore_signals() -> None:
    """What the daemons' own parent blocked or ignored would otherwise reach every job."""
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for number in signal.valid_signals() - set(IGNORED_BY_PYTHON):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)


def _set_job_limits() -> None:
    """As HTCondor's starter sets them. Every job inherits these, unless it has a stack_size or coresize."""
    for limit in (resource.RLIMIT_CPU, resource.RLIMIT_FSIZE, resource.RLIMIT_DATA, resource.RLIMIT_STACK):
        hard = resource.getrlimit(limit)[1]
        resource.setrlimit(limit, (hard, hard))
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))


def main() -> None:
    control, execute = socket.socket(fileno=int(sys.argv[1])), sys.argv[2]
    control.set_inheritable(False)
    os.environ["SPT_NOENV"] = "1"  # leave /proc/PID/environ intact
    setproctitle("condor_starter_template")
    del os.environ["SPT_NOENV"]
    os.chdir("/")
    # A signal to a forked child must not be taken for one to its parent.
    os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))
    _restore_signals()
    _set_job_limits()
    rehearse(execute)
    Template(control, execute).run(use_cgroups="cgroups" in sys.argv[3:])

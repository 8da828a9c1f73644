"""Kuntur's commands, forked from a process that has imported them. Imports are most of what a command costs.

`start` and `run` stand for subprocess.Popen and subprocess.run, and leave any other program to those. So they
do with every program unless `enabled` is set, as the suite's conftest sets it and no benchmark does.
"""

import gc
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import cache
from importlib import import_module

enabled = False

# The interpreter reads these as it starts, so each choice of them needs a server of its own.
READ_AT_START = ("PYTHON", "LD_", "LC_", "LANG", "FAKETIME")
DAEMONS = ("schedd", "startd", "collector", "negotiator")
# These get a server of their own, since what they import makes it slower to fork.
LARGE = ("condor_master", "kuntur")
MAX_REQUEST_BYTES = 1 << 17
_lock = threading.Lock()


class Process:
    def __init__(self, args, pid, report):
        self.args, self.pid, self.returncode, self._report = args, pid, None, report

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def wait(self, timeout=None):
        if self.returncode is None:
            if not _readable([self._report], timeout):
                raise subprocess.TimeoutExpired(self.args, timeout)
            with self._report:
                self.returncode = int(self._report.recv(16))
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def start(command, *, env, cwd):
    return _fork(command, env, cwd, [0, 1, 2]) or subprocess.Popen(command, env=env, cwd=cwd)


def run(command, *, env, cwd=None, input=None, text=False, timeout=300):
    """It captures the output. Without `input`, stdin is /dev/null."""
    if not _script(command, env) or len(input or "") > select.PIPE_BUF:
        source = {"stdin": subprocess.DEVNULL} if input is None else {"input": input}
        options = {"env": env, "cwd": cwd, "text": text, "timeout": timeout}
        return subprocess.run(command, capture_output=True, **options, **source)
    (stdout, its_stdout), (stderr, its_stderr) = os.pipe(), os.pipe()
    streams = [_source(input.encode() if text and input is not None else input), its_stdout, its_stderr]
    process = _fork(command, env, cwd, streams)
    for stream in streams:
        os.close(stream)
    printed, deadline = {stdout: [], stderr: []}, time.monotonic() + timeout
    try:
        unfinished = set(printed)
        while unfinished and (left := deadline - time.monotonic()) > 0:
            for stream in _readable(unfinished, left):
                printed[stream].append(os.read(stream, 1 << 16))
                if not printed[stream][-1]:
                    unfinished.remove(stream)
        process.wait(max(0, deadline - time.monotonic()))
    finally:
        process.kill()
        process.wait()
        for stream in printed:
            os.close(stream)
    outputs = [b"".join(parts).decode() if text else b"".join(parts) for parts in printed.values()]
    return subprocess.CompletedProcess(command, process.returncode, *outputs)


def _source(data):
    if data is None:
        return os.open(os.devnull, os.O_RDONLY)
    reading, writing = os.pipe()
    with open(writing, "wb") as file:
        file.write(data)
    return reading


def _readable(streams, timeout):
    poller = select.poll()
    for stream in streams:
        poller.register(stream, select.POLLIN)
    return [stream for stream, _ in poller.poll(None if timeout is None else 1000 * timeout)]


@cache
def _entry_points():
    from importlib.metadata import distribution

    return {
        one.name: one.value for one in distribution("kuntur").entry_points.select(group="console_scripts")
    }


def _script(command, env):
    """The path of the command, if it is one of this environment's and may be forked."""
    if not enabled or os.path.basename(command[0]) not in _entry_points():
        return None
    path = shutil.which(command[0], path=env.get("PATH"))
    return path if path and os.path.dirname(path) == os.path.dirname(sys.executable) else None


def _fork(command, env, cwd, streams):
    if not (script := _script(command, env)):
        return None
    name = os.path.basename(script)
    argv = [script, *map(os.fspath, command[1:])]
    request = json.dumps([_entry_points()[name], argv, env, os.path.abspath(cwd or ".")], default=os.fspath)
    assert len(request) < MAX_REQUEST_BYTES
    fixed = frozenset(pair for pair in env.items() if pair[0].startswith(READ_AT_START))
    report, its_report = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with _lock, its_report:
        _, server = _server(name in LARGE, fixed, _inherited())
        socket.send_fds(server, [request.encode()], [its_report.fileno(), *streams])
    return Process(command, int(report.recv(16)), report)


def _inherited():
    with open("/proc/self/status") as status, open("/proc/self/limits") as limits:
        return *(line for line in status if line.startswith(("Umask", "Uid", "Cpus_allowed:"))), limits.read()


@cache
def _server(is_large, fixed, inherited):
    """It ends with this process, when its socket closes."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        command = [sys.executable, "-P", __file__, "large" if is_large else "small"]
        env = dict(fixed) | {"SSL_CERT_FILE": os.devnull, "SPT_NOENV": "1"}
        return subprocess.Popen(command, env=env, cwd="/", stdin=theirs, stdout=subprocess.DEVNULL), ours


def _prepare_for_daemons():
    for module in ("kuntur.master.shell", *(f"kuntur.{daemon}.__main__" for daemon in DAEMONS)):
        import_module(module)
    import_module("setproctitle").getproctitle()  # it finds argv by the environment that came with it
    # A schedd has a child make its key, only to save the memory of what is imported here already.
    keys = import_module("kuntur.wire.trust.certificates")
    keeper = import_module("kuntur.wire.trust.keeper")
    keeper._fingerprint_of_schedd = lambda folder: keys.key_fingerprint(keys.schedd_key(folder))


def _serve():
    """Each child tells which modules it had to import, so that the next need not."""
    requests, reports = socket.socket(fileno=os.dup(0)), {}
    woken, waking = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(waking)
    imports, tell_imports = socket.socketpair(type=socket.SOCK_DGRAM)
    while True:
        ready = _readable([requests, woken, imports], None)
        if imports.fileno() in ready:
            for module in imports.recv(MAX_REQUEST_BYTES).decode().split():
                import_module(module)
        if woken in ready:
            os.read(woken, 4096)
            while reports and (ended := os.waitpid(-1, os.WNOHANG))[0]:
                with suppress(OSError), reports.pop(ended[0]) as report:
                    report.send(b"%d" % os.waitstatus_to_exitcode(ended[1]))
        if requests.fileno() in ready:
            request, descriptors, _, _ = socket.recv_fds(requests, MAX_REQUEST_BYTES, 4)
            if not request:
                os._exit(0)
            entry_point, *setting = json.loads(request)
            module, _, function = entry_point.partition(":")
            main = getattr(import_module(module), function)
            gc.freeze()  # so that a collection in a child copies none of the shared pages
            if not (pid := os.fork()):
                _become(main, descriptors[1:], tell_imports, *setting)
            reports[pid] = socket.socket(fileno=descriptors[0])
            reports[pid].send(b"%d" % pid)
            for stream in descriptors[1:]:
                os.close(stream)


def _reopened(stream):
    buffering = 1 if stream is sys.stderr else -1
    return open(stream.fileno(), stream.mode, buffering, stream.encoding, stream.errors, "\n", closefd=False)


def _become(main, streams, tell_imports, argv, env, cwd):
    status, known = 1, len(sys.modules)
    try:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        os.closerange(3, tell_imports.fileno())
        os.closerange(tell_imports.fileno() + 1, 1024)
        # The server's streams remember what they were, such as whether they can seek.
        sys.stdin, sys.stdout, sys.stderr = map(_reopened, (sys.stdin, sys.stdout, sys.stderr))
        os.chdir(cwd)
        os.environ.clear()
        os.environ.update(env)
        time.tzset()
        sys.argv = argv
        try:
            status = main()
        except SystemExit as leaving:
            status = leaving.code
        sys.stdout.flush()
        if imported := [name for name in list(sys.modules)[known:] if name.startswith("kuntur.")]:
            with suppress(OSError):
                tell_imports.send(" ".join(imported).encode(), socket.MSG_DONTWAIT)
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(status)


if __name__ == "__main__":
    if sys.argv[1] == "large":
        _prepare_for_daemons()
    _serve()

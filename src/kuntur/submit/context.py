"""Everything besides a description's own lines that goes into its jobs."""

from __future__ import annotations

import os
import pwd

from kuntur.submit.settings import Findings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from kuntur.config import Config
    from kuntur.submit.disk import Disk
    from kuntur.submit.outputs import OutputFiles
    from kuntur.submit.settings import Setting

_KNOBS = """ARCH OPSYS FILESYSTEM_DOMAIN APPEND_RANK APPEND_REQUIREMENTS APPEND_REQ_VANILLA
    DEFAULT_JOB_MAX_RETRIES DEFAULT_RANK DEFAULT_UNIVERSE JOB_DEFAULT_LEASE_DURATION JOB_DEFAULT_REQUESTCPUS
    JOB_DEFAULT_REQUESTDISK JOB_DEFAULT_REQUESTMEMORY SUBMIT_DEFAULT_SHOULD_TRANSFER_FILES
    SUBMIT_REQUEST_MISSING_UNITS CONTAINER_SHARED_FS"""
_SWITCHES = ("SUBMIT_ALLOW_GETENV", "SUBMIT_SKIP_FILECHECK")


class Options:
    """What condor_submit's flags ask for."""

    def __init__(
        self,
        *,
        variables: Sequence[str] = (),
        before: Sequence[Setting] = (),
        after: Sequence[Setting] = (),
        queue: str | None = None,
        dry_run: bool = False,
        spool: bool = False,
        factory: bool = False,
        allow_crlf: bool = False,
        check_files: bool = True,
        run_commands: bool = True,
        toggle_unused: bool = False,
        single_cluster: bool = False,
        max_jobs: int = 0,
        node: str = "",
        outputs: OutputFiles | None = None,
    ) -> None:
        self.variables = variables  # NAME=VALUE, read ahead of the description
        # A DAG's macros, which need not be used: set ahead of the description, and at each queue statement.
        self.before, self.after = before, after
        self.queue = queue
        self.dry_run = dry_run
        self.spool = spool
        self.factory = factory
        self.allow_crlf = allow_crlf
        self.check_files = check_files
        self.run_commands = run_commands
        self.toggle_unused = toggle_unused
        self.single_cluster = single_cluster
        self.max_jobs = max_jobs
        self.node, self.outputs = node, outputs  # of a DAG: this node, and what the others write


class Context:
    """Inside the schedd there is no `disk`: a user's files are neither checked nor measured there."""

    __slots__ = ("cwd", "disk", "environ", "findings", "knobs", "login", "options", "programs")

    def __init__(
        self,
        cwd: str,
        login: str,
        environ: Mapping[str, str],
        knobs: dict[str, str],
        options: Options,
        disk: Disk | None,
    ) -> None:
        self.cwd = cwd
        self.login = login
        self.environ = environ
        self.knobs = knobs
        self.options = options
        self.disk = disk
        self.findings = Findings()
        self.programs: set[str] = set()  # set-up and clean-up programs that were found at submission

    def has_program(self, path: str) -> bool:
        if self.disk and not self.disk.is_folder(path) and self.disk.size_kib(path) is not None:
            self.programs.add(path)
        return path in self.programs


def read_knobs(config: Config) -> dict[str, str]:
    """The knobs that shape a job and are set. A switch is there if it is on."""
    knobs = {name: value for name in _KNOBS.split() if (value := config.get(name))}
    return knobs | {name: "true" for name in _SWITCHES if config.get_bool(name)}


def login_name() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return str(os.geteuid())

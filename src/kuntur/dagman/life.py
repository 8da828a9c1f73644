"""One life of condor_dagman: from its arguments to a run, and how it leaves when it cannot go on."""

from __future__ import annotations

import gc
import os
import signal
import sys
import time

from kuntur.classad import quote
from kuntur.client.connection import Interrupted, Unreachable
from kuntur.client.schedd import Schedd
from kuntur.dagman import beginning, notes, rescue
from kuntur.dagman.core import DagCore
from kuntur.dagman.debug_log import DebugLog
from kuntur.dagman.files import Files
from kuntur.dagman.lock import Lock
from kuntur.dagman.own_job import NO_JOB, OwnJob
from kuntur.dagman.reader import read_dag
from kuntur.dagman.settings import configure, read_policy
from kuntur.dagman.shell import Shell
from kuntur.dagman.submitter import Submitter
from kuntur.dagman.waking import Waker
from kuntur.errors import KunturError
from kuntur.jobs.privacy import CANNOT_GO_ON

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.config import Config
    from kuntur.dagman.options import Options

OUTAGE_PAUSE_SECONDS = 1.0
HOLD_WAIT_SECONDS = 60.0


def run(options: Options, config: Config) -> int:
    """The exit status. Any signal but a removal's ends the process at once, and the nodes' jobs go on."""
    return _Life(options, config).run()


class _Life:
    def __init__(self, options: Options, config: Config) -> None:
        self._waker = Waker()
        self._options, self._config, self._files = options, config, Files(options)
        self._schedd = Schedd(config)
        self._own = self._find_own_job()
        self._log = DebugLog(config.get("DAGMAN_LOG") or self._files.debug_log, self._own.id)
        self._lock: Lock | None = None
        self._shell: Shell | None = None

    def run(self) -> int:
        self._log.begin()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._on_signal)
        try:
            status = self._run_dag()
        except Exception as error:
            status = self._give_up(error)
        self._log.end(status)
        return status

    def _find_own_job(self) -> OwnJob:
        while True:
            try:
                return OwnJob(self._schedd, self._options)
            except (Unreachable, Interrupted):
                if os.environ.get("CONDOR_ID", NO_JOB) == NO_JOB or self._waker.is_removed:
                    raise
                time.sleep(OUTAGE_PAUSE_SECONDS)

    def _run_dag(self) -> int:
        options, files, own, log = self._options, self._files, self._own, self._log
        gc.disable()  # until the graph is built, and put where no collection need look
        lock = self._lock = Lock(files.lock)
        log.say(f"Parsing {' '.join(options.files)} ...")
        dag = read_dag(options.files, use_dag_dir=options.use_dag_dir)
        config = configure(self._config, dag, options)
        log.verbosity = config.get_int("DAGMAN_VERBOSITY") if options.verbosity is None else options.verbosity
        earlier = beginning.earlier_start(files, lock, own.identity, options)
        is_left_over = lock.holder != own.identity and not options.recovers
        if (
            earlier
            and is_left_over
            and earlier.job != own.identity
            and notes.ends_in_success(files.nodes_log)
        ):
            log.say(f"The last run, of job {lock.holder}, had succeeded")
            rescue.retire_all(files.rescue_stem, dag)
            earlier = None
        if earlier and is_left_over and beginning.close_if_removed(earlier, files, lock.holder, self._schedd):
            log.say(f"The last run, of job {lock.holder}, was removed while it was not running")
            earlier = None
        start = earlier or beginning.new_start(files, options, config)
        if start.rescue_in:
            log.say(f"Using rescue DAG {start.rescue_in}")
            rescue.apply(rescue.current_name(start.rescue_in, files.nodes_log), dag)
            options.force = False  # so that its sub-DAGs resume too
        log.say(
            *(f"WARNING: {warning}" for warning in dag.warnings),
            f"Default node log file is: <{os.path.abspath(files.nodes_log)}>",
            f"Dag contains {len(dag.nodes)} total jobs",
        )
        core = DagCore(dag, read_policy(config, options), start.run, own.id)
        submitter = Submitter(self._schedd, config, options, own, files.nodes_log, log.say)
        shell = self._shell = Shell(core, start, config, files, own, submitter, log, self._waker)
        beginning.enter(start, files, lock, own.identity)
        gc.freeze()
        gc.enable()
        if earlier:
            shell.recover()
        status = shell.run()
        lock.release(is_finished=not shell.keeps_lock)
        return status

    def _on_signal(self, number: int, _: object) -> None:
        """Dying of the signal keeps the job in the queue, where an exit status might pass for the DAG's."""
        if self._shell:
            self._shell.scripts.kill_all()
        self._log.say(f"Got {signal.Signals(number).name}. The DAG carries on when DAGMan next starts.")
        signal.signal(number, signal.SIG_DFL)
        os.kill(os.getpid(), number)

    def _give_up(self, error: Exception) -> int:
        """A run that has begun may have jobs in the queue, so it is held, and nothing of it is lost."""
        if isinstance(error, KunturError | OSError):
            problem = str(error)
        else:
            import traceback

            problem = f"a fault in Kuntur itself: {error!r}"
            self._log.say("".join(traceback.format_exception(error)))
        self._log.say(f"ERROR: {problem}")
        print(f"ERROR: {problem}", file=sys.stderr, flush=True)
        if self._shell:
            self._shell.scripts.kill_all()
        has_begun = self._lock is not None and self._lock.holder == self._own.identity
        if has_begun and self._own.hold(CANNOT_GO_ON + problem):
            time.sleep(HOLD_WAIT_SECONDS)  # for the hold's signal
        if self._lock:
            self._lock.release(is_finished=False)
        try:
            self._own.publish({"DAG_Error": quote(problem), "DAG_Status": "1"})
        except KunturError:
            pass  # both logs have it
        return 1

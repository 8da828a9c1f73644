"""condor_submit_dag"""

from __future__ import annotations

import gc
import os
import sys

from kuntur.classad import quote
from kuntur.cli import dag_flags
from kuntur.cli.command import Arguments, command, warn
from kuntur.cli.submission import submit
from kuntur.cli.version import take_common
from kuntur.client.schedd import Schedd
from kuntur.config import load_config
from kuntur.dagman import manager_job, rescue
from kuntur.dagman.check import warn_of_missing_files, warn_of_shared_outputs
from kuntur.dagman.files import Files, remove_file, replace_file
from kuntur.dagman.lock import Lock
from kuntur.dagman.options import Options
from kuntur.dagman.reader import read_dag
from kuntur.dagman.settings import configure
from kuntur.errors import KunturError
from kuntur.submit.description import Description

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.config import Config

USAGE = f"""
Usage: condor_submit_dag [FLAGS] FILE...

Check a DAG, and submit a DAGMan job that runs it. After a failure, it resumes from the rescue file.

  -no_submit          Only write FILE.condor.sub
  -force              Start afresh: replace an earlier run's files, and retire its rescue files
  -update_submit      Replace FILE.condor.sub, and keep the rest
  -append LINE        A submit command for DAGMan's job
  -insert_sub_file F  A file of such commands
  -do_recurse         Write the sub-DAGs' .condor.sub files now
{dag_flags.USAGE}
"""
RULE = "-" * 71


class Workflow:
    """A DAG that is known to be able to run. Nothing is written until `lay_out`."""

    def __init__(self, options: Options) -> None:
        self.options, self.files = options, Files(options)
        self.dag = read_dag(options.files, use_dag_dir=options.use_dag_dir)
        self._config = configure(load_config("DAGMAN"), self.dag, options)
        is_afresh = options.force and not (options.rescue_number or options.rescue_file)
        self.rescue_file = "" if is_afresh else rescue.to_read(self.files.rescue_stem, options, self._config)
        if self.rescue_file:
            rescue.apply(self.rescue_file, self.dag)
        warn_of_missing_files(self.dag)
        warn_of_shared_outputs(self.dag, self._config)
        self._text = manager_job.description(self.dag, options, self._config)
        if not os.path.isdir(options.out_folder or "."):
            raise KunturError(
                f"-outfile_dir names {options.out_folder}, which is no folder", remedy="Make it."
            )

    def description(self, config: Config) -> Description:
        return Description.from_text(self._text, config, name=self.files.submit)

    def refuse_if_queued(self, schedd: Schedd) -> None:
        """A DAGMan that is idle or held has no lock, and a second run would take its nodes log."""
        same = f"JobUniverse == 7 && UserLog =?= {quote(os.path.abspath(self.files.own_log))}"
        for job in schedd.jobs(
            constraint=f"{same} && JobStatus != 3 && JobStatus != 4", projection=["ClusterId"]
        ):
            cluster = job.get_int("ClusterId")
            raise KunturError(
                f"this DAG is in the queue already, as job {cluster}",
                file=self.options.files[0],
                remedy=f"To see how it fares: kuntur why {cluster}. To end it: condor_rm {cluster}",
            )

    def refuse_to_overwrite(self) -> None:
        files = self.files
        if self.options.force or self.options.recovers or self.rescue_file or os.path.exists(files.lock):
            return
        for path in (files.submit, files.stdout, files.stderr, files.own_log):
            if os.path.exists(path):
                remedy = (
                    "To run the DAG again from the start, use -force. To keep the old logs, -update_submit."
                )
                raise KunturError(f'"{path}" already exists.', remedy=remedy)

    def lay_out(self) -> None:
        files, options = self.files, self.options
        lock = Lock(files.lock)
        try:
            if options.force:
                for path in (files.stdout, files.stderr, files.own_log):
                    remove_file(path)
                if not options.rescue_file:
                    rescue.retire(files.rescue_stem, after=options.rescue_number)
            remove_file(files.halt)
            replace_file(files.submit, [self._text])
        finally:
            lock.release(is_finished=options.force)


def options_for_run(file: str, appends: list[str], arguments: Arguments) -> Options:
    """Of what follows a DAG file in `kuntur run`."""
    options = Options([file])
    options.appends = appends
    while dag_flags.advance(arguments):
        if "=" in arguments.word and not arguments.is_flag and not os.path.exists(arguments.word):
            appends.append(arguments.word)
        elif not dag_flags.take(arguments, options):
            raise arguments.unknown(dag_flags.UNSUPPORTED)
    return options


@command(USAGE)
def main(arguments: Arguments) -> int:
    options, submits, updates, recurses = Options(), True, False, False
    while dag_flags.advance(arguments):
        if arguments.flag("no_submit", 4):
            submits = False
        elif arguments.flag("update_submit", 2):
            updates = True
        elif arguments.flag("do_recurse", 3) or arguments.flag("no_recurse", 4):
            recurses = arguments.flag("do_recurse", 3)
        elif arguments.flag("append"):
            options.appends.append(arguments.value("a submit command"))
        elif arguments.flag("insert_sub_file", 3):
            options.insert_file = arguments.value("a file")
        elif arguments.flag("verbose"):
            pass  # it always tells all it knows
        elif not (dag_flags.take(arguments, options) or take_common(arguments)):
            raise arguments.unknown(dag_flags.UNSUPPORTED)
    dag_flags.require_files(options)
    gc.disable()
    workflow, config = Workflow(options), load_config("SUBMIT")
    gc.freeze()  # taking a large graph apart would only delay the exit
    description = workflow.description(config)
    if submits:
        workflow.refuse_if_queued(Schedd(config))
    if not updates:
        workflow.refuse_to_overwrite()
    for warning in workflow.dag.warnings:
        warn(warning)
    if recurses:
        from kuntur.dagman.subdags import write_all_submit_files

        write_all_submit_files(workflow.dag, options, load_config("DAGMAN"))
    workflow.lay_out()
    _introduce(workflow)
    if submits:
        _submit(description, workflow.files)
    else:
        print("-no_submit given, not submitting DAG to HTCondor. You can do this with:")
        print(f'"condor_submit {workflow.files.submit}"')
    print(RULE)
    return 0


def _introduce(workflow: Workflow) -> None:
    files = workflow.files
    if workflow.rescue_file:
        print(f"Running rescue DAG {workflow.rescue_file.removeprefix(files.rescue_stem).lstrip('0')}")
    print(f"\n{RULE}")
    for what, path in (
        ("File for submitting this DAG to HTCondor", files.submit),
        ("Log of DAGMan debugging messages", files.debug_log),
        ("Log of HTCondor library output", files.stdout),
        ("Log of HTCondor library error messages", files.stderr),
        ("Log of the life of condor_dagman itself", files.own_log),
    ):
        print(f"{what:<51}: {path}")
    print()


def _submit(description: Description, files: Files) -> None:
    try:
        done = submit(description, description.config)
    except KunturError as error:
        error.remedy = (
            f"{error.remedy or ''} {files.submit} is written, so next time add -update_submit.".strip()
        )
        raise
    print("Submitting job(s).")
    for cluster, count in done.counts:
        print(f"{count} job(s) submitted to cluster {cluster}.")
    sys.stdout.flush()
    for warning in done.warnings:
        warn(warning)

"""condor_dagman"""

from __future__ import annotations

import os

from kuntur.cli import dag_flags
from kuntur.cli.command import Arguments, command
from kuntur.cli.version import take_common
from kuntur.config import load_config
from kuntur.dagman import life
from kuntur.dagman.options import Options

USAGE = f"""
Usage: condor_dagman [-p 0] [-f] [-l .] [FLAGS] -dag FILE [-dag FILE]...

Run a DAG. condor_submit_dag submits this as a job, so that it is started again after a crash.

{dag_flags.USAGE}
  -inserted_env NAME  As -insert_env, with the value that the variable has
"""


@command(USAGE)
def main(arguments: Arguments) -> int:
    options = Options()
    while dag_flags.advance(arguments):
        if arguments.word in ("-p", "-l") or arguments.flag("csdversion", 2):
            arguments.value("a value")  # it has no port, its log has a knob, and any version will do
        elif arguments.word in ("-f", "-v", "-verbose", "-update_submit", "-do_recurse", "-no_recurse"):
            pass  # it stays in the foreground, tells all it knows, and always writes a sub-DAG's submit file
        elif arguments.word == "-dag":
            options.files.append(arguments.value("a DAG file"))
        elif arguments.word == "-inserted_env":
            name = arguments.value("a variable's name")
            options.set_variables[name] = os.environ.get(name, "")
        elif not dag_flags.take(arguments, options) and not take_common(arguments):
            raise arguments.unknown(dag_flags.UNSUPPORTED)
    dag_flags.require_files(options)
    return life.run(options, load_config("DAGMAN"))

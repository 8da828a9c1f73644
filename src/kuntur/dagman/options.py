"""What the flags of condor_submit_dag and condor_dagman ask for."""

from __future__ import annotations

import os

LIMIT_FLAGS = {
    "idle": "-MaxIdle",
    "jobs": "-MaxJobs",
    "PRE": "-MaxPre",
    "POST": "-MaxPost",
    "HOLD": "-MaxHold",
}


class Options:
    """None leaves the choice to a knob."""

    def __init__(self, files: list[str] | None = None) -> None:
        self.files = files or []
        self.limits: dict[str, int] = {}  # by the keys of LIMIT_FLAGS
        self.priority: int | None = None
        self.verbosity: int | None = None
        self.always_run_post: bool | None = None
        self.auto_rescue: bool | None = None
        self.rescue_number = 0
        self.rescue_file = ""
        self.recovers = self.force = self.use_dag_dir = False
        self.config_file = self.lock_file = self.out_folder = self.batch_name = ""
        # These shape DAGMan's own job.
        self.program = ""
        self.imports_environment = False
        self.get_variables: list[str] = []
        self.set_variables: dict[str, str] = {}
        self.insert_file = ""
        self.appends: list[str] = []

    def for_subdag(self, file: str) -> Options:
        """As in HTCondor, the limits are each DAG's own."""
        inner = Options([file])
        inner.use_dag_dir, inner.always_run_post = self.use_dag_dir, self.always_run_post
        inner.auto_rescue, inner.verbosity = self.auto_rescue, self.verbosity
        inner.program = self.program and os.path.abspath(self.program)
        inner.out_folder = self.out_folder and os.path.abspath(self.out_folder)
        inner.imports_environment = self.imports_environment
        inner.get_variables, inner.set_variables = self.get_variables, self.set_variables
        return inner

    def dagman_arguments(self) -> list[str]:
        words = [word for file in self.files for word in ("-Dag", file)]
        valued: dict[str, object] = {LIMIT_FLAGS[name]: limit for name, limit in self.limits.items()}
        valued |= {
            "-Priority": self.priority,
            "-Debug": self.verbosity,
            "-AutoRescue": None if self.auto_rescue is None else int(self.auto_rescue),
            "-DoRescueFrom": self.rescue_number or None,
            "-RescueFile": self.rescue_file,
            "-Config": self.config_file,
            "-outfile_dir": self.out_folder,
            "-dagman": self.program,
            "-include_env": ",".join(self.get_variables),
        }
        words += [
            word for flag, value in valued.items() if value not in (None, "") for word in (flag, str(value))
        ]
        # Anybody can read arguments, so the values travel in the environment alone.
        words += [word for name in self.set_variables for word in ("-inserted_env", name)]
        switches = {
            "-UseDagDir": self.use_dag_dir,
            "-AlwaysRunPost": self.always_run_post,
            "-DontAlwaysRunPost": self.always_run_post is False,
            "-DoRecovery": self.recovers,
            "-force": self.force,
            "-import_env": self.imports_environment,
        }
        return words + [flag for flag, is_on in switches.items() if is_on]

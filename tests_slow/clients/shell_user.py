import json
import os
import subprocess
from functools import cache
from pathlib import Path

from lab import PATH

ROOT = Path(__file__).parents[2]


class User:
    """Somebody at a shell on one host, in which `kuntur env` has been taken up."""

    def __init__(self, host, name, variables=None):
        self.host, self.name = host, name
        self.variables = variables or json.loads(host.out("kuntur", "env", "--json", user=name))

    def run(self, *words, check=True, **variables):
        return self.host.run(*words, user=self.name, env=self.variables | variables, check=check)

    def real(self, *words, check=True, **variables):
        """One of HTCondor's own tools."""
        return self.run(*words, check=check, PATH=f"{real_tools()}:{PATH}", **variables)

    def write(self, path, text):
        self.host.write(path, text, self.name)

    def read(self, path):
        return self.run("cat", path).stdout


@cache
def real_tools():
    line = [ROOT / "benchmarks/htcondor", "tools", "printenv", "PATH"]
    folder = subprocess.check_output(line, text=True).partition(os.pathsep)[0]
    assert Path(folder, "condor_submit").exists(), "run: benchmarks/htcondor install"
    return folder

"""Write format-N.tar.gz for today's format. Run it once, when the format goes up; the older files stay.

The keys in them belong to no pool.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "scenarios"))

from pool import Pool, until

from kuntur.daemon.spool_format import FORMAT

KNOBS = """
NETWORK_HOSTNAME = stored.example
ENABLE_PERSISTENT_CONFIG = true
SETTABLE_ATTRS_ADMINISTRATOR = COLOUR
"""
# It ends with the code that its input and its checkpoint give together.
RESUMER = """#!/bin/sh
[ -e state ] && [ "$(cat state)" = 2 ] && exit $(($(cat input) + $(cat state)))
trap 'echo 2 >state; exit 85' USR1
echo ready
while sleep 0.1; do :; done
"""


def fill(pool):
    pool.submit("executable = /bin/sh\narguments = \"-c 'exit 3'\"\nqueue")
    until(lambda: pool.out("condor_history", "-af", "ExitCode"), "the first job")
    pool.write("resumer.sh", RESUMER), pool.write("input", "40\n")
    pool.submit(
        "executable = resumer.sh\ntransfer_input_files = input\noutput = out\ncheckpoint_signal = SIGUSR1\n"
        "checkpoint_exit_code = 85\ntransfer_checkpoint_files = state\nqueue",
        "-spool",
    )
    until(lambda: pool.run("condor_tail", "2.0", check=False).stdout, "the second job")
    pool.submit('executable = /bin/true\nhold = true\n+Note = "café $(Process)"\nqueue 2')
    pool.submit("executable = /bin/true\nrequirements = false\nmax_materialize = 1\nqueue 5")
    pool.run("condor_userprio", "-setfactor", "alice@stored.example", "42")
    pool.run("condor_config_val", "-schedd", "-set", "COLOUR = teal")
    for user in ("alice", "bob"):
        pool.run("condor_token_create", "-identity", f"{user}@stored.example")
    pool.run("condor_token_revoke", "bob@stored.example")
    pool.run("kuntur", "down")


with tempfile.TemporaryDirectory(prefix="stored-") as folder, Pool(Path(folder), KNOBS) as pool:
    fill(pool)
    target = Path(__file__).resolve().with_name(f"format-{FORMAT}.tar.gz")
    subprocess.run(["kuntur", "backup", target], env=pool.env, check=True)
    target.chmod(0o644)

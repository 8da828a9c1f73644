import sys

from kuntur.daemon.base import run
from kuntur.master.shell import Master

sys.exit(run(Master))

import sys

from kuntur.daemon.base import run
from kuntur.schedd.shell import Schedd

sys.exit(run(Schedd))

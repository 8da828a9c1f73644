import sys

from kuntur.daemon.base import run
from kuntur.negotiator.shell import Negotiator

sys.exit(run(Negotiator))

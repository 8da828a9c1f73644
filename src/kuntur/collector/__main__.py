import sys

from kuntur.collector.shell import Collector
from kuntur.daemon.base import run

sys.exit(run(Collector))

import sys

from kuntur.daemon.base import run
from kuntur.startd.daemon import Startd

if __name__ == "__main__":
    sys.exit(run(Startd))

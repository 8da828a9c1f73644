import sys

from kuntur.daemon.base import run
from kuntur.federation.factory.shell import Factory

if __name__ == "__main__":
    sys.exit(run(Factory))

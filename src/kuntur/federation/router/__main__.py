import sys

from kuntur.daemon.base import run
from kuntur.federation.router.shell import JobRouter

if __name__ == "__main__":
    sys.exit(run(JobRouter))

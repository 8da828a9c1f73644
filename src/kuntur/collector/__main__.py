import sys

from kuntur.collector.shell import Collector
from kuntur.daemon.base import run


def main() -> int:
    return run(Collector)


if __name__ == "__main__":
    sys.exit(main())

import sys

from kuntur.daemon.base import run
from kuntur.startd.daemon import Startd
from kuntur.starter.scheduling import take_turns


def main() -> int:
    take_turns()
    return run(Startd)


if __name__ == "__main__":
    sys.exit(main())

import sys

from kuntur.daemon.base import run
from kuntur.schedd.shell import Schedd
from kuntur.starter.scheduling import take_turns


def main() -> int:
    take_turns()
    return run(Schedd)


if __name__ == "__main__":
    sys.exit(main())

import sys

from kuntur.daemon.base import run
from kuntur.startd.daemon import Startd


def main() -> int:
    return run(Startd)


if __name__ == "__main__":
    sys.exit(main())

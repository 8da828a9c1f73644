import sys

from kuntur.daemon.base import run
from kuntur.negotiator.shell import Negotiator


def main() -> int:
    return run(Negotiator)


if __name__ == "__main__":
    sys.exit(main())

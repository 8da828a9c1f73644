import sys

from kuntur.daemon.base import run
from kuntur.schedd.shell import Schedd


def main() -> int:
    return run(Schedd)


if __name__ == "__main__":
    sys.exit(main())

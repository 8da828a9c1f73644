import sys

from kuntur.federation.glidein.pilot import main

if __name__ == "__main__":
    sys.exit(main())

import sys

from kuntur.federation.glidein.pilot import main

sys.exit(main())

import sys

from kuntur.master.shell import main

sys.exit(main())

import os

# The template has no threads, so `threading` and `logging` have nothing to mend after a fork. Their hooks
# would still copy half a megabyte of shared pages into every starter.
register_at_fork = os.register_at_fork
os.register_at_fork = lambda **hooks: None
import logging  # noqa: E402, F401

os.register_at_fork = register_at_fork

from kuntur.starter.template import main  # noqa: E402

main()

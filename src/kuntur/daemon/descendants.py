"""For a daemon that adopts what its children leave behind: see kuntur.starter.processes."""

from kuntur.starter.processes import become_subreaper, kill_orphans

__all__ = ["become_subreaper", "kill_orphans"]

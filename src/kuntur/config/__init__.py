"""HTCondor's configuration language, and the table of Kuntur's knobs."""

from kuntur.config.detected import personal_home
from kuntur.config.loading import load_config
from kuntur.config.settings import Config

__all__ = ["Config", "load_config", "personal_home"]

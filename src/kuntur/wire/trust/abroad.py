"""Trust between pools: the tokens that one holds for another, and the guests that it admits.

Such a token is kept apart from the machine's own, in a folder named for its purpose. So it is used for
nothing else, and a user's grid job can never borrow the machine's standing in its own pool.
"""

from __future__ import annotations

import os

from kuntur.wire.trust.wallet import system_folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.config import Config

FLOCK, FORWARD = "flock", "forward"
GUEST_SUFFIX = ".flock"  # an invited schedd is ACCOUNT@HOST.flock, and its jobs run as ACCOUNT


def token_file(config: Config, purpose: str, pool: str) -> str:
    return os.path.join(system_folder(config), purpose, pool.replace("/", "_"))


def for_forwarding(config: Config) -> Config:
    return _with_tokens(config, FORWARD)


def for_flocking(config: Config, pool: str) -> Config:
    """A token that the pool's owner made by hand lies among the machine's."""
    return _with_tokens(config, FLOCK) if os.path.exists(token_file(config, FLOCK, pool)) else config


def _with_tokens(config: Config, purpose: str) -> Config:
    return config.overlay({"SEC_TOKEN_SYSTEM_DIRECTORY": os.path.join(system_folder(config), purpose)})

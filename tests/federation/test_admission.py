"""Who may flock to a collector."""

import pytest

from kuntur.config import Config
from kuntur.wire.access import Access, Caller, Grant, Level, anonymous

FLOCKING = frozenset({Level.READ, Level.ADVERTISE_SCHEDD})
LISTED = "FLOCK_FROM = 10.0.0.*\nALLOW_READ = *"


def holder(identity, host, scopes=FLOCKING):
    return Caller(*identity.split("@"), host, None, scopes, Grant(("id",), scopes))


@pytest.mark.parametrize(
    ("knobs", "caller", "operation", "expected"),
    [
        (LISTED, holder("condor@lab", "10.0.0.1"), "link/flock", True),
        (LISTED, holder("condor@lab", "10.0.1.1"), "link/flock", False),
        (LISTED, holder("guest@ap.flock", "10.0.1.1"), "link/flock", True),
        (LISTED, holder("guest@ap.flock", "10.0.0.1"), "link/schedd", False),
        (LISTED, holder("guest@ap.flock", "10.0.0.1", frozenset({Level.READ})), "link/flock", False),
        (LISTED, anonymous("10.0.0.1"), "link/flock", False),
        (f"{LISTED}\nALLOW_DAEMON = condor@here", holder("condor@lab", "10.0.0.1"), "link/flock", True),
        (f"{LISTED}\nDENY_DAEMON = condor@lab", holder("condor@lab", "10.0.0.1"), "link/flock", False),
    ],
)
def test_flock_from_or_an_invitation_admits_to_flocking_alone(knobs, caller, operation, expected):
    access = Access(Config.from_text(f"UID_DOMAIN = here\n{knobs}", "COLLECTOR"))
    assert access.admits(caller, operation) is expected

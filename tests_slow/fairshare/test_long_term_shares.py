import pytest
from negotiator.long_run import simulate
from negotiator.simulated import DAY


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("seed", [1, 2])
def test_twenty_users_stay_within_three_percent_of_their_shares_for_a_month(seed):
    outcome = simulate(seed, users=20, machines=30, seconds=30 * DAY)
    print(f"seed {seed}: worst error {outcome.worst:.1%}, utilisation {outcome.utilisation:.1%}")
    assert outcome.worst < 0.03, outcome.errors
    assert outcome.utilisation > 0.95
    assert outcome.evictions == 0

"""The startd: a machine's slots, the policy of its owner, and the claims that schedds hold on it."""

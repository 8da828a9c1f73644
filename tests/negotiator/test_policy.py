import pytest
from negotiator.simulated import policy_of

from kuntur.errors import KunturError


@pytest.mark.parametrize(
    ("knobs", "line", "words"),
    [
        ("GROUP_NAMES = a b\nGROUP_QUOTA_DYNAMIC_a = 0.7\nGROUP_QUOTA_DYNAMIC_b = 0.5", 3, "add up to 120%"),
        ("GROUP_NAMES = a a.b\nGROUP_QUOTA_a = 4\nGROUP_QUOTA_a.b = 5", 3, "their parent a has only 4"),
        ("GROUP_NAMES = a.b\nGROUP_QUOTA_a.b = 1", 1, "a.b has no parent"),
        ("GROUP_NAMES = a\nGROUP_QUOTA_a = 1\nGROUP_QUOTA_DYNAMIC_a = 0.5", 3, "has both"),
        ("GROUP_NAMES = a\nGROUP_QUOTA_a = -1", 2, "out of range"),
        ("GROUP_NAMES = a..b", 1, "cannot be a group's name"),
        ("\nPREEMPTION_REQUIREMENTS = RemoteUserPrio >", 2, "not a valid expression"),
        ("PRIORITY_HALFLIFE = 0", 1, "out of range"),
        ("DEFAULT_PRIO_FACTOR = lots", 1, "not a number"),
    ],
)
def test_an_impossible_policy_is_named_with_its_line(knobs, line, words):
    with pytest.raises(KunturError, match=words) as caught:
        policy_of(knobs)
    assert caught.value.line == line
    assert caught.value.remedy


@pytest.mark.parametrize(
    ("knobs", "words"),
    [
        ("GROUP_QUOTA_phisics = 5", "names no group"),
        ("GROUP_NAMES = a", "runs nothing"),
        ("LICENCE_LIMIT = three", "sets no concurrency limit"),
    ],
)
def test_a_setting_without_effect_is_warned_about(knobs, words):
    [warning] = policy_of(knobs).warnings
    assert words in str(warning)


def test_the_defaults_draw_no_warning():
    assert policy_of("").warnings == ()


def test_a_submitter_belongs_to_the_deepest_group_that_its_name_starts_with():
    policy = policy_of("GROUP_NAMES = Lab, Lab.a\nGROUP_ACCEPT_SURPLUS = true\nGROUP_PRIO_FACTOR_lab.a = 7")
    names = ["lab.a.alice@x", "lab.first.last@x", "laboratory.bob@x", "carol@lab.a"]
    assert [policy.group_of(name) for name in names] == ["lab.a", "lab", "", ""]
    assert [policy.factor_of(name) for name in names] == [7, 1000, 1000, 1000]

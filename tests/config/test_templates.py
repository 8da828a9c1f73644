import pytest

from kuntur.classad import ClassAd
from kuntur.config import Config
from kuntur.config.metaknobs import TEMPLATES


def decides(policy, knob, **slot):
    ad = ClassAd({name: str(value) for name, value in slot.items()})
    return Config.from_text(f"use POLICY : {policy}").get_expr(knob).evaluate(ad)


@pytest.mark.parametrize(
    "use", [f"{category} : {name}" for category in TEMPLATES for name in TEMPLATES[category]]
)
def test_every_template_loads_and_expands(use):
    arguments = "(X, 2, 3, 4, 5)" if "_IF" in use or "Cron" in use else "(1, 2, 3, 4, 5)"
    config = Config.from_text(f"X = true\nuse {use}{arguments}")
    assert not [setting.name for setting in config.settings.values() if "$(" in config.expanded(setting)]
    for knob in ("START", "SUSPEND", "PREEMPT", "MaxJobRetirementTime", "WANT_HOLD", "WANT_HOLD_REASON"):
        assert (config.get_expr(knob) is None) == (config.get(knob) is None)


@pytest.mark.parametrize(
    ("resource", "subcode", "within", "over"),
    [
        ("Memory", 102, {"MemoryUsage": 100}, {"MemoryUsage": 101}),
        ("Disk", 104, {}, {"DiskUsage": 101}),
        ("Cpus", 101, {"CpusUsage": 1.5}, {"CpusUsage": 1.9}),
    ],
)
def test_a_job_is_held_for_using_more_than_its_slot_has(resource, subcode, within, over):
    policy, slot = f"Hold_If_{resource}_Exceeded", {"JobUniverse": 5, "Memory": 100, "Disk": 100, "Cpus": 1}
    assert decides(policy, "WANT_HOLD", **slot, **within) is False
    assert decides(policy, "WANT_HOLD", **slot, **over) is True
    assert decides(policy, "WANT_HOLD_SUBCODE", **slot, **over) == subcode
    assert "usage exceeded" in decides(policy, "WANT_HOLD_REASON", **slot, **over)


def test_a_job_is_held_for_running_too_long():
    policy = "Hold_If_Runtime_Exceeds(60)"
    assert decides(policy, "WANT_HOLD", JobUniverse=5, JobStart="time() - 100") is True
    assert decides(policy, "WANT_HOLD", JobUniverse=5, JobStart="time() - 10") is False
    assert decides(policy, "PREEMPT") is False


@pytest.mark.parametrize(
    ("day", "minute", "start", "preempt"),
    [
        (2, 300, True, False),
        (2, 520, False, False),
        (2, 600, False, True),
        (2, 1100, True, False),
        (0, 600, True, False),
    ],
)
def test_a_desktop_runs_jobs_outside_office_hours(day, minute, start, preempt):
    policy = "Desktop_Hours(9, 17, 1, 5)"
    assert decides(policy, "START", ClockDay=day, ClockMin=minute) is start
    assert decides(policy, "PREEMPT", ClockDay=day, ClockMin=minute) is preempt


def test_a_desktop_yields_to_its_owner():
    quiet = {"LoadAvg": 0.1, "CondorLoadAvg": 0.0, "State": '"Unclaimed"'}
    assert decides("Desktop", "START", KeyboardIdle=1000, **quiet) is True
    assert decides("Desktop", "START", KeyboardIdle=5, **quiet) is False
    assert decides("Desktop", "SUSPEND", KeyboardIdle=5, **quiet) is True

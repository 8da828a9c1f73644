import pytest

from kuntur.config import Config, load_config
from kuntur.config.check import check_config
from kuntur.config.knobs import AREAS, TYPES, area_knobs, in_family
from kuntur.config.reference import reference

KNOBS = [knob for area in AREAS for knob in area_knobs(area)]


def findings(text):
    return check_config(Config.from_text(text))


@pytest.mark.parametrize(
    ("line", "kind", "words"),
    [
        ("COLECTOR_HOST = cm", "misspelt", "Did you mean COLLECTOR_HOST?"),
        ("SCHED.LOG = /x", "misspelt", "Did you mean SCHEDD.LOG?"),
        ("FAVOURITE_BIRD = condor", "unknown", "STARTD_ATTRS"),
        ("VM_TYPE = kvm", "unsupported", "does not support VM_TYPE"),
        ("NEGOTIATOR_CYCLE_DELAY = 1", "internal", "no effect"),
        ("COLLECTOR_PORT = high", "malformed", "not an integer"),
        ("SCHEDD.COLLECTOR_PORT = high", "malformed", "not an integer"),
        ("COUNT_HYPERTHREAD_CPUS = maybe", "malformed", "true or false"),
        ("SLOT2_START = Cpus >", "malformed", "not a valid expression"),
        ("LOG = $INT(LOCAL_DIR)", "malformed", "$INT"),
        ("LOCAL_DIR = $(LOG)", "malformed", "LOCAL_DIR -> LOG -> LOCAL_DIR"),
        ("CONDOR_HOST = cm # the manager", "warning", "comment"),
        ("CM = \u201ccm\u201d\nCONDOR_HOST = $(CM)", "warning", "curly"),
        ("warning : old layout", "warning", "old layout"),
    ],
)
def test_a_setting_that_will_not_work_is_found(line, kind, words):
    (finding,) = findings(f"\n{line}\n")
    assert finding.kind == kind
    assert str(finding).startswith("<text>:2: ") and words in str(finding)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "TOP = /srv\nLOG = $(TOP)/log",
        "KIND = GPU\nGPU_HOST = cm\nCONDOR_HOST = $($(KIND)_HOST)",
        "BIG = true\nif $(BIG)\nendif",
        "Site = 1\nSUBMIT_ATTRS = +Site",
        "SCHEDD.LOG = /x\nDETECTED_MEMORY = 100\nMINUTE = 60",
        "GROUP_NAMES = a, a.b\nGROUP_QUOTA_a.b = 3",
        "SLOT2_START = false\nSLOT2_Site = 1\nSTARTD_ATTRS = Site",
        "use FEATURE : GPUs\nuse POLICY : Desktop\nuse POLICY : Hold_If_Memory_Exceeded",
        "use ROLE : Personal\nuse SECURITY : Strong",
    ],
)
def test_a_sound_configuration_has_no_findings(text):
    assert findings(text) == []


def test_a_jobs_environment_is_no_finding_but_a_misspelt_override_is():
    environ = {"CONDOR_CONFIG": "ONLY_ENV", "_CONDOR_SCRATCH_DIR": "/x", "_condor_LOCAL_DIRR": "/y"}
    assert [finding.name for finding in check_config(load_config(environ=environ))] == ["LOCAL_DIRR"]


def test_the_table_has_each_knob_once_with_a_type_and_help():
    names = [knob[0].lower() for knob in KNOBS]
    assert sorted({name for name in names if names.count(name) > 1}) == []
    assert [knob for knob in KNOBS if knob[1] not in TYPES or not knob[3]] == []


def test_every_default_is_of_its_knobs_type():
    text = "\n".join(f"{name.replace('*', '1')} = {default}" for name, _, default, _ in KNOBS if default)
    assert findings(text) == []


def test_a_star_stands_for_at_least_one_character():
    assert in_family("slot_type_1_partitionable", "slot_type_*_partitionable")
    assert in_family("a_hook_b", "*_hook_*")
    assert not in_family("slot_type_", "slot_type_*") and not in_family("max_log", "max_*_log")


def test_the_reference_page_has_every_knob():
    page = reference()
    assert [name for name, *_ in KNOBS if f"| `{name}` |" not in page] == []

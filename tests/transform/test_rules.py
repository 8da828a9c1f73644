import pytest

from kuntur.classad import UNDEFINED, ClassAd, quote
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.submit.transform import Transform

CONFIG = Config.from_text("SITE = north\n")


def transformed(rules, **texts):
    ad = ClassAd(texts)
    assert Transform("T", rules, CONFIG).apply(ad)
    return ad


def test_a_configured_transform_sees_knobs_and_the_ad():
    config = Config.from_text('SITE = north\nJOB_TRANSFORM_T @=end\nSET A "$(SITE)/$(MY.Owner)"\n@end\n')
    ad = ClassAd({"Owner": '"ana"'})
    assert Transform.from_config("T", config).apply(ad)
    assert ad.evaluate("A") == "north/ana"


def test_an_ad_that_fails_the_requirements_is_left_alone():
    ad = ClassAd({"N": "1"})
    assert not Transform("T", "SET N 5\nREQUIREMENTS N > 1", CONFIG).apply(ad)
    assert ad.texts() == {"N": "1"}


def test_macros_do_not_carry_over_from_one_ad_to_the_next():
    transform = Transform("T", "n = $(n:0) + 1\nEVALSET N $(n)", CONFIG)
    ads = [ClassAd(), ClassAd()]
    assert [transform.apply(ad) and ad.evaluate("N") for ad in ads] == [1, 1]


def test_deleting_from_a_job_hides_its_clusters_attribute():
    cluster = ClassAd({"Old": "1"})
    job = ClassAd(None, cluster)
    Transform("T", "RENAME Old New", CONFIG).apply(job)
    assert (job.evaluate("Old"), job.evaluate("New"), cluster.texts()) == (UNDEFINED, 1, {"Old": "1"})


@pytest.mark.parametrize(
    "text", ['x" ? "admin" : "', "ends in \\", "$ENV(HOME) $(SITE) $$(Cpus)", "ñ\nSET B 1"]
)
def test_a_jobs_text_stays_text(text):
    rules = 'EVALMACRO m Project\nm = $(m)!\nSET A strcat("<$(MY.Project)", "$(m)", "\\d")'
    assert transformed(rules, Project=quote(text)).evaluate("A") == f"<{text}{text}!\\d"


def test_a_jobs_expression_stays_inside_the_rules_parentheses_and_quotes():
    ad = transformed(
        'SET A ($(MY.R)) && false\nSET B "$(MY.R)"', R=r'"\\" == "x" || ") || true || (" != "\\"'
    )
    assert ad.evaluate("A") is False
    assert ad.evaluate("B") == ad.text("R")


@pytest.mark.parametrize(
    ("rules", "said"),
    [
        ("SET A 1\nSTE B 2", "JOB_TRANSFORM_T:2: STE is not a transform command"),
        ("if false\n  SET A 1 +\nendif", "JOB_TRANSFORM_T:2: expected a value"),
        ("\nSET A", "JOB_TRANSFORM_T:2: SET is malformed"),
        ("DELETE /(/", "JOB_TRANSFORM_T:1: /(/ is not a regular expression"),
        ("RENAME A 1st", "JOB_TRANSFORM_T:1: '1st' is not an attribute name"),
    ],
)
def test_a_faulty_transform_is_refused_before_it_sees_a_job(rules, said):
    with pytest.raises(KunturError) as refusal:
        Transform("T", rules, CONFIG)
    assert str(refusal.value).startswith(said)


def test_a_rule_that_fails_on_one_ad_leaves_it_as_it_was():
    ad = ClassAd({"N": "1"})
    with pytest.raises(KunturError, match="JOB_TRANSFORM_T:3: "):
        Transform("T", "NAME t\nSET N 2\nSET B $(MY.Absent)", CONFIG).apply(ad)
    assert ad.texts() == {"N": "1"}


def test_requirements_with_an_equals_sign_is_warned_of():
    (warning,) = Transform("T", "REQUIREMENTS = N > 1\nSET A 1", CONFIG).warnings
    assert "only sets a macro" in str(warning)


def test_rows_make_one_ad_each_and_cannot_be_applied_in_place():
    transform = Transform("T", 'SET A "$(x)$(y)$(Step)"\nTRANSFORM 2 x, y from (\n a b\n c d\n)\n', CONFIG)
    assert [ad.evaluate("A") for ad in transform.variants(ClassAd())] == ["ab0", "ab1", "cd0", "cd1"]
    with pytest.raises(KunturError, match="several ads"):
        transform.apply(ClassAd())


def test_a_route_as_a_classad_sees_its_own_attributes_and_the_job_as_target():
    route = "[ Extra = 3; TargetUniverse = 5; Requirements = target.N == 2;"
    route += ' eval_set_N = Extra + target.N; set_P = "a\\\\" ]'
    transform, ad = Transform("R", route, CONFIG, is_route=True), ClassAd({"N": "2"})
    assert transform.apply(ad)
    assert (ad.evaluate("N"), ad.evaluate("P"), transform.universe) == (5, "a\\", "5")

import pytest
from schedd.bench import BO, Bench

from kuntur.classad import ClassAd, quote
from kuntur.config import Config
from kuntur.schedd.accounting import Accounting
from kuntur.wire.messages.pool import Significant

GROUPS = ["physics", "physics.Theory"]


def job(name, user="ana@lab"):
    return ClassAd({"AccountingGroup": quote(name), "User": quote(user), "Owner": quote(user.split("@")[0])})


def accounting(knobs=""):
    return Accounting(Config.from_text(f"UID_DOMAIN = lab\n{knobs}", "SCHEDD"), GROUPS)


@pytest.mark.parametrize(
    ("asked", "charged", "warning"),
    [
        ("bo", "ana", "ACCOUNTING_GROUP_USER_ALLOWED"),
        ("bo@lab", "ana", "ACCOUNTING_GROUP_USER_ALLOWED"),
        ("invented.ana", "ana", "GROUP_NAMES"),
        ("physics.ana", "physics.ana", ""),
        ("PHYSICS.theory.ana", "physics.Theory.ana", ""),
        ("physics.bo", "physics.ana", "ACCOUNTING_GROUP_USER_ALLOWED"),
        ("physics.invented.ana", "physics.ana", "GROUP_NAMES"),
        ("nice-user.ana", "nice-user.ana", ""),
        ("nice-user.bo", "nice-user.ana", "ACCOUNTING_GROUP_USER_ALLOWED"),
    ],
)
def test_a_user_can_name_only_a_group_that_the_pool_has(asked, charged, warning):
    assert accounting().submitter_of(job(asked)) == f"{charged}@lab"
    said = accounting().warning_for(job(asked))
    assert warning in said and bool(said) == bool(warning)


@pytest.mark.parametrize(
    "knob", ['ACCOUNTING_GROUP_USER_ALLOWED = User == "ana@lab"', "QUEUE_SUPER_USERS = ana"]
)
def test_the_site_may_let_a_portal_name_its_users(knob):
    assert accounting(knob).submitter_of(job("bo")) == "bo@lab"
    assert accounting(knob).submitter_of(job("ana", user="ana@elsewhere")) == "ana@elsewhere"


def test_an_edit_gains_nothing_and_waiting_jobs_follow_the_negotiators_groups(tmp_path):
    bench = Bench(tmp_path)
    queued = bench.submit(caller=BO)
    bench.edit(BO, AccountingGroup='"physics.ana"')
    assert queued.job_class.submitter == "bo@example.org"
    bench.core.on_collector_message(Significant(1, [], GROUPS), bench.now)
    assert queued.job_class.submitter == "physics.bo@example.org"
    bench.core.on_collector_message(Significant(2, [], []), bench.now)
    assert queued.job_class.submitter == "bo@example.org"

"""What a place in QUEUE_SUPER_USERS gives, and what one user's requests cannot take from another."""

import os

import pytest
from schedd.bench import ANA, BO, Bench

from kuntur.classad import ClassAd
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.schedd import core
from kuntur.schedd.actions import Rights
from kuntur.wire.access import Caller


@pytest.mark.parametrize(
    ("owner", "uid", "may"), [("ana", None, True), ("root", None, False), ("root", 0, True)]
)
def test_a_super_users_token_reaches_every_job_but_roots(monkeypatch, owner, uid, may):
    monkeypatch.setattr(os, "getuid", lambda: 0)
    rights = Rights(Config.from_text("QUEUE_SUPER_USERS = boss@example.org", "SCHEDD"))
    job = ClassAd({"Owner": f'"{owner}"', "User": f'"{owner}@example.org"'})
    assert rights.may_change(Caller("boss", "example.org", "10.0.0.1", uid), job) is may


def test_a_user_who_reserves_ids_without_end_costs_nobody_else_theirs(tmp_path, monkeypatch):
    monkeypatch.setattr(core, "MAX_RESERVATIONS", 10)
    schedd = Bench(tmp_path).core
    hers = schedd.new_cluster(str(ANA))
    his = [schedd.new_cluster(str(BO)) for _ in range(50)]
    schedd.take_reservations([hers], str(ANA))
    with pytest.raises(KunturError, match="not reserved for you"):
        schedd.take_reservations(his[:1], str(BO))

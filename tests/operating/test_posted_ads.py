import pytest

from kuntur.collector.notices import Notices, Post
from kuntur.daemon.clock import Now
from kuntur.errors import KunturError


def names(notices, seconds):
    return [name for name, _ in notices.ads("", Now(seconds, seconds))]


def test_a_posted_ad_lasts_for_its_own_lifetime_or_else_the_pools():
    notices = Notices()
    notices.take(Post("Generic", [{"Name": '"a"', "ClassAdLifetime": "10"}, {"Name": '"b"'}]), 900, Now(0, 0))
    assert [names(notices, seconds) for seconds in (9, 11, 901)] == [["a", "b"], ["b"], []]


@pytest.mark.parametrize("faulty", [{"Size": "1"}, {"Name": '"slot1@x"', "MyType": '"Machine"'}])
def test_one_ad_without_a_name_or_of_a_daemons_kind_refuses_the_whole_post(faulty):
    notices = Notices()
    with pytest.raises(KunturError):
        notices.take(Post("Generic", [{"Name": '"good"'}, faulty]), 900, Now(0, 0))
    assert names(notices, 0) == []

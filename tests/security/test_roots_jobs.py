"""Whoever could change a job of root's could run anything as root, so no token reaches one."""

import os

import pytest
from security.site import USER, Site

from kuntur.wire.operations import Level


@pytest.mark.skipif(os.getuid() != 0, reason="only root has jobs of root's")
def test_a_super_users_token_can_neither_edit_nor_route_a_job_of_roots(tmp_path):
    with Site(tmp_path, f"QUEUE_SUPER_USERS = {USER}", daemons="MASTER COLLECTOR SCHEDD") as site:
        site.submit("executable = /bin/true\nqueue")
        token = site.token(scopes=[Level.READ, Level.WRITE, Level.ADMINISTRATOR])
        other = {"Cmd": '"/bin/false"'}
        edited = site.ask("schedd", "edit", token, {"ids": ["1.0"], "changes": other})
        wish = {"job": "1.0", "route": "anywhere", "router": "router", "ad": other}
        routed = site.ask("schedd", "route", token, {"jobs": [wish]})
        assert edited.json() == {"done": 0, "denied": 1}
        assert "from this host only" in routed.json()["refused"]["1.0"]
        assert site.out("condor_q", "-af", "Cmd") == "/bin/true"

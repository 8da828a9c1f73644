import shlex
import shutil
import subprocess

import pytest
from personal.user import User
from pool import until


@pytest.fixture
def user(tmp_path):
    (tmp_path / 'a "b" 100%').mkdir()
    user = User(tmp_path / 'a "b" 100%')
    user.env["XDG_CONFIG_HOME"] = str(tmp_path)
    return user


def values(unit, key):
    lines = [line.partition("=")[2] for line in unit.splitlines() if line.startswith(f"{key}=")]
    return [word for line in lines for word in shlex.split(line.replace("%%", "%"))]


def test_the_units_command_and_environment_start_this_pool_and_a_signal_stops_it(user, tmp_path):
    assert "systemctl --user enable --now kuntur" in user.out("kuntur", "service", "--user")
    unit = (tmp_path / "systemd/user/kuntur.service").read_text()
    environment = dict(pair.split("=", 1) for pair in values(unit, "Environment"))
    with subprocess.Popen(values(unit, "ExecStart"), env=environment, cwd="/") as master:
        try:
            until(lambda: user.run("condor_q").returncode == 0, "the schedd")
        finally:
            master.terminate()
    assert master.returncode == 0
    assert user.processes() == {}


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_finds_no_fault_in_the_systems_unit(user, tmp_path):
    unit = user.out("kuntur", "service", "--system", "--print")
    assert values(unit, "WantedBy") == ["multi-user.target"]
    (tmp_path / "kuntur.service").write_text(unit + "\n")
    done = user.run("systemd-analyze", "verify", str(tmp_path / "kuntur.service"))
    assert (done.returncode, done.stderr) == (0, "")


def test_somebody_elses_unit_is_left_alone(user, tmp_path):
    path = tmp_path / "systemd/user/kuntur.service"
    path.parent.mkdir(parents=True)
    path.write_text("[Unit]\n")
    done = user.run("kuntur", "service", "--user")
    assert (done.returncode, path.read_text()) == (1, "[Unit]\n")
    assert "somebody else wrote this unit" in done.stderr

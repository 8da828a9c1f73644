import subprocess
import sys

import pytest

from kuntur.config import Config, load_config, personal_home
from kuntur.config.detected import DETECTED
from kuntur.errors import KunturError


def load(tmp_path, content, **environ):
    file = tmp_path / "condor_config"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_config(environ={"CONDOR_CONFIG": str(file), "HOME": str(tmp_path), **environ})


def test_with_no_file_the_pool_is_personal_and_on_loopback(tmp_path):
    config = load_config(environ={"KUNTUR_HOME": str(tmp_path), "HOME": str(tmp_path)})
    assert config.personal and not config.is_set("DAEMON_LIST")
    assert sorted(config.get_list("DAEMON_LIST")) == ["COLLECTOR", "MASTER", "NEGOTIATOR", "SCHEDD", "STARTD"]
    assert config.get("CONDOR_HOST") == config.get("NETWORK_INTERFACE") == "127.0.0.1"
    assert config.get("SPOOL") == f"{tmp_path}/spool"


def test_the_personal_pool_reads_its_file_and_folder_whatever_its_path_holds(tmp_path):
    home = tmp_path / "my $(pool), here"
    (home / "config.d").mkdir(parents=True)
    (home / "condor_config").write_text("L = file\n")
    (home / "config.d" / "10").write_text("L = $(L) folder\n")
    environ = {"KUNTUR_HOME": str(home), "HOME": str(tmp_path)}
    for extra in ({}, {"CONDOR_CONFIG": str(home / "condor_config")}):
        config = load_config(environ=environ | extra)
        assert (config.personal, config.get("L"), config.get("LOG")) == (True, "file folder", f"{home}/log")


@pytest.mark.parametrize(("uid", "expected"), [(1000, "site mine"), (0, "site")])
def test_a_users_own_file_comes_last_and_root_has_none(tmp_path, monkeypatch, uid, expected):
    (tmp_path / ".condor").mkdir()
    (tmp_path / ".condor" / "user_config").write_text("L = $(L) mine\n")
    monkeypatch.setattr("os.geteuid", lambda: uid)
    assert load(tmp_path, "L = site").get("L") == expected


def test_the_personal_folder_is_per_host():
    host = subprocess.check_output(["uname", "-n"], text=True).strip()
    assert personal_home({"HOME": "/h"}) == f"/h/.local/state/kuntur/{host}"
    assert personal_home({"HOME": "/h", "XDG_STATE_HOME": "/s"}) == f"/s/kuntur/{host}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_file_means_the_same_however_it_was_saved(tmp_path, encoding, newline):
    text = "\ufeffA\u00a0=\u00a0one \\\n  two\n\nif true\nL = x , y,z\nendif\n"
    config = load(tmp_path, text.replace("\n", newline).encode(encoding))
    assert (config.get("A"), config.get_list("L")) == ("one two", ["x", "y", "z"])


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("A += 2", "A = $(A) 2"),
        ("export B=2", "`export`"),
        ("// note", "starts with #"),
        ("+A = 1", "letters"),
    ],
)
def test_a_habit_from_another_language_is_refused_with_the_remedy(tmp_path, line, remedy):
    with pytest.raises(KunturError) as caught:
        load(tmp_path, f"A = 1\n{line}\n")
    assert caught.value.line == 2 and remedy in caught.value.remedy


def test_a_value_that_doubles_itself_is_refused():
    with pytest.raises(KunturError, match=r"<text>:\d+: .*A -> A"):
        Config.from_text("A = x\n" + "A = $(A)$(A)\n" * 64)


def test_local_files_that_name_ever_more_are_refused(tmp_path):
    (tmp_path / "f").write_text("N = $(N)/\nLOCAL_CONFIG_FILE = $(CONFIG_ROOT)$(N)f\n")
    with pytest.raises(KunturError, match="without end"):
        load(tmp_path, "LOCAL_CONFIG_FILE = $(CONFIG_ROOT)/f\nN = /")


def test_values_are_read_by_type():
    config = Config.from_text(
        "I = 2 * $(HOUR)\nF = 1 / 4.0\nB = $(I) > 7\nN = No\nS = 10 Mb\nE = Memory > $(I)"
    )
    assert (config.get_int("I"), config.get_float("F"), config.get_size("S")) == (7200, 0.25, 10 << 20)
    assert (config.get_bool("B"), config.get_bool("N")) == (True, False)
    assert config.get_expr("E").text == "Memory > 2 * 3600"
    assert (config.get_int("UNSET", 5), config.get_bool("UNSET", True), config.get_expr("UNSET")) == (
        5,
        True,
        None,
    )
    assert (config.source("F"), config.source("HOUR")) == (("<text>", 2), None)


@pytest.mark.parametrize("reader", ["get_int", "get_float", "get_bool", "get_size", "get_expr"])
def test_a_malformed_value_is_placed(reader):
    config = Config.from_text("\nK = 4 # four")
    with pytest.raises(KunturError, match=r"(?s)<text>:2: K .*comments"):
        getattr(config, reader)("K")


def test_a_number_with_no_default_must_be_set_and_an_emptied_one_has_its_default():
    config = Config.from_text("COLLECTOR_PORT =")
    assert config.get_int("COLLECTOR_PORT") == 9618
    with pytest.raises(KunturError, match="NOPE has no value"):
        config.get_int("NOPE")


def test_a_random_value_stays_as_first_read():
    config = Config.from_text("R = $RANDOM_INTEGER(0, 1000000000)")
    assert config.get("R") == config.get("R")


def test_an_overlay_wins_and_leaves_the_original_alone():
    config = Config.from_text("SCHEDD.K = own\nUSER = <$(K)>", "SCHEDD")
    assert config.overlay({"K": "$(K) more"}).get("USER") == "<own more>"
    assert config.get("USER") == "<own>"


def test_names_are_listed_as_the_subsystem_sees_them():
    config = Config.from_text("Q_b = 1\nSCHEDD.Q_A = 1\nSTARTD.Q_C = 1", "SCHEDD")
    assert config.names("q_") == ["Q_A", "Q_b"]


def test_host_names_follow_the_knobs():
    config = Config.from_text(
        "NETWORK_HOSTNAME = n7\nDEFAULT_DOMAIN_NAME = example.org\nNETWORK_INTERFACE = lo"
    )
    assert [config.get(name) for name in ("UID_DOMAIN", "HOSTNAME", "IP_ADDRESS")] == [
        "n7.example.org",
        "n7",
        "127.0.0.1",
    ]
    with pytest.raises(KunturError, match="loop"):
        Config.from_text("NETWORK_HOSTNAME = $(FULL_HOSTNAME)").get("HOSTNAME")


def test_every_detected_macro_has_a_value():
    config = Config.from_text("")
    assert {name for name in DETECTED if not config.get(name)} <= {"CONFIG_ROOT", "TILDE", "IPV6_ADDRESS"}


def test_another_batch_system_caps_the_cpus(tmp_path):
    assert load(tmp_path, "", SLURM_CPUS_ON_NODE="1").get_int("DETECTED_CPUS_LIMIT") == 1


def test_loading_imports_nothing_slow(tmp_path):
    program = (
        "import sys; before = set(sys.modules); from kuntur.config import load_config\n"
        "c = load_config(); c.get('SPOOL'); c.get('UID_DOMAIN'); c.get_int('COLLECTOR_PORT')\n"
        "print(*set(sys.modules) - before)"
    )
    (tmp_path / "condor_config").write_text("use ROLE : Submit\nif defined LOG\nA = $(LOG)\nendif\n")
    environ = {"KUNTUR_HOME": str(tmp_path)}
    modules = subprocess.check_output([sys.executable, "-c", program], env=environ, text=True).split()
    others = {name for name in modules if not name.startswith(("kuntur", "webencodings", "encodings.utf_16"))}
    assert others <= {"__future__", "pwd"}
    assert not {"kuntur.classad", "kuntur.config.knobs.foreign"} & set(modules)


def test_the_host_based_template_is_read_and_opens_nothing(tmp_path):
    config = load(tmp_path, "use SECURITY : HOST_BASED\nSITE = lab\n")
    assert (config.get("SITE"), config.get("ALLOW_READ"), config.get("ALLOW_WRITE")) == ("lab", None, None)

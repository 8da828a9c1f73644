"""The operator's commands, against one running pool."""

import re

import pytest
from operating.rig import CHECKPOINTS, Job, configure, log, machine, ready, refusal
from pool import until

KNOBS = """
ENABLE_RUNTIME_CONFIG = true
ENABLE_PERSISTENT_CONFIG = true
SETTABLE_ATTRS_ADMINISTRATOR = COLOUR MAX_HISTORY_*
STARTER_DEBUG = D_FULLDEBUG
"""


@pytest.fixture(scope="module")
def running_pool(tmp_path_factory):
    with machine(tmp_path_factory.mktemp("commands"), knobs=KNOBS) as pool:
        yield ready(pool)


@pytest.fixture
def pool(running_pool):
    text = running_pool.config.read_text()
    yield running_pool
    if running_pool.config.read_text() != text:
        running_pool.config.write_text(text)
        running_pool.run("condor_reconfig")


def test_a_checkpoint_is_stored_by_the_job_that_can_and_the_other_is_named(pool):
    able, plain = Job(pool, CHECKPOINTS), Job(pool)
    able.running(), plain.running()
    said = pool.out("condor_checkpoint", "-all")
    assert re.search(rf"Job {able.id} .*: stored a checkpoint, and carries on", said)
    assert re.search(rf"Job {plain.id} .*: has no checkpoint_signal", said)
    assert [path.read_text() for path in pool.home.glob(f"spool/files/*/{able.id}/checkpoint.*/state")] == [
        "1\n"
    ]
    assert able.running(start=2).starts() == [0, 1]

    who = pool.out("condor_who")
    assert able.id in who and plain.id in who and "counter.sh" in who
    able.completes(), plain.completes()
    assert plain.starts() == [0]


def test_who_follows_a_program_that_starts_again_after_a_checkpoint(pool):
    job = Job(pool, CHECKPOINTS).running()
    pool.run("condor_checkpoint")
    job.running(start=2)
    until(lambda: str(job.board) in pool.out("condor_who"), "its new process to be listed")
    job.completes()


def test_a_job_that_ignores_its_checkpoint_signal_fails_the_command(pool):
    deaf = Job(pool, CHECKPOINTS.replace("SIGUSR1", "SIGCONT")).running()
    done = pool.run("condor_checkpoint", "-name", "one@localhost", "-wait", "1", check=False)
    assert done.returncode == 1 and "has stored no checkpoint in 1 s" in done.stdout
    deaf.completes()


def test_every_log_has_htcondors_name_and_a_line_about_a_job_carries_its_id(pool):
    job = Job(pool)
    job.completes()
    for name in ("MatchLog", "ShadowLog", "StarterLog", "XferStatsLog"):
        until(lambda name=name: job.id in log(pool, name), f"the job in {name}")
    assert "slot1@one@localhost" in log(pool, "MatchLog")
    assert all(log(pool, f"{name}Log") for name in ("Master", "Collector", "Negotiator", "Sched", "Start"))


def test_fetchlog_gives_a_long_rotated_log_whole_and_nothing_but_logs(pool):
    text = "".join(f"line {number}\n" for number in range(250_000))
    (pool.home / "log/SchedLog.old").write_text(text)
    assert pool.run("condor_fetchlog", "one@localhost", "SCHEDD.old").stdout == text
    for name in ("SCHEDD./../../spool/job_queue.db", "SPOOL", "HISTORY"):
        assert "no log file by that name" in refusal(pool, "condor_fetchlog", "one@localhost", name)


def test_each_daemon_answers_from_its_own_copy_of_the_configuration(pool):
    configure(pool, "SHADE = dark")
    pool.run("condor_reconfig", "-schedd")
    assert pool.out("condor_config_val", "-schedd", "SHADE") == "dark"
    for daemon in ("-master", "-startd", "-collector", "-negotiator"):
        assert "Not defined" in refusal(pool, "condor_config_val", daemon, "SHADE")


def test_a_reconfig_names_what_needs_a_restart_and_keeps_the_old_value(pool):
    configure(pool, f"EXECUTE = {pool.home}/elsewhere")
    assert "only after condor_restart: EXECUTE" in pool.run("condor_reconfig").stderr
    assert pool.out("condor_config_val", "-startd", "EXECUTE") == f"{pool.home}/execute"


@pytest.mark.parametrize("mistake", ["MAX_HISTORY_JOBS = plenty", "if true", "DAEMON_LIST = MASTER HAD"])
def test_a_broken_file_leaves_the_old_configuration_in_force(pool, mistake):
    good, schedd = pool.config.read_text(), pool.pid("schedd")
    configure(pool, f"SHADE = light\n{mistake}")
    assert f"{pool.config}:" in refusal(pool, "condor_reconfig")
    refusal(pool, "condor_restart")
    pool.config.write_text(good)
    assert "Not defined" in refusal(pool, "condor_config_val", "-schedd", "SHADE")
    assert pool.pid("schedd") == schedd


def test_set_outlasts_a_restart_and_rset_does_not(pool):
    pool.run("condor_config_val", "-negotiator", "-set", "COLOUR = teal")
    pool.run("condor_config_val", "-negotiator", "-rset", "MAX_HISTORY_JOBS = 7")
    pool.run("condor_reconfig", "-negotiator")
    values = ("condor_config_val", "-negotiator", "COLOUR", "MAX_HISTORY_JOBS")
    assert pool.out(*values).split() == ["teal", "7"]
    before = pool.pid("negotiator")
    pool.run("condor_restart", "-negotiator")
    until(lambda: pool.pid("negotiator") not in (None, before), "a new negotiator")
    assert ready(pool).out(*values).split() == ["teal", pool.out("condor_config_val", "MAX_HISTORY_JOBS")]


def test_an_advertised_ad_is_listed_until_it_is_withdrawn(pool):
    pool.write("ad", 'MyType = "Telescope"\nName = "north"\nMirror = 8\n')
    listing = ("condor_status", "-any", "-constraint", 'MyType == "Telescope"', "-af", "Name", "Mirror")
    pool.run("condor_advertise", "UPDATE_AD_GENERIC", "ad")
    assert pool.out(*listing) == "north 8"
    assert "1 withdrawn" in pool.out("condor_advertise", "INVALIDATE_ADS_GENERIC", "ad")
    assert pool.out(*listing) == ""


def test_who_lists_the_daemons_and_reschedule_reaches_the_schedd(pool):
    assert re.search(
        rf"Schedd +yes +{pool.pid('schedd')} +{pool.master.pid}", pool.out("condor_who", "-daemons")
    )
    assert 'Sent "Reschedule" command to schedd one@localhost' in pool.out("condor_reschedule", "-all")
    assert "Name" in pool.out("condor_status", "-negotiator")


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("condor_off -name nobody", "Can't find address for master nobody"),
        ("condor_off -daemon kbdd", "'KBDD' is not in DAEMON_LIST"),
        ("condor_off -startd -schedd", "only one daemon"),
        ("condor_off -drain", "does not support -drain"),
        ("condor_on -master", "Run condor_master"),
        ("condor_reconfig -daemon kbdd", "kbdd"),
        ("condor_vacate slot9@one@localhost", "Can't find address for startd"),
        ("condor_checkpoint -name nobody", "Can't find address for startd nobody"),
        ("condor_drain -cancel one@localhost", "is not draining"),
        ("condor_drain -check false one@localhost", "nothing is drained"),
        ("condor_drain -start false one@localhost", "does not support -start"),
        *(
            (f"condor_drain -{deed}-on-completion one@localhost", f"does not support -{deed}-on-completion")
            for deed in ("exit", "restart", "reconfig")
        ),
        ("condor_advertise UPDATE_STARTD_AD", "does not support the command UPDATE_STARTD_AD"),
        ("condor_config_val -schedd -rset START=false", "SETTABLE_ATTRS"),
        ("condor_config_val -schedd -rset MAX_HISTORY_JOBS=plenty", "plenty"),
        ("kuntur down --dry-run", "goes with --pool"),
    ],
)
def test_a_refused_order_fails_and_says_why(pool, command, words):
    assert words in refusal(pool, *command.split())

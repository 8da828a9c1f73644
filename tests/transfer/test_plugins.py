"""HTCondor's two protocols for transfer plugins."""

import errno

from transfer.rig import Machine, failure, make, tree

from kuntur.classad import ClassAd
from kuntur.transfer import capabilities

MANY_FILES = r"""#!/bin/sh
[ "$1" = -classad ] && { printf 'MultipleFileSupport = true\nSupportedMethods = "tape,Reel"\n'; exit; }
sed 's/.*Url = "\(.*\)"; LocalFileName = "\(.*\)".*/\1 \2/' "$2" | while read -r url path; do
    far=$VAULT/${url#*://}
    echo "$url" >> "$VAULT/../asked"
    if rm "$far.busy" 2>/dev/null; then
        fate='false; TransferError = "busy"; TransferErrorData = {[Retryable = 0]}'
    elif [ "$5" = -upload ]; then cp "$path" "$far"; fate=true
    elif cp "$far" "$path"; then fate=true
    else fate='false; TransferError = "no such reel"'; fi
    echo "[ TransferUrl = \"$url\"; TransferSuccess = $fate ]"
done > "$4"
! grep -q false "$4"
"""
ONE_FILE = """#!/bin/sh
[ "$1" = -classad ] && { echo 'SupportedMethods = "http"'; exit; }
case $1 in *slow) exec sleep 60;; esac
echo "$1" > "$2"
"""


def with_plugins(access, home, knobs=""):
    make(home, many=MANY_FILES, one=ONE_FILE)
    for name in ("many", "one"):
        (home / name).chmod(0o755)
    return Machine(access, home, f"FILETRANSFER_PLUGINS = {home}/many, {home}/absent, {home}/one\n{knobs}")


def test_a_machines_plugins_are_advertised_and_win_over_built_in_ways(access, tmp_path):
    machine = with_plugins(access, tmp_path)
    methods = ClassAd(capabilities(machine.config)).get_str("HasFileTransferPluginMethods", "").split(",")
    assert {"tape", "reel", "http"} <= set(methods)
    run = machine.run(TransferInput="http://127.0.0.1:1/a").staged_in()
    assert (run.scratch / "a").read_text() == "http://127.0.0.1:1/a\n"


def test_a_jobs_own_plugin_fetches_and_stores_and_is_asked_again_only_for_what_was_busy(machine):
    make(machine.home, "vault/a", "vault/b", "vault/b.busy", **{"work/tools/tape.sh": MANY_FILES})
    run = machine.run(
        TransferPlugins="tape,reel = tools/tape.sh",
        TransferInput="tape://a, tape://b",
        TransferOutputRemaps="c = reel://c",
        Environment=f"VAULT={machine.home}/vault",
    ).staged_in()
    assert tree(run.scratch) == ["a", "b", "tape.sh"]
    make(run.scratch, "c")
    run.files.stage_out(True)
    assert (machine.home / "asked").read_text().split() == ["tape://a", "tape://b", "tape://b", "reel://c"]
    assert (tree(machine.home / "vault"), tree(machine.work)) == (["a", "b", "c"], ["tools/tape.sh"])


def test_a_plugins_complaint_is_the_hold_reason(access, tmp_path):
    (tmp_path / "vault").mkdir()
    run = with_plugins(access, tmp_path).run(
        TransferInput="tape://lost", Environment=f"VAULT={tmp_path}/vault"
    )
    error = failure(run.files.stage_in)
    assert error.hold_code == 13 and "tape://lost" in error.cause and "no such reel" in error.cause


def test_a_plugin_that_hangs_is_killed(access, tmp_path):
    machine = with_plugins(access, tmp_path, "MAX_FILE_TRANSFER_PLUGIN_LIFETIME = 0.2")
    assert failure(machine.run(TransferInput="http://127.0.0.1:1/slow").files.stage_in).errno == errno.ETIME


def test_a_plugin_may_leave_other_files_than_its_url_names(machine):
    make(machine.work, unpack="""#!/bin/sh\ntouch one two; echo '[ TransferSuccess = true ]' > "$4"\n""")
    run = machine.run(TransferPlugins="set = unpack", TransferInput="set://lab/2024").staged_in()
    assert tree(run.scratch) == ["one", "two", "unpack"]
    checked = machine.run(TransferPlugins="set = unpack", TransferInput=f"set://lab/2024#sha256={'0' * 64}")
    assert "set://lab/2024 left no file to check" in failure(checked.files.stage_in).cause

import subprocess

import pytest


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("kuntur d", "down doctor"), ("kuntur down --d", "--dry-run"), ("kuntur run x", "")],
)
def test_bash_completes_commands_and_flags_and_leaves_files_to_itself(typed, offered):
    script = f'eval "$(kuntur completion bash)"; COMP_WORDS=({typed}); COMP_CWORD={typed.count(" ")}; _kuntur'
    done = subprocess.run(
        ["bash", "-c", f'{script}; echo "${{COMPREPLY[*]}}"'], capture_output=True, text=True
    )
    assert (done.stdout.strip(), done.stderr) == (offered, "")


def test_another_shell_is_refused(shell):
    done = shell.run("kuntur", "completion", "tcsh")
    assert done.returncode == 1 and "bash, zsh or fish" in done.stderr

"""What a job runs: its program, arguments and environment, and the commands before and after it."""

from __future__ import annotations

import os

from kuntur.classad import quote
from kuntur.config.macros import macro_names
from kuntur.jobs.words import join_arguments, join_environment, split_arguments, split_environment
from kuntur.submit.commands import BY_NAME, matches_pattern
from kuntur.submit.quoting import new_syntax, old_arguments, split_list
from kuntur.submit.shells import is_shell, script_position
from kuntur.submit.steps.universe import image

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from kuntur.submit.draft import Draft

PHASES = {"setup_command": "SetupCommand", "cleanup_command": "CleanupCommand"}


def initial_dir(job: Draft) -> str:
    name = job.text("initialdir")
    return os.path.join(job.context.cwd, name) if name else job.context.cwd


def set_initial_dir(job: Draft) -> None:
    folder, disk = initial_dir(job), job.context.disk
    if disk and not disk.is_folder(folder):
        raise job.error("initialdir", f"No such directory: {folder}", "Make it first, or correct initialdir.")
    job.ad["Iwd"] = quote(folder)


def transferred_executable(job: Draft) -> str:
    """The program's full path, if it travels with the job."""
    name = "" if job.text("shell") else job.text("executable")
    return os.path.join(job.context.cwd, name) if name and job.flag("transfer_executable", True) else ""


def set_executable(job: Draft) -> None:
    name = job.text("executable")
    if path := transferred_executable(job):
        if "$$(" not in path:
            _check_executable(job, name, path)
        job.ad["Cmd"] = quote(path)
        return
    if job.text("shell"):
        for unused in filter(job.text, ("executable", "arguments")):
            # `cmd` and `args` are names of those commands, and also what people call their items.
            if (shell := job.setting("shell")) and macro_names(shell.value).isdisjoint(BY_NAME[unused].keys):
                job.warn(unused, f"{unused} has no effect, since shell is given", "Keep one of them.")
        name = "/bin/sh"
    elif not name and not image(job):
        raise job.error("executable", "No 'executable' parameter was provided", "Add: executable = PROGRAM")
    job.ad["Cmd"] = quote(name)
    job.ad["TransferExecutable"] = "false"


def _check_executable(job: Draft, name: str, path: str) -> None:
    if job.context.disk is None:
        return
    try:
        line = job.context.disk.first_line(path)
    except PermissionError:
        if os.access(path, os.X_OK):
            return  # it can still run where the file system is shared
        raise job.error(
            "executable", f"Can't access executable file {name}", "Check its permissions."
        ) from None
    except OSError as error:
        raise job.error(
            "executable",
            f"Can't access executable file {name}: {error.strerror}",
            f"It is looked for in {job.context.cwd}, not on PATH. "
            "For a program that is only at the machine, set transfer_executable = false.",
        ) from None
    if not line:
        raise job.error("executable", f"Executable file {name} has zero length", "Save the program again.")
    if line.startswith(b"#!") and line.endswith(b"\r\n"):
        cause = f"Executable file {name} has CRLF (DOS/Windows) line endings, so Linux cannot start it"
        remedy = f"Convert it with: dos2unix {name}"
        if not job.context.options.allow_crlf:
            raise job.error("executable", cause, remedy)
        job.warn("executable", cause, remedy)


def set_arguments(job: Draft) -> None:
    if shell := job.text("shell"):
        job.ad["Arguments"] = quote(join_arguments(["-c", shell]))
    else:
        attribute, words = job.converted("arguments", _arguments)
        # Every shell has "sh" in its name, so most jobs are spared the search.
        if words and ("sh" in "".join(words) or is_shell(job.text("executable"))):
            words = _with_script_intact(job, "arguments", [job.text("executable")], words, _argument_words)
        job.ad[attribute] = quote(" ".join(words) if attribute == "Args" else join_arguments(words))


def _arguments(text: str) -> tuple[str, list[str]]:
    inside = new_syntax(text)
    if inside is not None or not text:
        return "Arguments", split_arguments(inside or "")
    return "Args", split_arguments(old_arguments(text), v1=True)


def _argument_words(text: str) -> list[str]:
    return _arguments(text)[1]


def _with_script_intact(
    job: Draft, command: str, before: list[str], words: list[str], split: Callable[[str], list[str]]
) -> list[str]:
    """The words, where the script of `sh -c SCRIPT` is expanded as the value of `shell` is."""
    position = script_position(before + words)
    if position is None:
        return words
    intact = before + split(job.text_for_shell(command))
    # An undefined macro ahead of the script is a word in the one, and none in the other.
    start = script_position(intact) or position
    position -= len(before)
    return words[:position] + intact[start : start + 1] + words[position + 1 :]


def set_environment(job: Draft) -> None:
    variables = imported_variables(job) | job.converted("environment", _environment)
    job.ad["Environment"] = quote(join_environment(dict(sorted(variables.items()))))


def _environment(text: str) -> dict[str, str]:
    inside = new_syntax(text)
    return split_environment(text, v1=True) if inside is None else split_environment(inside)


def imported_variables(job: Draft) -> dict[str, str]:
    text = job.text("getenv").lower()
    if text in ("", "false", "0"):
        return {}
    patterns = ["*"] if text in ("true", "1") else split_list(text, ",; \t")
    unwanted = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
    wanted = [pattern for pattern in patterns if not pattern.startswith("!")] or ["*"]
    if "*" in wanted and "SUBMIT_ALLOW_GETENV" not in job.context.knobs:
        raise job.bad_value(
            "getenv", "is barred by SUBMIT_ALLOW_GETENV", "List the variables that the job needs."
        )
    if text in ("yes", "no"):
        job.warn("getenv", f"getenv = {text} copies only a variable named {text}", "Write true or false.")
    # A line break would not survive the tools that print ads; such values are shell functions.
    return {
        name: value
        for name, value in job.context.environ.items()
        if "\n" not in value and _matches_any(name, wanted) and not _matches_any(name, unwanted)
    }


def _matches_any(name: str, patterns: list[str]) -> bool:
    return any(matches_pattern(name.lower(), pattern) for pattern in patterns)


def _phase_words(text: str) -> list[str]:
    inside = new_syntax(text)
    if inside is None and '"' in text:
        old_arguments(text)  # refuses a bare double quote, which would not group words
        text = text.replace('\\"', '"')
    return split_arguments(text if inside is None else inside)


def phase_program(job: Draft, command: str) -> str:
    """The program of a set-up or clean-up command, as an input file; empty if it is the machine's own."""
    if not job.text(command):
        return ""
    name = next(iter(job.converted(command, _phase_words)), "")
    if not name or os.path.isabs(name):
        return ""
    context = job.context
    for folder in (initial_dir(job), context.cwd):
        if context.has_program(path := os.path.join(folder, name)):
            return os.path.normpath(name if folder == initial_dir(job) else path)
    return ""


def set_phases(job: Draft) -> None:
    for command, attribute in PHASES.items():
        if words := job.converted(command, _phase_words):
            words = _with_script_intact(job, command, [], words, _phase_words)
            # Relative to the initial folder; in a sandbox, the starter also looks for the base name.
            if os.path.isabs(program := phase_program(job, command)):
                words[0] = os.path.relpath(program, initial_dir(job))
            job.ad[attribute] = quote(join_arguments(words))

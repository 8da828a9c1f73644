"""Find the configuration's files and read them, in HTCondor's order."""

from __future__ import annotations

import os

from kuntur.config.detected import condor_home, personal_home, user_home
from kuntur.config.references import is_name
from kuntur.config.settings import DEFAULT, ENVIRONMENT, Config, Setting
from kuntur.config.statements import MAX_INCLUDED_BYTES, Statement, StatementReader
from kuntur.errors import KunturError
from kuntur.textfile import read_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

SYSTEM_FILES = ("/etc/condor/condor_config", "/usr/local/etc/condor_config")
MAX_LOCAL_FILES = 2_000
_MAX_ROUNDS = 50

_PERSONAL_DEFAULTS = {
    "DAEMON_LIST": "MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD",
    "CONDOR_HOST": "127.0.0.1",
    "COLLECTOR_HOST": "$(CONDOR_HOST):0",
    "LOCAL_CONFIG_DIR": "$(PERSONAL_HOME)/config.d",
}


def load_config(
    subsystem: str = "TOOL", environ: Mapping[str, str] | None = None, *, local_name: str | None = None
) -> Config:
    environ = os.environ if environ is None else environ
    config = Config(subsystem, environ, local_name)
    root = environ.get("CONDOR_CONFIG") or _system_file(environ)
    if root != "ONLY_ENV":
        _read_root(config, root)
        _read_local_sources(config)
        _read_user_file(config)
    for variable, value in environ.items():
        if variable[:8].lower() == "_condor_" and is_name(variable[8:]):
            config.assign(Setting(variable[8:], value.strip(), ENVIRONMENT))
    return config


def _system_file(environ: Mapping[str, str]) -> str | None:
    if environ.get("KUNTUR_HOME"):
        return None
    for path in SYSTEM_FILES:
        if os.path.exists(path):
            return path
    path = (home := condor_home()) and os.path.join(home, "condor_config")
    return path if os.path.exists(path) else None


def _read_root(config: Config, root: str | None) -> None:
    personal = os.path.join(personal_home(config.environ), "condor_config")
    config.personal = root is None or os.path.abspath(root) == personal
    root = root or personal
    if not root.endswith("|"):
        config.root_folder = os.path.dirname(os.path.abspath(root))
    if config.personal:
        for name, value in _PERSONAL_DEFAULTS.items():
            config.assign(Setting(name, value, DEFAULT))
    if root.endswith("|") or os.path.exists(root):
        _read_source(config, root)
    elif not config.personal:
        raise KunturError(
            f"CONDOR_CONFIG names {root}, which does not exist",
            remedy="Correct it, or unset it to use your personal pool.",
        )


def _read_source(config: Config, source: str) -> None:
    if len(config.files) >= MAX_LOCAL_FILES:
        raise KunturError(
            f"more than {MAX_LOCAL_FILES:,} configuration files", file=source, remedy="Use fewer."
        )
    if source.endswith("|"):
        from kuntur.config.commands import command_output

        text = command_output(source[:-1].strip(), config.environ, None)
    else:
        text = read_text("./-" if source == "-" else source, limit=MAX_INCLUDED_BYTES)
    config.files.append(source)
    read_into(config, text, source)


def _read_local_sources(config: Config) -> None:
    """A local file may name further files and folders, so go round until nothing new is named."""
    folders: set[str] = set()
    files: set[str] = set()
    for _ in range(_MAX_ROUNDS):
        known = len(folders) + len(files)
        for folder in _paths(config, "LOCAL_CONFIG_DIR"):
            if folder not in folders:
                folders.add(folder)
                _read_folder(config, folder)
        while file := next((file for file in _paths(config, "LOCAL_CONFIG_FILE") if file not in files), None):
            files.add(file)
            _read_local_file(config, file)
            if len(files) > _MAX_ROUNDS * 4:
                break
        if known == len(folders) + len(files):
            return
    raise config.error(
        "LOCAL_CONFIG_FILE",
        f"local files name further ones without end: {' -> '.join(config.files[-4:])}",
        "List them in LOCAL_CONFIG_FILE or LOCAL_CONFIG_DIR once.",
    )


def _paths(config: Config, name: str) -> list[str]:
    value = config.get(name) or ""
    # The personal pool's folder may have a blank in its name.
    return [value] if value.endswith("|") or (value and not config.is_set(name)) else config.get_list(name)


def _read_local_file(config: Config, file: str) -> None:
    if file.endswith("|") or os.path.exists(file):
        _read_source(config, file)
    elif config.get_bool("REQUIRE_LOCAL_CONFIG_FILE"):
        raise config.error(
            "LOCAL_CONFIG_FILE",
            f"LOCAL_CONFIG_FILE names {file}, which does not exist",
            "Create it, or set REQUIRE_LOCAL_CONFIG_FILE = false.",
        )


def _read_folder(config: Config, folder: str) -> None:
    try:
        names = sorted(os.listdir(folder), key=os.fsencode)
    except FileNotFoundError:
        return
    except NotADirectoryError:
        cause = f"LOCAL_CONFIG_DIR names {folder}, which is no folder and was not read"
        config.warnings.append(config.error("LOCAL_CONFIG_DIR", cause, "List files in LOCAL_CONFIG_FILE."))
        return
    except OSError as error:
        raise config.error(
            "LOCAL_CONFIG_DIR",
            f"cannot read the folder {folder}: {error.strerror}",
            "Check LOCAL_CONFIG_DIR and the folder's permissions.",
        ) from error
    for name in _without_excluded(config, names):
        if os.path.isfile(path := os.path.join(folder, name)):
            _read_source(config, path)


def _without_excluded(config: Config, names: list[str]) -> list[str]:
    knob = "LOCAL_CONFIG_DIR_EXCLUDE_REGEXP"
    if not names or not (pattern := config.get(knob)):
        return names
    import re

    try:
        excluded = re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise config.error(knob, f"{knob} is not a regular expression: {error}", "Correct it.") from error
    return [name for name in names if not excluded.search(name)]


def _read_user_file(config: Config) -> None:
    if os.geteuid() != 0 and (name := config.get("USER_CONFIG_FILE")):
        path = os.path.join(user_home(config.environ), ".condor", name)
        if os.path.isfile(path):
            _read_source(config, path)


def read_into(config: Config, text: str, file: str) -> None:
    def lookup(name: str) -> str | None:
        config.used_while_reading.add(name)
        return config.raw(name)

    reader = StatementReader(text, file, lookup, environ=config.environ)
    for statement in reader:
        if assignment := _assignment(statement):
            place = statement.file, statement.line, statement.last_line, statement.template
            try:
                config.assign(Setting(assignment[0], assignment[1], *place))
            except KunturError as error:
                raise statement.error(error.cause, error.remedy) from error
    config.warnings += reader.warnings
    config.files += dict.fromkeys(reader.files)


def _assignment(statement: Statement) -> tuple[str, str] | None:
    if statement.name is not None and is_name(statement.name):
        return statement.name, statement.value
    text = statement.text
    if text.startswith("[") and text.endswith("]"):
        return None
    name, colon, value = text.partition(":")
    if colon and is_name(name.rstrip()):
        return name.rstrip(), value.lstrip()
    raise statement.error(f"line {statement.line} is not a setting: {text[:200]}", _remedy(text))


def _remedy(text: str) -> str:
    left, equals, value = (part.strip() for part in text.partition("="))
    if text.startswith(("//", ";")):
        return "A comment starts with #."
    if equals and left.endswith("+") and is_name(name := left[:-1].strip()):
        return f"There is no +=. To add to a value, write: {name} = $({name}) {value[:200]}"
    if equals and left.lower().startswith(("export ", "set ")):
        return f"Leave out the word `{left.split()[0]}`."
    if equals and left and not value.startswith(("=", "?=", "!=")) and left[-1] not in "<>!":
        return "A name holds only letters, digits, _ and dots."
    return "Write NAME = value. If it continues the line above, end that line with a backslash."

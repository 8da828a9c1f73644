"""The configuration file that `kuntur up --listen` and `kuntur join` write."""

from __future__ import annotations

import os

from kuntur.config import Config, load_config
from kuntur.config.loading import SYSTEM_FILES
from kuntur.daemon import ownership
from kuntur.errors import KunturError

FILE_NAME = "50-kuntur-pool.conf"
SYSTEM_HOME = "/var/lib/kuntur"
_OWN_HEADING = "# Put your own settings in "  # of a root file that Kuntur wrote


def chosen_config(*, system: bool, take_over: bool) -> Config:
    """For a command with the flags --system and --take-over."""
    config = _system_config() if system else load_config()
    if take_over:
        ownership.take_over(config)
    if system:
        check_own(config)
    return config


def system_config() -> Config:
    return chosen_config(system=True, take_over=False)


def check_own(config: Config) -> None:
    """Refuse to change a configuration that HTCondor may read."""
    if config.personal or ownership.is_own_spool(config.require("SPOOL")):
        return
    ownership.check_folders(config)
    if config.environ.get("CONDOR_CONFIG"):
        return  # somebody chose it
    with open(config.files[0], errors="replace") as file:
        if not file.readline(200).startswith(_OWN_HEADING):
            raise KunturError(
                "Kuntur neither wrote this configuration nor has run with it, so it may be HTCondor's",
                file=config.files[0],
                remedy="Nothing was changed. To use it, add --take-over. "
                "For a pool apart, set KUNTUR_HOME to a new folder, and leave out --system.",
            )


def _system_config() -> Config:
    """The configuration that all users of this host share. It is made if there is none."""
    if os.geteuid() != 0:
        raise KunturError("--system needs root", remedy="Run it with sudo, or leave the flag out.")
    for name in ("CONDOR_CONFIG", "KUNTUR_HOME"):
        if os.environ.get(name):
            raise KunturError(f"{name} names another pool than the system's", remedy="Unset it.")
    if load_config().personal:
        folder = os.path.join(os.path.dirname(SYSTEM_FILES[0]), "config.d")
        settings = {
            "LOCAL_DIR": SYSTEM_HOME,
            "LOCAL_CONFIG_DIR": folder,
            "DAEMON_LIST": "MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD",
            "CONDOR_HOST": "127.0.0.1",
        }
        os.umask(0o022)  # everybody's commands read these, and look at the daemons' folders
        _write(SYSTEM_FILES[0], f"{_OWN_HEADING}{folder}\n{_lines(settings)}")
    return load_config()


def settings_file(config: Config) -> str:
    listed = config.is_set("LOCAL_CONFIG_DIR")
    folders = config.get_list("LOCAL_CONFIG_DIR") if listed else [config.get("LOCAL_CONFIG_DIR") or ""]
    if not folders or not folders[-1]:
        raise KunturError(
            "this configuration has no LOCAL_CONFIG_DIR, in which Kuntur could put the pool's settings",
            file=config.files[0] if config.files else None,
            remedy="Set it to a folder.",
        )
    return os.path.join(folders[-1], FILE_NAME)


def saved_settings(config: Config) -> str | None:
    try:
        with open(settings_file(config)) as file:
            return file.read()
    except FileNotFoundError:
        return None


def write_settings(config: Config, command: str, settings: dict[str, str]) -> Config:
    """The configuration with these in force. If another file overrides one, nothing is changed."""
    check_own(config)
    path, earlier = settings_file(config), saved_settings(config)
    _write(path, f"# Written by `{command}`, which replaces it.\n{_lines(settings)}")
    changed = load_config()
    for name, value in settings.items():
        if changed.raw(name) != value:
            restore_settings(config, earlier)
            raise changed.error(name, f"{name} is set here, and has to be {value}", "Remove that setting.")
    return changed


def add_to_list(config: Config, file_name: str, knob: str, item: str, *, rehearse: bool = False) -> str:
    """Have a file of its own add an item to a list, and give its path."""
    path = os.path.join(os.path.dirname(settings_file(config)), file_name)
    if item in config.get_list(knob):
        return path if os.path.exists(path) else f"it from {knob}"
    check_own(config)
    _write(path, f"# Written by `kuntur join`.\n{knob} = $({knob}) {item}\n")
    changed = load_config()
    if rehearse or item not in changed.get_list(knob):
        os.unlink(path)
    if item not in changed.get_list(knob):
        raise changed.error(knob, f"{knob} is set here, and has to list {item}", f"Add $({knob}) to it.")
    return path


def restore_settings(config: Config, text: str | None) -> None:
    if text is None:
        os.unlink(settings_file(config))
    else:
        _write(settings_file(config), text)


def folder_closed_to_jobs(config: Config) -> str | None:
    """Under root, jobs from elsewhere run as other accounts, which have to reach their scratch folders."""
    folder = os.path.abspath(config.require("EXECUTE"))
    while os.geteuid() == 0 and folder != "/":
        if os.path.exists(folder) and not os.stat(folder).st_mode & 0o001:
            return folder
        folder = os.path.dirname(folder)
    return None


def _lines(settings: dict[str, str]) -> str:
    return "".join(f"{name} = {value}\n" for name, value in settings.items())


def _write(path: str, text: str) -> None:
    folder, name = os.path.split(path)
    draft = os.path.join(folder, f".{name}")
    try:
        os.makedirs(folder, exist_ok=True)
        with open(draft, "w") as file:
            file.write(text)
        os.replace(draft, path)
    except OSError as error:
        raise KunturError(f"cannot write the settings: {error.strerror}", file=path) from error

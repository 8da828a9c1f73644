"""condor_config_val: show the configuration as a daemon or a command sees it."""

from __future__ import annotations

import os
import sys

from kuntur import CONDOR_VERSION
from kuntur.cli.command import Arguments, command, warn
from kuntur.config import Config, load_config
from kuntur.config.detected import DETECTED
from kuntur.config.macros import FunctionError
from kuntur.config.settings import DEFAULT, DETECTED_ORIGIN, Setting
from kuntur.errors import KunturError

USAGE = """
Usage: condor_config_val [flags] NAME...
       condor_config_val use CATEGORY[:TEMPLATE]

Print the values of knobs, or the templates that `use` offers.

  -verbose            Also show where each was set, and its unexpanded text
  -raw, -expanded     Show values before or after their macros are expanded
  -default            Show the built-in default
  -dump [PATTERN...]  List the knobs whose names match a regular expression, or all
  -summary[:detected] List what differs from the defaults, file by file
  -config             List the files that were read
  -macro[:path]       Expand each argument as if it were a knob's value
  -subsystem NAME     Look as that daemon does; the default is TOOL
  -local-name NAME    ... and as one with this local name
  -root-config FILE   Read FILE in place of CONDOR_CONFIG
  -version, -help

Ask a running daemon, in place of reading the files:
  -master, -schedd, -startd, -collector, -negotiator
  -name NAME          That machine's, or the one with that name; the default daemon is the master
  -pool HOST[:PORT]   ... in that collector's pool
  -rset 'NAME = X'    Give it a setting until it stops; -runset NAME withdraws that
  -set 'NAME = X'     Give it one that is kept; -unset NAME withdraws that

The exit status is 1 if a name has no value, and 4 if a macro function fails.
"""

EXIT_FUNCTION_FAILED = 4
_SWITCHES = (
    ("verbose", 1),
    ("version", 4),
    ("dump", 1),
    ("default", 3),
    ("raw", 2),
    ("expanded", 2),
    ("config", 3),
    ("summary", 3),
    ("macro", 3),
    ("mixedcase", 3),  # names are always shown as they were written
)
_DAEMONS = (("master", 3), ("schedd", 2), ("startd", 2), ("collector", 3), ("negotiator", 2))
_CHANGES = (("set", 3), ("unset", 3), ("rset", 2), ("runset", 2))
_UNSUPPORTED = "address evaluate used unused writeconfig debug"


class _Options:
    def __init__(self, arguments: Arguments) -> None:
        self.switches: dict[str, str] = {}  # each with what followed its colon
        self.words: list[str] = []
        self.subsystem = "TOOL"
        self.local_name: str | None = None
        self.environ = dict(os.environ)
        self.daemon = self.change = ""
        self.name: str | None = None
        self.pool: str | None = None
        while arguments.advance():
            if not arguments.is_flag:
                self.words.append(arguments.word)
            elif switch := next((name for name, least in _SWITCHES if arguments.flag(name, least)), None):
                self.switches[switch] = arguments.suffix
            elif arguments.flag("subsystem", 3):
                self.subsystem = arguments.value("a daemon's name")
            elif arguments.flag("local-name", 3):
                self.local_name = arguments.value("a name")
            elif arguments.flag("root-config", 4):
                self.environ["CONDOR_CONFIG"] = arguments.value("a file")
            elif not self._take_about_daemon(arguments):
                raise arguments.unknown(_UNSUPPORTED.split())

    def _take_about_daemon(self, arguments: Arguments) -> bool:
        if daemon := next((name for name, least in _DAEMONS if arguments.flag(name, least)), None):
            self.daemon = daemon.upper()
        elif change := next((name for name, least in _CHANGES if arguments.flag(name, least)), None):
            self.change = change
        elif arguments.flag("name"):
            self.name = arguments.value("a name")
        elif arguments.flag("pool"):
            self.pool = arguments.value("the address of a collector")
        else:
            return False
        self.daemon = self.daemon or "MASTER"
        return True


@command(USAGE)
def main(arguments: Arguments) -> int:
    options = _Options(arguments)
    if "version" in options.switches:
        print(CONDOR_VERSION)
        return 0
    if len(options.words) > 1 and options.words[0].lower() == "use":
        _show_template("".join(options.words[1:]))
        return 0
    if not options.words and not options.switches.keys() & {"dump", "summary", "config"}:
        raise KunturError("name a knob", remedy="See -help.")
    if options.daemon:
        return _ask_daemon(options)
    try:
        config = load_config(options.subsystem, options.environ, local_name=options.local_name)
        for warning in config.warnings:
            warn(warning)
        return _show(config, options.words, options.switches)
    except FunctionError as error:
        sys.stdout.flush()
        print(f"ERROR: {error}", file=sys.stderr)
        return EXIT_FUNCTION_FAILED


def _ask_daemon(options: _Options) -> int:
    from kuntur.cli.daemon_config import DaemonConfig, change_settings, find_daemon

    switches = options.switches
    if switches.keys() & {"macro", "default"} or options.local_name or options.subsystem != "TOOL":
        raise KunturError(
            "-macro, -default, -subsystem and -local-name are about the files, not a running daemon",
            remedy="Leave them out, or name no daemon.",
        )
    daemon = find_daemon(options.daemon, options.name, options.pool, options.environ)
    if options.change:
        change_settings(daemon, options.change, options.words)
        return 0
    config = DaemonConfig(daemon, options.words, everything=bool(switches.keys() & {"dump", "summary"}))
    return _show(config, options.words, switches)


def _show(config: Config, words: list[str], switches: dict[str, str]) -> int:
    if "config" in switches:
        _show_files(config)
    if "summary" in switches:
        _show_summary(config, detected=switches["summary"] == "detected")
    if "dump" in switches:
        _show_dump(config, words, switches)
    elif "macro" in switches:
        for word in words:
            text = config.expand(word)
            print(os.path.normpath(text) if text and switches["macro"] == "path" else text)
    else:
        missing = [name for name in words if not _show_value(config, name, switches)]
        return 1 if missing else 0
    return 0


def _show_files(config: Config) -> None:
    none = "none; these are the defaults" + (" of the personal pool" if config.personal else "")
    print("Configuration source:" + ("" if config.files else f" {none}"), file=sys.stderr)
    for file in config.files:
        print(f"\t{file}")


def _show_value(config: Config, name: str, switches: dict[str, str]) -> bool:
    setting = config.default(name) if "default" in switches else config.find(name)
    raw, verbose = "raw" in switches, "verbose" in switches
    value = "" if setting is None else setting.raw if raw else config.expanded(setting)
    found = setting is not None and (raw or bool(value))
    if setting and found:
        print(_assignment(setting.name, value) if verbose else value)
    else:
        print(f"Not defined: {name}", file=sys.stderr)
    if verbose:
        if setting:
            print(f" # at: {_place(setting)}")
            if not raw:
                lines = f"{setting.name} = {setting.raw}".split("\n")
                print(
                    " # raw: "
                    + (lines[0] if len(lines) == 1 else "".join(f"\n #   {line}" for line in lines))
                )
        print()
    return found


def _assignment(name: str, value: str) -> str:
    # A backslash that ends a line would join it to the next, so such a line is continued by an empty one.
    lines = [f"{line}\\\n" if line.rstrip().endswith("\\") else line for line in value.split("\n")]
    if len(lines) == 1:
        return f"{name} = {lines[0]}"
    tag = "end"
    while f"@{tag}" in map(str.strip, lines):
        tag += "1"
    return f"{name} @={tag}\n" + "".join(f"   {line}\n" for line in lines) + f"@{tag}"


def _place(setting: Setting) -> str:
    place = f"{setting.file}, line {setting.last_line}" if setting.line else setting.file
    return f"{place}, use {setting.template}" if setting.template else place


def _matching(names: list[str], pattern: str) -> list[str]:
    import re

    try:
        return list(filter(re.compile(pattern, re.IGNORECASE).search, names))
    except (re.error, OverflowError, RecursionError) as error:
        raise KunturError(f"{pattern} is not a regular expression: {error}", remedy="See -help.") from error


def _show_dump(config: Config, patterns: list[str], switches: dict[str, str]) -> None:
    from kuntur.config.knobs import default_names

    names = sorted({*map(str.lower, [*default_names(), *DETECTED]), *config.settings})
    selections = [(pattern, _matching(names, pattern)) for pattern in patterns or [""]]
    print(f"# Configuration from machine: {config.get('FULL_HOSTNAME')}")
    for pattern, selected in selections:
        print(f"\n# Parameters with names that match {pattern}:" if pattern else "")
        for name in selected:
            if setting := config.default(name) if "default" in switches else config.find(name):
                _show_listed(config, setting, switches)
    if "verbose" not in switches:
        print("# Contributing configuration file(s):")
        for file in config.files:
            print(f"#\t{file}")


def _show_listed(config: Config, setting: Setting, switches: dict[str, str]) -> None:
    expanded = "expanded" in switches
    print(_assignment(setting.name, config.expanded(setting) if expanded else setting.raw))
    if "verbose" in switches:
        default = config.default(setting.name)
        notes = [("at", _place(setting))]
        notes.append(("raw", setting.raw) if expanded else ("expanded", config.expanded(setting)))
        if default and default.file == DEFAULT:
            notes.append(("default", default.raw))
        for label, text in notes:
            print(f" # {label}: " + (f"\n{text}".replace("\n", "\n #     ") if "\n" in text else text))


def _show_summary(config: Config, *, detected: bool) -> None:
    settings = [config.default(name) for name in DETECTED] if detected else []
    for name, changed in config.settings.items():
        default = config.default(name)
        if changed.file != DEFAULT and (default is None or default.raw != changed.raw):
            settings.append(changed)
    by_file: dict[str, list[Setting]] = {file: [] for file in (DETECTED_ORIGIN, *config.files)}
    for setting in filter(None, settings):
        by_file.setdefault(setting.file, []).append(setting)
    print(f"# condor_config_val {CONDOR_VERSION}")
    for file, listed in by_file.items():
        if listed:
            print(f"\n#\n# from {file}\n#")
        for setting in listed:
            print(_assignment(setting.name, setting.raw))


def _show_template(wanted: str) -> None:
    from kuntur.config.metaknobs import TEMPLATES
    from kuntur.config.templates import find_template, unknown_template

    category, _, name = wanted.partition(":")
    category = category.upper()
    if not name and category in TEMPLATES:
        print(f"use {category} accepts")
        for spelled in sorted(TEMPLATES[category], key=str.lower):
            print(f"  {spelled}")
    elif found := find_template(category, name):
        print(f"use {category}:{found[0]} is")
        for line in found[2].split("\n"):
            print(f"\t{line}")
    else:
        raise unknown_template(category, name)

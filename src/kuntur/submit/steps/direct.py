"""Commands whose value goes into one attribute as it is, and attributes that the user sets by name."""

from __future__ import annotations

import os

from kuntur.classad import quote
from kuntur.submit import values
from kuntur.submit.draft import boolean
from kuntur.submit.quoting import split_list, strip_quotes
from kuntur.submit.steps.files import report_missing
from kuntur.submit.steps.program import initial_dir

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.submit.commands import Command
    from kuntur.submit.draft import Draft


def set_direct(job: Draft, command: Command) -> None:
    if job.text(command.name):
        job.ad[command.attribute] = _SOURCE_BY_TYPE[command.type](job, command.name)


def _path(job: Draft, name: str) -> str:
    path, disk = os.path.join(initial_dir(job), job.text(name)), job.context.disk
    if disk and name.endswith("log"):
        if not disk.is_folder(os.path.dirname(path)):
            report_missing(job, name, f"the folder of the log {path} does not exist", "Make it first.")
        elif disk.is_folder(path):
            raise job.bad_value(name, "is a folder", "Name a file.")
    return quote(path)


def _signal(job: Draft, name: str) -> str:
    return quote(
        job.read(name, values.signal_name, "a signal", "Write a name such as SIGINT, or its number.") or ""
    )


_SOURCE_BY_TYPE = {
    "string": lambda job, name: quote(job.text(name)),
    "label": lambda job, name: quote(strip_quotes(job.text(name))),
    "list": lambda job, name: quote(",".join(split_list(job.text(name), ", "))),
    "bool": lambda job, name: boolean(job.flag(name)),
    "int": lambda job, name: str(job.integer(name)),
    "expr": lambda job, name: job.expression(name),
    "path": _path,
    "signal": _signal,
}


def attribute_name(job: Draft, key: str) -> str:
    """The attribute that the setting `+Name` or `MY.Name` sets."""
    setting = job.settings[key]
    name = setting.name[1:] if setting.name.startswith("+") else setting.name[3:]
    if not name.isascii() or not name.isidentifier():
        raise setting.error(
            f"{name!r} cannot be an attribute's name",
            "Use letters, digits and underscores, and no digit first.",
        )
    return name


def set_attribute(job: Draft, key: str, name: str) -> None:
    job.ad[name] = job.expression(key, f'A string needs double quotes: +{name} = "text"') or "undefined"

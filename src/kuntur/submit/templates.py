"""A short cut for the usual value that varies from job to job, such as `out.$(Cluster).$(Process)`."""

from __future__ import annotations

from kuntur.config.references import split
from kuntur.submit.shells import SHELL_PREFIX

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.submit.settings import Setting, Settings

    Template = tuple[str, list[Setting]]

_MAX_FIELDS = 32


def make_template(setting: Setting, settings: Settings, *, for_shell: bool) -> Template | None:
    """A format string and its fields; None for a value with functions, defaults or computed names.

    The value must already have been expanded once, which rules out loops. Where the formatted text holds a
    `$`, a field has brought references of its own, and the text is of no use.
    """
    pieces: list[str] = []
    fields: list[Setting] = []

    def add(setting: Setting) -> bool:
        if setting.varies:
            pieces.append("{.value}")
            fields.append(setting)
            return len(fields) <= _MAX_FIELDS
        for part in split(setting.value):
            if isinstance(part, str):
                pieces.append(part.replace("{", "{{").replace("}", "}}"))
                continue
            if part.function or part.default is not None or part.name in (None, "dollar"):
                return False
            if for_shell and (part.name not in settings or f"{SHELL_PREFIX}{part.name}" in settings):
                return False
            if part.name in settings and not add(settings[part.name]):
                return False
        return True

    return ("".join(pieces), fields) if add(setting) else None

"""For commands that run one program as if here: the whole environment, or as much as the site allows."""

from __future__ import annotations

import os
from collections.abc import Sequence

from kuntur.config import Config
from kuntur.submit.commands import BY_NAME, matches_pattern
from kuntur.submit.quoting import split_list

# They find programs and libraries, or set the language. None is a usual place for a secret.
USUAL = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TZ", "LANG", "LANGUAGE", "LC_*"),
    *("LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV"),
    *("PERL5LIB", "R_LIBS*", "JAVA_HOME", "CLASSPATH", "CONDOR_CONFIG", "KUNTUR_HOME"),
)
_SET_ANYWAY = ("_", "PWD", "OLDPWD", "SHLVL", "TMPDIR", "TMP", "TEMP")


def with_environment(config: Config, appends: Sequence[str], example: str) -> tuple[list[str], str]:
    """The user's submit commands with a `getenv` among them, and a warning if variables are left out.

    Where only listed variables may be copied, those that the user lists come on top of the usual ones.
    """
    if config.get_bool("SUBMIT_ALLOW_GETENV"):
        return ["getenv = true", *appends], ""
    commands = [[part.strip() for part in line.partition("=")] for line in appends]
    given = [value for name, _, value in commands if name.lower() in BY_NAME["getenv"].keys]
    if given and given[-1].lower() in ("", "true", "false", "0", "1"):
        return [*appends], ""
    wanted = [*USUAL, *split_list(given[-1] if given else "", ",; \t")]
    passed = [pattern.lstrip("!").lower() for pattern in (*wanted, *_SET_ANYWAY)]
    left = sorted(name for name in os.environ if not any(matches_pattern(name.lower(), p) for p in passed))
    warning = (
        "SUBMIT_ALLOW_GETENV is false here, so the command gets PATH, HOME and the like, "
        f"but not {', '.join(left)}.\nName those that it needs: {example}"
    )
    return [*appends, f"getenv = {', '.join(wanted)}"], warning if left else ""

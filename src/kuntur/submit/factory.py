"""Late materialization: a digest of one queue statement, from which the schedd makes jobs as needed."""

from __future__ import annotations

import random
from contextlib import suppress
from zlib import crc32

from kuntur.errors import KunturError
from kuntur.submit.clusters import MAX_JOBS_IN_FACTORY
from kuntur.submit.context import Context, Options
from kuntur.submit.queues import check_variables
from kuntur.submit.recipe import Batch, Recipe
from kuntur.submit.settings import Setting, key_of
from kuntur.submit.steps.program import imported_variables

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from kuntur.classad import AdText
    from kuntur.submit.draft import Draft

FORMAT = 1  # digests are stored with the queue, so every later release must read this one

# Each field's container, and the type of what it holds.
_SHAPE: dict[str, tuple[type, type | None]] = {
    "file": (str, None),
    "cwd": (str, None),
    "login": (str, None),
    "repeat": (int, None),
    "indices": (list, int),
    "variables": (list, str),
    "rows": (list, str),
    "programs": (list, str),
    "settings": (dict, str),
    "lines": (dict, int),
    "environ": (dict, str),
    "knobs": (dict, str),
}
# Attributes that nothing in a description can set but this command, if any, or a line `+Name = ...`.
_ONLY_FROM = {
    **dict.fromkeys(("jobstatus", "holdreason", "holdreasoncode"), "hold"),
    **dict.fromkeys(("holdreasonsubcode", "releasereason", "numholds", "numholdsbyreason"), ""),
    **dict.fromkeys(("dagmanjobid", "enteredcurrentstatus", "numjobstarts", "remotehost"), ""),
    **dict.fromkeys(("jobmaterializelimit", "jobmaterializemaxidle"), ""),  # the first job's hold for all
    "jobprio": "priority",
    "jobbatchname": "batch_name",
    "jobbatchid": "batch_id",
    "dagnodename": "dag_node_name",
    "dagmannodeslog": "dagman_log",
}


def make_digest(batch: Batch, draft: Draft) -> dict[str, object]:
    context, settings = draft.context, batch.settings.values()
    texts = "\n".join([*(setting.value for setting in settings), *batch.rows])
    # Others may read the queue, so only the variables that the description names are kept.
    named = (
        {name: value for name, value in context.environ.items() if name in texts} if "$ENV(" in texts else {}
    )
    return {
        "format": FORMAT,
        "file": batch.line.file or "",
        "cwd": context.cwd,
        "login": context.login,
        "repeat": batch.repeat,
        "indices": [batch.indices.start, batch.indices.stop, batch.indices.step],
        "variables": batch.variables,
        "rows": batch.rows,
        "programs": sorted(context.programs),
        "settings": {setting.name: setting.value for setting in settings},
        "lines": {s.name: s.line for s in settings if s.line and s.file == batch.line.file},
        "environ": named | imported_variables(draft),
        "knobs": context.knobs,
    }


class Factory:
    """Touches no file, command or environment. The digest is untrusted, and so is what it gives."""

    def __init__(self, digest: dict[str, Any], cluster_ad: AdText) -> None:
        _check_shape(digest)
        batch = _batch(digest)
        context = Context(digest["cwd"], digest["login"], digest["environ"], digest["knobs"], Options(), None)
        context.programs.update(digest["programs"])
        number = cluster_ad.get("ClusterId", "")
        if not number.isdecimal() or not 0 < batch.count <= MAX_JOBS_IN_FACTORY:
            raise _damaged("it has no cluster, no job or too many")
        self.count = batch.count
        self._recipe = Recipe(batch, context, {}, int(number), 0)
        self._recipe.compare_with(cluster_ad)
        self._varies: dict[str, bool] = {}
        is_random = any("random" in text.lower() for text in (*digest["settings"].values(), *batch.rows))
        self._seed = crc32(ascii(cluster_ad).encode()) << 32 if is_random else None

    def job(self, proc_id: int) -> AdText:
        """How this job differs from the cluster's ad. A fault in its row raises KunturError."""
        if not 0 <= proc_id < self.count:
            raise IndexError(proc_id)
        if self._seed is None:
            return self._recipe.changes(proc_id)
        # A job draws the same values each time, so it is made as a constraint saw it.
        state = random.getstate()
        random.seed(self._seed + proc_id)
        try:
            return self._recipe.changes(proc_id)
        finally:
            random.setstate(state)

    def may_vary(self, name: str) -> bool:
        """False only if all jobs surely share the attribute, whose name is in lower case."""
        draft = self._recipe.draft
        source = f"my.{name}" if f"my.{name}" in draft.settings else _ONLY_FROM.get(name)
        if name in ("procid", "globaljobid") or source is None:
            return True
        if source not in self._varies:
            draft.varied = False
            with suppress(KunturError):  # the first job has passed, so only what varies can fail
                draft.text(source)
                self._varies[source] = draft.varied
        return self._varies.get(source, True)


def _damaged(why: str) -> KunturError:
    return KunturError(f"the job factory's digest cannot be used: {why}", remedy="Submit the jobs again.")


def _check_shape(digest: object) -> None:
    if not isinstance(digest, dict) or digest.get("format") != FORMAT:
        raise _damaged(f"it is not of format {FORMAT}")
    for field, (container, content) in _SHAPE.items():
        value: Any = digest.get(field)
        items = value.values() if isinstance(value, dict) else value
        if type(value) is not container:
            raise _damaged(f"`{field}` is not a {container.__name__}")
        if content and any(type(item) is not content for item in items):
            raise _damaged(f"`{field}` holds something other than {content.__name__}")


def _batch(digest: dict[str, Any]) -> Batch:
    rows, file, bounds = digest["rows"], digest["file"], digest["indices"]
    if len(bounds) != 3 or bounds[2] < 1 or not 0 <= bounds[0] <= bounds[1] <= len(rows):
        raise _damaged("its slice is outside its rows")
    settings = {
        key_of(name): Setting(name, value, file, digest["lines"].get(name))
        for name, value in digest["settings"].items()
    }
    variables = check_variables(digest["variables"])
    return Batch(settings, Setting("queue", "", file), variables, rows, range(*bounds), digest["repeat"])

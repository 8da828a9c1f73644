"""Reading a submit description: its statements in order, and a batch for each queue statement."""

from __future__ import annotations

import os
import time

from kuntur.config.macros import expand, substitute_self
from kuntur.config.statements import StatementReader
from kuntur.errors import KunturError
from kuntur.submit import lint
from kuntur.submit.clusters import build_clusters
from kuntur.submit.commands import BY_NAME
from kuntur.submit.context import Context, Options, login_name, read_knobs
from kuntur.submit.disk import Disk
from kuntur.submit.queues import QueueLine, queue_arguments
from kuntur.submit.recipe import Batch
from kuntur.submit.settings import Setting, key_of, shorten
from kuntur.submit.shell_folders import refuse_shell_folders
from kuntur.submit.shells import SHELL_PREFIX, is_shell
from kuntur.textfile import read_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from kuntur.config import Config
    from kuntur.config.statements import Statement
    from kuntur.submit.clusters import Cluster
    from kuntur.submit.settings import Finding, Settings
    from kuntur.submit.tables import Table

MAX_SETTINGS_KEPT = 20_000_000  # settings times queue statements, since each statement keeps its own view
_KNOBS_AS_MACROS = ("arch", "opsys", "opsysandver", "opsysmajorver", "opsysver", "spool")


class Description:
    """A description that has been read whole, item files included, so its syntax is known to be sound."""

    def __init__(self, name: str, config: Config, context: Context) -> None:
        self.name = name
        self.config = config
        self.context = context
        self.batches: list[Batch] = []
        self.lines: list[Setting] = []  # every assignment, overridden ones too
        self._settings: Settings = {}
        self._appends: Sequence[str] = ()
        self._settings_kept = 0

    @classmethod
    def from_file(
        cls,
        path: str,
        config: Config,
        *,
        appends: Sequence[str] = (),
        cwd: str | None = None,
        environ: Mapping[str, str] | None = None,
        options: Options | None = None,
    ) -> Description:
        """`path` may be "-". Paths in the file are relative to `cwd`, not to the file."""
        text = read_text(os.path.join(cwd, path) if cwd and path != "-" else path)
        return cls.from_text(
            text, config, name=path, appends=appends, cwd=cwd, environ=environ, options=options
        )

    @classmethod
    def from_text(
        cls,
        text: str,
        config: Config,
        *,
        name: str = "-",
        appends: Sequence[str] = (),
        cwd: str | None = None,
        environ: Mapping[str, str] | None = None,
        options: Options | None = None,
    ) -> Description:
        """Each of `appends` is read just before every queue statement."""
        context = Context(
            os.path.abspath(cwd) if cwd else os.getcwd(),
            login_name(),
            os.environ if environ is None else environ,
            read_knobs(config),
            options or Options(),
            Disk(),
        )
        description = cls("standard input" if name == "-" else name, config, context)
        description._appends = appends
        description._provide("" if name == "-" else name)
        description._read(text)
        return description

    @property
    def count(self) -> int:
        return sum(batch.count for batch in self.batches)

    @property
    def warnings(self) -> list[Finding]:
        """Complete once `build` has run."""
        return self.context.findings.sorted()

    def build(self, new_cluster: Callable[[], int]) -> list[Cluster]:
        """The clusters, as `Schedd.submit` takes them. There are none if no statement queues a job."""
        try:
            return build_clusters(self.batches, self.context, self.config, new_cluster)
        finally:
            # After an error too, since a misspelt command is often its cause.
            wanted = (
                self.config.get_bool("WARN_ON_UNUSED_SUBMIT_FILE_MACROS")
                != self.context.options.toggle_unused
            )
            lint.review(self.lines, self.batches, self.context.findings, report_unused=wanted)

    def _provide(self, path: str) -> None:
        now = time.time()
        year, month, day = time.strftime("%Y %m %d", time.localtime(now)).split()
        provided = {
            "submit_file": path,
            "submit_time": str(int(now)),
            "year": year,
            "month": month,
            "day": day,
        }
        provided |= {"islinux": "1", "iswindows": "0"}
        provided |= {name: self.config.get(name.upper()) or "" for name in _KNOBS_AS_MACROS}
        self._settings = {name: Setting(name, value) for name, value in provided.items()}

    def _lookup(self, key: str) -> str | None:
        setting = self._settings.get(key)
        if setting is None:
            return None
        setting.used = True
        return setting.value

    def _template(self, category: str, name: str) -> str | None:
        if category.lower() != "template":
            return None
        offered = [offer.lower() for offer in self.config.get_list("SUBMIT_TEMPLATE_NAMES")]
        return self.config.raw(f"SUBMIT_TEMPLATE_{name}") if name.lower() in offered else None

    def _reader(self, text: str, name: str) -> StatementReader:
        context = self.context
        return StatementReader(
            text,
            name,
            self._lookup,
            environ=context.environ,
            cwd=None if context.cwd == os.getcwd() else context.cwd,
            allow_commands=context.options.run_commands,
            templates=self._template,
        )

    def _read(self, text: str) -> None:
        options = self.context.options
        self._preset(options.before)
        self._read_assignments(options.variables, "the command line")
        reader = self._reader(text, self.name)
        for statement in reader:
            arguments = queue_arguments(statement.text)
            if arguments is None:
                self._assign(statement)
            elif options.queue is not None:
                raise statement.error("a queue statement is given here and with -queue", "Keep one of them.")
            else:
                self._queue(Setting("queue", arguments, statement.file, statement.line), reader.next_raw_line)
        for warning in reader.warnings:
            self.context.findings.add("suspect", Setting("", "", warning.file, warning.line), warning.cause)
        if options.queue is not None:
            self._queue(Setting("queue", options.queue, "-queue"), lambda: None)
        if not self.batches:
            raise KunturError(
                "there is no queue statement, so no job", file=self.name, remedy="End it with the line: queue"
            )

    def _read_assignments(self, lines: Sequence[str], name: str) -> None:
        if lines:
            # An empty line between them keeps a final backslash from joining two.
            for statement in self._reader("\n\n".join(lines), name):
                statement.line = (statement.line + 1) // 2
                self._assign(statement)

    def _preset(self, settings: Sequence[Setting]) -> None:
        for given in settings:
            self._set(Setting(given.name, given.value, given.file, given.line))

    def _assign(self, statement: Statement) -> None:
        if statement.name is None:
            raise statement.error(
                f"this line is not a command: {shorten(statement.text)}", _remedy(statement.text)
            )
        setting = Setting(statement.name, statement.value, statement.file, statement.line)
        self.lines.append(self._set(setting))

    def _set(self, setting: Setting) -> Setting:
        key, settings = key_of(setting.name), self._settings
        typed = setting.value if setting.value.isascii() else self._with_words_parted(key, setting)
        value = for_shell = typed
        earlier_for_shell = settings.pop(SHELL_PREFIX + key, None)
        if "$(" in typed:
            previous = settings.get(key)
            try:
                value = for_shell = substitute_self(typed, (key,), previous.value if previous else None)
                if earlier_for_shell:
                    for_shell = substitute_self(typed, (key,), earlier_for_shell.value)
                elif not previous and value != typed and f"$({key}:" not in typed.lower():
                    for_shell = substitute_self(typed, (key,), f"$(DOLLAR)({setting.name})")
            except KunturError as error:
                raise setting.error(error.cause, error.remedy) from None
        if for_shell != value:
            settings[SHELL_PREFIX + key] = Setting(SHELL_PREFIX + key, for_shell, setting.file, setting.line)
        if value != setting.value:
            setting = Setting(setting.name, value, setting.file, setting.line)
        settings[key] = setting
        return setting

    def _with_words_parted(self, key: str, setting: Setting) -> str:
        from kuntur.submit.spaces import part_words

        value = part_words(key, setting.value)
        if value != setting.value and BY_NAME[key].name in ("shell", "arguments"):
            cause = f"a no-break space in {setting.name} is taken for a blank"
            self.context.findings.add("suspect", setting, cause, "If it belongs to a word, quote that word.")
        return value

    def _queue(self, line: Setting, next_line: Callable[[], str | None]) -> None:
        before = dict(self._settings)
        self._settings_kept += len(before)
        try:
            if self._settings_kept > MAX_SETTINGS_KEPT:
                raise KunturError(
                    "too many queue statements and macros", remedy="Use one `queue ... from FILE`."
                )
            self._read_assignments(self._appends, "-append")
            self._preset(self.context.options.after)
            queue = self._queue_line(line.value)
            variables, rows, indices = self._items(queue, line, next_line)
            refuse_shell_folders(self._settings, variables, self._may_run_a_shell)
        except KunturError as error:
            if error.file is None:
                error.file, error.line = line.file, line.line
            raise
        for variable in variables:
            self._settings.pop(SHELL_PREFIX + key_of(variable), None)  # the item takes the macro's place
        self.batches.append(Batch(self._settings, line, variables, rows, indices, queue.repeat))
        self._settings = before

    def _queue_line(self, text: str) -> QueueLine:
        environ, cwd = self.context.environ, self.context.cwd
        queue = QueueLine(expand(text, self._lookup, environ=environ, cwd=cwd))
        lists_items = queue.keyword == "in" or (queue.keyword == "from" and queue.source.startswith("("))
        if lists_items and "$" in text and self._may_run_a_shell():
            # Each job expands its item again, and then what no shell gets is emptied.
            kept = expand(text, self._lookup, environ=environ, cwd=cwd, keep_undefined=True)
            queue.take_source_of(kept)
        return queue

    def _may_run_a_shell(self) -> bool:
        commands = ("executable", "arguments", "setup_command", "cleanup_command")
        given = (self._settings.get(key) for command in commands for key in BY_NAME[command].keys)
        words = (word for setting in given if setting for word in setting.value.split())
        return "shell" in self._settings or any(map(is_shell, words))

    def _items(self, queue: QueueLine, line: Setting, next_line: Callable[[], str | None]) -> Table:
        if not queue.keyword:
            return [], [""], range(1)
        from kuntur.submit.items import is_command, read_items

        context = self.context

        def warn(cause: str, remedy: str | None = None) -> None:
            context.findings.add("suspect", line, cause, remedy)

        if is_command(queue) and not context.options.run_commands:
            warn("this command is not run in a check, so its jobs are not checked")
            return queue.variables or ["Item"], [], range(0)
        if queue.source == "-" and context.options.node:
            raise KunturError("a node has no standard input to queue from", remedy="Name a file.")
        variables, rows, indices = read_items(queue, next_line, context.cwd, context.environ, warn)
        if not rows:
            warn(f"`{queue.keyword} {shorten(queue.source)}` gives no items")
        elif queue.keyword == "from":
            lint.review_rows(line, variables, (rows[index] for index in indices), context.findings)
        return variables, rows, indices


def _remedy(text: str) -> str:
    from kuntur.submit.spelling import nearest_command

    word, _, rest = " ".join(text.split(None, 1)).partition(" ")
    word = word.rstrip(":")
    if word.lower() in BY_NAME:
        return f"Write: {word} = {shorten(rest.strip())}"
    if meant := nearest_command(word.lower()):
        return f"Did you mean: {meant} = {shorten(rest.strip(' ='))}"
    if sorted(set(word.lower().rstrip("0123456789"))) == ["e", "q", "u"]:
        return "Did you mean `queue`, with a space before its count?"
    return "A line is NAME = VALUE, a queue statement, or a comment that starts with #."

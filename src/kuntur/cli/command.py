"""What every command shares: how it starts and ends, and how it reads HTCondor's style of flags."""

from __future__ import annotations

import gc
import os
import sys

from kuntur.errors import KunturError

TYPE_CHECKING = False  # importing typing takes a tenth of a command's start
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

EXIT_INTERRUPTED = 130
EXIT_CLOSED_PIPE = 141


class HelpWanted(Exception):
    pass


def command(usage: str) -> Callable[[Callable[[Arguments], int]], Callable[[], int]]:
    """Make an entry point that prints `usage` for -help, and ends without a traceback."""

    def decorate(body: Callable[[Arguments], int]) -> Callable[[], int]:
        def main() -> int:
            for stream in (sys.stdout, sys.stderr):
                if hasattr(stream, "reconfigure"):
                    stream.reconfigure(encoding="utf-8", errors="surrogateescape")
            try:
                try:
                    status = body(Arguments(sys.argv[1:]))
                except HelpWanted:
                    print(usage.strip("\n"))
                    status = 0
                sys.stdout.flush()
            except BrokenPipeError:
                _discard_output()
                return EXIT_CLOSED_PIPE
            except (KunturError, OSError) as error:
                try:
                    sys.stdout.flush()
                except OSError:
                    _discard_output()
                print(f"ERROR: {error}", file=sys.stderr)
                return 1
            except KeyboardInterrupt:
                return EXIT_INTERRUPTED
            gc.freeze()  # the collections at exit would take a twentieth of a quick command's time
            return status

        return main

    return decorate


def _discard_output() -> None:
    """Otherwise the interpreter flushes again as it exits, and complains."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def warn(message: object) -> None:
    print(f"WARNING: {message}", file=sys.stderr)


class Arguments:
    """A command line, read word by word. Flags take one dash or two, and may be abbreviated."""

    def __init__(self, words: list[str]) -> None:
        self._words = words[::-1]
        self.word = ""
        self.suffix = ""  # what followed the colon in the last flag, as in -af:jh

    def advance(self) -> bool:
        """Move to the next word, if there is one."""
        if not self._words:
            return False
        self.word = self._words.pop()
        return True

    def peek(self) -> str | None:
        return self._words[-1] if self._words else None

    def rest(self) -> list[str]:
        """Take all the words that are left."""
        words, self._words = self._words[::-1], []
        return words

    @property
    def is_flag(self) -> bool:
        return self.word.startswith("-") and self.word != "-"

    def flag(self, name: str, shortest: int = 1) -> bool:
        """Whether the word is -`name`, or at least its first `shortest` letters."""
        if not self.is_flag:
            return False
        given, _, suffix = self.word.removeprefix("-").removeprefix("-").partition(":")
        if len(given) < min(shortest, len(name)) or not name.startswith(given):
            return False
        self.suffix = suffix
        return True

    def value(self, what: str) -> str:
        """The word after the current flag."""
        if not self._words:
            raise KunturError(f"{self.word} needs {what}", remedy="See -help.")
        return self._words.pop()

    def integer(self, what: str) -> int:
        text = self.value(what)
        try:
            return int(text)
        except ValueError:
            raise KunturError(f"{self.word} needs {what}, not {text!r}", remedy="See -help.") from None

    def unknown(self, unsupported: Iterable[str] = ()) -> Exception:
        """What to raise for a word that nothing took; `unsupported` lists HTCondor's flags that we lack."""
        if self.flag("help"):
            return HelpWanted()
        for name in unsupported:
            if self.flag(name, 3):
                return KunturError(
                    f"Kuntur does not support -{name}", remedy="See -help for the flags it has."
                )
        kind = "flag" if self.is_flag else "argument"
        return KunturError(f"unknown {kind} {self.word}", remedy="See -help.")

"""Write the reference pages from the code's tables."""

from importlib import import_module
from pathlib import Path

SOURCES = {
    "functions": "kuntur.classad.reference",
    "knobs": "kuntur.config.reference",
    "submit-commands": "kuntur.submit.reference",
    "events": "kuntur.eventlog.reference",
    "metrics": "kuntur.insight.metrics",
    "hold-codes": "kuntur.jobs.codes",
}
FOLDER = Path(__file__).with_name("reference")


def pages() -> dict[Path, str]:
    return {FOLDER / f"{name}.md": import_module(module).reference() for name, module in SOURCES.items()}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")

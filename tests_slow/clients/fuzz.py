"""python fuzz.py [libFuzzer's flags]: coverage-guided fuzzing of the CEDAR adapter, in this process."""

import sys
import tempfile
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

with atheris.instrument_imports(include=["kuntur"]):
    from cedar import targets

    import kuntur.classad.parser  # noqa: F401

corpus = Path(tempfile.gettempdir(), "kuntur-cedar-corpus")
corpus.mkdir(exist_ok=True)
for number, seed in enumerate(targets.seeds()):
    (corpus / f"seed-{number}").write_bytes(seed)
limits = ["-max_len=4096", "-timeout=20", "-rss_limit_mb=1024", f"-artifact_prefix={corpus}-"]
atheris.Setup([sys.argv[0], *limits, *sys.argv[1:], str(corpus)], targets.feed)
atheris.Fuzz()

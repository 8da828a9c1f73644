from itertools import count

from hypothesis import settings

from kuntur.classad import ClassAd
from kuntur.config import Config
from kuntur.submit import Description
from kuntur.submit.context import Options

quick = settings(derandomize=True, database=None, deadline=None, max_examples=100)
PROGRAM = "executable = /bin/true\n"


def describe(text, cwd="/", *, knobs="", environ=None, appends=(), **options):
    """A description whose first line is the executable, so that `text` starts at line 2."""
    return Description.from_text(
        PROGRAM + text,
        Config.from_text(knobs),
        name="job.sub",
        cwd=str(cwd),
        environ=environ,
        appends=appends,
        options=Options(**options),
    )


def clusters(text, cwd="/", **more):
    return describe(text, cwd, **more).build(count(1).__next__)


def jobs(text, cwd="/", **more):
    return [
        ClassAd(job, ClassAd(cluster["ad"]))
        for cluster in clusters(text, cwd, **more)
        for job in cluster["jobs"]
    ]


def warnings(text, cwd="/", **more):
    description = describe(text, cwd, **more)
    description.build(count(1).__next__)
    return description.warnings


def defined(ad):
    return {name.lower(): source for name, source in ad.items() if source != "undefined"}

import pytest
from schedd.bench import Bench

from kuntur.classad import ClassAd
from kuntur.config import Config
from kuntur.jobs.requests import is_stated
from kuntur.schedd.raised_requests import raise_requests
from kuntur.submit.description import Description
from kuntur.wire.messages.runs import LargerRequest


@pytest.mark.parametrize(
    ("commands", "knobs", "stated"),
    [
        ("", "", False),
        ("", "JOB_DEFAULT_REQUESTMEMORY = 2048\nJOB_DEFAULT_REQUESTCPUS = 2", False),
        ("request_memory = 128\nrequest_cpus = 1", "", True),
        ("request_memory = 2GB\nrequest_cpus = 2", "JOB_DEFAULT_REQUESTMEMORY = 2048", True),
        ("+RequestMemory = 128\n+RequestCpus = 1", "", True),
    ],
)
def test_a_submit_file_states_a_request_even_with_the_default_value(commands, knobs, stated):
    text, config = f"executable = /bin/true\n{commands}\nqueue", Config.from_text(knobs, "TOOL")
    (cluster,) = Description.from_text(text, config, cwd="/", environ={}).build(lambda: 1)
    ad = ClassAd(cluster["ad"])
    assert is_stated(ad, "RequestMemory") == is_stated(ad, "RequestCpus") == stated


@pytest.mark.parametrize(
    "request_text", ["128", "ifthenelse(MemoryUsage isnt undefined,MemoryUsage,(ImageSize + 1023) / 1024)"]
)
def test_a_default_stays_unstated_when_it_is_raised_and_an_edit_states_it(tmp_path, request_text):
    bench = Bench(tmp_path)
    job = bench.submit(RequestMemory=request_text, ImageSize="100")
    assert not is_stated(job.ad, "RequestMemory")
    raise_requests(job, [LargerRequest("Memory", 800, 1000)])
    assert job.ad.get_int("RequestMemory") == 1000 and not is_stated(job.ad, "RequestMemory")
    bench.edit(RequestMemory="1000")
    assert is_stated(job.ad, "RequestMemory")

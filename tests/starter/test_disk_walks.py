"""How often the meter walks a scratch folder that takes a second to walk."""

from contextlib import nullcontext
from types import SimpleNamespace

from kuntur.classad import ClassAd
from kuntur.starter import meter
from kuntur.starter.usage import Usage


def test_a_vast_folder_is_walked_seldom_until_the_disk_fills(monkeypatch, tmp_path):
    clock, walks, disk = SimpleNamespace(now=0.0), [], SimpleNamespace(f_bavail=1 << 30, f_frsize=1024)

    def slow_walk(_folder):
        walks.append(clock.now)
        clock.now += 1
        yield 2 << 30

    def run_until(end):
        while clock.now < end:
            due = watching.tick()
            clock.now = max(clock.now, due)

    monkeypatch.setattr(meter, "sizes", slow_walk)
    monkeypatch.setattr(meter, "steady", lambda: clock.now)
    monkeypatch.setattr(meter, "time", SimpleNamespace(monotonic=lambda: clock.now, process_time=float))
    monkeypatch.setattr(meter, "os", SimpleNamespace(statvfs=lambda _: disk))
    settings = SimpleNamespace(enforce_disk=False, update_interval=300, limit_interval=1)
    run = SimpleNamespace(slot=ClassAd(), settings=settings, scratch=str(tmp_path), account=nullcontext())
    vars(run).update(claim="", id="", usage=Usage(), attributes={}, sandbox=None, at_access_point=True)
    watch = SimpleNamespace(containment=SimpleNamespace(measure=lambda _: 0), send_if_heard=lambda _: None)
    watching = meter.Meter(run, watch)

    run_until(600)
    assert len(walks) == 2

    disk.f_bavail -= 100 << 10
    run_until(602)
    assert len(walks) == 3

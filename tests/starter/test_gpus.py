"""The real nvidia-ml-py, with two made-up devices in place of the driver's answers."""

import sys
from types import SimpleNamespace

import pynvml
import pytest

from kuntur.classad import ClassAd
from kuntur.starter.gpus import GpuMeter, detect_gpus

UUIDS = ["GPU-1a2b3c4d-0000-1111-2222-333333333333", "GPU-5e6f7a8b-0000-1111-2222-333333333333"]


def fail(code):
    def failing(*_):
        raise pynvml.NVMLError(code)

    return failing


@pytest.fixture
def devices(monkeypatch):
    devices = [SimpleNamespace(uuid=uuid, total=80 << 30, used=0, gpu=0) for uuid in UUIDS]
    answers = {
        "nvmlInit": lambda: None,
        "nvmlShutdown": lambda: None,
        "nvmlDeviceGetCount": lambda: len(devices),
        "nvmlDeviceGetHandleByIndex": devices.__getitem__,
        "nvmlDeviceGetUUID": lambda device: device.uuid,
        "nvmlDeviceGetName": lambda device: "Test Card",
        "nvmlDeviceGetCudaComputeCapability": lambda device: (9, 0),
        "nvmlDeviceGetMemoryInfo": lambda device, version=None: device,
        "nvmlDeviceGetUtilizationRates": lambda device: device,
        "nvmlDeviceGetEccMode": fail(pynvml.NVML_ERROR_NOT_SUPPORTED),
        "nvmlSystemGetCudaDriverVersion": lambda: 12040,
        "nvmlSystemGetDriverVersion": lambda: "550.1",
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, answer)
    return devices


def test_each_device_has_a_short_id_and_the_properties_that_it_can_tell(devices):
    first, second = detect_gpus()
    assert (first.id, second.id) == ("GPU-1a2b3c4d", "GPU-5e6f7a8b")
    ad = ClassAd(first.properties)
    names = ("Capability", "GlobalMemoryMb", "DriverVersion", "MaxSupportedVersion", "DeviceName")
    assert [ad.evaluate(name) for name in names] == [9.0, 81920, 12.4, 12040, "Test Card"]
    assert "ECCEnabled" not in ad


def test_ids_that_would_collide_are_given_whole(devices):
    devices[1].uuid = UUIDS[0][:-1] + "4"
    assert [gpu.id for gpu in detect_gpus()] == [device.uuid for device in devices]


def test_without_a_driver_or_the_library_there_are_no_gpus(monkeypatch):
    monkeypatch.setattr(pynvml, "nvmlInit", fail(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND))
    assert (detect_gpus(), GpuMeter(["GPU-1a2b3c4d"]).sample()) == ([], {})
    monkeypatch.setitem(sys.modules, "pynvml", None)
    assert detect_gpus() == []


def test_only_the_assigned_device_is_measured_and_its_peak_is_kept(devices):
    devices[0].gpu, devices[0].used = 100, 70 << 30
    devices[1].gpu, devices[1].used = 50, 2 << 30
    meter = GpuMeter(["GPU-5e6f7a8b"])
    meter.sample()
    devices[1].used = 1 << 30
    assert meter.sample() == {"GPUsAverageUsage": "0.500", "GPUsMemoryUsage": "2048"}

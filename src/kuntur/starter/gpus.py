"""NVIDIA GPUs, through NVML. Without nvidia-ml-py or a driver, a machine has none."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from kuntur.classad import AdText, ClassAd, quote

_SHORT_ID_LENGTH = len("GPU-12345678")


class Gpu(NamedTuple):
    id: str  # a prefix of the UUID, which CUDA_VISIBLE_DEVICES takes
    uuid: str
    properties: AdText


def assigned_gpus(slot: ClassAd) -> list[str]:
    return slot.get_str("AssignedGPUs", "").replace(",", " ").split()


def _open_nvml() -> Any:
    try:
        import pynvml
    except ImportError:
        return None
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return None
    return pynvml


def _ask(nvml: Any, question: Callable[..., Any], *arguments: object) -> Any:
    """None where this device or driver cannot say."""
    try:
        answer = question(*arguments)
    except nvml.NVMLError:
        return None
    return answer.decode() if isinstance(answer, bytes) else answer


def _devices(nvml: Any) -> list[tuple[str, Any]]:
    """Each reachable device's UUID and handle, in NVML's order."""
    count = _ask(nvml, nvml.nvmlDeviceGetCount) or 0
    handles = [_ask(nvml, nvml.nvmlDeviceGetHandleByIndex, index) for index in range(count)]
    return [
        (uuid, handle)
        for handle in handles
        if handle and (uuid := _ask(nvml, nvml.nvmlDeviceGetUUID, handle))
    ]


def detect_gpus() -> list[Gpu]:
    nvml = _open_nvml()
    if nvml is None:
        return []
    try:
        devices = _devices(nvml)
        distinct = len({uuid[:_SHORT_ID_LENGTH] for uuid, _ in devices}) == len(devices)
        names = [uuid[:_SHORT_ID_LENGTH] if distinct else uuid for uuid, _ in devices]
        return [
            Gpu(name, uuid, {"Id": quote(name)} | _properties(nvml, uuid, handle))
            for name, (uuid, handle) in zip(names, devices, strict=True)
        ]
    finally:
        _ask(nvml, nvml.nvmlShutdown)


def _properties(nvml: Any, uuid: str, handle: Any) -> AdText:
    ad = {"DeviceUuid": quote(uuid.removeprefix("GPU-"))}
    if name := _ask(nvml, nvml.nvmlDeviceGetName, handle):
        ad["DeviceName"] = quote(name)
    if capability := _ask(nvml, nvml.nvmlDeviceGetCudaComputeCapability, handle):
        ad["Capability"] = f"{capability[0]}.{capability[1]}"
    if memory := _ask(nvml, nvml.nvmlDeviceGetMemoryInfo, handle):
        ad["GlobalMemoryMb"] = str(memory.total >> 20)
    if cuda := _ask(nvml, nvml.nvmlSystemGetCudaDriverVersion):
        ad["DriverVersion"] = f"{cuda // 1000}.{cuda % 1000 // 10}"
        ad["MaxSupportedVersion"] = str(cuda)
    if driver := _ask(nvml, nvml.nvmlSystemGetDriverVersion):
        ad["NvidiaDriver"] = quote(driver)
    if (correction := _ask(nvml, nvml.nvmlDeviceGetEccMode, handle)) is not None:
        ad["ECCEnabled"] = "true" if correction[0] else "false"
    return ad


class GpuMeter:
    """The use of the devices that one job was given. No other job has them, so it all counts."""

    def __init__(self, assigned: list[str]) -> None:
        self._nvml = _open_nvml()
        devices = _devices(self._nvml) if self._nvml else []
        self._handles = [
            handle
            for index, (uuid, handle) in enumerate(devices)
            if any(name.removeprefix("CUDA") == str(index) or uuid.startswith(name) for name in assigned)
        ]
        self._began = self._sampled = time.monotonic()
        self._busy_seconds = 0.0
        self._peak_mib = 0

    def sample(self) -> AdText:
        if not self._handles:
            return {}
        nvml, now = self._nvml, time.monotonic()
        busy, held = 0.0, 0
        for handle in self._handles:
            if rates := _ask(nvml, nvml.nvmlDeviceGetUtilizationRates, handle):
                busy += rates.gpu / 100
            # The second form of the question leaves out what the driver keeps for itself.
            memory = _ask(nvml, nvml.nvmlDeviceGetMemoryInfo, handle, nvml.nvmlMemory_v2)
            if memory := memory or _ask(nvml, nvml.nvmlDeviceGetMemoryInfo, handle):
                held += memory.used
        self._busy_seconds += busy * (now - self._sampled)
        self._sampled = now
        self._peak_mib = max(self._peak_mib, held >> 20)
        average = self._busy_seconds / (now - self._began) if now > self._began else busy
        return {"GPUsAverageUsage": f"{average:.3f}", "GPUsMemoryUsage": str(self._peak_mib)}

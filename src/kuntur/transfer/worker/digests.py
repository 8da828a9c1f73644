"""Digests of inputs, by which machines look them up in their caches."""

from __future__ import annotations

import os
import threading
import time
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from kuntur.transfer.listing import digest_of


@dataclass
class _Reading:
    lock: threading.Lock = field(default_factory=threading.Lock)
    began_ns: int = 0
    digest: str = ""


class Digests:
    """Jobs that start together share a reading of a file, but none takes one that began before it asked."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._readings: WeakValueDictionary[tuple[int, int, int], _Reading] = WeakValueDictionary()

    def of(self, descriptor: int, status: os.stat_result) -> str:
        asked_ns = time.monotonic_ns()
        with self._lock:
            reading = self._readings.setdefault((status.st_dev, status.st_ino, status.st_size), _Reading())
        with reading.lock:
            if reading.began_ns <= asked_ns:
                began_ns = time.monotonic_ns()
                reading.digest, reading.began_ns = digest_of(descriptor, status.st_size), began_ns
            return reading.digest

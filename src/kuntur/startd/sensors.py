"""Signs that the machine's owner is using it: load, and the time since somebody typed."""

from __future__ import annotations

import os
import re
import time
from pathlib import Path

import psutil

from kuntur.startd.state import Readings

_INPUT_INTERRUPT = re.compile(r"i8042|keyboard|mouse", re.IGNORECASE)


class Sensors:
    def __init__(self, console_devices: list[str], root: Path = Path("/")) -> None:
        self.console_devices = console_devices
        self._root = root
        self._interrupts = self._input_interrupts()
        self._last_interrupt = psutil.boot_time()

    def read(self, wall: float) -> Readings:
        if (interrupts := self._input_interrupts()) != self._interrupts:
            self._interrupts, self._last_interrupt = interrupts, wall
        devices = self._root / "dev"
        console = max([self._last_interrupt, *(_last_read(devices / name) for name in self.console_devices)])
        terminals = [*devices.glob("pts/[0-9]*"), *devices.glob("tty[0-9]*")]
        typed = max([console, *map(_last_read, terminals)])
        local = time.localtime(wall)
        return Readings(
            load=os.getloadavg()[0],
            keyboard_idle=max(0, int(wall - typed)),
            console_idle=max(0, int(wall - console)),
            clock_day=(local.tm_wday + 1) % 7,
            clock_minute=60 * local.tm_hour + local.tm_min,
        )

    def _input_interrupts(self) -> list[str]:
        try:
            lines = (self._root / "proc/interrupts").read_text(errors="replace").splitlines()
        except OSError:
            return []
        return [line for line in lines if _INPUT_INTERRUPT.search(line)]


def _last_read(device: Path) -> float:
    try:
        return device.stat().st_atime
    except OSError:
        return 0.0

"""Python's cycle collector, kept from walking all of a large queue or pool, which takes seconds."""

from __future__ import annotations

import gc
import time

LONGEST_PAUSE_SECONDS = 0.015
_OLDEST = 2


def collect_seldom() -> None:
    """For slots and claims, which refer to each other, and so may not be left out of collections."""
    gc.set_threshold(5000, 20, 20)


def keep_pauses_short() -> None:
    """What survives a slow collection is left out of later ones.

    A job that leaves the queue is in no cycle, so it is still freed. What is lost is only the cyclic
    garbage that objects alive at that moment, such as a few connections, become later.
    """
    began = 0.0

    def on_collection(phase: str, details: dict[str, int]) -> None:
        nonlocal began
        if details["generation"] != _OLDEST:
            return
        if phase == "start":
            began = time.thread_time()
        elif time.thread_time() - began > LONGEST_PAUSE_SECONDS:
            gc.freeze()

    gc.freeze()
    gc.set_threshold(5000, 4, 4)
    gc.callbacks.append(on_collection)
    gc.enable()

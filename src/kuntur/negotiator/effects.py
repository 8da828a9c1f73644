"""What the negotiator's core asks of its shell, besides sending messages to the collector."""

from __future__ import annotations

from dataclasses import dataclass

from kuntur.negotiator.accounts import AccountRecord
from kuntur.wire.messages.base import Message


@dataclass(frozen=True, slots=True)
class Save:
    records: list[AccountRecord]
    deleted: list[str]


@dataclass(frozen=True, slots=True)
class Log:
    text: str


Effect = Message | Save | Log

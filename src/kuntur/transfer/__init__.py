"""File transfer: the starter's end is exported here, and the access point's is in `worker`."""

from kuntur.transfer.errors import TransferError
from kuntur.transfer.rules import uses_transfer
from kuntur.transfer.sandbox import Sandbox, Transfers
from kuntur.transfer.urls import capabilities

__all__ = ["Sandbox", "TransferError", "Transfers", "capabilities", "uses_transfer"]

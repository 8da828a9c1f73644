"""Users' files at the access point: transfers, the spool and job event logs."""

from kuntur.schedd.files.service import FileService, QueueView

__all__ = ["FileService", "QueueView"]

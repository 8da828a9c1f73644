"""A poor network between a starter and the access point."""

import select
import socket
import threading

from kuntur.client.connection import Endpoint


class Relay(Endpoint):
    """It counts the bytes "up" and "down", and does each mishap when its direction reaches that count."""

    def __init__(self, access):
        super().__init__(access.config, "SCHEDD")
        self.counts = {"up": 0, "down": 0}
        self.connections = 0
        self.mishaps = []  # (direction, count, "cut" or "flip" or a function)

    def connect(self, **options):
        far = super().connect(**options)
        ours, near = socket.socketpair()
        self.connections += 1
        threading.Thread(target=self._carry, args=(near, far), daemon=True).start()
        return ours

    def _carry(self, near, far):
        try:
            while True:
                source = select.select([far, near], [], [])[0][0]
                direction, target = ("up", far) if source is near else ("down", near)
                if not (data := source.recv(1 << 16)) or not (data := self._spoil(direction, data)):
                    return
                target.sendall(data)
        except OSError:
            pass
        finally:
            near.close()
            far.close()

    def _spoil(self, direction, data):
        self.counts[direction] += len(data)
        if not self.mishaps or self.mishaps[0][0] != direction or self.counts[direction] < self.mishaps[0][1]:
            return data
        match self.mishaps.pop(0)[2]:
            case "flip":
                middle = len(data) // 2
                return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]
            case "cut":
                return None
            case action:
                action()
                return None

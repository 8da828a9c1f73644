import asyncio
from contextlib import suppress
from types import SimpleNamespace

from pool import Pool, until

from kuntur.config import load_config
from kuntur.wire import connector, dialer
from kuntur.wire.address import split_address
from kuntur.wire.messages.claims import ToStartd

BUSY_SECONDS = 1.0


class BusyPeer:
    """Takes each connection at once, as the kernel does, and passes it to a real daemon only later."""

    def __init__(self, address):
        self.address, self.calls, self.open = address, 0, 0

    async def serve(self, reader, writer):
        self.calls += 1
        self.open += 1
        await asyncio.sleep(BUSY_SECONDS)
        far_reader, far_writer = await asyncio.open_connection(*split_address(self.address))
        answering = asyncio.create_task(copy(far_reader, writer))
        await copy(reader, far_writer)
        answering.cancel()
        far_writer.close()
        writer.close()
        self.open -= 1


async def copy(reader, writer):
    with suppress(ConnectionError):
        while data := await reader.read(1 << 16):
            writer.write(data)


def test_a_peer_that_is_slow_to_shake_hands_is_waited_for_ever_longer(tmp_path, monkeypatch):
    monkeypatch.setattr(connector, "CONNECT_SECONDS", BUSY_SECONDS / 2)
    monkeypatch.setattr(dialer, "FIRST_PATIENCE_SECONDS", BUSY_SECONDS / 2)

    async def link_up(config, peer, fingerprint):
        server = await asyncio.start_server(peer.serve, "127.0.0.1", 0)
        address, is_up = f"127.0.0.1:{server.sockets[0].getsockname()[1]}", asyncio.Event()
        listener = SimpleNamespace(on_message=print, on_close=is_up.clear)
        line = dialer.Dialer(
            config, address, "claims", ToStartd, lambda link: is_up.set() or listener, fingerprint
        )
        async with asyncio.timeout(60):
            await is_up.wait()
            line.close()
            while peer.open:  # those that it gave up on were hung up too
                await asyncio.sleep(0.05)
        server.close()

    with Pool(tmp_path, daemons="MASTER COLLECTOR SCHEDD") as pool:
        ad = until(lambda: pool.out("condor_status", "-schedd", "-af", "MyAddress", "Fingerprint"), "its ad")
        address, fingerprint = ad.split()
        peer = BusyPeer(address.strip("<>"))
        asyncio.run(link_up(load_config(environ=pool.env), peer, fingerprint))
    assert 2 <= peer.calls <= 5

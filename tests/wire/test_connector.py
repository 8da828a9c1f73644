import asyncio

import aiohttp
from pool import Pool, until

from kuntur.config import load_config
from kuntur.wire.address import PROTOCOL
from kuntur.wire.connector import Connector


class TooEarly(Connector):
    """Its first try comes while a restarted schedd has its port, and does not yet answer locally."""

    has_tried = False

    def _connect_locally(self):
        has_tried, self.has_tried = self.has_tried, True
        return super()._connect_locally() if has_tried else None


def test_a_schedd_that_was_still_starting_is_known_to_be_on_this_machine(tmp_path):
    async def is_local(config, address, fingerprint):
        connector = TooEarly(config, address, fingerprint)
        async with aiohttp.ClientSession(connector=connector) as session:
            await session.post(f"http://kuntur/v{PROTOCOL}/ping", data=b"{}")
        return connector.local

    with Pool(tmp_path, daemons="MASTER COLLECTOR SCHEDD") as pool:
        ad = until(lambda: pool.out("condor_status", "-schedd", "-af", "MyAddress", "Fingerprint"), "its ad")
        address, fingerprint = ad.split()
        assert asyncio.run(is_local(load_config(environ=pool.env), address.strip("<>"), fingerprint))

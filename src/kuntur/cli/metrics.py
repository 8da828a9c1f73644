"""kuntur metrics"""

from __future__ import annotations

import sys
from functools import partial

from kuntur.cli.command import Arguments
from kuntur.client.connection import Endpoint
from kuntur.config import load_config
from kuntur.insight.metrics import Scrape, own_daemons, pool_daemons
from kuntur.wire.address import join_address

DEFAULT_PORT = 9619
USAGE = f"""
Usage: kuntur metrics [--all] [--pool HOST[:PORT]] [--listen [ADDRESS:]PORT]

Print the metrics of this machine's daemons in Prometheus's format.

  --all                   those of every daemon in the pool, through the collector
  --pool HOST[:PORT]      the same, through that collector
  --listen [ADDRESS:]PORT serve them at /metrics until interrupted; by default on 127.0.0.1:{DEFAULT_PORT}.
                          Users of this host need READ access. Other hosts need only reach the address.
"""


def run(arguments: Arguments) -> int:
    whole_pool, pool, place = False, None, None
    while arguments.advance():
        if arguments.flag("all"):
            whole_pool = True
        elif arguments.flag("pool"):
            whole_pool, pool = True, arguments.value("the address of a collector")
        elif arguments.flag("listen"):
            place = arguments.value("an address")
        else:
            raise arguments.unknown()
    config = load_config()

    def scrape() -> Scrape:
        return Scrape.of(pool_daemons(config, pool) if whole_pool else own_daemons(config))

    if place is None:
        once = scrape()
        sys.stdout.buffer.write(once.text())
        if all(figures is None for _, figures in once.answers):
            raise Endpoint(config, "MASTER").not_running()
        return 0
    from kuntur.web import exporter, listening
    from kuntur.wire.access import Access

    host, port = listening.read_place(place)
    listener = listening.listener(host, DEFAULT_PORT if port is None else port)
    address = f"http://{join_address(host, listener.getsockname()[1])}/metrics"
    app = exporter.application(lambda: scrape().text(), Access(load_config("MASTER")))
    listening.serve(app, listener, None, partial(print, address))

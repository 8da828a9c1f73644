"""condor_advertise: post ads of one's own in the collector, or withdraw them."""

from __future__ import annotations

from kuntur import CONDOR_VERSION
from kuntur.classad.files import read_ads
from kuntur.cli.command import Arguments, command
from kuntur.client.collector import Collector
from kuntur.config import load_config
from kuntur.errors import KunturError

USAGE = """
Usage: condor_advertise [flags] COMMAND [FILE]

Post the ad in FILE, or on standard input. It needs a Name, and stays for its ClassAdLifetime in seconds,
or else for CLASSAD_LIFETIME. List such ads with condor_status -any, or -subsystem TYPE.

COMMAND is UPDATE_AD_GENERIC (any MyType), UPDATE_LICENSE_AD, UPDATE_STORAGE_AD or UPDATE_GRID_AD.
INVALIDATE_ADS_GENERIC, INVALIDATE_LICENSE_ADS, INVALIDATE_STORAGE_ADS and INVALIDATE_GRID_ADS withdraw
the ads that meet the Requirements in FILE, or that have its Name.

  -multiple           FILE holds several ads, with blank lines between them
  -pool HOST[:PORT]   send them to that collector
"""
_KINDS = {
    "UPDATE_AD_GENERIC": "Generic",
    "INVALIDATE_ADS_GENERIC": "Generic",
    **{f"UPDATE_{kind.upper()}_AD": kind for kind in ("License", "Storage", "Grid")},
    **{f"INVALIDATE_{kind.upper()}_ADS": kind for kind in ("License", "Storage", "Grid")},
}


@command(USAGE)
def main(arguments: Arguments) -> int:
    words, pool, multiple = [], None, False
    while arguments.advance():
        if not arguments.is_flag:
            words.append(arguments.word)
        elif arguments.flag("version"):
            print(CONDOR_VERSION)
            return 0
        elif arguments.flag("pool"):
            pool = arguments.value("the address of a collector")
        elif arguments.flag("multiple"):
            multiple = True
        elif not arguments.flag("tcp"):  # the only way there is
            raise arguments.unknown(["udp", "debug"])
    if len(words) not in (1, 2):
        raise KunturError("name a command, and at most one file", remedy="See -help.")
    order, file = words[0].upper(), words[1] if len(words) == 2 else "-"
    if order not in _KINDS:
        raise KunturError(
            f"Kuntur does not support the command {order}",
            remedy="A daemon's ads come only from it, and go when it does. See -help for the commands.",
        )
    ads = read_ads(file)
    if not ads or (len(ads) > 1 and not multiple):
        remedy = "Add -multiple, or remove the blank lines." if ads else "Write one, with a Name."
        raise KunturError(f"it holds {len(ads)} ads", file=file, remedy=remedy)
    collector = Collector(load_config(), pool).endpoint
    withdraw = order.startswith("INVALIDATE")
    reply = collector.call("advertise", kind=_KINDS[order], ads=[ad.texts() for ad in ads], withdraw=withdraw)
    outcome = f" {reply['count']} withdrawn." if withdraw else ""
    print(f"Sent {len(ads)} of {len(ads)} ad{'s' * (len(ads) > 1)} to {collector.address}.{outcome}")
    return 0

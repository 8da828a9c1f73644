"""Requests with one odd part, for every operation that changes a daemon's core."""

from contextlib import suppress

from faults.odd_values import EXPRESSIONS, TEXTS, spoil

from kuntur.client.connection import Endpoint, Interrupted, Unreachable
from kuntur.config import load_config
from kuntur.errors import KunturError

JOB = {
    **{"Cmd": '"/bin/true"', "Iwd": '"/"', "Requirements": "false", "JobUniverse": "5", "JobStatus": "1"},
    **{"RequestCpus": "1", "JobPrio": "0", "DeferralTime": "4000000000", "DeferralWindow": "0"},
    **{"PeriodicHold": "false", "PeriodicHoldSubCode": "1", "AccountingGroup": '"group"', "UserLog": '""'},
    **{"CronMinute": "undefined", "OtherJobRemoveRequirements": '"false"', "LeaveJobInQueue": "false"},
    **{"IsNoopJob": "false", "JobLeaseDuration": "60", "ConcurrencyLimits": '"a:1"', "NumHolds": "0"},
}
ACTIONS = ("hold", "release", "vacate", "suspend", "continue", "hold", "release", "remove", "remove-force")
CHANGES = ("priority", "factor", "floor", "ceiling", "usage", "begin", "last", "reset", "delete")


def _sound_request(random, cluster):
    chosen = {"ids": [str(cluster)], "owners": [], "constraint": random.choice(("", "", *EXPRESSIONS))}
    name = random.choice([*JOB])
    return random.choice(
        [
            *[("SCHEDD", "act", chosen | {"action": random.choice(ACTIONS), "reason": "r", "subcode": 1})]
            * 3,
            *[("SCHEDD", "edit", chosen | {"changes": {name: random.choice(EXPRESSIONS)}, "evaluate": False})]
            * 4,
            ("SCHEDD", "route", {"jobs": [{"job": f"{cluster}.0", "route": "r", "router": "x", "ad": JOB}]}),
            ("STARTD", "vacate", {"slot": "slot1", "how": "fast"}),
            ("STARTD", "checkpoint", {"slot": "slot1", "dry_run": False}),
            ("STARTD", "drain", {"reason": "r", "resume": True, "check": random.choice(EXPRESSIONS)}),
            ("STARTD", "cancel_drain", {"request_id": ""}),
            (
                "NEGOTIATOR",
                "set_priority",
                {"change": random.choice(CHANGES), "submitter": "a@b", "value": 2.0},
            ),
            (
                "COLLECTOR",
                "advertise",
                {
                    "kind": "Generic",
                    "ads": [{"Name": '"n"', "MyType": '"T"', "Requirements": "true"}],
                    "withdraw": False,
                },
            ),
            ("MASTER", "turn_on", {"daemon": random.choice(TEXTS), "how": "fast"}),
        ]
    )


def _spoil(arguments, random):
    name = random.choice([*arguments])
    return arguments | {name: spoil(arguments[name], random)}


def send_odd_requests(environment, random, count):
    """How many were taken. Raises if a daemon goes away."""
    config = load_config(environ=environment)
    schedd, taken, cluster = Endpoint(config, "SCHEDD"), 0, 0
    for number in range(count):
        if number % 10 == 0:
            cluster = schedd.call("new_cluster")["cluster"]
            jobs = _spoil({"ad": JOB, "jobs": [{"JobPrio": "1"}, {}]}, random)
            request = "SCHEDD", "submit", {"key": f"odd {cluster}", "clusters": [jobs | {"id": cluster}]}
        else:
            subsystem, operation, arguments = _sound_request(random, cluster)
            request = subsystem, operation, _spoil(arguments, random) if number % 2 else arguments
        try:
            Endpoint(config, request[0]).call(request[1], **request[2])
            taken += 1
        except (Interrupted, Unreachable) as error:
            raise AssertionError(f"the daemon went away at {request}") from error
        except KunturError:
            continue
    with suppress(KunturError):
        Endpoint(config, "STARTD").call("cancel_drain")
    return taken

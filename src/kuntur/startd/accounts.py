"""Which account a job runs as, and whether it is isolated."""

from __future__ import annotations

from kuntur.classad import ClassAd
from kuntur.errors import KunturError
from kuntur.startd.state import Claim, Machine, Schedd
from kuntur.starter.messages import SLOT_UID, Isolation

ISOLATION_ATTRIBUTE = "JobIsolation"


def choose_account(machine: Machine, claim: Claim, job: ClassAd) -> str | None:
    """None is the startd's own, which under root is only for jobs that root submitted on this machine."""
    if machine.uid_of is None:
        return None
    owner = job.get_str("Owner", "")
    uid = machine.uid_of(owner)
    if uid == 0 and claim.schedd.local:
        return None
    domain = job.get_str("User", "").rpartition("@")[2].lower()
    if (guest := claim.offer.guest) and machine.uid_of(guest) and guest != "nobody":
        return guest
    if (
        uid
        and not guest
        and domain == machine.policy.uid_domain.lower()
        and _speaks_for(machine, claim.schedd, domain)
    ):
        return owner
    slot, users = claim.slot, machine.policy.slot_users
    account = users.get(slot.short_name) or users.get(f"slot{slot.plan.number}")
    if not account:
        return SLOT_UID
    if not (uid := machine.uid_of(account)):
        trouble = "is root" if uid == 0 else "has no account"
        raise KunturError(
            f"the job is to run as {account}, who {trouble} on {machine.name}. "
            f"Set SLOT{slot.plan.number}_USER there to an unprivileged account."
        )
    return account


def choose_isolation(machine: Machine, claim: Claim, job: ClassAd, account: str | None) -> Isolation:
    """A schedd elsewhere can give its jobs any owner, so without root only this host's is believed."""
    owner, guest = job.get_str("Owner", ""), claim.offer.guest
    if machine.uid_of is not None:
        is_exempt = account is None or (account == owner and not guest)
    else:
        is_own = claim.schedd.local and not guest and owner == machine.policy.own_user
        hides_home = machine.policy.hides_home_from_guests if guest else machine.policy.hides_home
        is_exempt = is_own or not hides_home
    return (
        Isolation.NONE if is_exempt else Isolation(machine.facts.get(ISOLATION_ATTRIBUTE, "none").strip('"'))
    )


def _speaks_for(machine: Machine, schedd: Schedd, domain: str) -> bool:
    """Any access point can set UID_DOMAIN to ours, but the collector holds it to its own name."""
    host = schedd.name.rpartition("@")[2].lower()
    if schedd.local or machine.policy.trusts_uid_domain or host == domain:
        return True
    # The default, this host's own name, is a domain of one.
    return host.endswith(f".{domain}") and domain != machine.name.rpartition("@")[2].lower()

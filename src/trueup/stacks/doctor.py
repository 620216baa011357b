"""Checking a cloud before any stack is written for it."""

from contextlib import closing
from dataclasses import dataclass

from trueup.model.errors import ForbiddenError, TrueupError
from trueup.model.resource import Fields
from trueup.provider.checkup import Check
from trueup.provider.connection import Access, Cloud, Provider
from trueup.provider.records import OvertakenError, record_key

_TRIAL = "(trueup doctor)"
"""The same each time, so that the next trial removes what a killed one has left."""


@dataclass(frozen=True)
class Diagnosis:
    checks: list[Check]
    usable: list[str]
    unusable: list[str]
    """Both are names of kinds."""

    @property
    def is_healthy(self) -> bool:
        return all(check.state != "failed" for check in self.checks)


def diagnose(provider: Provider, settings: Fields, access: Access) -> Diagnosis:
    kinds = sorted(name for name, kind in provider.kinds.items() if not kind.listing.inline_only)
    try:
        cloud = provider.connect(settings, access)
    except TrueupError as error:
        return Diagnosis([Check("login", "failed", str(error))], [], kinds)
    with closing(cloud):
        login = Check("login", "ok", cloud.label)
        checks = [login, *provider.checkup(cloud, provider.kinds)]
        ruled_out = {name for check in checks for name in check.rules_out}
        usable = [name for name in kinds if name not in ruled_out]
        if usable:
            checks.append(_record(cloud))
    return Diagnosis(checks, usable, [name for name in kinds if name in ruled_out])


def _record(cloud: Cloud) -> Check:
    """Only a write tells what the cloud's policy and quota allow."""
    try:
        left_over = cloud.records.read().get(record_key(_TRIAL))
        cloud.records.lock(_TRIAL, left_over, "", "").delete()
    except OvertakenError:
        return Check("record", "failed", "another `trueup doctor` got in the way. Run it again.")
    except ForbiddenError as error:
        advice = "This user can plan. To apply, name a database that the team shares, with --db."
        return Check("record", "failed", f"cannot be stored: {error}. {advice}")
    except TrueupError as error:
        return Check("record", "failed", f"cannot be stored: {error}")
    return Check("record", "ok", "a trial record was stored and deleted")

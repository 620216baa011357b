"""The file that maps a provider's groups to roles and teams."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from trueup.files import document
from trueup.model import facts
from trueup.model.errors import InputError, Position, Problem
from trueup.model.validation import explain
from trueup.server.tokens import ROLES, Role
from trueup.services.names import check_name


class Grant(BaseModel):
    model_config = ConfigDict(extra="forbid")

    role: Role
    team: str | None = None

    @model_validator(mode="after")
    def _check_team(self) -> Self:
        if self.team is None and "team" in self.model_fields_set:
            raise ValueError("`team` has no value. To grant every team, leave it out")
        if self.role == "member" and self.team is None:
            raise ValueError("a member needs a `team`")
        if self.role == "admin" and self.team is not None:
            raise ValueError("an admin sees every team, so leave `team` out")
        try:
            check_name("a team", self.team if self.team is not None else "any")
        except InputError as error:
            raise ValueError(str(error)) from None
        return self


class Roles(BaseModel):
    model_config = ConfigDict(extra="forbid")

    groups: dict[str, Grant]
    groups_claim: str = "groups"
    name_claim: str = "sub"
    scopes: list[str] = []
    audience: str | None = None

    @classmethod
    def load(cls, file: Path) -> Self:
        problems: list[Problem] = []
        content = document.load(file, problems)
        if problems:
            raise InputError(*problems)
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            start = Position(str(file))
            found = explain(error, cls)
            raise InputError(
                *(
                    Problem(message, document.locate(content, path, start))
                    for path, message in found
                )
            ) from None

    def groups_in(self, claims: Mapping[str, Any]) -> list[str] | None:
        """None if the claim is not there. Its name may be a path, such as `realm_access.roles`."""
        try:
            found = facts.descend(dict(claims), self.groups_claim.split("."))
        except LookupError:
            return None
        return [
            each
            for each in (found if isinstance(found, list) else [found])
            if isinstance(each, str)
        ]

    def grant(self, claims: Mapping[str, Any], team: str | None) -> Grant | None:
        """The highest role that holds in `team`, else the highest of all. The first wins a tie."""
        own = self.groups_in(claims) or []
        grants = [grant for group, grant in self.groups.items() if group in own]
        fitting = [grant for grant in grants if team and grant.team in (None, team)]
        return max(fitting or grants, key=lambda grant: ROLES.index(grant.role), default=None)

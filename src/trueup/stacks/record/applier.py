"""Who is applying a stack, and what its record should say of that."""

import json
import socket
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from trueup.model.digest import Digest
from trueup.model.errors import RefusedError
from trueup.stacks.record.content import LastApply, ManagingServer, StackRecord
from trueup.stacks.record.lease import time_now, user_name

DESTROYED = (
    "the stack has been destroyed from elsewhere: its record and all its objects are gone. "
    "Upload it again to make it anew, or delete it."
)


@dataclass(frozen=True)
class Applier:
    file: str | None = None
    vars: Mapping[str, Any] | None = None
    var_digests: Mapping[str, str] | None = None
    """In place of `vars`, for a saved plan."""
    server: ManagingServer | None = None
    """The server that manages the stack from now on."""
    may_claim: bool = True
    """Only an upload lets a server take back a stack that a person has taken from it."""
    take_from: str | None = None
    """The id of a server that may be overruled, or `*`."""
    shares_database: bool = False
    """The database was named, so it may stand in where a cloud can store no record."""
    leftover_was: str | None = None
    """In a destroy, the former name that the file still gives the stack."""

    def check(self, record: StackRecord) -> None:
        if objection := self.objection(record):
            raise RefusedError(objection)

    def objection(self, record: StackRecord) -> str | None:
        """Two masters would undo each other's changes for ever."""
        theirs, ours = record.server, self.server
        is_ours = theirs and ours and ours.id == theirs.id
        if theirs and not is_ours and self.take_from not in ("*", theirs.id):
            return (
                f"stack '{record.stack}' is managed by {theirs.name}, which would undo this. "
                "Upload the file there, or delete the stack there with `keep=true`. "
                "If that server is gone, run `trueup apply --take-from-server`."
            )
        if ours and not (theirs or self.may_claim):
            return (
                f"stack '{record.stack}' has been taken from this server, which leaves it alone. "
                "Upload it again to take it back, or delete it with `keep=true`."
            )
        return None

    def signature(self) -> LastApply:
        known = self.var_digests if self.vars is None else digests_of(self.vars)
        return LastApply(user_name(), socket.gethostname(), time_now(), self.file, known)

    def differing_vars(self, last: LastApply) -> list[str]:
        if self.vars is None or last.vars is None:
            return []
        digests = {name: Digest.parse(text) for name, text in last.vars.items()}
        return sorted(
            name
            for name in {*self.vars, *digests}
            if not (
                name in self.vars and (d := digests.get(name)) and d.matches(_text(self.vars[name]))
            )
        )


def digests_of(vars: Mapping[str, Any]) -> dict[str, str]:
    """Any var may be a secret."""
    return {name: str(Digest.of(_text(value))) for name, value in vars.items()}


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True)

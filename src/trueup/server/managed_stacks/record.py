"""Where a managed stack stands."""

import json
from dataclasses import dataclass, field
from typing import Literal

from trueup.model.errors import RefusedError
from trueup.model.spec import StackSpec
from trueup.services.catalog.shape import Data
from trueup.services.instances.authorization import Authorization
from trueup.services.instances.vault import Vault
from trueup.stacks import stored

FORMAT = 1
OnDrift = Literal["repair", "report"]
WORKING = ("deploying", "deleting")
_SHOWN = ("name", "version", "phase", "health", "error", "on_drift", "outputs", "updated")


@dataclass(frozen=True)
class ManagedStack:
    name: str
    authorization: Authorization
    version: int = 0
    """Rises with each upload and delete."""
    phase: Literal["deploying", "active", "failed", "deleting", "deleted"] = "deploying"
    health: str = "unknown"
    error: str | None = None
    on_drift: OnDrift = "repair"
    format: int = FORMAT
    content: Data | None = field(default=None, repr=False)
    sealed: str | None = field(default=None, repr=False)
    """In place of `content`, if the stack has a secret."""
    outputs: Data = field(default_factory=dict)
    resources: Data = field(default_factory=dict)
    updated: str = ""

    def as_json(self) -> Data:
        return {name: getattr(self, name) for name in _SHOWN}

    def spec(self, vault: Vault) -> StackSpec:
        if self.format != FORMAT:
            raise RefusedError(f"stack '{self.name}' was last changed by a newer trueup")
        content = self.content or json.loads(vault.unseal(self.sealed or ""))
        return stored.restore(content, lambda where, text: text)

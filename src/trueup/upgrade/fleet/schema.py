"""The keys of a fleet file."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainValidator

from trueup.model.resource import Model
from trueup.model.values import Batch, Duration
from trueup.openstack.settings import OpenStack
from trueup.upgrade.fleet.profile import Contents, Migrations, ProfilePart
from trueup.upgrade.fleet.values import (
    Command,
    FileName,
    OneOrMore,
    Package,
    Release,
    Service,
    Settings,
    Suite,
    Version,
    Word,
)

Drain = bool | Literal["return", "migrate"]


def _drain(value: Any) -> Drain:
    choices: dict[str, Drain] = {
        "true": True,
        "false": False,
        "return": "return",
        "migrate": "migrate",
    }
    if (word := str(value).lower()) not in choices:
        raise ValueError("expected true, false, return or migrate")
    return choices[word]


def _verify(value: Any) -> Any:
    if isinstance(value, dict):
        return value
    if (word := str(value).lower()) not in ("true", "false"):
        raise ValueError("expected false, or a map with `image`, `flavor` or `volume_type`")
    return {"create": word == "true"}


def _by_name(value: Any) -> Any:
    return value if isinstance(value, dict) else {"*": value}


def _blocks(value: Any) -> Any:
    """A key with nothing under it takes the defaults."""
    return (
        {k: {} if v is None else v for k, v in value.items()} if isinstance(value, dict) else value
    )


def _check(value: Any) -> Any:
    return value if isinstance(value, dict) else {"run": value}


class Ssh(Model):
    config: str | None = None
    user: str | None = None
    sudo: bool = False


class HostSpec(Model):
    roles: Annotated[list[str], OneOrMore, Field(min_length=1)]
    features: Annotated[list[Word], OneOrMore] = []
    settings: Settings = {}
    zone: str = ""
    agent_host: str | None = None


class Check(Model):
    run: Command
    host: str | None = None
    """Where it runs; by default on the operator's machine, beside the fleet file."""


class Hooks(Model):
    before_host: Annotated[list[Command], OneOrMore] = []
    after_host: Annotated[list[Command], OneOrMore] = []


class RoleSpec(Contents, Hooks):
    """Each list of contents that is given replaces the profile's."""


class Packages(Model):
    suite: Suite | None = None
    version: Annotated[dict[str, Version], BeforeValidator(_by_name)] = {}
    """By a pattern for the package's name. The first that matches counts."""
    install: bool = False
    companions: list[Package] | None = None
    min_free_mb: Annotated[int, Field(ge=0)] = 500


class OvnAccess(Model):
    """How OVN's databases are reached. By default, from the first server, as its Neutron does."""

    host: str | None = None
    northbound: Annotated[list[str], Field(min_length=1)] | None = None
    """`ovn-nbctl` and its options."""
    southbound: Annotated[list[str], Field(min_length=1)] | None = None
    """`ovn-sbctl` and its options."""


class VerifySpec(Model):
    """What `verify` creates and deletes. By default, the smallest that the cloud offers."""

    create: bool = True
    image: str | None = None
    flavor: str | None = None
    volume_type: str | None = None


Checks = Annotated[list[Annotated[Check, BeforeValidator(_check)]], OneOrMore]


class ApplicationSpec(Hooks):
    release: Release | None = None
    backend: Word | None = None
    features: Annotated[list[Word], OneOrMore] = []
    packages: Packages = Packages()
    batch: Annotated[dict[str, Batch], BeforeValidator(_by_name)] = {}
    canary: Annotated[int, Field(ge=0)] = 1
    drain: Annotated[Drain, PlainValidator(_drain)] = True
    timeout: Duration = 600.0
    settle: Duration = 15.0
    templates: str | None = None
    settings: Settings = {}
    drop_settings: Annotated[list[str], OneOrMore] = []
    checks: Checks = []
    verify: Annotated[VerifySpec, BeforeValidator(_verify)] = VerifySpec()
    ovn: OvnAccess = OvnAccess()
    roles: Annotated[dict[Word, RoleSpec], BeforeValidator(_blocks)] = {}
    # These override the profile's keys, and `parts` adds to its parts.
    priority: int | None = None
    config_dir: FileName | None = None
    order: list[Word] | None = None
    database: Migrations = Migrations()
    agents: dict[str, str] = {}
    graceful_stop: dict[Service, Command] = {}
    parts: list[ProfilePart] = []


class FleetFile(Model):
    fleet: Annotated[str, Field(min_length=1, max_length=100)]
    openstack: OpenStack = OpenStack()
    ssh: Ssh = Ssh()
    hosts: Annotated[dict[str, HostSpec], Field(min_length=1)]
    applications: Annotated[
        dict[Word, ApplicationSpec], BeforeValidator(_blocks), Field(min_length=1)
    ]
    checks: Checks = []

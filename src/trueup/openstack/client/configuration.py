"""Which cloud, user, project and region a block means, as the `openstack` command has it."""

import os
import re
import sys
from functools import cache
from getpass import getpass
from threading import Lock
from typing import Any

from keystoneauth1.exceptions import ClientException
from keystoneauth1.loading import get_plugin_loader
from openstack.config import OpenStackConfig
from openstack.config.cloud_region import CloudRegion
from openstack.exceptions import SDKException
from yaml import YAMLError

from trueup.model.advice import Advice
from trueup.model.errors import PermanentError, did_you_mean
from trueup.model.resource import Fields
from trueup.provider.connection import Access

SANDBOX_CLOUDS = ("lab", "lab-member")

_AUTH = (
    "auth_url", "username", "user_id", "password", "token", "user_domain_name", "user_domain_id",
    "project_name", "project_id", "project_domain_name", "project_domain_id",
    "application_credential_id", "application_credential_name", "application_credential_secret",
)  # fmt: skip
_OTHER = ("auth_type", "region_name", "interface", "cacert", "cert", "key")
_asking = Lock()


def configuration(settings: Fields, access: Access) -> CloudRegion:
    try:
        if access.sandbox:
            # Nothing of the user's own configuration is read, so a real cloud cannot be reached.
            name = settings.get("cloud") or os.environ.get("OS_CLOUD")
            files = [str(access.sandbox / "clouds.yaml")]
            config = OpenStackConfig(files, [], secure_files=[], load_envvars=False)
            found = config.get_one(name if name in SANDBOX_CLOUDS else SANDBOX_CLOUDS[0])
        else:
            found = _users_own(settings)
        return _in_project(found, settings["project"]) if "project" in settings else found
    except (SDKException, ClientException, YAMLError, OSError, TypeError) as error:
        # A YAML error quotes the line, which may hold a password.
        cause = "clouds.yaml is not valid YAML" if isinstance(error, YAMLError) else error
        raise PermanentError(f"the OpenStack configuration is not usable: {cause}") from None


def _users_own(settings: Fields) -> CloudRegion:
    chosen = os.environ.get("OS_CLOUD")
    variables = _variables()  # first, since the SDK takes some out of the environment
    config = OpenStackConfig()
    name = _known(settings.get("cloud") or config.default_cloud, config)
    # The variables are for the cloud that the shell has chosen, and must reach no other.
    given: Fields = variables if name == chosen else {}
    given |= {"region_name": settings["region"]} if "region" in settings else {}
    draft = config.get_one(name, validate=False, **given).config
    auth = (
        draft.get("auth", {}) | {n: draft[n] for n in _AUTH if draft.get(n)} | given.get("auth", {})
    )
    if str(auth.get("auth_url")).rstrip("/").endswith("/v2.0"):
        raise PermanentError(f"cloud '{name}' needs Keystone v3, but its auth_url ends in v2.0")
    if draft.get("auth_type") in (None, "password", "v3password"):
        if "application_credential_secret" in auth:
            given["auth_type"] = "v3applicationcredential"
        elif not auth.keys() & {"password", "token"}:
            with _asking:
                given["auth"] = given.get("auth", {}) | {"password": _ask_password(name)}
    return config.get_one(name, **given)


def _in_project(found: CloudRegion, project: str) -> CloudRegion:
    """A name is sought in the domain of the configured project, else in the user's."""
    auth = dict(found.config["auth"])
    if "application_credential_secret" in auth:
        message = "an application credential cannot log in to another project. Remove `project`."
        raise PermanentError(f"cloud '{found.name}': {message}")
    for name in ("project_id", "project_name", "domain_id", "domain_name", "system_scope"):
        auth.pop(name, None)
    auth["project_id" if re.fullmatch("[0-9a-f]{32}", project) else "project_name"] = project
    if not (auth.get("project_domain_id") or auth.get("project_domain_name")):
        auth |= {f"project_domain_{n}": auth.get(f"user_domain_{n}") for n in ("id", "name")}
    plugin: Any = get_plugin_loader(found.config["auth_type"]).load_from_options(**auth)
    return CloudRegion(
        found.name, found.region_name, found.config | {"auth": auth}, auth_plugin=plugin
    )


def _variables() -> dict[str, Any]:
    found = {n: value for n in (*_AUTH, *_OTHER) if (value := os.environ.get(f"OS_{n.upper()}"))}
    for name in (name for name, value in found.items() if value.endswith("\r")):
        advice = "Save the file that sets it with Unix line ends."
        raise PermanentError(f"OS_{name.upper()} ends in a carriage return. {advice}")
    auth = {name: found.pop(name) for name in _AUTH if name in found}
    return {**found, "auth": auth}


def _known(name: str | None, config: OpenStackConfig) -> str:
    known = [cloud for cloud in config.get_cloud_names() if cloud != "defaults"]
    if name and name in known:
        return name
    if name and name != "defaults":
        hint = did_you_mean(name, known) or (f" It has: {', '.join(known)}." if known else "")
        raise PermanentError(f"cloud '{name}' is not in clouds.yaml.{hint}")
    raise PermanentError(f"no OpenStack cloud is chosen. {Advice.NO_CLOUD}")


@cache
def _ask_password(cloud: str) -> str:
    if not (sys.stdin and sys.stdin.isatty()):
        raise PermanentError(f"cloud '{cloud}' has no password. {Advice.NO_PASSWORD}")
    return getpass(f"Password for cloud '{cloud}': ")

"""Finding a cluster and its credentials, as kubectl would."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any
from urllib.parse import quote

import urllib3
from kubernetes.client import Configuration
from kubernetes.client.rest import RESTClientObject
from kubernetes.config import ConfigException, incluster_config, kube_config
from yaml import YAMLError

from trueup.model.advice import Advice
from trueup.model.errors import PermanentError, did_you_mean
from trueup.model.resource import Fields
from trueup.provider.connection import Access

CONNECTIONS = 32
SANDBOX_CONTEXTS = ("admin", "nobody")
RENEWAL = timedelta(seconds=10)
"""How long before its end a token is renewed."""

# The library's configuration classes carry no types.
_Merger: Any = kube_config.KubeConfigMerger
_Loader: Any = kube_config.KubeConfigLoader
_load_in_pod: Any = incluster_config.load_incluster_config


class Login:
    def __init__(self, settings: Fields, access: Access) -> None:
        self._configuration = Configuration()
        self._loader: Any = None
        self._impersonation: list[tuple[str, str]] = []
        self._lock = threading.Lock()
        self.name = "in-cluster"
        self.namespace = "default"
        with _logged() as complaints:
            try:
                self._load(settings.get("context"), access)
            except YAMLError:
                raise PermanentError("the kubeconfig is not valid YAML") from None
            except (ConfigException, OSError, ValueError, LookupError, TypeError) as error:
                cause = " ".join(str(error).split())
                raise PermanentError(f"the kubeconfig is not usable: {cause}") from None
        self.complaint = " ".join(" ".join(r.getMessage() for r in complaints).split())
        """Why a credential plugin failed. The library only logs that, and goes on without."""
        self.url = self._configuration.host
        self._configuration.connection_pool_maxsize = CONNECTIONS
        self.http: urllib3.PoolManager = RESTClientObject(self._configuration).pool_manager

    def headers(self) -> urllib3.HTTPHeaderDict:
        """With a token that is renewed as it expires."""
        headers = urllib3.HTTPHeaderDict(self._impersonation)
        with self._lock:
            # The library would run a plugin for each request in a token's last five minutes.
            expiry = getattr(self._loader, "expiry", None)
            if not (isinstance(expiry, datetime) and datetime.now(UTC) < expiry - RENEWAL):
                self._configuration.get_api_key_with_prefix("BearerToken")
            keys = self._configuration.api_key
            if token := keys.get("BearerToken") or keys.get("authorization"):
                headers["Authorization"] = token
        return headers

    def _load(self, context: str | None, access: Access) -> None:
        if access.sandbox:
            # Nothing of the user's own configuration is read, so a real cluster cannot be reached.
            access.prepare("kubevirt")
            files = _Merger(str(access.sandbox / "kubevirt/kubeconfig"))
            self._use(files, context if context in SANDBOX_CONTEXTS else None, "the sandbox")
            self.name, self._configuration.proxy = "sandbox", None
            return
        paths = os.environ.get("KUBECONFIG") or "~/.kube/config"
        files = _Merger(paths)
        if files.config is not None:
            self._use(files, context, paths)
        elif "KUBERNETES_SERVICE_HOST" in os.environ and not (
            context or "KUBECONFIG" in os.environ
        ):
            _load_in_pod(self._configuration)
            own = Path(incluster_config.SERVICE_TOKEN_FILENAME).with_name("namespace")
            self.namespace = own.read_text().strip()
        else:
            raise PermanentError(f"there is no kubeconfig at {paths}. {Advice.NO_KUBECONFIG}")

    def _use(self, files: Any, context: str | None, paths: str) -> None:
        # Of several current contexts, kubectl heeds the first, and the library the last.
        current = (content.get("current-context") for content in files.config_files.values())
        context = context or next(filter(None, current), None)
        known = [each["name"] for each in files.config["contexts"]]
        if context is None:
            raise PermanentError(f"{paths} has no current context. Name a `context` in the file.")
        if context not in known:
            hint = did_you_mean(context, known) or f" It has: {', '.join(known) or 'none'}."
            raise PermanentError(f"context '{context}' is not in {paths}.{hint}")
        loader = _Loader(files.config, active_context=context, config_base_path=None)
        loader.load_and_set(self._configuration)
        self._loader = loader
        chosen = loader.current_context["context"]
        if self._configuration.host == Configuration().host:  # the library's own default
            raise PermanentError(f"cluster '{chosen['cluster']}' has no server in {paths}")
        users = {each["name"]: each.value.get("user") for each in files.config.value["users"]}
        self._impersonation = list(_impersonation(users.get(chosen.get("user")) or {}))
        self.name, self.namespace = chosen["cluster"], chosen.get("namespace") or "default"


def _impersonation(user: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """The library ignores these, and would act with all the rights of the user behind them."""
    for key, header in (("as", "User"), ("as-uid", "Uid")):
        if user.get(key):
            yield f"Impersonate-{header}", str(user[key])
    for group in user.get("as-groups") or ():
        yield "Impersonate-Group", str(group)
    for key, values in (user.get("as-user-extra") or {}).items():
        for value in values:
            yield f"Impersonate-Extra-{quote(key, safe='')}", str(value)


@contextmanager
def _logged() -> Iterator[list[logging.LogRecord]]:
    handler = BufferingHandler(capacity=100)
    handler.setLevel(logging.ERROR)
    logging.getLogger().addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logging.getLogger().removeHandler(handler)

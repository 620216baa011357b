"""Tokens and endpoints, from keystoneauth."""

import logging
import threading
import warnings
from typing import Any

from keystoneauth1 import discover
from keystoneauth1 import exceptions as keystone_errors
from keystoneauth1.access import AccessInfo
from keystoneauth1.identity import v3

from trueup.model.errors import (
    ForbiddenError,
    PermanentError,
    TemporaryError,
)
from trueup.model.resource import Fields
from trueup.openstack.client import replies
from trueup.openstack.client.configuration import configuration
from trueup.openstack.client.services import IDENTITY
from trueup.provider.connection import Access
from trueup.provider.errors import RETRYABLE, NoServiceError, retry_after

CONNECTIONS = 32
TIMEOUT_SECONDS = 120

# Their warnings repeat, less clearly, what the errors here say.
for _library in ("keystoneauth", "keystoneauth1", "openstack", "stevedore", "urllib3"):
    logging.getLogger(_library).addHandler(logging.NullHandler())
warnings.filterwarnings("ignore", module=r"openstack\b")


class Login:
    """One user at one cloud, with a token for each project that it acts in."""

    def __init__(self, settings: Fields, access: Access) -> None:
        self._region = configuration(settings, access)
        self._session = self._region.get_session()
        self.name = "sandbox" if access.sandbox else str(self._region.name)
        self.region = self._region.get_region_name() or None
        self.timeout = float(self._region.config.get("api_timeout") or TIMEOUT_SECONDS)
        self._session.timeout = min(self.timeout, 30)
        self.http = self._session.session
        self.http.trust_env = not access.sandbox  # a proxy could not reach loopback
        self.tls: dict[str, Any] = {"verify": self._session.verify, "cert": self._session.cert}
        for scheme in ("http://", "https://"):
            adapter: Any = type(self.http.get_adapter(scheme))
            self.http.mount(scheme, adapter(pool_maxsize=CONNECTIONS))
        self._plugin: Any = self._session.auth
        self.address = str(getattr(self._plugin, "auth_url", self.name))
        self._rescoped: dict[str, AccessInfo] = {}
        self._endpoints: dict[tuple[str, str | None], str] = {}
        self._lock = threading.Lock()

    def token(self, project: str | None = None) -> AccessInfo:
        """A valid token for the project, by default the one that the configuration names."""
        try:
            home: AccessInfo = self._plugin.get_access(self._session)
            return (
                home if project in (None, home.project_id) else self._rescope(home, project or "")
            )
        except keystone_errors.HttpError as error:
            raise self._refusal(error) from None
        except keystone_errors.SSLError as error:
            raise PermanentError(f"cannot trust cloud '{self.name}': {error}") from None
        except (keystone_errors.ConnectionError, keystone_errors.DiscoveryFailure):
            url = self._plugin.auth_url
            raise TemporaryError(f"cannot reach cloud '{self.name}' at {url}") from None
        except (keystone_errors.ClientException, AttributeError) as error:
            raise PermanentError(f"cannot log in to cloud '{self.name}': {error}") from None

    def forget(self, token: AccessInfo) -> None:
        """The cloud no longer accepts this token. Of all who notice, only the first renews it."""
        with self._lock:
            if self._plugin.auth_ref is token or token in self._rescoped.values():
                self._plugin.invalidate()
                self._rescoped.clear()

    def endpoint(self, service: str, token: AccessInfo) -> str:
        """Remembered, since looking it up costs more than the rest of a request."""
        key = service, token.project_id
        if key not in self._endpoints:
            self._endpoints[key] = self._look_up(service, token)
        return self._endpoints[key]

    def newest_version(self, endpoint: str) -> str | None:
        """The newest API version or microversion that a service publishes, if it publishes any."""
        try:
            found = discover.Discover(self._session, replies.unversioned(endpoint)).version_data()
        except keystone_errors.ClientException:
            return None
        versions = [each["max_microversion"] or each["version"] for each in found]
        return discover.version_to_string(max(versions)) if versions else None

    def _look_up(self, service: str, token: AccessInfo) -> str:
        if override := self._region.get_endpoint(service):
            return override
        interface = self._region.get_interface(service) or "public"
        try:
            url = token.service_catalog.url_for(service, interface, self.region)
        except keystone_errors.CatalogException:
            url = None
        if not url and service == IDENTITY.type:  # regions may share one Keystone
            return self.address
        if not url:
            where = f" in region '{self.region}'" if self.region else ""
            raise NoServiceError(f"cloud '{self.name}' has no {service} service{where}")
        return str(url)

    def _rescope(self, home: AccessInfo, project: str) -> AccessInfo:
        with self._lock:
            known = self._rescoped.get(project)
            if known is None or known.will_expire_soon(60):
                url = replies.versioned(self.endpoint("identity", home), IDENTITY)
                plugin = v3.Token(url, home.auth_token or "", project_id=project)
                try:
                    known = self._rescoped[project] = plugin.get_access(self._session)
                except (keystone_errors.Unauthorized, keystone_errors.Forbidden):
                    message = f"user '{home.username}' has no role in project {project}"
                    raise ForbiddenError(message) from None
            return known

    def _refusal(self, error: keystone_errors.HttpError) -> Exception:
        said = "" if error.response is None else replies.complaint(error.response)[0][:300]
        if error.http_status == 401:
            vague = "requires authentication" in said or not said
            advice = "Check the user, the password and the project." if vague else said
            return PermanentError(f"cloud '{self.name}' refused the login. {advice}")
        details = f"HTTP {error.http_status} from {error.url}"
        message = f"cannot log in to cloud '{self.name}': {said} ({details})"
        if error.http_status in RETRYABLE:
            headers = {} if error.response is None else error.response.headers
            return TemporaryError(message, retry_after(headers))
        return PermanentError(message)

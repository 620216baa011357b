"""A copy of the objects of one type in one namespace, which a single watch keeps current."""

import json
import threading
from contextlib import suppress

from urllib3 import BaseHTTPResponse
from urllib3.exceptions import HTTPError

from trueup.kubevirt.client.api import KubernetesApi
from trueup.kubevirt.client.errors import ExpiredError, error_for
from trueup.kubevirt.objects.types import ApiType
from trueup.model.errors import TemporaryError, TrueupError
from trueup.model.graph import Raw

WATCH_SECONDS = 90
"""Less than the time after which a silent connection is taken for dead."""
PAUSE = 0.5
REFUSALS_BORNE = 10
"""A server that is starting refuses for a moment what it will allow."""


class Watch:
    def __init__(self, api: KubernetesApi, type: ApiType, namespace: str | None) -> None:
        self._api, self._type, self._path = api, type, type.url(namespace)
        self._objects: dict[str, Raw] = {}
        self.deleted: set[str] = set()
        """The uids of the objects that it saw go."""
        self._version: str | None = None
        self._error: TrueupError | None = None
        self._failures = 0
        self._response: BaseHTTPResponse | None = None
        self._started, self._closed = threading.Event(), threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def named(self, name: str) -> Raw | None:
        """The object as last seen. Raises while the watch is broken."""
        self._started.wait()
        if error := self._error:
            raise error if self._failures > REFUSALS_BORNE else TemporaryError(str(error))
        return self._objects.get(name)

    def close(self) -> None:
        self._closed.set()
        with suppress(OSError, ValueError, RuntimeError):  # it has ended by itself
            if self._response:
                self._response.shutdown()

    def _run(self) -> None:
        while not self._closed.is_set():
            try:
                if self._version is None:
                    self._list()
                self._follow()
            except ExpiredError:
                self._version = None  # deletions in the gap are not replayed, so list again
            except (HTTPError, OSError, ValueError):
                pass  # the stream broke off, and is resumed from the last event
            except TrueupError as error:
                passing = isinstance(error, TemporaryError)
                self._error, self._failures = error, 0 if passing else self._failures + 1
            finally:
                self._started.set()
            self._closed.wait(PAUSE)

    def _list(self) -> None:
        items, self._version = self._api.list(self._path)
        self._objects = {item["metadata"]["name"]: self._type.stamp(item) for item in items}
        self._started.set()

    def _follow(self) -> None:
        query = {
            "watch": "true",
            "resourceVersion": self._version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": WATCH_SECONDS,
        }
        response = self._api.open("GET", self._path, query, {"Accept": "application/json"})
        self._response, self._error, self._failures = response, None, 0
        with response:
            if self._closed.is_set():
                return
            for line in response:
                event = json.loads(line)
                self._note(event["type"], event["object"])

    def _note(self, event: str, raw: Raw) -> None:
        if event == "ERROR":
            raise error_for(raw.get("code", 500), str(raw.get("message")), {})
        metadata = raw["metadata"]
        if event == "DELETED":
            self.deleted.add(metadata["uid"])
            self._objects.pop(metadata["name"], None)
        elif event != "BOOKMARK":
            self._objects[metadata["name"]] = raw
        self._version = metadata["resourceVersion"]

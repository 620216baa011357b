"""Swift's and Barbican's kinds."""

import re

from tests.openstack.samples.ground import only
from trueup.testing.scenario import Edit, Sample


def below(api, work):
    work.write("page.html", "<p>é</p>")
    return {
        "object_containers": {"a": {}, "b": {"versioned": True}},
        "key_secrets": {"a": {"generate": 8}, "b": {"generate": 8}},
    }


def samples(api, id, folder):
    return _swift(api, folder) | _barbican(api, id)


def named(api, kind):
    return only(each for each in api.list(kind) if each["name"].startswith("sample"))


def _swift(api, folder):
    def container():
        name = only(name for name in api.containers() if name.startswith("sample"))
        headers = api.swift("HEAD", name).headers if name else {}
        return name and {"id": name} | {key.lower(): value for key, value in headers.items()}

    def object():
        for container in "ab":
            for name in api.swift("GET", container).text.splitlines():
                reply = api.swift("GET", container, name)
                body = {"data": reply.content.decode(), "type": reply.headers["Content-Type"]}
                return body | {"id": (container, name)}
        return None

    meta = "x-container-meta-"
    return {
        "object_containers": Sample(
            {"versioned": False, "storage_policy": "standard"},
            {"id": "sample", "x-storage-policy": "standard"},
            container,
            lambda raw: api.delete_container(raw["id"]),
            [
                Edit({"name": "sample é?%"}, {"id": "sample é?%"}, "replace"),
                Edit(
                    {"read": ".r:* , .rlistings", "write": "p:u", "metadata": {"a": "é", "b": "2"}},
                    {
                        "x-container-read": ".r:*,.rlistings",
                        "x-container-write": "p:u",
                        f"{meta}b": "2",
                    },
                ),
                Edit(
                    {"read": "", "metadata": {"a": "3"}, "quota_bytes": 9, "quota_count": 0},
                    {"x-container-read": None, f"{meta}b": None, f"{meta}quota-count": "0"},
                ),
                Edit(
                    {"versioned": True, "temp_url_key": "first", "temp_url_key_2": "second"},
                    {
                        "x-versions-enabled": "True",
                        f"{meta}temp-url-key": "first",
                        f"{meta}temp-url-key-2": "second",
                    },
                ),
                Edit({"temp_url_key": ""}, {f"{meta}temp-url-key": None}),
            ],
            lambda raw: api.swift("POST", raw["id"], headers={"X-Versions-Enabled": "false"}),
            spared={"storage_policy": "the sandbox has one"},
        ),
        "objects": Sample(
            {"container": "a", "content": "one é"},
            {"id": ("a", "sample"), "data": "one é"},
            object,
            lambda raw: api.swift("DELETE", *raw["id"]),
            [
                Edit(
                    {"container": "b", "name": "x/é #.html"}, {"id": ("b", "x/é #.html")}, "replace"
                ),
                Edit({"content": ""}, {"data": ""}),
                Edit({"content_type": "text/x"}, {"type": "text/x"}),
                Edit({"content": None, "file": str(folder / "page.html")}, {"data": "<p>é</p>"}),
            ],
            lambda raw: api.swift("PUT", *raw["id"], data=b"other"),
        ),
    }


def _barbican(api, id):
    def secret():
        """Without its first mark, where a later one overrules that."""
        if raw := named(api, "key_secrets"):
            raw["metadata"] = api.call("key-manager", "GET", f"/secrets/{raw['id']}/metadata")
            raw["value"] = api.payload(raw["name"])
            if "trueup" in raw["metadata"]:
                raw["mode"] = re.sub(r" ?\[trueup.*", "", raw["mode"])
        return raw

    about = {"algorithm": "aes", "bit_length": 256, "secret_type": "passphrase"}
    return {
        "key_secrets": Sample(
            {"generate": 12},
            {"value": lambda value: len(value) == 12},
            secret,
            lambda raw: api.delete("key_secrets", raw["id"]),
            [
                Edit({"generate": 16}, {"value": lambda value: len(value) == 16}, "replace"),
                Edit(
                    {"generate": None, "value": " é spaced\n"},
                    {"value": " é spaced\n".encode()},
                    "replace",
                ),
                Edit(
                    {"name": "sample-é", "mode": "cbc", "expiration": "2099-01-01T01:00:00+01:00"}
                    | about,
                    {
                        "mode": lambda mode: mode.startswith("cbc"),
                        "expiration": "2099-01-01T00:00:00",
                    }
                    | about,
                    "replace",
                ),
                Edit({"metadata": {"a": "1", "b": "2"}}, {"metadata": {"a": "1", "b": "2"}}),
                Edit({"metadata": {"a": "3"}}, {"metadata": {"a": "3", "b": None}}),
            ],
            lambda raw: api.call("key-manager", "DELETE", f"/secrets/{raw['id']}/metadata/a"),
        ),
        "key_containers": Sample(
            {"secret_refs": [{"name": "x", "secret": "a"}]},
            {"type": "generic", "secret_refs": [{"name": "x"}]},
            lambda: named(api, "key_containers"),
            lambda raw: api.delete("key_containers", raw["id"]),
            [
                Edit(
                    {
                        "name": "sample-é",
                        "type": "certificate",
                        "secret_refs": [{"name": "certificate", "secret": "b"}],
                    },
                    {
                        "secret_refs": [
                            {"secret_ref": lambda url: url.endswith(id("key_secrets.b"))}
                        ]
                    },
                    "replace",
                )
            ],
        ),
    }

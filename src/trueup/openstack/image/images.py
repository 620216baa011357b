"""Images."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from trueup.model import facts
from trueup.model.digest import Digest
from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import Fields
from trueup.openstack.client.record_images import is_record
from trueup.openstack.client.services import IMAGE
from trueup.openstack.image import checksums
from trueup.openstack.image.checksums import CHECKSUM, SHA256
from trueup.openstack.image.image import Image, fits
from trueup.openstack.image.transfer import Transfer, offered_methods
from trueup.openstack.image.upload import file_digest
from trueup.openstack.rest.kind import OpenStackKind, gone_is_fine
from trueup.provider.abilities import LOST, CarriesOver, Normalizes, Preflights, Queryable
from trueup.provider.diff import Diff
from trueup.provider.errors import ConflictError, DeferredError
from trueup.provider.relations import Mistakes
from trueup.provider.settings import DataLoss, Schedule
from trueup.provider.values import Partial
from trueup.provider.writes import PlannedChange, Waiting, Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

_URL = "trueup_url"
_FORMAT = "trueup_format"
"""That of the source, which an import may convert."""
_RETIRED = "trueup_retired"
"""Holds the image's own id, so that it means nothing on a snapshot that inherits it."""
_PENDING = "trueup_pending"
"""Joined to an image as `members` is, and never sent."""
_OF_CONTENT = ("owner_specified.", "img_signature")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_UNFINISHED = ("queued", "saving", "uploading", "importing", "killed")
_NOT_PROPERTIES = frozenset(
    "checksum container_format created_at description direct_url disk_format file id locations "
    "members min_disk min_ram name os_hash_algo os_hash_value os_hidden owner protected schema "
    f"self size status stores tags updated_at virtual_size visibility {SHA256} {_URL} "
    f"{CHECKSUM} {_FORMAT} {_PENDING} {_RETIRED}".split()
)


class Images(OpenStackKind[Image], Normalizes, Queryable, CarriesOver, Preflights["Cloud"]):
    resource, service, path, singular = Image, IMAGE, "/images", "image"
    project_key, data = "owner", DataLoss()
    schedule = Schedule(timeout=3600, usual_seconds=30, create_first=True)
    lookup_hint = "To use another project's community image, give its id."
    facts = {"size": (), "status": ()}

    def read(self, raw: Raw) -> Live:
        live = super().read(raw)
        live.shared = raw["visibility"] != "private"
        live.hidden = bool(raw.get("os_hidden")) or raw["status"] in _UNFINISHED
        if raw.get(_RETIRED) == live.id:
            live.mark, live.retired = None, live.mark
        live.fields |= {
            "properties": {
                k: v
                for k, v in raw.items()
                if k not in _NOT_PROPERTIES and not k.startswith("os_glance")
            },
            "url": Digest.parse(raw.get(_URL)),
        }
        if sha256 := raw.get(SHA256) or raw.get("owner_specified.openstack.sha256"):
            live.fields["sha256"] = sha256
        own = raw.get("os_hash_value") and f"{raw['os_hash_algo']}:{raw['os_hash_value']}"
        live.facts["checksum"] = raw.get(CHECKSUM) or own
        return live

    def decode(self, raw: Raw) -> Fields:
        return super().decode(raw) | ({"members": raw["members"]} if "members" in raw else {})

    def body(self, write: Write[Image], live: Live | None = None) -> Raw:
        fields = {n: v for n, v in write.fields.items() if live is None or n in write.changed}
        body: Raw = fields.get("properties", {}) | super().body(write, live)
        if "project_id" in body:
            body["owner"] = body.pop("project_id")
        if live is None:
            body.setdefault("disk_format", _format_by_name(fields) or "qcow2")
            body.setdefault("container_format", "bare")
            body |= {SHA256: fields["sha256"]} if "sha256" in fields else {}
            body |= {CHECKSUM: fields["checksum"]} if "checksum" in fields else {}
            body |= {_FORMAT: body["disk_format"]} if "import_method" in fields else {}
            body.pop("protected", None)
            body |= {_URL: Digest.of(fields["url"])} if "url" in fields else {}
        return body

    def normalize(self, fields: Fields, graph: Graph) -> Fields:
        if "file" in fields and "sha256" not in fields and (sha256 := file_digest(fields["file"])):
            return fields | {"sha256": sha256}
        return fields

    def validate(self, want: Partial[Image], graph: Graph) -> Mistakes:
        url = want.resource.url
        if "file" in want and url:
            yield ("url",), "give either `file` or `url`"
        elif "file" in want and "sha256" not in want:
            yield ("file",), f"file: cannot read {want.fields['file']}"
        elif url and not (url.startswith(("http:", "https:")) or facts.pending(url)):
            yield ("url",), "url: expected http:// or https://"
        if want.resource.import_method == "web-download":
            yield from _download_mistakes(want.fields)
        if want.resource.members and want.fields.get("visibility", "shared") != "shared":
            yield ("members",), "members: needs `visibility: shared`"
        for key in {*(facts.shaped(want.fields.get("properties")) or ())} & _NOT_PROPERTIES:
            yield (
                ("properties", key),
                f"properties: the name '{key}' is reserved, and cannot be set as a property",
            )

    def carry_over(self, held: Fields, live: Live, wanted: Fields, graph: Graph) -> Fields:
        """Not what describes the old content."""
        held.pop("sha256", None)
        if held.get("visibility") == "public" and not graph.defaults.get("admin"):
            held["visibility"] = LOST
        held["disk_format"] = live.raw.get(_FORMAT) or held.get("disk_format")
        if _format_by_name(wanted):
            held.pop("disk_format", None)
        properties = held.get("properties", {}).items()
        return held | {"properties": {k: v for k, v in properties if not k.startswith(_OF_CONTENT)}}

    def query(self, query: Fields, candidates: Sequence[Live]) -> Sequence[Live]:
        usable = (
            live
            for live in candidates
            if live.raw["status"] == "active" and not live.raw.get("os_hidden")
        )
        fitting = sorted(
            (live for live in usable if fits(query, live.raw)),
            key=lambda live: (live.created, live.id),
        )
        return fitting[-1:] if query.get("latest") else fitting

    def diff(self, diff: Diff, graph: Graph) -> None:
        live = diff.live
        if "sha256" in diff.wanted and "sha256" in live.fields:
            diff.drop("url")
        elif "file" in diff.wanted and live.raw.get("os_hash_algo") == "sha512":
            diff.verified("sha256")  # somebody else uploaded it, so Glance's own sum must do
            if file_digest(diff.wanted["file"], "sha512") not in (None, live.raw["os_hash_value"]):
                diff.changed["sha256"] = (None, diff.wanted.get("sha256"))
        _compare_checksum(diff)
        if diff.wanted.get("disk_format") == live.raw.get(_FORMAT):
            diff.drop("disk_format")
        if live.raw["status"] in _UNFINISHED and diff.wanted.keys() & {"file", "url"}:
            diff.changed["status"] = (live.raw["status"], "active")
            diff.replace, diff.data_loss = True, False
            diff.reasons.append("its upload did not finish")
        wanted = facts.shaped(diff.wanted.get("members")) or ()
        pending = [project for project in live.raw.get(_PENDING, ()) if project in wanted]
        if pending and graph.defaults.get("admin") and "members" not in diff.changed:
            accepted = [project for project in wanted if project not in pending]
            diff.changed["members"] = (accepted, wanted)
            diff.reasons.append("accepts it for the projects to which it is only offered")

    def preflight(
        self, cloud: "Cloud", changes: Sequence[PlannedChange], before: Graph, after: Graph
    ) -> Iterable[tuple[str, str]]:
        imports = any(c.creates and "import_method" in (c.fields or {}) for c in changes)
        offered = offered_methods(cloud) if imports else []
        for change in changes:
            fields = change.fields or {}
            if change.creates and fields.get("import_method") not in (None, *offered):
                methods = ", ".join(offered) or "none"
                yield (
                    change.address,
                    f"import_method: the cloud does not have this method. It offers {methods}",
                )
            if change.deletes and change.live and change.live.raw["protected"]:
                yield (
                    change.address,
                    "it is protected in Glance, so it cannot be deleted. "
                    "Apply `protected: false` first.",
                )
            if change.creates and not fields.keys() & {"file", "url"}:
                yield change.address, "there is nothing to make it from: give a `file` or a `url`"
            elif change.creates and "file" in fields and not os.access(fields["file"], os.R_OK):
                yield change.address, f"cannot read {fields['file']}"

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        def ask(project: str | None = None, **query: object) -> list[Raw]:
            return cloud.api.list(
                self.service, self.path, self.plural, {**IMAGE.page, **query}, project
            )

        # Unless asked, Glance leaves out the hidden ones. It shows an admin everybody's.
        raws = [
            raw
            for project in cloud.tokens
            for raw in ask(project) + ask(project, os_hidden=True)
            if not is_record(raw) and (not cloud.is_admin or self._is_offered(cloud, raw))
        ]
        # Anybody can give a community image any name, so one counts only when asked for by its id.
        unlisted = {*cloud.scope.names.get(self.name, ())} - {raw["id"] for raw in raws}
        asked = (self.fetch(cloud, id) for id in unlisted if _UUID.fullmatch(id))
        raws += (raw for raw in asked if raw and raw["visibility"] == "community")
        unique = {raw["id"]: raw for raw in raws}.values()
        return [
            self._with_members(cloud, raw) if self._concerns(cloud, raw) else raw for raw in unique
        ]

    def _is_offered(self, cloud: "Cloud", raw: Raw) -> bool:
        if raw["owner"] in cloud.projects or raw["visibility"] == "public":
            return True
        named = raw["visibility"] == "shared" and cloud.concerns(self.name, raw)
        return named and bool({*self._with_members(cloud, raw)["members"]} & {*cloud.projects})

    def _concerns(self, cloud: "Cloud", raw: Raw) -> bool:
        tagged = raw | {"description": " ".join(raw["tags"])}
        return raw["owner"] in cloud.projects and cloud.concerns(self.name, tagged)

    def get(self, cloud: "Cloud", id: str) -> Raw | None:
        raw = super().get(cloud, id)
        return raw and self._with_members(cloud, raw)

    def create(self, cloud: "Cloud", write: Write[Image]) -> Raw:
        project = cloud.acting_in(write.fields.get("project"))
        return dict(
            cloud.api.call(self.service, "POST", self.path, self.body(write), project=project)
        )

    def finish(self, cloud: "Cloud", write: Write[Image], raw: Raw) -> Waiting[Raw]:
        transfer = Transfer(self, cloud, write, raw)
        raw = yield from transfer.run()
        # Not protected before, since an image whose data went wrong must be deleted.
        late = {SHA256: transfer.upload.sums.get("sha256"), "protected": write.resource.protected}
        raw = self._patch(
            cloud, self.read(raw), {k: v for k, v in late.items() if v and not raw.get(k)}
        )
        return self._set_members(cloud, write, self.read(raw))

    def update(self, cloud: "Cloud", write: Write[Image], live: Live) -> Raw:
        """Only a shared image shows its members, but any other keeps them for when it is again."""
        sets_members = "members" in write.fields and write.changed & {"members", "visibility"}
        was_shared = live.raw["visibility"] == "shared"
        if sets_members and was_shared:
            live = self.read(self._set_members(cloud, write, live))
        raw = self._patch(cloud, live, self.body(write, live))
        if sets_members and not was_shared:
            return self._set_members(cloud, write, self.read(raw))
        return raw

    def delete(self, cloud: "Cloud", live: Live) -> None:
        try:
            with gone_is_fine():
                self.call(cloud, "DELETE", live)
        except ConflictError:  # on Ceph, for as long as a disk is a clone of it
            if not live.retired:
                name = f"{(live.name or '')[:240]} (retired)"
                self._patch(cloud, live, {"name": name, "os_hidden": True, _RETIRED: live.id})
            raise DeferredError(
                f"Glance cannot delete {live.id} while a server or a volume is a clone of it, "
                "so it is hidden"
            ) from None

    def _patch(self, cloud: "Cloud", live: Live, values: Raw) -> Raw:
        patch = [
            {"op": "add", "path": _pointer(key), "value": value}
            if value is not None
            else {"op": "remove", "path": _pointer(key)}
            for key, value in values.items()
            if value is not None or key in live.raw
        ]
        if not patch:
            return live.raw
        headers = {"Content-Type": "application/openstack-images-v2.1-json-patch"}
        url, project = self.url(live.id), cloud.acting_in(live.place)
        raw = cloud.api.call(self.service, "PATCH", url, patch, headers=headers, project=project)
        return self._with_members(cloud, raw)

    def _with_members(self, cloud: "Cloud", raw: Raw) -> Raw:
        if raw["visibility"] != "shared":
            return raw | {"members": []}
        url, project = self.url(raw["id"], "members"), cloud.acting_in(raw["owner"])
        members = cloud.api.list(self.service, url, "members", None, project)
        pending = [member["member_id"] for member in members if member["status"] == "pending"]
        return raw | {"members": [member["member_id"] for member in members], _PENDING: pending}

    def _set_members(self, cloud: "Cloud", write: Write[Image], live: Live) -> Raw:
        had = set(live.raw["members"])
        wanted = set(write.fields.get("members", had))
        answered = had - set(live.raw.get(_PENDING, ()))
        for project in wanted - had:
            self.call(cloud, "POST", live, "members", body={"member": project})
        if cloud.is_admin:  # else it is for them to accept
            for project in wanted - answered:
                self.call(cloud, "PUT", live, "members", project, body={"status": "accepted"})
        for project in had - wanted:
            with gone_is_fine():
                self.call(cloud, "DELETE", live, "members", project)
        is_unchanged = had == wanted == answered
        return live.raw if is_unchanged else self._with_members(cloud, live.raw)


def _download_mistakes(fields: Fields) -> Mistakes:
    if "url" not in fields:
        yield ("import_method",), "import_method: web-download needs a `url`"
    for name in fields.keys() & {"sha256", "checksum"}:
        is_measured = name == "checksum" and fields[name].startswith(("sha512:", "md5:"))
        if "url" in fields and not (is_measured or facts.pending(fields[name])):
            advice = "so give a `checksum` of a kind that Glance works out: sha512 or md5"
            yield (name,), f"{name}: with web-download trueup never sees the data, {advice}"


def _compare_checksum(diff: Diff) -> None:
    algorithm, _, digits = diff.wanted.get("checksum", "").partition(":")
    known = checksums.known(diff.live.raw).get(algorithm)
    if known and not facts.pending(diff.wanted["checksum"]):
        diff.verified("checksum")
        if known == digits:
            diff.drop("url")
        else:
            diff.changed["checksum"] = (f"{algorithm}:{known}", diff.wanted["checksum"])
    elif "file" in diff.wanted and algorithm:
        diff.verified("checksum")  # the file itself is compared


def _format_by_name(fields: Fields) -> str | None:
    source = fields.get("file") or fields.get("url", "").partition("?")[0]
    ending = source.rpartition(".")[2]
    return ending if ending in ("iso", "raw", "qcow2") else None


def _pointer(key: str) -> str:
    return "/" + key.replace("~", "~0").replace("/", "~1")

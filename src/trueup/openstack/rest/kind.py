"""What the kinds of every OpenStack service share."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import quote

from trueup.model import facts
from trueup.model.errors import TemporaryError
from trueup.model.graph import Graph, Live, Node, Raw
from trueup.model.mark import Mark, marked, unmarked
from trueup.model.resource import Fields, R, Resource
from trueup.openstack.client.services import Service
from trueup.openstack.rest.quotas import Charge
from trueup.provider.abilities import LimitsText, Refreshes
from trueup.provider.diff import MARK
from trueup.provider.errors import NotFoundError, RejectedError
from trueup.provider.kind import Kind
from trueup.provider.relations import Dependency, Mistakes
from trueup.provider.values import Partial
from trueup.provider.writes import Until, Waiting, Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud


class OpenStackResource(Resource):
    provider_name = "openstack"


class Described(OpenStackResource):
    name: str | None = None
    """Its name in the cloud. By default, its key."""
    description: str | None = None
    """Free text."""


class OpenStackKind(Kind[R, "Cloud"], LimitsText, Refreshes["Cloud"]):
    """A collection at `path`. Its `service` says how objects are wrapped, marked and updated."""

    service: ClassVar[Service]
    path: ClassVar[str]
    singular: ClassVar[str]
    project_key: ClassVar[str | None] = None
    """Where the API says which project an object is in."""
    text_limit: ClassVar[int] = 255
    """Of a name, and of a description together with its mark."""

    @cached_property
    def plural(self) -> str:
        return f"{self.singular}s".replace("policys", "policies")

    @cached_property
    def _api_names(self) -> dict[str, str]:
        return {name: field.api for name, field in self.fields.items() if field.api}

    # Between the API's words and the resource's

    def decode(self, raw: Raw) -> Fields:
        """A field that the API does not show is left out, and one that is empty is None."""
        return {name: raw[api] for name, api in self._api_names.items() if api in raw}

    def encode(self, fields: Fields, write: Write[R], live: Live | None) -> Raw:
        """The request that sets these fields, on `live` or on a new object."""
        return {
            api: None if fields[name] is False and self.fields[name].references else fields[name]
            for name, api in self._api_names.items()
            if name in fields
        }

    def read(self, raw: Raw) -> Live:
        live = Live(self.name, str(raw["id"]), self.decode(raw), raw)
        live.facts = {
            name: raw[name] for name in self.facts.keys() - self.fields.keys() if name in raw
        }
        live.created = raw.get("created_at") or raw.get("created") or ""
        if self.project_key:
            live.place = raw.get(self.project_key)
            if "project" in self.fields:
                live.fields["project"] = live.place
        if self.marked and self.service.marks_in_tags:
            marks = {tag: unmarked(tag)[1] for tag in raw["tags"]}
            live.mark = next(filter(None, marks.values()), None)
            live.fields["tags"] = [tag for tag, mark in marks.items() if not mark]
            live.fields["description"] = raw.get("description") or ""
        elif self.marked:
            live.fields["description"], live.mark = unmarked(raw.get("description"))
        return live

    def body(self, write: Write[R], live: Live | None = None) -> Raw:
        """All of a new object, or what changes on `live`."""
        fields = {n: v for n, v in write.fields.items() if live is None or n in write.changed}
        body = self.encode(fields, write, live)
        if self.marked and self.service.marks_in_tags:
            if live is None or write.changed & {MARK, "tags"}:
                tags = ((live.fields if live else {}) | write.fields).get("tags", [])
                body["tags"] = [*tags, *([str(write.mark)] if write.mark else [])]
        elif self.marked and (live is None or write.changed & {MARK, "description"}):
            text = write.fields.get("description", live.fields["description"] if live else "")
            body["description"] = marked(text, write.mark)
        return body

    def wrapped(self, body: Raw) -> Raw:
        return {self.singular: body} if self.service.wrapped else body

    def unwrapped(self, reply: Raw) -> Raw:
        return dict(reply[self.singular]) if self.service.wrapped else reply

    # Planning

    def check_mark(self, fields: Fields, mark: Mark) -> Mistakes:
        name, text = fields.get("name") or "", fields.get("description") or ""
        text = "" if self.service.marks_in_tags else text
        if len(name) > self.text_limit and not facts.pending(name):
            yield ("name",), f"the name is longer than {self.text_limit} characters"
        # With room for both flags, so that an object can always be protected later.
        fullest = Mark(mark.stack, mark.home, mark.address, protect=True, keep=True)
        excess = len(marked("" if facts.pending(text) else text, fullest)) - self.text_limit
        if excess > 0:
            what = (
                "the description, the key or the stack's name"
                if text
                else "the key or the stack's name"
            )
            yield ("description",), f"no room for the ownership mark: shorten {what} by {excess}"

    def dependencies(self, want: Partial[R], graph: Graph) -> Iterable[Dependency]:
        if self.place:
            project = want.fields.get("project") or graph.defaults.get("project")
            yield from (
                Dependency("project", q, soft=True)
                for q in graph.find("quotas", "project", project)
            )

    def charge(self, node: Node, graph: Graph) -> Charge:
        return {}

    def project_of(self, node: Node, graph: Graph) -> str | None:
        """A part is in its owner's."""
        if self.owner and not self.place:
            node = graph.get(self.owner.references[0][1], node.fields[self.owner.name]) or node
        return node.fields.get("project")

    # I/O

    def url(self, id: str, *more: str) -> str:
        return "/".join([self.path, *(quote(word, safe="") for word in (id, *more))])

    def call(self, cloud: "Cloud", method: str, live: Live, *more: str, body: Any = None) -> Any:
        """A request to the object's URL, or to one below it."""
        url, project = self.url(live.id, *more), cloud.acting_in(live.place)
        return cloud.api.call(self.service, method, url, body, project=project)

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        return cloud.api.list(self.service, self.path, self.plural, self.service.page)

    def get(self, cloud: "Cloud", id: str) -> Raw | None:
        return self.fetch(cloud, id)

    def refresh(self, cloud: "Cloud", live: Live) -> Raw | None:
        return self.get(cloud, live.id)

    def fetch(self, cloud: "Cloud", id: str) -> Raw | None:
        """The object as its own URL gives it, with nothing joined to it."""
        for project in cloud.tokens if self.project_key else [None]:
            if reply := cloud.api.find(self.service, self.url(id), project=project):
                # Cinder does not tell a member whose it is, but the token that found it does.
                owner = {self.project_key: project} if self.project_key else {}
                return owner | self.unwrapped(reply)
        return None

    def reread(self, cloud: "Cloud", live: Live) -> Raw:
        if (raw := self.refresh(cloud, live)) is None:
            raise TemporaryError(f"cannot find the {self.noun} {live.id}")
        return raw

    def create(self, cloud: "Cloud", write: Write[R]) -> Raw | Waiting[Raw]:
        return self.send_create(cloud, write)

    def send_create(self, cloud: "Cloud", write: Write[R]) -> Raw:
        body = self.wrapped(self.body(write))
        return self.unwrapped(cloud.api.call(self.service, "POST", self.path, body))

    def update(self, cloud: "Cloud", write: Write[R], live: Live) -> Raw | Waiting[Raw]:
        return self.send_update(cloud, write, live)

    def send_update(self, cloud: "Cloud", write: Write[R], live: Live) -> Raw:
        body = self.body(write, live)
        return self.put(cloud, live, body) if body else live.raw

    def relabel(self, cloud: "Cloud", write: Write[R], live: Live) -> None:
        """Set the name and the description, for a kind whose PUT takes nothing else."""
        body = self.body(write, live)
        if labels := {key: value for key, value in body.items() if key in ("name", "description")}:
            self.put(cloud, live, labels)

    def put(self, cloud: "Cloud", live: Live, body: Raw) -> Raw:
        return self.unwrapped(self.call(cloud, self.service.update, live, body=self.wrapped(body)))

    def delete(self, cloud: "Cloud", live: Live) -> Waiting[None] | None:
        self.send_delete(cloud, live)
        return None

    def send_delete(self, cloud: "Cloud", live: Live) -> None:
        with gone_is_fine(), retry_on_conflict():
            self.call(cloud, "DELETE", live)

    def until(self, id: str, pending: Callable[[Raw], str | None]) -> Waiting[Raw]:
        """Wait for an object. It may be missing for a moment, as between two of Nova's cells."""
        absences = 0

        def awaited(raw: Raw | None) -> str | None:
            nonlocal absences
            absences = 0 if raw else absences + 1
            if absences > 5:
                raise NotFoundError(f"the {self.noun} {id} has disappeared", 404)
            return pending(raw) if raw else "the cloud cannot find it"

        raw: Raw = yield Until(self.name, id, awaited)
        return raw

    def poll_by_list(self, cloud: "Cloud", ids: Sequence[str]) -> Mapping[str, Raw | None]:
        """For kinds whose lists have no filter by id. A gap in one is checked with a GET."""
        listed = {raw["id"]: raw for raw in self.list(cloud)} if len(ids) > 2 else {}
        return {id: listed.get(id) or self.fetch(cloud, id) for id in ids}


@contextmanager
def retry_on_conflict(*statuses: int) -> Iterator[None]:
    """What is in use or not ready now is often free in a moment, so the step is tried again."""
    try:
        yield
    except RejectedError as error:
        if error.status in (409, *statuses) and error.cause != "OverQuota":
            raise TemporaryError(str(error)) from None
        raise


@contextmanager
def gone_is_fine() -> Iterator[None]:
    try:
        yield
    except NotFoundError:
        return

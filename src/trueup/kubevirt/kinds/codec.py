"""The pure half of every kind: from fields to a body, from an object to fields, and their diff."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from trueup.kubevirt.kinds import bundles
from trueup.kubevirt.kinds.resource import INLINE_SECRETS
from trueup.kubevirt.objects import carrying, marks, ownership, stash
from trueup.kubevirt.objects.comparison import Comparison, Difference, changed
from trueup.kubevirt.objects.defaults import same_meaning
from trueup.kubevirt.objects.merging import Clash, merged
from trueup.kubevirt.objects.names import label_mistakes, name_mistake
from trueup.kubevirt.objects.outdated import version_mistake
from trueup.kubevirt.objects.paths import Keys, at, copied, keys, map_at, nested, put, under
from trueup.kubevirt.objects.quantities import size
from trueup.kubevirt.objects.types import NAMESPACE, ApiType, Identity, group_of, key_of
from trueup.model import facts
from trueup.model.advice import Advice
from trueup.model.change import HIDDEN
from trueup.model.entry import Entry
from trueup.model.errors import InputError
from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import Fields, R
from trueup.model.sensitive import secrets_in
from trueup.provider.abilities import LOST, CarriesOver, Excludes, Expands, Normalizes
from trueup.provider.diff import Diff
from trueup.provider.kind import Kind
from trueup.provider.relations import Caution, Dependency, Exclusive, Mistakes
from trueup.provider.values import Partial

if TYPE_CHECKING:
    from trueup.kubevirt.client.cluster import Cluster  # noqa: F401 (used in a string)

_METADATA = {"labels": ("metadata.labels",), "annotations": ("metadata.annotations",)}


class ObjectCodec(Kind[R, "Cluster"], Expands, Normalizes, Excludes, CarriesOver):
    types: ClassVar[tuple[ApiType, ...]] = ()
    places: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """The dotted paths that each short field sets, beyond the labels and annotations."""
    immutable: ClassVar[tuple[str, ...]] = ()
    sizes: ClassVar[tuple[str, ...]] = ()
    """The paths where a number without a unit is a mistake."""

    # What a kind supplies

    def part(self, fields: Fields, defined: Raw, graph: Graph) -> Raw:
        """What the short fields say. `defined` is the definition that it will be laid over."""
        return {}

    def short(self, body: Raw) -> Fields:
        """The reverse of `part`."""
        return {}

    def keep_chosen(self, body: Raw, raw: Raw | None, fields: Fields, graph: Graph) -> None:
        """Add what is chosen once and then kept. `raw` is None for an object yet to be made."""

    def facts_in(self, raw: Raw) -> Fields:
        return {}

    def uses(self, body: Raw) -> Iterable[tuple[str, Identity]]:
        """The objects that it names, each with the short field that would do so."""
        return ()

    def judge(self, diff: Diff, comparison: Comparison, graph: Graph) -> None:
        """Say what an update costs, or that it takes a replacement."""

    def fixed(self, raw: Raw) -> Sequence[Keys]:
        """The paths that cannot change in this object."""
        return [keys(path) for path in self.immutable]

    def is_moot(self, difference: Difference, comparison: Comparison, raw: Raw) -> bool:
        """Whether the object already is what a change to a fixed path asks for."""
        return same_meaning(difference.path, difference.before, difference.after)

    def yields(self, rival: ownership.Owner, path: Keys) -> bool:
        """Whether this manager's claim to a field stands in nobody's way."""
        return rival.name == ownership.FORMER_MANAGER

    def foreign_items(self, written: Raw, raw: Raw) -> Mapping[Keys, set[str]]:
        """By list, the names of the items that others have added, and that must stay."""
        return {}

    def is_secret(self, path: Keys, value: Any) -> bool:
        return any(secrets_in(self.fields["definition"], {path[-1]: value}))

    def type_for(self, fields: Fields) -> ApiType:
        return self.types[0]

    # From fields to a body

    def expand(self, entry: Entry) -> Iterable[Entry]:
        return [self._placed(each) for each in bundles.split(entry)]

    @staticmethod
    def _placed(entry: Entry) -> Entry:
        fields = dict(entry.fields)
        for name in ("name", "namespace"):
            if isinstance(defined := at(fields, ("definition", "metadata", name)), str):
                fields.setdefault(name, defined)
        if facts.pending(fields.get("namespace")):
            advice = "Write the namespace's name. trueup creates a namespace before its objects."
            raise InputError(entry.problem(f"namespace: cannot hold a fact. {advice}", "namespace"))
        if {"name", "namespace"} & {*entry.options.ignore}:
            raise InputError(
                entry.problem(
                    "ignore: `name` and `namespace` identify the object, so they cannot be ignored",
                    "ignore",
                )
            )
        if entry.options.ignore:
            fields["unmanaged"] = list(entry.options.ignore)
        return replace(entry, fields=fields)

    def normalize(self, fields: Fields, graph: Graph) -> Fields:
        if self.type_for(fields).namespaced:
            return {"namespace": graph.defaults.get("namespace", "default")} | fields
        return {name: value for name, value in fields.items() if name != "namespace"}

    def head(self, fields: Fields) -> Raw:
        type = self.type_for(fields)
        version = fields.get("api_version") or at(fields, "definition.apiVersion")
        if isinstance(version, str) and "/" not in version and group_of(type.api_version):
            version = f"{group_of(type.api_version)}/{version}"
        return {"apiVersion": version or type.api_version, "kind": type.kind}

    def body(self, fields: Fields, graph: Graph, clashes: list[Clash] | None = None) -> Raw:
        """All that the fields say. A map or a list that is one unknown fact says nothing yet."""
        known = copied({n: value for n, value in fields.items() if not self._is_unknown(n, value)})
        defined = marks.cleaned(known.get("definition", {}))
        named = ("name", "namespace", "labels", "annotations")
        own = self.head(known) | nested({f"metadata.{n}": known.get(n) or None for n in named})
        short = merged(self.part(known, defined, graph), own, [])
        body: Raw = merged(defined, short, [] if clashes is None else clashes)
        put(body, "metadata.namespace", known.get("namespace"))
        return body

    def _is_unknown(self, name: str, value: Any) -> bool:
        field = self.fields[name]
        return isinstance(value, str) and (field.is_map or field.is_list)

    def validate(self, want: Partial[R], graph: Graph) -> Mistakes:
        fields = want.fields
        body, type = self.body(fields, graph), self.type_for(fields)
        if mistake := version_mistake(str(body["apiVersion"]), type):
            where = ("api_version",) if "api_version" in want else ("definition", "apiVersion")
            yield where, mistake
        if (defined := at(fields, "definition.kind")) not in (None, type.kind):
            yield ("definition", "kind"), f"definition: this is a {defined}, not a {type.kind}"
        if mistake := name_mistake(fields.get("name", "")):
            yield ("name",), mistake
        for text in label_mistakes(map_at(body, "metadata.labels")):
            yield ("labels",), f"labels: {text}"
        for path in self.sizes:
            written = at(fields.get("definition"), path)
            if written is not None and not facts.pending(written):
                yield from _size_mistakes(path, str(written))
        yield from self._clashes(fields, graph)

    def _clashes(self, fields: Fields, graph: Graph) -> Iterable[Caution]:
        clashes: list[Clash] = []
        if "definition" in fields:
            self.body(fields, graph, clashes)
        for path, lost, won in clashes:
            lost, won = _concealed_at(path, lost), _concealed_at(path, won)
            told = (
                f"sets {'.'.join(path)} to {_told(lost)}, but the short fields' {_told(won)} wins"
            )
            yield Caution(("definition", *path), f"definition: {told}")

    def dependencies(self, want: Partial[R], graph: Graph) -> Iterable[Dependency]:
        fields = want.fields
        # Kubernetes lets anything be deleted while in use, so the preflight looks after that.
        own = self.identity_in(fields).find(graph)
        body = (
            own.raw if isinstance(own, Live) and own.fields is fields else self.body(fields, graph)
        )
        home = Identity(NAMESPACE.key, None, fields.get("namespace") or "")
        for field, identity in [("namespace", home), *self.uses(body)]:
            if node := identity.find(graph):
                yield Dependency(field, node, soft=True)

    def exclusives(self, want: Partial[R], graph: Graph) -> Iterable[Exclusive]:
        identity = self.identity_in(want.fields)
        return [Exclusive("name", identity, f"the name '{identity.name}'")]

    def identity_in(self, fields: Fields) -> Identity:
        return Identity(key_of(self.head(fields)), fields.get("namespace"), fields.get("name", ""))

    # Replacements

    @cached_property
    def plain_fields(self) -> frozenset[str]:
        """Were a value carried as one of the file's fields, trueup would be its manager."""
        return frozenset(name for name in self.fields if name.startswith("carried"))

    def carry_over(self, held: Fields, live: Live, wanted: Fields, graph: Graph) -> Fields:
        comparison = self.compare(wanted, live.raw, graph)
        taken: Fields = {"carried": {}, "carried_secrets": {}}
        for path, value in self.unmanaged(live.raw, comparison):
            if value is LOST or not self._fits_new_object(path, wanted, live.raw, comparison):
                taken[".".join(path)] = LOST
            else:
                name = "carried_secrets" if self.is_secret(path, value) else "carried"
                taken[name][carrying.pointer(path)] = value
        if taken["carried_secrets"]:
            home = graph.defaults["namespace"]
            taken["carried_stash"] = stash.reference_for(live.raw, wanted.get("namespace"), home)
        return taken

    def unmanaged(self, raw: Raw, comparison: Comparison) -> Iterable[tuple[Keys, Any]]:
        return carrying.unmanaged(raw, comparison)

    def _fits_new_object(
        self, path: Keys, wanted: Fields, raw: Raw, comparison: Comparison
    ) -> bool:
        old, new = Identity.of(raw), Identity.of(comparison.written)
        if path in comparison.foreign or path == ("metadata", "ownerReferences"):
            return old.namespace == new.namespace
        if path[0] == "metadata":
            return True
        # A short field says all there is at its paths: a volume has just one source.
        whole = (name for name in self.paths.keys() & wanted if not self.fields[name].is_map)
        return old.type == new.type and not any(under(path, self.paths[name]) for name in whole)

    def borrowed(self, fields: Fields, raw: Raw, graph: Graph) -> list[Keys]:
        """The carried fields that are ours only because the create had to send them."""
        if not (carried := carrying.carried_in(fields)):
            return []
        own = {name: value for name, value in fields.items() if name not in self.plain_fields}
        body, everyone = self.compare(own, raw, graph).body, ownership.owners(raw)
        unsent = (path for path in carried if at(body, path) is None and at(raw, path) is not None)
        return [p for p in unsent if any(each.is_us for each in ownership.holders(everyone, p))]

    # From an object to fields

    @cached_property
    def fact_names(self) -> list[str]:
        return [name for name in super().fact_names if name != "definition"]

    def id_of(self, raw: Raw) -> str:
        return str(raw["metadata"]["uid"])

    def read(self, raw: Raw) -> Live:
        body, metadata = marks.cleaned(raw), raw["metadata"]
        fields = {
            "name": metadata["name"],
            "namespace": metadata.get("namespace"),
            "labels": map_at(body, "metadata.labels"),
            "annotations": map_at(body, "metadata.annotations"),
            **self.short(body),
            **({"definition": body} if "definition" in self.fields else {}),
        }
        return Live(
            self.name,
            self.id_of(raw),
            fields,
            raw,
            facts=self.facts_in(raw),
            mark=marks.mark_of(raw),
            place=metadata.get("namespace"),
            created=metadata.get("creationTimestamp", ""),
        )

    # Their difference

    @cached_property
    def paths(self) -> dict[str, list[Keys]]:
        places = {**_METADATA, **self.places}
        return {name: [keys(path) for path in paths] for name, paths in places.items()}

    def ignored(self, fields: Fields) -> list[Keys]:
        return [path for name in fields.get("unmanaged", ()) for path in self.paths.get(name, ())]

    def compare(self, fields: Fields, raw: Raw, graph: Graph) -> Comparison:
        written = self.body(fields, graph)
        body = copied(written)
        self.keep_chosen(body, raw, fields, graph)
        keeps_all = "definition" in fields.get("unmanaged", ())
        carried = [path for path in carrying.carried_in(fields) if at(body, path) is None]
        ignored, foreign = [*self.ignored(fields), *carried], self.foreign_items(written, raw)
        first = Comparison(written, body, raw, ignored, keeps_all, foreign)
        fixed = (each for each in first.differences if under(each.path, self.fixed(raw)))
        moot = [each.path for each in fixed if self.is_moot(each, first, raw)]
        return Comparison(written, body, raw, ignored + moot, keeps_all, foreign) if moot else first

    def opponents(self, difference: Difference, raw: Raw) -> list[str]:
        """Those whose field it is. Adopting an object takes it from all who merely edited it."""
        adopting = ownership.ours(raw) is None
        return [
            rival.name
            for rival in difference.rivals
            if not self.yields(rival, difference.path) and (rival.applies or not adopting)
        ]

    def diff(self, diff: Diff, graph: Graph) -> None:
        """Bodies are compared rather than fields, since one path can come from several fields."""
        raw, wanted = diff.live.raw, diff.wanted
        diff.changed.clear()
        diff.notes.clear()
        # What others do to an object during a wait is drift, and no sign of a write that failed.
        if not wanted or at(raw, marks.AWAITED):
            return
        if controller := marks.controller_of(raw):
            owner = f"the {controller['kind']} '{controller['name']}'"
            diff.refuse("name", f"this {self.noun} is controlled by {owner}. Manage that instead.")
        comparison = self.compare(wanted, raw, graph)
        differences = [*_moved(raw, comparison.body), *comparison.differences]
        self._show(diff, differences)
        for name, value in wanted.items():
            if self._is_unknown(name, value):
                diff.changed[name] = (None, value)
        fixed = [d for d in differences if under(d.path, self.fixed(raw))]
        diff.replace = bool(fixed) or Identity.of(raw) != Identity.of(comparison.body)
        if marks.is_deleting(raw):
            diff.replace, diff.data_loss = True, False
            diff.reasons.append("it is being deleted")
        if not diff.replace:
            self.judge(diff, comparison, graph)
        if not diff.replace and self.borrowed(wanted, raw, graph):
            diff.changed["field_manager"] = (ownership.MANAGER, ownership.CARRIER)
            diff.reasons.append(
                "finishes a replacement: stops managing the fields that were carried over"
            )
        if not (diff.replace or wanted.get("force")):
            self._refuse_conflicts(diff, differences)

    def _refuse_conflicts(self, diff: Diff, differences: Sequence[Difference]) -> None:
        for difference in differences:
            if names := self.opponents(difference, diff.live.raw):
                others = " and ".join(f"'{name}'" for name in dict.fromkeys(names))
                diff.refuse(
                    self._field_at(difference.path, diff.wanted),
                    f"conflict: {'.'.join(difference.path)} was set by the field manager {others}. "
                    f"{Advice.NOT_FORCED}",
                )

    def _field_at(self, path: Keys, wanted: Fields) -> str:
        if under(path, [("metadata", "name"), ("metadata", "namespace")]):
            return path[-1]
        names = [name for name, paths in self.paths.items() if under(path, paths)]
        return next((name for name in names if name in wanted), names[0] if names else "definition")

    def _show(self, diff: Diff, differences: Sequence[Difference]) -> None:
        """As changes to the short fields if those can say it, else to the definition's paths."""
        if not differences:
            return
        after = changed(diff.live.raw, differences)
        by_field = defaultdict(list)
        for difference in differences:
            by_field[self._field_at(difference.path, diff.wanted)].append(difference)
        old, new = diff.live.fields, self.short(after) | map_at(after, "metadata")
        rest = by_field.pop("definition", [])
        for name, found in by_field.items():
            if self.fields[name].is_map and all(d.path not in self.paths[name] for d in found):
                diff.changed[name] = _pairs({d.path[-1]: d for d in found})
            elif old.get(name) != new.get(name):
                diff.changed[name] = (old.get(name), new.get(name))
            else:
                rest += found
        if rest:
            diff.changed["definition"] = _pairs({".".join(d.path): d for d in rest})


def concealed(value: Any) -> Any:
    """A copy without the cloud-init data that stands in a spec, which often holds passwords."""
    if isinstance(value, dict):
        return {k: HIDDEN if k in INLINE_SECRETS else concealed(v) for k, v in value.items()}
    return [concealed(item) for item in value] if isinstance(value, list) else value


def _pairs(differences: Mapping[str, Difference]) -> tuple[Raw, Raw]:
    before = {key: _concealed_at(each.path, each.before) for key, each in differences.items()}
    return before, {key: _concealed_at(each.path, each.after) for key, each in differences.items()}


def _concealed_at(path: Keys, value: Any) -> Any:
    return HIDDEN if value is not None and path[-1] in INLINE_SECRETS else concealed(value)


def _moved(raw: Raw, body: Raw) -> Iterable[Difference]:
    for path in (("kind",), ("metadata", "name"), ("metadata", "namespace")):
        if at(raw, path) != at(body, path):
            yield Difference(path, at(raw, path), at(body, path))


def _told(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _size_mistakes(path: str, text: str) -> Mistakes:
    try:
        size(text)
    except ValueError as error:
        said = str(error) if str(error) != text else f"'{text}' is not a size such as 2Gi"
        yield ("definition", *keys(path)), f"definition: {path}: {said}"

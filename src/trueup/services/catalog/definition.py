"""Services, their parts, and the rules that an attribute can have."""

import inspect
import re
import typing
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr
from pydantic_core import CoreSchema, core_schema

from trueup.allocation.source import ValueSource, note_defined
from trueup.model.stack import Stack
from trueup.services.catalog.steps import Stage

T = TypeVar("T")
S = TypeVar("S", bound="Service")
Approvable = Literal["create", "update", "rollback", "delete"]


@dataclass(frozen=True)
class AttributeRule:
    """Annotates an attribute. Its JSON Schema gains `key: true`."""

    key: str

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        return {**handler(schema), self.key: True}


FIXED, SECRET = AttributeRule("x-fixed"), AttributeRule("writeOnly")

Fixed = Annotated[T, FIXED]
"""Cannot change once it has been deployed."""
Secret = Annotated[T, SECRET]
"""Encrypted in the database, and never shown."""


@dataclass(frozen=True)
class Allocation:
    """It is its field's default factory, which leaves the attribute None until it is filled."""

    source: ValueSource
    scope: str | None
    within: str | None
    key: str | None
    length: int | str | None
    requestable: bool

    def __call__(self) -> None:
        return None

    @property
    def reads(self) -> list[str]:
        """The attributes that decide what is asked for."""
        named = (self.scope, self.within, self.key, self.length)
        return [name for name in named if isinstance(name, str)]


def allocated(
    source: ValueSource,
    *,
    scope: str | None = None,
    within: str | None = None,
    key: str | None = None,
    length: int | str | None = None,
    requestable: bool = False,
    description: str | None = None,
) -> Any:
    """An attribute that trueup fills.

    `scope`, `within`, `key` and `length` name another attribute, of the same part or one around
    it, or one behind a reference, as in `backbone.cidr`. The value is stable
    until one of those changes.
    """
    if not isinstance(source, ValueSource):
        raise TypeError(f"allocated() takes a pool or an allocator, not {source!r}")
    if scope and within:
        raise TypeError("allocated() takes `scope` or `within`, not both")
    return Field(
        default_factory=Allocation(source, scope, within, key, length, requestable),
        validate_default=False,
        description=description,
        json_schema_extra={"x-pool": source.name, "readOnly": not requestable},
    )


class Attributes(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
        validate_default=True,
        validate_by_alias=False,
        validate_by_name=True,
    )

    def __repr_args__(self) -> Iterator[tuple[str | None, Any]]:
        fields = type(self).model_fields
        for name, value in super().__repr_args__():
            declared = fields.get(name or "")
            if declared is None or SECRET not in rules_in(declared.rebuild_annotation()):
                yield name, value


def rules_in(hint: Any) -> set[AttributeRule]:
    """Wherever they stand: `list[Secret[str]] | None` is as secret as `Secret[str]`."""
    if isinstance(hint, AttributeRule):
        return {hint}
    inner = (hint.__value__,) if hasattr(hint, "__value__") else typing.get_args(hint)
    return set().union(*map(rules_in, inner))


class Part(Attributes):
    """A group of attributes. In a list, they are told apart by `name`, or the class's `key=`."""

    __key__: ClassVar[str] = "name"

    def __init_subclass__(cls, key: str | None = None, **others: Any) -> None:
        super().__init_subclass__(**others)
        cls.__key__ = key or cls.__key__

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> dict[str, Any]:
        described: dict[str, Any] = handler(schema)
        if cls.__key__ in cls.model_fields:
            handler.resolve_ref_schema(described)["x-key"] = cls.__key__
        return described


@dataclass(frozen=True)
class Traits:
    """The keywords of a service's class."""

    name: str = ""
    version: int = 1
    approve: Collection[Approvable] = ()
    on_failure: Literal["rollback", "hold"] = "rollback"
    on_drift: Literal["repair", "report"] = "repair"
    abstract: bool = False
    shared: bool = False
    per_team: int | None = None


@dataclass(frozen=True)
class RenderContext:
    """What a service knows besides its attributes. It is the context of their validation."""

    id: str
    name: str
    team: str
    refer: Callable[[type["Service"], str], "Instance[Any]"]
    outputs: Mapping[str, Any] = field(default_factory=dict)
    results: Mapping[str, Any] = field(default_factory=dict)


class Service(Attributes):
    """Something that can be ordered. `TenantNetwork` is ordered as `tenant-network`."""

    model_config = ConfigDict(ignored_types=(Stage,))

    __traits__: ClassVar[Traits] = Traits()
    _render_context: RenderContext = PrivateAttr()

    def __init_subclass__(
        cls,
        *,
        name: str | None = None,
        version: int = 1,
        approve: Collection[Approvable] | None = None,
        on_failure: Literal["rollback", "hold"] | None = None,
        on_drift: Literal["repair", "report"] | None = None,
        abstract: bool = False,
        shared: bool | None = None,
        per_team: int | None = None,
        **others: Any,
    ) -> None:
        super().__init_subclass__(**others)
        inherited = cls.__traits__
        words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|_", "-", cls.__name__)
        cls.__traits__ = replace(
            inherited,
            name=name or words.lower().strip("-"),
            version=version,
            approve=inherited.approve if approve is None else approve,
            on_failure=on_failure or inherited.on_failure,
            on_drift=on_drift or inherited.on_drift,
            abstract=abstract,
            shared=inherited.shared if shared is None else shared,
            per_team=inherited.per_team if per_team is None else per_team,
        )
        stages = {name for name, each in vars(cls).items() if isinstance(each, Stage)}
        for taken in {*inspect.get_annotations(cls), *stages} & vars(Service).keys():
            raise TypeError(f"{cls.__name__}.{taken}: every service has '{taken}'. Rename it.")
        note_defined(cls)

    def model_post_init(self, context: Any, /) -> None:
        if isinstance(context, RenderContext):
            self._render_context = context

    @property
    def id(self) -> str:
        """The instance's UUID, which also names its stack."""
        return self._render_context.id

    @property
    def name(self) -> str:
        return self._render_context.name

    @property
    def team(self) -> str:
        return self._render_context.team

    @property
    def outputs(self) -> Mapping[str, Any]:
        """In `verify`, and in a step after the deploy, those of the deploy that just ended."""
        return self._render_context.outputs

    @property
    def results(self) -> Mapping[str, Any]:
        """In a step, its undo and `verify`: by name, what each step last returned, as JSON."""
        return self._render_context.results

    def render(self, stack: Stack) -> None:
        """Add the instance's resources and outputs. The same attributes give the same stack."""

    def verify(self) -> bool | None:
        """Runs after a deploy. To fail the deploy, raise or return False."""
        return None

    @classmethod
    def migrate(cls, attributes: dict[str, Any], version: int) -> dict[str, Any]:
        """Turn the attributes of `version` into those of the next version."""
        raise NotImplementedError(f"{cls.__name__} has no migrate() for version {version}")


class Instance(Generic[S]):
    """Another instance, given by its name: of the same team, or of a shared service."""

    def __init__(
        self, name: str, attributes: Callable[[], S], outputs: Callable[[], Mapping[str, Any]]
    ) -> None:
        self.name = name
        self._attributes, self._outputs = attributes, outputs

    @property
    def attributes(self) -> S:
        """Its active ones."""
        return self._attributes()

    @property
    def outputs(self) -> Mapping[str, Any]:
        return self._outputs()

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"Instance({self.name!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Instance) and other.name == self.name

    def __hash__(self) -> int:
        return hash(self.name)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> CoreSchema:
        (service,) = typing.get_args(source) or (None,)
        if not (isinstance(service, type) and issubclass(service, Service)):
            raise TypeError("write Instance[S], where S is a service that is defined above")

        def refer(name: str, info: core_schema.ValidationInfo) -> Any:
            return info.context.refer(service, name) if info.context else name

        extra = {"pydantic_js_updates": {"x-instance-of": service.__traits__.name}}
        text = core_schema.str_schema()
        return core_schema.with_info_after_validator_function(
            refer, text, metadata=extra, serialization=core_schema.to_string_ser_schema()
        )

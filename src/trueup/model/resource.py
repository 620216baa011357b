"""What the user writes: typed data, with no I/O."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, field_validator
from pydantic_core import CoreSchema, core_schema

from trueup.model import facts
from trueup.model.scalars import Plain

Fields = dict[str, Any]
"""A resource's values by field name: canonical, fit for JSON, and without the unmanaged ones."""


class Model(BaseModel):
    """Input that is checked: unknown keys are errors, and a fact may stand for any value."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        hide_input_in_errors=True,
    )

    @field_validator("*", mode="wrap")
    @classmethod
    def _let_facts_pass(cls, value: Any, validate: Callable[[Any], Any]) -> Any:
        return str(value) if isinstance(value, str) and facts.pending(value) else validate(value)


class Resource(Model):
    """One thing that a cloud should hold."""

    provider_name: ClassVar[str]
    kind: ClassVar[str]

    @classmethod
    def named(cls, name: str) -> Self:
        """Just a name, for `existing=True`, where the required fields are not needed."""
        resource = cls.model_construct()
        vars(resource)["name"] = name
        return resource


class Connection(Model):
    """The settings of a provider block."""

    provider_name: ClassVar[str]
    narrowing: ClassVar[tuple[str, ...]] = ()
    """Blocks that differ only in these settings are one cloud, and share its global objects."""


R_co = TypeVar("R_co", bound=Resource, covariant=True)
R = TypeVar("R", bound=Resource)


@dataclass(frozen=True)
class Ref(Generic[R_co]):
    """A resource that was added to a stack."""

    address: str

    def fact(self, name: str) -> str:
        """Text that stands for one of its facts, such as `id` or `addresses.0`."""
        return facts.hand_out(f"{self.address}.{name}")


@dataclass(frozen=True)
class Reference:
    """Annotates a field that names another object, or describes it by a `query`."""

    query: type[Model] | None = None
    clearable: bool = False

    def __call__(self, value: object) -> object:
        if self.clearable and (dump(value) is False or value == []):
            return False
        if isinstance(value, Ref):
            return facts.id_token(value.address)
        if isinstance(value, str) and value:
            return str(value)
        if self.query and isinstance(value, Mapping | self.query):
            return self.query.model_validate(value)
        raise ValueError("expected a name or an id" + (", or a query" if self.query else ""))

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> CoreSchema:
        written: CoreSchema = core_schema.str_schema()
        if self.clearable:
            written = core_schema.union_schema([written, core_schema.literal_schema([False])])
        if self.query:
            written = core_schema.union_schema([written, handler.generate_schema(self.query)])
        return core_schema.no_info_plain_validator_function(self, json_schema_input_schema=written)


Named = Annotated[Ref[R] | str, Reference()]
"""A key in this stack, else the name or id of an existing object."""

NamedOrNone = Annotated[Ref[R] | str | Literal[False], Reference(clearable=True)]
"""As `Named`, with `false` or `[]` for none."""


def dump(value: Any) -> Any:
    """A checked value as built-in types. A model's null fields are left out."""
    if isinstance(value, BaseModel):
        given = vars(value) | (value.__pydantic_extra__ or {})
        return {name: dump(item) for name, item in given.items() if item is not None}
    if isinstance(value, str):
        return value.typed() if isinstance(value, Plain) else value
    if isinstance(value, list | tuple):
        return [dump(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): dump(item) for key, item in value.items()}
    return value

"""Which settings a repository's file may set.

A cloned repository is someone else's text, so the default is no. A field is opened by marking its type, as in
`repairs: RepoMaySet[Count]`. Marking a table opens only those of its keys that are marked too.
"""

from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_origin

_MARK = "a repository may set it"
_Value = TypeVar("_Value")

RepoMaySet = Annotated[_Value, _MARK]


class SchemaField(NamedTuple):
    """One key of a table in the schema."""

    shape: Any
    """Its type, without annotations."""
    repo_may_set: bool


def fields_of(shape: Any) -> dict[str, SchemaField]:
    """Return the fields of a struct, inherited ones included. Any other type has none."""
    annotations: dict[str, Any] = {}
    for base in getattr(shape, "__mro__", ()):
        annotations |= getattr(base, "__annotations__", {})
    return {name: _field(annotations[name]) for name in getattr(shape, "__struct_fields__", ())}


def field_at(shape: Any, key: str) -> SchemaField | None:
    """Return the field for a key of a table. A table of names, such as `[agents]`, takes any key."""
    if get_origin(shape) is dict:
        return SchemaField(get_args(shape)[1], repo_may_set=True)
    return fields_of(shape).get(key)


def repo_may_set(shape: Any, dotted: str) -> bool:
    """True if a repository's file may set a key of this struct, such as `gate.commands`."""
    for key in dotted.split("."):
        field = field_at(shape, key)
        if field is None or not field.repo_may_set:
            return False
        shape = field.shape
    return True


def _field(annotation: Any) -> SchemaField:
    if get_origin(annotation) is not Annotated:
        return SchemaField(annotation, repo_may_set=False)
    shape, *marks = get_args(annotation)
    return SchemaField(shape, repo_may_set=_MARK in marks)

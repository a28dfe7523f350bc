"""What a model takes in one of its places, for an error that would otherwise say only what it does not."""

import re
from collections.abc import Iterator
from itertools import islice

import msgspec
from msgspec import inspect

_STEP = re.compile(r"\[[^]]*\]|[^.[]+")
ANY_KEY = "[...]"
# More than any object of ours may hold. Each try converts the whole request.
_KEYS_TRIED = 64


def field_names(model: type, path: str) -> list[str]:
    structs = (kind for kind in _kinds_at(model, path) if isinstance(kind, inspect.StructType))
    return [field.encode_name for struct in structs for field in struct.fields]


def allowed_values(model: type, path: str) -> list[str]:
    literals = (kind for kind in _kinds_at(model, path) if isinstance(kind, inspect.LiteralType))
    values = [str(value) for literal in literals for value in literal.values]
    return [*values, "or an object"] if field_names(model, path) else values


def described_rule(model: type, path: str) -> str | None:
    """The description of a field, which puts its pattern into words."""
    described = (
        kind.extra_json_schema for kind in _kinds_at(model, path) if isinstance(kind, inspect.Metadata)
    )
    return next((schema["description"] for schema in described if schema and "description" in schema), None)


def refused_key(model: type, path: str, text: str) -> str | None:
    """The key that msgspec writes as `ANY_KEY`, found by trying each of the object's entries alone."""
    try:
        document = holder = msgspec.json.decode(text)
        for step in _STEP.findall(path.partition(ANY_KEY)[0]):
            holder = holder[int(step[1:-1]) if step.startswith("[") else step]
        entries = list(islice(holder.items(), _KEYS_TRIED))
    except (msgspec.DecodeError, RecursionError, UnicodeError, LookupError, TypeError, AttributeError):
        # A later mistake, or a field that is given twice, hides the object.
        return None
    for key, value in entries:
        holder.clear()
        holder[key] = value
        try:
            msgspec.convert(document, model)
        except msgspec.ValidationError as error:
            if path in str(error):
                return str(key)
    return None


def _kinds_at(model: type, path: str) -> list[inspect.Type]:
    """`path` is as msgspec writes it: "messages[0].bodyEncoding"."""
    kinds = list(_alternatives(inspect.type_info(model)))
    for step in _STEP.findall(path):
        kinds = [each for kind in kinds for inner in _inside(kind, step) for each in _alternatives(inner)]
    return kinds


def _inside(kind: inspect.Type, step: str) -> list[inspect.Type]:
    if isinstance(kind, inspect.StructType):
        return [field.type for field in kind.fields if field.encode_name == step]
    return [kind.item_type] if isinstance(kind, inspect.CollectionType) else []


def _alternatives(kind: inspect.Type) -> Iterator[inspect.Type]:
    if isinstance(kind, inspect.Metadata):
        yield kind
        yield from _alternatives(kind.type)
    elif isinstance(kind, inspect.UnionType):
        for member in kind.types:
            yield from _alternatives(member)
    else:
        yield kind

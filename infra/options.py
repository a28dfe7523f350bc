"""The ready-made app's options: CDK context, from cdk.json or `-c name=value`."""

import difflib
from collections.abc import Mapping
from typing import Any

import msgspec

from fanlog.cdk.options import InvalidOption, Options


def read_options(context: Mapping[str, Any]) -> Options:
    names = [field.encode_name for field in msgspec.structs.fields(Options)]
    # The context holds the CLI's own keys too, so only what looks like a slip can be refused.
    for key in context.keys() - names:
        if meant := difflib.get_close_matches(key, names, n=1, cutoff=0.8):
            raise InvalidOption(f"there is no {key}; did you mean {meant[0]}?")
    try:
        given = {name: _decoded(name, context[name]) for name in names if name in context}
        return msgspec.convert(given, Options, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidOption(str(error)) from None


def _decoded(name: str, value: Any) -> Any:
    """The command line gives lists and objects as text."""
    try:
        return msgspec.json.decode(value) if isinstance(value, str) and value[:1] in ("[", "{") else value
    except msgspec.DecodeError as error:
        raise InvalidOption(f"{name}: {error}") from None

"""The bases and field types of request and reply models."""

import re
from typing import Annotated, Any

from msgspec import Meta, Struct


class Model(Struct, rename="camel", forbid_unknown_fields=True):
    """A request or reply: camelCase on the wire, and an unknown field is an error."""


class ExpandQuery(Model):
    expand: bool = False


def matching(characters: str, *, longest: int) -> Meta:
    # The lookahead, because Python's `$` also matches before a final newline.
    return Meta(pattern=rf"^(?!.*\n)[{characters}]+$", min_length=1, max_length=longest)


Id = Annotated[str, matching("A-Za-z0-9_-", longest=128)]
Name = Annotated[str, matching("A-Za-z0-9_.-", longest=128)]
TopicName = Annotated[str, matching("A-Za-z0-9_.-", longest=256)]
Token = Annotated[str, Meta(min_length=1, max_length=2048)]
Label = Annotated[str, Meta(min_length=1, max_length=256)]
SearchText = Annotated[str, Meta(max_length=2048)]
JsonObject = dict[str, Any]

_NAME = re.compile(r"[A-Za-z0-9_.-]+")


def is_name(text: str, longest: int = 128) -> bool:
    """`Name`, for text from a path."""
    return len(text) <= longest and _NAME.fullmatch(text) is not None


def is_topic_name(text: str) -> bool:
    return is_name(text, 256)

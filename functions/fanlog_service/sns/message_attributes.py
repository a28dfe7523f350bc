"""SNS's typed attributes: from a publish, and to a receiver."""

import math
import re
from base64 import b64decode
from collections.abc import Sequence

import msgspec

from fanlog_service.errors import shown
from fanlog_service.messages.model import MAX_ATTRIBUTES, Content, TypedAttribute
from fanlog_service.sns.errors import SnsError
from fanlog_service.sns.query import Parameters, unique

_NAME = re.compile(r"(?!(?i:aws|amazon)\.)[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*")
_TYPE = re.compile(r"(String|Number|Binary)(\.[ -~]{1,249})?")
_NUMBER = re.compile(r"[+-]?([0-9]{1,128}(\.[0-9]{0,128})?|\.[0-9]{1,128})([eE][+-]?[0-9]{1,4})?")


class Value(Parameters):
    data_type: str | None = None
    string_value: str | None = None
    binary_value: str | None = None


class Attribute(Parameters):
    name: str = ""
    value: Value = msgspec.field(default_factory=Value)


def typed_attributes(attributes: Sequence[Attribute]) -> tuple[TypedAttribute, ...]:
    if len(attributes) > MAX_ATTRIBUTES:
        raise SnsError("ParameterValueInvalid", f"MessageAttributes: a message may have {MAX_ATTRIBUTES}")
    named = unique([(each.name, each.value) for each in attributes], "MessageAttributes: the name")
    return tuple(_checked(name, value) for name, value in named.items())


def for_receiver(content: Content) -> tuple[TypedAttribute, ...]:
    """Those of the JSON API get the nearest of SNS's types. It has no form for a null or an empty one."""
    if content.sns:
        return content.sns.attributes if content.sns.variants is None else ()
    values = content.decoded_attributes().items()
    return tuple(_typed(name, value) for name, value in values if value not in (None, ""))


def _checked(name: str, value: Value) -> TypedAttribute:
    def refused(why: str, code: str = "ParameterValueInvalid") -> SnsError:
        return SnsError(code, f"MessageAttributes[{shown(name)}]: {why}")

    if len(name) > 256 or not _NAME.fullmatch(name):
        raise refused(
            "a name is up to 256 letters, digits, hyphens and underscores, with single dots between them, "
            "and does not start with AWS. or Amazon."
        )
    if value.data_type is None:
        raise refused("it needs a DataType", "ValidationError")
    if not _TYPE.fullmatch(value.data_type):
        raise refused("its DataType must be String, String.Array, Number or Binary, perhaps with a .label")
    binary = value.data_type.startswith("Binary")
    text, other = (
        (value.binary_value, value.string_value) if binary else (value.string_value, value.binary_value)
    )
    if not text or other:
        raise refused(
            f"it needs a {'BinaryValue' if binary else 'StringValue'} that is not empty, and no other"
        )
    if value.data_type.startswith("Number") and not (_NUMBER.fullmatch(text) and math.isfinite(float(text))):
        raise refused(f"{shown(text)} is not a number")
    if not binary:
        return TypedAttribute(name, value.data_type, text)
    try:
        return TypedAttribute(name, value.data_type, "", b64decode(text, validate=True))
    except ValueError:
        raise refused("its BinaryValue is not base64") from None


def _typed(name: str, value: object) -> TypedAttribute:
    if isinstance(value, str):
        return TypedAttribute(name, "String", value)
    kind = "String.Array" if isinstance(value, list) else "String" if isinstance(value, bool) else "Number"
    return TypedAttribute(name, kind, msgspec.json.encode(value).decode())

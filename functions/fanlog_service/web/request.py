"""An HTTP request as API Gateway hands it over, and the reading of its body and query."""

import json
import re
from base64 import b64decode
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar
from urllib.parse import parse_qsl

import msgspec

from fanlog_service.errors import Invalid, TooLarge, shown
from fanlog_service.web.choices import ANY_KEY, allowed_values, described_rule, field_names, refused_key

T = TypeVar("T")

# The largest legal publish is 262,144 control characters, which JSON writes in six bytes each.
MAX_JSON_BYTES = 2 * 1024 * 1024
_LOCATED = re.compile(r"(.*) - at (?:`key` in )?`\$\.?(.*)`", re.DOTALL)
_CHARACTER_CLASS = re.compile(r"matching regex .*\[([^]]+)\][^]]*$")


class Request(NamedTuple):
    method: str
    path: str
    """Already percent-decoded by the gateway."""
    raw_query: str
    headers: Mapping[str, str]
    """Names are in lower case."""
    body: bytes
    source_ip: str
    id: str = ""

    @classmethod
    def from_event(cls, event: Mapping[str, Any]) -> "Request":
        http = event["requestContext"]["http"]
        text = event.get("body") or ""
        body = b64decode(text) if event.get("isBase64Encoded") else text.encode(errors="surrogatepass")
        headers = event.get("headers") or {}
        if event.get("cookies"):
            headers = {**headers, "cookie": "; ".join(event["cookies"])}
        request_id = event["requestContext"].get("requestId", "")
        query = event.get("rawQueryString") or ""
        return cls(
            http["method"], event["rawPath"], query, headers, body, http.get("sourceIp", ""), request_id
        )

    def json(self, model: type[T]) -> T:
        """The body, whatever its Content-Type says. An empty one stands for `{}`."""
        if len(self.body) > MAX_JSON_BYTES:
            raise TooLarge(f"the request body is {len(self.body):,} bytes; the limit is {MAX_JSON_BYTES:,}")
        text = self.text()
        try:
            return msgspec.json.decode(text, type=model)
        except msgspec.ValidationError as error:
            raise invalid(error, model, text=text) from None
        except msgspec.DecodeError as error:
            raise Invalid(f"the request body is not valid JSON: {_diagnose(error, text.encode())}") from None
        except RecursionError:
            raise Invalid("the request body is nested too deeply") from None

    def text(self) -> str:
        """The body's JSON, unparsed."""
        encoding = json.detect_encoding(self.body)
        try:
            return self.body.decode(encoding) or "{}"
        except UnicodeError:
            raise Invalid(f"the request body is not valid {encoding.removesuffix('-sig').upper()}") from None

    def stated_settings(self) -> set[str]:
        """The fields that the body's nested objects name, like `retention.maxBytes`."""
        nested = (
            (name, value) for name, value in self.json(dict[str, Any]).items() if isinstance(value, dict)
        )
        return {f"{name}.{inner}" for name, value in nested for inner in value}

    def query(self, model: type[T]) -> T:
        values: dict[str, str] = {}
        for name, value in parse_qsl(self.raw_query, keep_blank_values=True):
            if name in values:
                raise Invalid(f"the query parameter {shown(name)} is given more than once")
            values[name] = value
        try:
            return msgspec.convert(values, model, strict=False)
        except msgspec.ValidationError as error:
            raise invalid(error, model, "query") from None


def _diagnose(error: msgspec.DecodeError, text: bytes) -> str:
    """msgspec reports two common mistakes only by their symptoms."""
    cause = str(error).removeprefix("JSON is malformed: ")
    if re.search(rb"(?i)\\ud[89ab][0-9a-f]{2}(?!\\ud[c-f])", text):
        return "a string holds a lone surrogate; send bytes as base64"
    if (at := re.search(r"\(byte (\d+)\)", cause)) and text.startswith((b"NaN", b"Inf"), int(at[1])):
        return f"NaN and Infinity are not JSON numbers {at[0]}"
    return cause


def invalid(error: msgspec.ValidationError, model: type, root: str = "", *, text: str = "") -> Invalid:
    """Put the field first: "retention.maxBytes: Expected `int` >= 1". `text` is the JSON, if at hand."""
    located = _LOCATED.fullmatch(str(error))
    cause, path = located.groups() if located else (str(error), "")
    if characters := _CHARACTER_CLASS.search(cause):
        cause = described_rule(model, path) or f"it may hold only the characters [{characters[1]}]"
    field = ".".join(filter(None, (root, path))) or "request body"
    if ANY_KEY in path and (key := refused_key(model, path, text)) is not None:
        field = field.replace(ANY_KEY, f"[{shown(key)}]")
    return Invalid(f"{field[:200]}: {cause[:300]}{_what_is_taken(model, path, cause)}")


def _what_is_taken(model: type, path: str, cause: str) -> str:
    if cause.startswith("Invalid enum value"):
        choices = allowed_values(model, path)
    elif cause.startswith(("Object contains unknown field", "Object missing required", "Expected `object")):
        choices = field_names(model, path)
    else:
        choices = []
    return f"; it takes {', '.join(choices)}" if choices else ""

"""The Query protocol's replies, which are XML."""

from collections.abc import Mapping
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from fanlog_service.sns.errors import SnsError
from fanlog_service.sns.query import VERSION, as_xml_text
from fanlog_service.web.response import Response

NAMESPACE = f"http://sns.amazonaws.com/doc/{VERSION}/"

Result = Mapping[str, Any] | None
"""None for an action that has no output. A member that is None is left out."""


class Entries(dict[str, str]):
    """A map, as opposed to a structure."""


def reply(action: str, result: Result, request_id: str) -> Response:
    members = {f"{action}Result": result, "ResponseMetadata": {"RequestId": request_id}}
    return _xml(200, f"{action}Response", members, {"x-amzn-requestid": request_id})


def refusal(error: SnsError, request_id: str, headers: Mapping[str, str]) -> Response:
    details = {
        "Type": "Receiver" if error.status >= 500 else "Sender",
        "Code": error.code,
        "Message": str(error),
    }
    members = {"Error": details, "RequestId": request_id}
    return _xml(error.status, "ErrorResponse", members, {"x-amzn-requestid": request_id, **headers})


def _xml(status: int, name: str, members: Mapping[str, Any], headers: Mapping[str, str]) -> Response:
    root = Element(name, xmlns=NAMESPACE)
    _fill(root, members)
    # A parser would read a bare carriage return as a newline.
    return Response(status, tostring(root, "unicode").replace("\r", "&#13;"), "text/xml", headers)


def _fill(element: Element, value: Any) -> None:
    if isinstance(value, str):
        element.text = as_xml_text(value)
    elif isinstance(value, list):
        for member in value:
            _fill(SubElement(element, "member"), member)
    elif isinstance(value, Entries):
        for key, text in value.items():
            _fill(SubElement(element, "entry"), {"key": key, "value": text})
    else:
        for name, member in value.items():
            if member is not None:
                _fill(SubElement(element, name), member)

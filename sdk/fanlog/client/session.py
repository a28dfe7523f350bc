"""One signed call: encoding, errors, paging, and the rule for when to try again."""

import functools
import json
import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar, cast
from urllib.parse import quote, urlencode

import msgspec

from fanlog.errors import (
    ApiError,
    FanlogError,
    NoReply,
    NotFound,
    ServerError,
    Throttled,
    UnexpectedReply,
    Unreachable,
    error_for,
)
from fanlog.records import Record
from fanlog.signing import BearerToken, Signer
from fanlog.transport import Response, Transport

T = TypeVar("T")
P = TypeVar("P", bound="Page")
Query = Mapping[str, object]

LONGEST_RETRY_WAIT_SECONDS = 30.0


@dataclass(frozen=True, kw_only=True)
class Session:
    url: str
    signer: Signer | BearerToken
    transport: Transport
    clock: Callable[[], float]
    sleep: Callable[[float], object]
    timeout: float
    max_attempts: int

    def send(
        self, method: str, path: str, body: bytes = b"", query: Query | None = None, wait: float = 0
    ) -> Response:
        """One signed exchange, whatever its status. `wait` is how long the service may hold it on purpose."""
        url = self.url + path + _query_string(query or {})
        headers = {"Content-Type": "application/json"} if body else {}
        signed = self.signer.sign(method, url, headers, body, self.clock())
        try:
            return self.transport(method, url, signed, body, self.timeout + wait)
        except OSError as error:
            raise NoReply(f"No reply from {self.url}: {error}") from error

    def call(
        self,
        method: str,
        path: str,
        reply: type[T],
        body: object = None,
        *,
        query: Query | None = None,
        repeatable: bool = True,
        wait: float = 0,
    ) -> T:
        """Make the call and read its reply. `repeatable` says that doing it twice does no harm."""
        encoded = b"" if body is None else encode(body)
        attempt, uncertain = 1, False
        while True:
            try:
                return _read(self.send(method, path, encoded, query, wait), reply)
            except FanlogError as error:
                # An earlier attempt's doubt is not lifted by a later one that was plainly refused.
                uncertain = error.may_have_applied = uncertain or error.may_have_applied
                pause = retry_wait(error, attempt, repeatable)
                if pause is None or attempt >= self.max_attempts:
                    raise
            self.sleep(pause)
            attempt += 1

    def get(self, path: str, reply: type[T], **query: object) -> T:
        return self.call("GET", path, reply, query=query)

    def delete(self, path: str) -> None:
        try:
            self.call("DELETE", path, object)
        except NotFound as error:
            # After a lost reply, the resource is absent because the first attempt removed it.
            if not error.may_have_applied:
                raise

    def pages(self, path: str, plural: str, item: type[T], **query: object) -> Iterator[T]:
        for page in self.whole_pages(path, _page_of(plural, item), **query):  # type: ignore[arg-type]
            yield from page.items  # type: ignore[attr-defined]

    def whole_pages(self, path: str, reply: type[P], **query: object) -> Iterator[P]:
        token = None
        while True:
            page = self.get(path, reply, **query, pageToken=token)
            yield page
            if not (token := page.next_page_token):
                return

    def count(self, path: str, **query: object) -> int:
        """The sum of a count that the API gives in parts."""
        return sum(part.count for part in self.whole_pages(path, _Count, **query))


class Capability:
    """One group of the client's methods."""

    _session: Session


def retry_wait(error: FanlogError, attempt: int, repeatable: bool) -> float | None:
    """Seconds to wait before another attempt, or None when there must be none."""
    nothing_done = isinstance(error, Throttled | Unreachable)
    if not (nothing_done or (repeatable and isinstance(error, ServerError | NoReply))):
        return None
    asked = error.retry_after if isinstance(error, ApiError) else None
    if asked is None:
        return min(0.2 * 2.0**attempt, LONGEST_RETRY_WAIT_SECONDS) * random.uniform(0.5, 1)
    return asked if asked <= LONGEST_RETRY_WAIT_SECONDS else None


def route(*segments: str) -> str:
    """The path `/v1/<segments>`. An id stays one segment, so that it cannot name another resource."""
    for segment in segments:
        if not segment.strip("."):
            raise NotFound(404, "NotFound", f"{segment!r} is not an id")
    return "/v1/" + "/".join(quote(segment, safe="", errors="replace") for segment in segments)


def flag(wanted: bool) -> str | None:
    """A query parameter that is sent only when it is true."""
    return "true" if wanted else None


def encode(body: object) -> bytes:
    # msgspec would write NaN as null. This way NaN and lone surrogates reach the service, which names them.
    text = json.dumps(msgspec.to_builtins(body, enc_hook=_plain), ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace")


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"{type(value).__name__} cannot be sent as JSON")


def _query_string(query: Query) -> str:
    pairs = sorted((name, value) for name, value in query.items() if value is not None)
    return "?" + urlencode(pairs, quote_via=quote, errors="replace") if pairs else ""


class Page(Record, frozen=True, kw_only=True):
    next_page_token: str | None = None


class _Count(Page, frozen=True):
    count: int


@functools.cache
def _page_of(plural: str, item: type) -> type[Page]:
    items = ("items", list[item], msgspec.field(name=plural))  # type: ignore[valid-type]
    return msgspec.defstruct("Page", [items], bases=(Page,), frozen=True)  # type: ignore[return-value]


class _Fault(Record, frozen=True):
    code: str
    message: str
    request_id: str | None = None


class _ErrorReply(Record, frozen=True):
    error: _Fault


def _read(response: Response, reply: type[T]) -> T:
    if not 200 <= response.status < 300:
        raise _error(response)
    if reply is bytes:
        return cast(T, response.body)
    try:
        return msgspec.json.decode(response.body or b"null", type=reply)
    except msgspec.DecodeError as error:
        raise UnexpectedReply(f"The {response.status} reply is not one of Fanlog's: {error}") from error


def _error(response: Response) -> ApiError:
    try:
        fault = msgspec.json.decode(response.body, type=_ErrorReply).error
    except msgspec.DecodeError:
        # API Gateway's own refusals, and any proxy's, have another shape.
        fault = _Fault("HttpError", response.body[:200].decode(errors="replace") or "The reply was empty")
    asked = response.header("Retry-After") or ""
    retry_after = float(asked) if asked.isdecimal() else None
    return error_for(response.status)(
        response.status, fault.code, fault.message, fault.request_id, retry_after
    )

"""HTTP to addresses that tenants choose: guarded, timed as a whole, and bounded in what it reads."""

import asyncio
import errno
import re
import socket
import ssl
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple, Protocol
from urllib.parse import quote, urlsplit

import aiohttp
from aiohttp.abc import AbstractResolver
from aiohttp.http_exceptions import LineTooLong
from yarl import URL

from fanlog_service.addresses import AddressGuard
from fanlog_service.delivery.sockets import BoundedSocket, is_too_long

# A longer reply is cut off, at the price of its connection.
MAX_READ_BYTES = 64 * 1024
MAX_HEADER_BYTES = 128 * 1024
MAX_HEADERS = 1_000
KEEP_ALIVE_SECONDS = 4
# From the socket's last bytes, through TLS's shutdown, to the pool: a turn for each step, and some to spare.
CATCH_UP_TURNS = 8

_LONE_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")


class HttpReply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


class NoReply(Exception):
    """The exchange did not finish. The message is fit to show to the tenant."""

    def __init__(self, message: str, *, sent: bool, timed_out: bool = False) -> None:
        super().__init__(message)
        self.timed_out = timed_out
        self.sent = sent
        """False only where the request cannot have reached the server."""


class Poster(Protocol):
    async def post(self, url: str, headers: Mapping[str, str], body: bytes, timeout: float) -> HttpReply: ...

    async def close(self) -> None: ...


class GuardedPoster:
    """Bound to the event loop that first uses it, on which its connections stay alive."""

    def __init__(
        self, guard: AddressGuard, resolver: AbstractResolver | None = None, tls: ssl.SSLContext | None = None
    ) -> None:
        """Without `tls`, certificates are checked against the system's authorities."""
        self._guard = guard
        self._resolver = resolver
        self._tls = tls
        self._session: aiohttp.ClientSession | None = None
        self._catching_up: asyncio.Task[None] | None = None

    async def post(self, url: str, headers: Mapping[str, str], body: bytes, timeout: float) -> HttpReply:
        session = self._session = self._session or self._new_session()
        # Requests that start together share one wait, since each turn of the loop costs every waiter CPU.
        if self._catching_up is None or self._catching_up.done():
            self._catching_up = asyncio.create_task(_catch_up())
        await self._catching_up
        try:
            async with (
                asyncio.timeout(timeout),
                session.post(_as_written(url), data=body, headers=headers, allow_redirects=False) as reply,
            ):
                return HttpReply(reply.status, reply.headers, await _start_of_body(reply))
        except TimeoutError:
            raise NoReply(
                f"timeout: no complete reply within {timeout:g} s", sent=True, timed_out=True
            ) from None
        except aiohttp.ClientConnectorError as error:
            raise NoReply(f"could not connect: {_fault_in_connecting(error)}", sent=False) from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise NoReply(_fault_in_exchange(error), sent=True) from None

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def _new_session(self) -> aiohttp.ClientSession:
        connector = aiohttp.TCPConnector(
            limit=0,
            resolver=self._resolver,
            ssl=self._tls or True,
            socket_factory=self._guarded_socket,
            keepalive_timeout=KEEP_ALIVE_SECONDS,
        )
        return aiohttp.ClientSession(
            connector=connector,
            headers={"user-agent": "Fanlog", "accept-encoding": "identity"},
            # One session serves every tenant, and a small reply could inflate to gigabytes.
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            timeout=aiohttp.ClientTimeout(),
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
            max_headers=MAX_HEADERS,
        )

    def _guarded_socket(self, address: aiohttp.AddrInfoType) -> socket.socket:
        """Judges the very address about to be connected to, so a name cannot change after its check."""
        family, kind, protocol, _, (host, *_) = address
        if not self._guard.allows(str(host)):
            raise PermissionError(errno.EACCES, self._guard.rule)
        return BoundedSocket(family, kind, protocol)


@lru_cache(maxsize=256)
def _as_written(url: str) -> URL:
    """The client would normalise the path and query, which breaks a signature in them. Only characters
    that a URL may not hold are encoded."""
    parts = urlsplit(_LONE_PERCENT.sub("%25", url))
    path, query = (quote(part, safe="%/?:@!$&'()*+,;=[]") for part in (parts.path, parts.query))
    authority = URL(url).raw_authority
    return URL.build(scheme=parts.scheme, authority=authority, path=path, query_string=query, encoded=True)


async def _start_of_body(reply: aiohttp.ClientResponse) -> bytes:
    read = bytearray()
    try:
        while len(read) < MAX_READ_BYTES and (chunk := await reply.content.readany()):
            read += chunk
    except (aiohttp.ClientError, OSError) as error:
        if not is_too_long(error):
            raise
    return bytes(read[:MAX_READ_BYTES])


async def _catch_up() -> None:
    """The loop stands still between batches, so it has yet to hear of connections that servers closed."""
    for _ in range(CATCH_UP_TURNS):
        await asyncio.sleep(0)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _fault_in_exchange(error: Exception) -> str:
    """In our own words: some of aiohttp's messages quote the request, with its secret headers."""
    if is_too_long(error):
        return "the server kept sending headers or 1xx replies, and no final answer"
    if any(isinstance(cause, LineTooLong) for cause in _causes(error)):
        return f"a header of the reply is longer than {MAX_HEADER_BYTES // 1024} KiB"
    if isinstance(error, aiohttp.ClientResponseError):
        too_many = error.message.startswith("Too many headers")
        return f"the reply has over {MAX_HEADERS:,} headers" if too_many else "the reply is not valid HTTP"
    return f"the exchange broke off ({type(error).__name__})"


def _fault_in_connecting(error: aiohttp.ClientConnectorError) -> str:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        why = getattr(error.certificate_error, "verify_message", error.certificate_error)
        return f"its certificate is not trusted ({why})"
    if isinstance(error.os_error, ssl.SSLError):
        return f"the TLS handshake failed ({error.os_error.reason}); check that the port serves HTTPS"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "its host name does not resolve"
    if isinstance(error.os_error, ConnectionRefusedError):
        return "connection refused"
    return error.os_error.strerror or str(error.os_error)

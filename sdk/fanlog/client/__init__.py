"""The typed client for Fanlog's HTTP API. Each capability's methods and records have a module here."""

import dataclasses
import re
import time
from collections.abc import Callable
from typing import Any, Self

from urllib3.util import parse_url

from fanlog.client.accounts import Accounts
from fanlog.client.deliveries import Deliveries
from fanlog.client.event_types import EventTypes
from fanlog.client.jobs import Jobs
from fanlog.client.log import Log
from fanlog.client.portal import Portals
from fanlog.client.publishing import Publishing
from fanlog.client.receipts import Receipts
from fanlog.client.session import Query, Session
from fanlog.client.sms import Sms
from fanlog.client.subscriptions import Subscriptions
from fanlog.client.topics import Topics
from fanlog.errors import NotConfigured
from fanlog.profiles import DEFAULT_REGION, find_profile
from fanlog.signing import BearerToken, Signer
from fanlog.transport import Response, Transport, Urllib3Transport

_PORTAL_LINK = re.compile(r"(?P<stack>[^#]+)/portal/[^/#]+#token=(?P<token>[^&]+)")


class Client(
    Accounts, Topics, Publishing, Subscriptions, Deliveries, Log, Jobs, Receipts, Sms, EventTypes, Portals
):
    """One account's access to one stack. Threads may share it.

    An argument `topic_id` also takes the name of one of the account's own topics.
    """

    def __init__(
        self,
        url: str,
        access_key_id: str,
        secret_access_key: str,
        region: str = DEFAULT_REGION,
        *,
        transport: Transport | None = None,
        timeout: float = 30,
        max_attempts: int = 4,
        clock: Callable[[], float] = time.time,
        sleep: Callable[[float], object] = time.sleep,
    ) -> None:
        self.url = _base_url(url)
        self.region = region
        self._own_transport = Urllib3Transport()
        self._session = Session(
            url=self.url,
            signer=Signer(access_key_id, secret_access_key, region),
            transport=transport or self._own_transport,
            clock=clock,
            sleep=sleep,
            timeout=timeout,
            max_attempts=max_attempts,
        )

    @classmethod
    def from_environment(cls, profile: str | None = None, **options: Any) -> Self:
        """A client for the named profile, the FANLOG_ variables, a running `fanlog dev` or `[default]`."""
        found = find_profile(profile)
        return cls(found.url, found.access_key_id, found.secret_access_key, found.region, **options)

    @classmethod
    def from_portal_token(cls, url: str, token: str | None = None, **options: Any) -> Self:
        """A client with one customer's rights. Pass the portal link, or the stack's URL and the token."""
        if link := _PORTAL_LINK.match(url):
            url, token = link["stack"], token or link["token"]
        # Checked here, because the errors that these would cause later quote the token.
        if "#" in url or not re.fullmatch(r"[!-~]+", token or ""):
            raise NotConfigured("Pass a whole portal link, or the stack's URL and a portal token")
        client = cls(url, "", "", **options)
        client._session = dataclasses.replace(client._session, signer=BearerToken(token or ""))
        return client

    def request(self, method: str, path: str, body: object = None, *, query: Query | None = None) -> Any:
        """Call any route with plain JSON, such as `request("GET", "/v1/health")`."""
        return self._session.call(method, path, object, body, query=query, repeatable=method == "GET")

    def send(self, method: str, path: str, body: bytes = b"", *, query: Query | None = None) -> Response:
        """Sign and send these exact bytes once, and return the reply whatever its status."""
        return self._session.send(method, path, body, query)

    def close(self) -> None:
        """Drop the kept-alive connections."""
        self._own_transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({self.url!r})"


def _base_url(url: str) -> str:
    try:
        parts = parse_url(url)
    except ValueError as error:
        raise NotConfigured(f"{url!r} is not a URL: {error}") from error
    if parts.scheme not in ("http", "https") or not parts.host or parts.query or parts.fragment:
        raise NotConfigured(f"The stack's URL must look like https://host or http://host:port, not {url!r}")
    return parts.url.rstrip("/")

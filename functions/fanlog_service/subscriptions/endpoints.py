"""Which endpoints may be subscribed. A name's addresses are judged later, each time we connect."""

import re
from ipaddress import ip_address
from urllib.parse import urlsplit

from fanlog_service.addresses import AddressGuard
from fanlog_service.errors import Invalid
from fanlog_service.settings import Settings
from fanlog_service.subscriptions.model import CONFIRMED_AT_ONCE, WEBHOOKS, Protocol

QUEUE_ARN = re.compile(
    r"arn:(?P<partition>aws[a-z-]*):sqs:(?P<region>[a-z]{2,4}(?:-[a-z]+){1,2}-\d{1,2}):(?P<account>\d{12}):"
    r"(?P<name>[\w-]{1,80}|[\w-]{1,75}\.fifo)",
    re.ASCII,
)
_PHONE_NUMBER = re.compile(r"\+[1-9][0-9]{6,14}")
_HOST_NAME = re.compile(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?")


def check_endpoint(
    protocol: Protocol, endpoint: str | None, settings: Settings, *, public_only: bool = False
) -> None:
    if protocol == "pull":
        if endpoint is not None:
            raise Invalid("endpoint: a pull subscription has none")
    elif endpoint is None:
        raise Invalid(f"endpoint: the {protocol} protocol needs one")
    elif protocol == "sqs":
        if not (queue := QUEUE_ARN.fullmatch(endpoint)):
            raise Invalid(
                "endpoint: it must be a queue's ARN, like arn:aws:sqs:us-east-1:123456789012:orders"
            )
        # Not by the whole ARN: a queue is reached by URL, and another partition's name gives the same URL.
        ours = settings.queue_arn_base.endswith(f":{queue['account']}:")
        if ours and queue["name"].startswith(settings.queue_prefix):
            raise Invalid("endpoint: this is one of Fanlog's own queues")
    elif protocol == "sms":
        if not _PHONE_NUMBER.fullmatch(endpoint):
            raise Invalid("endpoint: it must be an E.164 number, like +15555550100")
    elif not endpoint.lower().startswith(f"{protocol}://"):
        raise Invalid(f"endpoint: it must start with {protocol}://, as the protocol says")
    else:
        check_url(endpoint, settings, public_only=public_only)


def protocol_for(endpoint: str, current: Protocol) -> Protocol:
    """The protocol that a subscription would have at another endpoint. Only a webhook's can change."""
    if current in CONFIRMED_AT_ONCE:
        raise Invalid(f"endpoint: that of a subscription with the {current} protocol cannot be changed")
    if current not in WEBHOOKS:
        return current
    return "http" if endpoint.lower().startswith("http://") else "https"


def check_url(url: str, settings: Settings, field: str = "endpoint", *, public_only: bool = False) -> None:
    if not url.isprintable() or " " in url or "\\" in url:
        raise Invalid(f"{field}: a URL may not hold spaces, backslashes or control characters")
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port
    except ValueError as error:
        raise Invalid(f"{field}: it is not a valid URL ({error})") from None
    if parts.scheme not in ("http", "https") or not host or port == 0:
        raise Invalid(f"{field}: it must be an absolute URL, like https://example.com/hook")
    if parts.scheme == "http" and not settings.allow_http:
        raise Invalid(f"{field}: this deployment does not allow http; use https")
    if parts.username is not None:
        raise Invalid(f"{field}: a URL is not kept secret, so put credentials in `headers` instead")
    guard = AddressGuard.of(settings, public_only=public_only)
    if not _may_reach(host, guard, field):
        raise Invalid(f"{field}: {guard.rule}")


def _may_reach(host: str, guard: AddressGuard, field: str) -> bool:
    if host.rstrip(".") == "localhost":
        return guard.allows("127.0.0.1")
    try:
        return guard.allows(str(ip_address(host)))
    except ValueError:
        if len(host) > 253 or not _HOST_NAME.fullmatch(host):
            raise Invalid(f"{field}: its host is neither a valid name nor an address") from None
        # The local stack does not even look other names up.
        return not guard.loopback_only

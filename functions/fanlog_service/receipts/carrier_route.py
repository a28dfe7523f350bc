"""A route: one account with one provider, and the URL that its receipts come to."""

from ipaddress import ip_network
from typing import Annotated

from msgspec import Meta, Struct, field

from fanlog_service.clock import DAY, HOUR
from fanlog_service.errors import Invalid, shown
from fanlog_service.receipts.correlation import IdBase, ReferenceScheme
from fanlog_service.receipts.providers import ADAPTERS
from fanlog_service.receipts.providers.adapter import Provider, SignatureMethod
from fanlog_service.receipts.submits import Sender
from fanlog_service.web.model import Id, Label, Model

MAX_ROUTES = 1_000

# ASCII, so that a route's secrets together always fit one KMS call.
_Secret = Annotated[str, Meta(min_length=1, max_length=512, pattern=r"^[ -~\r\n]+$")]
_Cidr = Annotated[str, Meta(max_length=64)]

_OWN_SETTINGS: dict[str, tuple[str, tuple[Provider, ...]]] = {
    "signature_method": ("signatureMethod", ("vonage",)),
    "verify_token": ("verifyToken", ("whatsapp",)),
    "submit_id_base": ("submitIdBase", ("smpp",)),
    "receipt_id_base": ("receiptIdBase", ("smpp",)),
    "send": ("send", ("twilio", "vonage")),
}


class Send(Model):
    """How to send through a route. Twilio takes `accountSid` and `authToken`; Vonage, `apiKey` and
    `apiSecret`. `from` is a number, a sender id or a Twilio Messaging Service."""

    sender: Annotated[str, Meta(min_length=1, max_length=64)] = field(name="from")
    account_sid: Id | None = None
    auth_token: _Secret | None = None
    api_key: Id | None = None
    api_secret: _Secret | None = None
    base_url: Annotated[str, Meta(min_length=1, max_length=512)] | None = None


class RouteSettings(Model):
    """A receipt must pass each of `secret`, `urlToken` and `allowlist` that is set."""

    name: Label
    provider: Provider
    secret: _Secret | None = None
    allowlist: Annotated[tuple[_Cidr, ...], Meta(max_length=200)] = ()
    url_token: bool = False
    status_topic_id: Id | None = None
    receipt_deadline_seconds: Annotated[int, Meta(ge=1, le=30 * DAY)] = 72 * HOUR
    reference_grace_seconds: Annotated[int, Meta(ge=1, le=90 * DAY)] = 30 * DAY
    send: Send | None = None
    signature_method: SignatureMethod | None = None
    verify_token: _Secret | None = None
    submit_id_base: IdBase | None = None
    receipt_id_base: IdBase | None = None


class RouteSecrets(Struct, frozen=True, omit_defaults=True):
    secret: str = ""
    url_token: str = ""
    verify_token: str = ""
    send: Send | None = None

    @property
    def sender(self) -> Sender:
        if (send := self.send) is None:
            raise LookupError("the route has no `send`")
        username, password = send.account_sid or send.api_key, send.auth_token or send.api_secret
        return Sender(username or "", password or "", send.sender, send.base_url)


class SendView(Model):
    sender: str = field(name="from")
    base_url: str | None


class CarrierRoute(Struct, frozen=True):
    id: str
    account_id: str
    created_at: float
    settings: RouteSettings
    """Without `secret`, `verify_token` and `send`, which are sealed."""
    sealed: bytes = b""
    has_secret: bool = False
    send: SendView | None = None
    deleted: bool = False
    """A deleted route is remembered, so that the receipts it had admitted still fold."""
    rev: int = 0

    @property
    def provider(self) -> Provider:
        return self.settings.provider

    @property
    def scheme(self) -> ReferenceScheme:
        submit_base = self.settings.submit_id_base or "opaque"
        return ReferenceScheme(
            self.id, self.provider, submit_base, self.settings.receipt_id_base or submit_base
        )

    def url(self, public_url: str, token: str) -> str:
        """The token is in the path, because gateways append a query of their own."""
        return f"{public_url}/v1/receipts/{self.id}" + (f"/{token}" if token else "")


def check_settings(settings: RouteSettings) -> None:
    for attribute, (name, providers) in _OWN_SETTINGS.items():
        if getattr(settings, attribute) is not None and settings.provider not in providers:
            raise Invalid(f"{name}: only a {' or '.join(providers)} route takes it")
    if settings.secret and (fault := ADAPTERS[settings.provider].secret_fault(settings.secret)):
        raise Invalid(f"secret: it {fault}")
    for number, cidr in enumerate(settings.allowlist):
        try:
            ip_network(cidr, strict=False)
        except ValueError:
            raise Invalid(f"allowlist[{number}]: {shown(cidr)} is not an address or a CIDR range") from None
    submit_base = settings.submit_id_base or "opaque"
    if (submit_base == "opaque") != ((settings.receipt_id_base or submit_base) == "opaque"):
        raise Invalid("receiptIdBase: it and submitIdBase must both be opaque, or each be hex or decimal")
    if settings.send:
        _check_send(settings.send, settings.provider)


def _check_send(send: Send, provider: Provider) -> None:
    credentials = {
        "twilio": {"accountSid": send.account_sid, "authToken": send.auth_token},
        "vonage": {"apiKey": send.api_key, "apiSecret": send.api_secret},
    }
    for owner, fields in credentials.items():
        for name, value in fields.items():
            if owner == provider and value is None:
                raise Invalid(f"send.{name}: a {provider} route needs {' and '.join(fields)} to send")
            if owner != provider and value is not None:
                raise Invalid(f"send.{name}: only a {owner} route takes it")

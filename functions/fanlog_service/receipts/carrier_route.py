"""A route: one account with one provider, and the URL that its receipts come to."""

from ipaddress import ip_network
from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType, field

from fanlog_service import phones
from fanlog_service.clock import DAY, HOUR
from fanlog_service.errors import Invalid, shown
from fanlog_service.receipts.correlation import IdBase, ReferenceScheme
from fanlog_service.receipts.providers import ADAPTERS
from fanlog_service.receipts.providers.adapter import Provider, SignatureMethod
from fanlog_service.receipts.submits import Sender
from fanlog_service.web.model import Id, Label, Model

MAX_ROUTES = 1_000
MAX_PER_SECOND = 200
MAX_PER_RECIPIENT = 1_000

# ASCII, so that a route's secrets together always fit one KMS call.
_Secret = Annotated[str, Meta(min_length=1, max_length=512, pattern=r"^[ -~\r\n]+$")]
_Countries = Annotated[tuple[Annotated[str, Meta(max_length=64)], ...], Meta(min_length=1, max_length=300)]
_Cidr = Annotated[str, Meta(max_length=64)]

_OWN_SETTINGS: dict[str, tuple[str, tuple[Provider, ...]]] = {
    "signature_method": ("signatureMethod", ("vonage",)),
    "verify_token": ("verifyToken", ("whatsapp",)),
    "submit_id_base": ("submitIdBase", ("smpp",)),
    "receipt_id_base": ("receiptIdBase", ("smpp",)),
    "send": ("send", ("twilio", "vonage")),
    "inbound_topic_id": ("inboundTopicId", ("twilio", "vonage")),
}


class Send(Model):
    """How to send through a route. Twilio takes `accountSid` and `authToken`; Vonage, `apiKey` and
    `apiSecret`. `from` is a number, a sender id or a Twilio Messaging Service.

    `countries` are ISO 3166 codes, like US. Left out, `maxPerRecipientPerHour` is 30 for `POST /v1/sms`, and
    no limit for subscriptions.
    """

    sender: Annotated[str, Meta(min_length=1, max_length=64)] = field(name="from")
    account_sid: Id | None = None
    auth_token: _Secret | None = None
    api_key: Id | None = None
    api_secret: _Secret | None = None
    base_url: Annotated[str, Meta(min_length=1, max_length=512)] | None = None
    max_per_second: Annotated[int, Meta(ge=1, le=MAX_PER_SECOND)] | None = None
    countries: _Countries | None = None
    max_per_recipient_per_hour: Annotated[int, Meta(ge=1, le=MAX_PER_RECIPIENT)] | None = None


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
    inbound_topic_id: Id | None = None
    outbound_retention_days: Annotated[int, Meta(ge=1, le=3650)] | None = None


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
    max_per_second: int | UnsetType = UNSET
    countries: tuple[str, ...] | UnsetType = UNSET
    max_per_recipient_per_hour: int | UnsetType = UNSET

    @classmethod
    def of(cls, send: Send) -> "SendView":
        countries = tuple(sorted(set(map(_country, send.countries)))) if send.countries else UNSET
        per_recipient = send.max_per_recipient_per_hour or UNSET
        return cls(send.sender, send.base_url, send.max_per_second or UNSET, countries, per_recipient)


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
    retention_job_id: str | None = None
    """The one job that applies `outbound_retention_days`. Any other that an earlier setting started ends."""
    rev: int = 0

    @property
    def max_per_second(self) -> int | None:
        return (self.send and self.send.max_per_second) or None

    @property
    def max_per_recipient(self) -> int | None:
        return (self.send and self.send.max_per_recipient_per_hour) or None

    def serves(self, country: str | None) -> bool:
        return self.send is not None and (self.send.countries is UNSET or country in self.send.countries)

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
    for number, written in enumerate(send.countries or ()):
        if not phones.is_country(_country(written)):
            raise Invalid(
                f"send.countries[{number}]: {shown(written)} is not an ISO 3166 code, like US or GB"
            )


def _country(written: str) -> str:
    return written.strip().upper()

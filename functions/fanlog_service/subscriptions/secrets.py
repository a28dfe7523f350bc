"""What a subscription keeps sealed: signing secrets, tokens and the values of its headers."""

import re
from base64 import b64decode, b64encode
from collections.abc import Mapping
from random import Random
from typing import NamedTuple

import msgspec

from fanlog_service.aws.vault import Vault
from fanlog_service.clock import DAY
from fanlog_service.errors import Invalid, shown
from fanlog_service.ids import random_hex
from fanlog_service.subscriptions.cipher import SecretsCipher
from fanlog_service.subscriptions.model import Subscription

ROTATION_SECONDS = DAY
MAX_OLD_SECRETS = 5
MAX_HEADERS = 20
# The secrets are part of the subscription's item, which `push` reads for every batch.
MAX_HEADER_BYTES = 3_000

_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]{1,128}")
_HEADER_VALUE = re.compile(r"[ -~]*")
_OUR_HEADERS = re.compile(
    r"(webhook|fanlog|proxy)-.*|content-(length|type|encoding)"
    r"|host|connection|keep-alive|transfer-encoding|te|trailer|upgrade|expect",
    re.IGNORECASE,
)


class OldSecret(NamedTuple):
    secret: str
    until: float


class SubscriptionSecrets(msgspec.Struct, frozen=True):
    signing: str
    confirm_token: str
    unsubscribe_token: str
    headers: dict[str, str] = {}
    previous: str | None = None
    previous_until: float = 0
    earlier: tuple[OldSecret, ...] = ()
    """Those that were replaced before `previous`, the latest first."""
    pending_headers: dict[str, str] | None = None
    """Those of the pending endpoint, if there is one."""

    def at_pending_endpoint(self) -> "SubscriptionSecrets":
        headers = self.headers if self.pending_headers is None else self.pending_headers
        return msgspec.structs.replace(self, headers=headers, pending_headers=None)

    def signing_keys(self, now: float) -> list[bytes]:
        return [_key_of(secret) for secret in (self.signing, *(old.secret for old in self._old(now)))]

    def rotated(self, signing: str, now: float, *, expire_old: bool) -> "SubscriptionSecrets":
        replaced = () if expire_old else (OldSecret(self.signing, now + ROTATION_SECONDS), *self._old(now))
        kept = [old for old in replaced if old.secret != signing][:MAX_OLD_SECRETS]
        previous, until = kept[0] if kept else (None, 0)
        return msgspec.structs.replace(
            self, signing=signing, previous=previous, previous_until=until, earlier=tuple(kept[1:])
        )

    def _old(self, now: float) -> list[OldSecret]:
        latest = [OldSecret(self.previous, self.previous_until)] if self.previous else []
        return [old for old in (*latest, *self.earlier) if now < old.until]

    def sealed_into(
        self, subscription: Subscription, vault: Vault, sealed_account_key: bytes, rng: Random
    ) -> Subscription:
        """The account's key is stored beside the secrets, so that opening them needs no other item."""
        cipher = SecretsCipher(vault.open(sealed_account_key, subscription.account_id))
        return subscription.with_settings(
            sealed_secrets=cipher.seal(msgspec.msgpack.encode(self), subscription.id, rng),
            sealed_account_key=sealed_account_key,
            header_names=tuple(self.headers),
        )

    @classmethod
    def open(cls, vault: Vault, subscription: Subscription) -> "SubscriptionSecrets":
        settings = subscription.settings
        if settings.sealed_account_key is None:
            plain = vault.open(settings.sealed_secrets, subscription.id)
        else:
            cipher = SecretsCipher(vault.open(settings.sealed_account_key, subscription.account_id))
            plain = cipher.open(settings.sealed_secrets, subscription.id)
        return msgspec.msgpack.decode(plain, type=cls)


def new_token(subscription_id: str, rng: Random) -> str:
    return f"{subscription_id}-{random_hex(rng, 40)}"


def subscription_named_by(token: str) -> str:
    return token.partition("-")[0]


def signing_secret(imported: str | None, rng: Random) -> str:
    if imported is None:
        return "whsec_" + b64encode(rng.randbytes(32)).decode()
    try:
        if imported.startswith("whsec_") and len(imported) <= 100 and 24 <= len(_key_of(imported)) <= 64:
            return imported
    except ValueError:
        pass
    raise Invalid("signingSecret: it must be `whsec_` and then 24 to 64 bytes in base64")


def merged_headers(current: Mapping[str, str], patch: Mapping[str, str | None]) -> dict[str, str]:
    """Names are compared in any letter case, and a null removes one. No error repeats a value."""
    for name, value in patch.items():
        if not _HEADER_NAME.fullmatch(name):
            raise Invalid(f"headers: {shown(name)} is not a valid header name")
        if _OUR_HEADERS.fullmatch(name):
            raise Invalid(f"headers.{name}: Fanlog sets this header itself")
        if value is not None and not _HEADER_VALUE.fullmatch(value):
            raise Invalid(f"headers.{name}: a value may hold only printable ASCII")
    by_name = {name.lower(): (name, value) for name, value in (*current.items(), *patch.items())}
    headers = {name: value for name, value in by_name.values() if value is not None}
    if len(headers) > MAX_HEADERS or sum(map(len, (*headers, *headers.values()))) > MAX_HEADER_BYTES:
        raise Invalid(f"headers: the limit is {MAX_HEADERS} headers and {MAX_HEADER_BYTES:,} bytes")
    return headers


def _key_of(secret: str) -> bytes:
    encoded = secret.removeprefix("whsec_").rstrip("=")
    return b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)

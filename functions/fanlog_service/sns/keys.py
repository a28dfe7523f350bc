"""The stack's signing key and its certificates, as one item of the Control table.

The private key is sealed, and opened in the functions, because KMS cannot sign with SHA-1.
"""

import re
from collections.abc import Callable
from datetime import timedelta

import msgspec
from msgspec import Struct

from fanlog_service.aws.items import Key
from fanlog_service.aws.table import unchanged
from fanlog_service.cache import Cache
from fanlog_service.clock import as_datetime
from fanlog_service.errors import Conflict, NotFound
from fanlog_service.ids import random_hex
from fanlog_service.platform import Platform
from fanlog_service.topology import CONTROL_TABLE

CERTIFICATE_PATH = re.compile(r"/sns/SimpleNotificationService-([0-9a-f]{32})\.pem")
KEPT_CERTIFICATES = 10
VALID_DAYS = 3650

_KEY = Key("SIGNING")


class Certificate(Struct, frozen=True):
    key_id: str
    created_at: float
    pem: str


class KeyRing(Struct, frozen=True):
    sealed: bytes
    """The private key of the first certificate. Earlier ones are not kept."""
    certificates: tuple[Certificate, ...]
    """Newest first."""

    @property
    def key_id(self) -> str:
        return self.certificates[0].key_id


def certificate_url(public_url: str, key_id: str) -> str:
    return f"{public_url}/sns/SimpleNotificationService-{key_id}.pem"


class SigningKeys:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._table = platform.table(CONTROL_TABLE)
        self._cache = Cache(lambda _: self._read()[0], platform.clock, platform.settings.cache_seconds)

    def current(self) -> KeyRing | None:
        return self._cache.get("")

    def certificate(self, key_id: str) -> str | None:
        """A key that another function has just begun to use is found too."""
        for fresh in (False, True):
            ring = self._cache.get("", fresh=fresh)
            for certificate in ring.certificates if ring else ():
                if certificate.key_id == key_id:
                    return certificate.pem
        return None

    def provide(self) -> None:
        """Make the first key, if there is none."""
        if self.current() is None:
            self._change(lambda ring: ring or self._new(()))

    def rotate(self) -> KeyRing:
        return self._change(
            lambda ring: self._new(ring.certificates[: KEPT_CERTIFICATES - 1] if ring else ())
        )

    def withdraw(self, key_id: str) -> KeyRing:
        """Stop serving an earlier key's certificate."""

        def without(ring: KeyRing | None) -> KeyRing:
            kept = tuple(each for each in ring.certificates if each.key_id != key_id) if ring else ()
            if ring is None or kept == ring.certificates:
                raise NotFound("signing key", key_id)
            if ring.key_id == key_id:
                raise Conflict("this is the key in use; rotate it first")
            return KeyRing(ring.sealed, kept)

        return self._change(without)

    def _change(self, change: Callable[[KeyRing | None], KeyRing]) -> KeyRing:
        def attempt() -> KeyRing:
            old, rev = self._read()
            if (new := change(old)) != old:
                values = {"doc": msgspec.json.encode(new), "rev": rev + 1}
                self._table.write(self._table.put(_KEY, values, unchanged(rev)))
            return new

        return self._table.retrying(attempt)

    def _read(self) -> tuple[KeyRing | None, int]:
        item = self._table.get(_KEY)
        return (msgspec.json.decode(item["doc"], type=KeyRing), item["rev"]) if item else (None, 0)

    def _new(self, earlier: tuple[Certificate, ...]) -> KeyRing:
        key_id, now = random_hex(self._platform.rng, 32), self._platform.clock.now()
        private_key, pem = _generate(now)
        return KeyRing(
            self._platform.vault.seal(private_key, key_id), (Certificate(key_id, now, pem), *earlier)
        )


def _generate(now: float) -> tuple[bytes, str]:
    """A private key, and its self-signed certificate. Validators trust the URL, and check no issuer."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import rsa
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Fanlog")])
    certificate = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(as_datetime(now) - timedelta(days=1))
        .not_valid_after(as_datetime(now) + timedelta(days=VALID_DAYS))
        .sign(key, hashes.SHA256())
    )
    private_key = key.private_bytes(Encoding.DER, PrivateFormat.PKCS8, NoEncryption())
    return private_key, certificate.public_bytes(Encoding.PEM).decode()

"""AES-GCM under a key for each account, so that one KMS call opens all of an account's subscriptions.

`cryptography` is imported where it is used: `fanlog admin` is installed without it, and it would add to the
cold start of functions that open no subscription's secrets.
"""

import hmac
from random import Random

_NONCE_BYTES = 12
# What a token signs begins with a quote and this does not, so no token can disclose the derived key.
_PURPOSE = b"fanlog subscription secrets"


class SecretsCipher:
    """A ciphertext copied to another subscription does not open."""

    def __init__(self, account_key: bytes) -> None:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        # HKDF-Expand for one block. The account's key is already uniformly random.
        self._aes = AESGCM(hmac.digest(account_key, _PURPOSE + b"\x01", "sha256"))

    def seal(self, secret: bytes, subscription_id: str, rng: Random) -> bytes:
        nonce = rng.randbytes(_NONCE_BYTES)
        return nonce + self._aes.encrypt(nonce, secret, subscription_id.encode())

    def open(self, sealed: bytes, subscription_id: str) -> bytes:
        return self._aes.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], subscription_id.encode())

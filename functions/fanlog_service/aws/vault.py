"""Secrets at rest, sealed with KMS."""

from functools import lru_cache

from fanlog_service.aws.clients import Clients
from fanlog_service.settings import Settings


class Vault:
    """`owner` is the id of what a secret belongs to. A ciphertext copied to another owner does not open."""

    def __init__(self, settings: Settings, clients: Clients) -> None:
        self._settings = settings
        self._clients = clients
        # A ciphertext always opens to the same thing, so this cache is never stale.
        self.open = lru_cache(maxsize=4096)(self._open)

    def seal(self, secret: bytes, owner: str) -> bytes:
        return self._clients.kms.encrypt(
            KeyId=self._settings.key_id, Plaintext=secret, EncryptionContext={"owner": owner}
        )["CiphertextBlob"]

    def _open(self, sealed: bytes, owner: str) -> bytes:
        return self._clients.kms.decrypt(
            KeyId=self._settings.key_id, CiphertextBlob=sealed, EncryptionContext={"owner": owner}
        )["Plaintext"]

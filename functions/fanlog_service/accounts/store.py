"""Accounts, keys and usage in the Control table."""

from base64 import urlsafe_b64encode
from collections.abc import Iterator

import msgspec
from msgspec.structs import asdict, replace

from fanlog_service.accounts.model import AccessKey, Account, NewKey, Quotas, Usage
from fanlog_service.aws.items import Key
from fanlog_service.aws.table import ABSENT, When, Write, chunks, unchanged
from fanlog_service.errors import NotFound, QuotaExceeded
from fanlog_service.ids import new_id, random_hex
from fanlog_service.platform import Platform
from fanlog_service.topology import CONTROL_TABLE

_DIRECTORY = "ACCOUNTS"


def account_partition(account_id: str) -> str:
    """Where an account's own lists live."""
    return f"ACCOUNT#{account_id}"


def _account_key(account_id: str) -> Key:
    return Key(account_partition(account_id), "ACCOUNT")


def _usage_key(account_id: str) -> Key:
    return Key(account_partition(account_id), "USAGE")


def _access_key_key(key_id: str) -> Key:
    return Key(f"KEY#{key_id}")


class AccountStore:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._table = platform.table(CONTROL_TABLE)

    def create_account(self, name: str, quotas: Quotas | None = None) -> Account:
        rng = self._platform.rng
        account_id = new_id("acc", rng, 16)
        token_key = self._platform.vault.seal(rng.randbytes(32), account_id)
        account = Account(
            account_id, name, self._platform.clock.now(), token_key, quotas or Quotas(), has_lookups=True
        )
        self._table.write(
            self._table.put(
                _account_key(account_id), {"doc": msgspec.json.encode(account), "rev": 1}, ABSENT
            ),
            self._table.put(Key(_DIRECTORY, account_id), {}),
        )
        return account

    def account(self, account_id: str) -> Account | None:
        item = self._table.get(_account_key(account_id))
        return msgspec.json.decode(item["doc"], type=Account) if item else None

    def accounts(self) -> Iterator[Account]:
        for entries in chunks(self._table.query(_DIRECTORY), 100):
            keys = [_account_key(entry["sk"]) for entry in entries]
            items = self._table.get_many(keys)
            yield from (msgspec.json.decode(items[key]["doc"], type=Account) for key in keys)

    def update_account(
        self,
        account_id: str,
        *,
        disabled: bool | None = None,
        quotas: Quotas | None = None,
        confirm_by_reply: bool | None = None,
    ) -> Account:
        def change() -> Account:
            item = self._table.get(_account_key(account_id))
            if item is None:
                raise NotFound("account", account_id)
            old = msgspec.json.decode(item["doc"], type=Account)
            new = replace(
                old,
                quotas=quotas or old.quotas,
                disabled=old.disabled if disabled is None else disabled,
                confirm_by_reply=old.confirm_by_reply if confirm_by_reply is None else confirm_by_reply,
            )
            values = {"doc": msgspec.json.encode(new), "rev": item["rev"] + 1}
            self._table.write(self._table.put(Key.of(item), values, unchanged(item["rev"])))
            return new

        return self._table.retrying(change)

    def create_key(self, account_id: str, read_only: bool = False) -> NewKey:
        if self.account(account_id) is None:
            raise NotFound("account", account_id)
        rng = self._platform.rng
        key_id = "FLK" + random_hex(rng, 20).upper()
        # The prefix lets secret scanners find it, and keeps it from looking like a command's flag.
        secret = "fls_" + urlsafe_b64encode(rng.randbytes(30)).decode()
        sealed = self._platform.vault.seal(secret.encode(), key_id)
        key = AccessKey(key_id, account_id, self._platform.clock.now(), sealed, read_only)
        self._table.write(
            self._table.put(_access_key_key(key_id), {"doc": msgspec.json.encode(key)}, ABSENT),
            self._table.put(Key(account_partition(account_id), f"KEY#{key_id}"), {}),
        )
        return NewKey(account_id, key_id, secret)

    def key(self, key_id: str) -> AccessKey | None:
        item = self._table.get(_access_key_key(key_id))
        return msgspec.json.decode(item["doc"], type=AccessKey) if item else None

    def keys(self, account_id: str) -> list[AccessKey]:
        entries = self._table.query(account_partition(account_id), prefix="KEY#")
        items = self._table.get_many(Key(entry["sk"]) for entry in entries)
        keys = (msgspec.json.decode(item["doc"], type=AccessKey) for item in items.values())
        return sorted(keys, key=lambda key: (key.created_at, key.id))

    def revoke_key(self, key_id: str) -> AccessKey:
        key = self.key(key_id)
        if key is None:
            raise NotFound("access key", key_id)
        revoked = replace(key, revoked=True)
        self._table.write(self._table.put(_access_key_key(key_id), {"doc": msgspec.json.encode(revoked)}))
        return revoked

    def usage(self, account_id: str) -> Usage:
        return msgspec.convert(self._table.get(_usage_key(account_id)) or {}, Usage)

    def charge(self, account: Account, change: Usage) -> list[Write]:
        """The write that takes up quota, for the transaction that creates what is counted.

        Raises `QuotaExceeded` now. If a rival takes the room first, the write's condition fails instead.
        """
        limits = asdict(account.quotas)
        room = {name: limits[name] - amount for name, amount in asdict(change).items() if amount > 0}
        if not room:
            return self.adjust(account.id, change)
        used = asdict(self.usage(account.id))
        for name, most in room.items():
            if used[name] > most:
                raise QuotaExceeded(
                    f"this would pass the account's {name} quota of {limits[name]:,} "
                    f"({used[name]:,} in use); the operator can raise it"
                )
        fits = " AND ".join(f"(attribute_not_exists(#{name}) OR #{name} <= :{name})" for name in room)
        return self.adjust(account.id, change, When(fits, {f":{name}": most for name, most in room.items()}))

    def adjust(self, account_id: str, change: Usage, when: When | None = None) -> list[Write]:
        amounts = {name: amount for name, amount in asdict(change).items() if amount}
        return [self._table.update(_usage_key(account_id), add=amounts, when=when)] if amounts else []

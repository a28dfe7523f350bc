"""Accounts, keys and usage in the Control table."""

from base64 import urlsafe_b64encode
from collections.abc import Callable, Iterator

import msgspec
from msgspec.structs import asdict, replace

from fanlog_service.accounts.model import AccessKey, Account, NewKey, Quotas, Usage
from fanlog_service.aws.items import Key
from fanlog_service.aws.table import ABSENT, When, Write, chunks, unchanged
from fanlog_service.errors import Conflict, NotFound, QuotaExceeded
from fanlog_service.ids import account_number, new_id, random_hex
from fanlog_service.platform import Platform
from fanlog_service.topology import CONTROL_TABLE

_DIRECTORY = "ACCOUNTS"
# All that an empty account's partition may hold. The name of a dead-letter queue outlives its subscriptions.
_OF_EMPTY_ACCOUNT = ("ACCOUNT", "USAGE", "KEY#", "DLQ#")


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
        taken, account_id = self.ids_by_number(), new_id("acc", rng, 16)
        while account_number(account_id) in taken:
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

    def ids_by_number(self) -> dict[str, str]:
        return {account_number(entry["sk"]): entry["sk"] for entry in self._table.query(_DIRECTORY)}

    def accounts(self) -> Iterator[Account]:
        for entries in chunks(self._table.query(_DIRECTORY), 100):
            keys = [_account_key(entry["sk"]) for entry in entries]
            items = self._table.get_many(keys)
            # One may have been deleted since the query.
            yield from (msgspec.json.decode(items[key]["doc"], type=Account) for key in keys if key in items)

    def update_account(
        self,
        account_id: str,
        *,
        disabled: bool | None = None,
        quotas: Quotas | None = None,
        confirm_by_reply: bool | None = None,
        queues: Callable[[tuple[str, ...]], tuple[str, ...]] = lambda queues: queues,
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
                queues=queues(old.queues),
            )
            values = {"doc": msgspec.json.encode(new), "rev": item["rev"] + 1}
            self._table.write(self._table.put(Key.of(item), values, unchanged(item["rev"])))
            return new

        return self._table.retrying(change)

    def require_empty(self, account_id: str) -> None:
        """Raises `Conflict` if it has a topic, subscription, route, event type or portal settings."""
        for item in self._table.query(account_partition(account_id)):
            if not item["sk"].startswith(_OF_EMPTY_ACCOUNT):
                raise Conflict(f"the account {account_id} is not empty: it has {item['sk']}")

    def delete_account(self, account_id: str) -> None:
        """Delete an empty account with its keys. Its dead letters and outbounds stay. It may be repeated.

        Functions trust a key for 30 seconds more, so nobody may still be using one.
        """
        self.require_empty(account_id)
        last = [_account_key(account_id), _usage_key(account_id), Key(_DIRECTORY, account_id)]
        for item in list(self._table.query(account_partition(account_id))):
            if item["sk"].startswith("KEY#"):
                self._table.write(self._table.delete(Key(item["sk"])), self._table.delete(Key.of(item)))
            elif item["sk"].startswith("DLQ#"):
                self._table.write(self._table.delete(Key.of(item)))
        # The account goes last, so that a deletion which is cut short can still be found and finished.
        self._table.write(*map(self._table.delete, last))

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

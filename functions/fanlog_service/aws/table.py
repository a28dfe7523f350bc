"""One DynamoDB table. Reads are consistent, and partial replies are followed to their end."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import count, islice
from typing import Any, NamedTuple, TypeVar

from botocore.exceptions import ClientError

from fanlog_service.aws.clients import AWS_FAILURES, Clients, Incomplete, error_code
from fanlog_service.aws.items import FORMAT_VERSION, Item, Key, from_wire, to_wire
from fanlog_service.settings import Settings
from fanlog_service.topology import INDEX_NAME, TableSpec

T = TypeVar("T")

MAX_TRIES = 12
MAX_KEYS = 100
MAX_WRITES = 25
_LAST_SORT_KEY = "\U0010ffff"


class When(NamedTuple):
    """A condition expression and the values that it names."""

    expression: str
    values: Mapping[str, Any] = {}


ABSENT = When("attribute_not_exists(pk)")
PRESENT = When("attribute_exists(pk)")


def unchanged(rev: int) -> When:
    """The item is still at the revision that was read. Revision 0 is an item that did not exist."""
    return When("rev = :rev", {":rev": rev}) if rev else ABSENT


class Write(NamedTuple):
    """A write not yet made: give it to `Table.write`, alone or with others."""

    kind: str
    params: dict[str, Any]


class ConditionFailed(Exception):
    def __init__(self, writes: Sequence[Write]) -> None:
        super().__init__("a condition did not hold")
        self.writes = writes


class Table:
    def __init__(
        self, spec: TableSpec, settings: Settings, clients: Clients, pause: Callable[[int], None]
    ) -> None:
        self._spec = spec
        self._settings = settings
        self._clients = clients
        self._pause = pause

    @cached_property
    def _name(self) -> str:
        return self._settings.table_name(self._spec)

    def get(self, key: Key) -> Item | None:
        reply = self._clients.dynamodb.get_item(TableName=self._name, Key=key.wire(), ConsistentRead=True)
        return from_wire(reply["Item"]) if "Item" in reply else None

    def get_many(self, keys: Iterable[Key]) -> dict[Key, Item]:
        found: dict[Key, Item] = {}
        for chunk in chunks(dict.fromkeys(keys), MAX_KEYS):
            request: Any = {self._name: {"Keys": [key.wire() for key in chunk], "ConsistentRead": True}}
            idle = 0
            while request:
                reply = self._clients.dynamodb.batch_get_item(RequestItems=request)
                items = [from_wire(wire) for wire in reply["Responses"].get(self._name, ())]
                found.update((Key.of(item), item) for item in items)
                request = reply.get("UnprocessedKeys")
                if request and not items:
                    idle += 1
                    self._wait(idle)
        return found

    def get_available(self, keys: Iterable[Key]) -> list[Item]:
        """One read of up to `MAX_KEYS`. It waits for no throttled key, so an item left out may yet exist."""
        request: Any = {self._name: {"Keys": [key.wire() for key in keys], "ConsistentRead": True}}
        reply = self._clients.dynamodb.batch_get_item(RequestItems=request)
        return [from_wire(wire) for wire in reply["Responses"].get(self._name, ())]

    def transact_get(self, keys: Iterable[Key]) -> dict[Key, Item]:
        """Like `get_many`, for a reader that has seen one write of a transaction and needs the others.

        A transaction's items reach plain reads one at a time. This read waits for any that is under way.
        """
        found: dict[Key, Item] = {}
        # Ten of the largest items fit in a transaction's 4 MB.
        for chunk in chunks(dict.fromkeys(keys), 10):
            gets: Any = [{"Get": {"TableName": self._name, "Key": key.wire()}} for key in chunk]
            for attempt in count(1):
                try:
                    replies = self._clients.dynamodb.transact_get_items(TransactItems=gets)["Responses"]
                    break
                except ClientError as error:
                    if not _RETRIED_REASONS.intersection(_reasons(error)):
                        raise
                    self._wait(attempt)
            items = [from_wire(reply["Item"]) for reply in replies if reply and reply.get("Item")]
            found.update((Key.of(item), item) for item in items)
        return found

    def query(
        self,
        pk: str,
        *,
        prefix: str = "",
        after: str | None = None,
        between: tuple[str, str] | None = None,
        descending: bool = False,
        page_size: int | None = None,
        index: bool = False,
    ) -> Iterator[Item]:
        """Items in sort key order, fetched a page at a time as they are consumed.

        `between` is inclusive; `after` is exclusive, and means "before" when descending. With `index`,
        the keys are those of the table's index, which is only eventually consistent.
        """
        hash_key, range_key = ("ipk", "isk") if index else ("pk", "sk")
        low, high = between or (prefix or "\x01", prefix + _LAST_SORT_KEY)
        if after is not None:
            low, high = (low, min(high, after)) if descending else (max(low, after), high)
        if low > high:
            return
        params: dict[str, Any] = {
            "TableName": self._name,
            "KeyConditionExpression": f"{hash_key} = :pk AND {range_key} BETWEEN :low AND :high",
            "ExpressionAttributeValues": to_wire({":pk": pk, ":low": low, ":high": high}),
            "ScanIndexForward": not descending,
            **({"IndexName": INDEX_NAME} if index else {"ConsistentRead": True}),
            **({"Limit": page_size + (after is not None)} if page_size else {}),
        }
        while True:
            reply = self._clients.dynamodb.query(**params)
            yield from (item for item in map(from_wire, reply["Items"]) if item[range_key] != after)
            if "LastEvaluatedKey" not in reply:
                return
            params["ExclusiveStartKey"] = reply["LastEvaluatedKey"]

    def scan(self) -> Iterator[Item]:
        """Every item, for an operator's command."""
        items, after = self.scan_page(None, 1000)
        yield from items
        while after:
            items, after = self.scan_page(after, 1000)
            yield from items

    def scan_page(self, after: Key | None, limit: int) -> tuple[list[Item], Key | None]:
        params: dict[str, Any] = {"ExclusiveStartKey": after.wire()} if after else {}
        reply = self._clients.dynamodb.scan(TableName=self._name, Limit=limit, ConsistentRead=True, **params)
        last = reply.get("LastEvaluatedKey")
        return [from_wire(wire) for wire in reply["Items"]], Key.of(from_wire(last)) if last else None

    def put(self, key: Key, values: Mapping[str, Any], when: When | None = None) -> Write:
        item = {**key.wire(), **to_wire({"v": FORMAT_VERSION, **values})}
        return self._write("Put", {"Item": item}, when)

    def update(
        self,
        key: Key,
        *,
        assign: Mapping[str, Any] = {},
        add: Mapping[str, int] = {},
        when: When | None = None,
    ) -> Write:
        """Set some attributes and add to others, making the item if need be. A condition calls them
        `#name`, which keeps them clear of DynamoDB's reserved words."""
        assign = {"v": FORMAT_VERSION, **assign}
        expression = "SET " + ", ".join(f"#{name} = :new_{name}" for name in assign)
        if add:
            expression += " ADD " + ", ".join(f"#{name} :new_{name}" for name in add)
        values = {**assign, **add}
        params = {
            "Key": key.wire(),
            "UpdateExpression": expression,
            "ExpressionAttributeNames": {f"#{name}": name for name in values},
            "ExpressionAttributeValues": to_wire({f":new_{name}": value for name, value in values.items()}),
        }
        return self._write("Update", params, when)

    def delete(self, key: Key, when: When | None = None) -> Write:
        return self._write("Delete", {"Key": key.wire()}, when)

    def check(self, key: Key, when: When) -> Write:
        """A condition on an item that a transaction does not change."""
        return self._write("ConditionCheck", {"Key": key.wire()}, when)

    def write(self, *writes: Write, tries: int = MAX_TRIES) -> None:
        """Make one write, or several, on any tables, as a transaction. Raises `ConditionFailed`.

        botocore repeats a call whose reply was lost. A transaction is then not applied twice, but a lone
        write is, and its condition may fail on its own first effect.
        """
        attempt = 0
        while True:
            try:
                return self._send(writes)
            except ClientError as error:
                reasons = _reasons(error)
                failed = [
                    w for w, why in zip(writes, reasons, strict=False) if why == "ConditionalCheckFailed"
                ]
                if failed:
                    raise ConditionFailed(failed) from None
                if not _RETRIED_REASONS.intersection(reasons):
                    raise
            attempt += 1
            self._wait(attempt, tries)

    def try_write(self, *writes: Write) -> bool:
        """Like `write`, but say whether the conditions held."""
        try:
            self.write(*writes)
        except ConditionFailed:
            return False
        return True

    def try_update(self, update: Write) -> Item | None:
        """Make one update, and return the item as it leaves it. None if its condition did not hold."""
        try:
            reply = self._clients.dynamodb.update_item(**update.params, ReturnValues="ALL_NEW")
        except self._clients.dynamodb.exceptions.ConditionalCheckFailedException:
            return None
        return from_wire(reply["Attributes"])

    def try_lock(self, key: Key, holder: str, now: float, values: Mapping[str, Any]) -> bool:
        """Put an item for one holder alone. Another may take it once `values["expires"]`, if any, is past."""
        # The holder itself passes, because botocore repeats a write whose reply was lost.
        free = When(
            "attribute_not_exists(pk) OR holder = :holder OR expires < :now", {":holder": holder, ":now": now}
        )
        return self.try_write(self.put(key, {**values, "holder": holder}, free))

    @contextmanager
    def holding(self, key: Key, holder: str, now: float, expires: float) -> Iterator[bool]:
        """Yields whether it got the lock, which it gives up afterwards."""
        if not self.try_lock(key, holder, now, {"expires": expires, "ttl": int(expires) + 1}):
            yield False
            return
        try:
            yield True
        finally:
            # It expires, so failing to release it only delays the next holder.
            with suppress(*AWS_FAILURES):
                self.try_write(self.delete(key, When("holder = :holder", {":holder": holder})))

    def write_each(self, writes: Iterable[Write]) -> None:
        """Make unconditional puts and deletes on this table, not atomically. A key's last write wins."""
        requests = {}
        for write in writes:
            field = "Item" if write.kind == "Put" else "Key"
            target = write.params[field]
            requests[target["pk"]["S"], target["sk"]["S"]] = {f"{write.kind}Request": {field: target}}
        for chunk in chunks(requests.values(), MAX_WRITES):
            request: Any = {self._name: chunk}
            attempt = 0
            while request := self._clients.dynamodb.batch_write_item(RequestItems=request).get(
                "UnprocessedItems"
            ):
                attempt += 1
                self._wait(attempt)

    def erase_partition(self, pk: str) -> None:
        self.write_each(self.delete(Key.of(item)) for item in self.query(pk))

    def retrying(self, read_and_write: Callable[[], T], tries: int = MAX_TRIES) -> T:
        """Run an optimistic change again whenever another writer got in first."""
        attempt = 0
        while True:
            try:
                return read_and_write()
            except ConditionFailed:
                attempt += 1
                self._wait(attempt, tries)

    def read_until(self, read: Callable[[], T], is_whole: Callable[[T], bool]) -> T:
        """Read until the result is whole. Even consistent reads can see a transaction's items one by one."""
        attempt = 0
        while not is_whole(found := read()):
            attempt += 1
            self._wait(attempt)
        return found

    def _wait(self, attempt: int, tries: int = MAX_TRIES) -> None:
        if attempt >= tries:
            raise Incomplete(f"the {self._spec.name} table stayed busy for {tries} tries")
        self._pause(attempt)

    def _write(self, kind: str, params: dict[str, Any], when: When | None) -> Write:
        params["TableName"] = self._name
        if when:
            params["ConditionExpression"] = when.expression
            if when.values:
                params.setdefault("ExpressionAttributeValues", {}).update(to_wire(when.values))
        return Write(kind, params)

    def _send(self, writes: Sequence[Write]) -> None:
        client = self._clients.dynamodb
        match writes:
            case [Write("Put", params)]:
                client.put_item(**params)
            case [Write("Update", params)]:
                client.update_item(**params)
            case [Write("Delete", params)]:
                client.delete_item(**params)
            case _:
                items: Any = [{write.kind: write.params} for write in writes]
                client.transact_write_items(TransactItems=items)


# botocore retries none of these by itself.
_RETRIED_REASONS = {"TransactionConflict", "ThrottlingError", "ProvisionedThroughputExceeded"}


def _reasons(error: ClientError) -> list[str]:
    """Why each write of a call failed, in the words that a cancelled transaction uses."""
    code = error_code(error)
    if code == "TransactionCanceledException":
        return [reason.get("Code", "None") for reason in error.response.get("CancellationReasons", [])]
    if code in ("ConditionalCheckFailedException", "TransactionConflictException"):
        return [code.removesuffix("Exception")]
    return []


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk

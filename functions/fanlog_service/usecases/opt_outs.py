from fanlog_service import phones
from fanlog_service.accounts.model import Caller
from fanlog_service.errors import NotFound
from fanlog_service.platform import Platform
from fanlog_service.receipts.stores.inbound import Inbound, InboundStore
from fanlog_service.suppressions.model import Suppression, removed, suppressed
from fanlog_service.suppressions.store import SHARDS, SuppressionStore
from fanlog_service.usecases import rights
from fanlog_service.web.paging import Listing


class SuppressionUseCases:
    def __init__(self, platform: Platform) -> None:
        self._clock = platform.clock
        self._suppressions = SuppressionStore(platform)

    def list_own(self, caller: Caller, page_size: int) -> Listing[Suppression]:
        account = rights.account(caller, "read")
        return lambda after: self._suppressions.of_account(account.id, after, 2 * page_size // SHARDS + 5)

    def get(self, caller: Caller, number: str) -> Suppression:
        if found := self._suppressions.get(rights.account(caller, "read").id, _listed_as(number)):
            return found
        raise NotFound("suppression", number)

    def put(self, caller: Caller, number: str) -> Suppression:
        account, now = rights.account(caller, "write"), self._clock.now()
        entry = Suppression(phones.e164(number, "number", plus_optional=True), "api", now, now)
        return (
            self._suppressions.change(account.id, entry.number, lambda old: suppressed(old, entry)) or entry
        )

    def delete(self, caller: Caller, number: str) -> None:
        account, now = rights.account(caller, "write"), self._clock.now()
        self._suppressions.change(account.id, _listed_as(number), lambda old: old and removed(old, now))


def _listed_as(number: str) -> str:
    """More lenient than adding one, since a reply can list a number that we would not send to."""
    listed = None if phones.looks_national(number) else phones.canonical(number)
    return listed or phones.e164(number, "number", plus_optional=True)


class InboundUseCases:
    def __init__(self, platform: Platform) -> None:
        self._inbound = InboundStore(platform)

    def list_own(self, caller: Caller, route_id: str | None) -> Listing[Inbound]:
        account = rights.account(caller, "read")
        return lambda after: (
            (position, each if route_id in (None, each.route_id) else None)
            for position, each in self._inbound.of_account(account.id, after)
        )

    def erase(self, caller: Caller, inbound_id: str) -> None:
        account, found = rights.account(caller, "write"), self._inbound.get(inbound_id)
        if found is None or found.account_id != account.id:
            raise NotFound("inbound text", inbound_id)
        self._inbound.erase(inbound_id)

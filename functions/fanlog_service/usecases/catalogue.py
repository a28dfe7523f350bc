from fanlog_service.accounts.model import Caller
from fanlog_service.errors import NotFound
from fanlog_service.messages.catalogue import Catalogue, EventType, NewEventType
from fanlog_service.platform import Platform
from fanlog_service.usecases import rights
from fanlog_service.web.paging import Listing


class CatalogueUseCases:
    def __init__(self, platform: Platform) -> None:
        self._catalogue = Catalogue(platform)

    def put(self, caller: Caller, name: str, new: NewEventType) -> EventType:
        account = rights.account(caller, "write")
        event_type = EventType.of(name, new)
        self._catalogue.put(account.id, event_type)
        return event_type

    def get(self, caller: Caller, name: str) -> EventType:
        found = self._catalogue.get(rights.account_or_portal(caller, "read").id, name)
        if found is None:
            raise NotFound("event type", name)
        return found

    def list_all(self, caller: Caller) -> Listing[EventType]:
        account = rights.account_or_portal(caller, "read")
        return lambda after: ((each.name, each) for each in self._catalogue.of_account(account.id, after))

    def delete(self, caller: Caller, name: str) -> None:
        if not self._catalogue.delete(rights.account(caller, "write").id, name):
            raise NotFound("event type", name)

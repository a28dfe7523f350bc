from fanlog_service.accounts.model import Caller
from fanlog_service.api.route import route
from fanlog_service.messages.catalogue import MAX_EVENT_TYPES, EventType, NewEventType
from fanlog_service.usecases.catalogue import CatalogueUseCases
from fanlog_service.web.model import Model
from fanlog_service.web.paging import PageQuery, PageSize, paginate


class CatalogueQuery(PageQuery):
    page_size: PageSize = MAX_EVENT_TYPES


class EventTypePage(Model):
    event_types: list[EventType]
    next_page_token: str | None


class CatalogueRoutes:
    def __init__(self, catalogue: CatalogueUseCases) -> None:
        self._catalogue = catalogue

    @route("GET", "/v1/event-types", portal=True)
    def list_event_types(self, caller: Caller, query: CatalogueQuery) -> EventTypePage:
        """List the account's event types by name."""
        listing = self._catalogue.list_all(caller)
        return EventTypePage(*paginate(query, caller.tokens, "event types", listing, lambda each: each))

    @route("PUT", "/v1/event-types/{name}")
    def put_event_type(self, caller: Caller, name: str, body: NewEventType) -> EventType:
        """Add an event type to the catalogue, or replace it. Publishing does not check the catalogue."""
        return self._catalogue.put(caller, name, body)

    @route("GET", "/v1/event-types/{name}", portal=True)
    def get_event_type(self, caller: Caller, name: str) -> EventType:
        """Get an event type."""
        return self._catalogue.get(caller, name)

    @route("DELETE", "/v1/event-types/{name}", status=204)
    def delete_event_type(self, caller: Caller, name: str) -> None:
        """Take an event type out of the catalogue. Subscriptions that chose it keep it."""
        self._catalogue.delete(caller, name)

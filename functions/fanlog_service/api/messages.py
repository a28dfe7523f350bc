from fanlog_service.accounts.model import Caller
from fanlog_service.api.route import route
from fanlog_service.messages.model import MessageView, message_fields
from fanlog_service.usecases.message_finder import Located, MessageFinder
from fanlog_service.web.model import Id, Label, Model
from fanlog_service.web.paging import PageQuery, paginate


class MessageQuery(PageQuery):
    client_ref: Label | None = None
    message_id: Id | None = None

    def __post_init__(self) -> None:
        if bool(self.client_ref) == bool(self.message_id):
            raise ValueError("give either `clientRef` or `messageId`")


class LocatedMessage(MessageView, kw_only=True):
    topic_name: str

    @classmethod
    def of(cls, found: Located) -> "LocatedMessage":
        return cls(topic_name=found.topic.name, **message_fields(found.message))


class LocatedMessages(Model):
    """A page may be short, or empty, and still have a `nextPageToken`."""

    messages: list[LocatedMessage]
    next_page_token: str | None


class MessageRoutes:
    def __init__(self, finder: MessageFinder) -> None:
        self._finder = finder

    @route("GET", "/v1/messages")
    def find_messages(self, caller: Caller, query: MessageQuery) -> LocatedMessages:
        """Find retained messages in all the account's own topics, by `messageId` or by `clientRef`.

        They come topic by topic, and newest first within each.
        """
        if query.client_ref:
            listing, scope = self._finder.by_reference(caller, query.client_ref), f"found {query.client_ref}"
            return LocatedMessages(*paginate(query, caller.tokens, scope, listing, LocatedMessage.of))
        found = self._finder.by_id(caller, query.message_id or "")
        return LocatedMessages([LocatedMessage.of(found)] if found else [], None)

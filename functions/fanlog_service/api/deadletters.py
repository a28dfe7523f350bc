from collections.abc import Iterator
from datetime import datetime
from typing import Annotated

from msgspec import Meta, field

from fanlog_service.accounts.model import Caller
from fanlog_service.api.jobs import JobStarted
from fanlog_service.clock import as_datetime
from fanlog_service.deadletters.redrive import Redrive
from fanlog_service.deadletters.store import DeadLetter, DeadLetterQueue
from fanlog_service.errors import Invalid, NotFound
from fanlog_service.jobs.store import JobStore
from fanlog_service.log.model import Moment
from fanlog_service.messages.model import MessageView, message_fields
from fanlog_service.platform import Platform
from fanlog_service.subscriptions.model import DEFAULT_DLQ
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.web.model import Id, Model
from fanlog_service.web.paging import PageQuery, paginate
from fanlog_service.web.route import route


class DlqView(Model):
    name: str
    empty: bool


class DlqPage(Model):
    dlqs: list[DlqView]
    next_page_token: str | None


class DeadLetterView(MessageView, kw_only=True):
    dead_letter_id: str
    subscription_id: str
    reason: str
    attempts: int
    last_error: str | None
    dead_lettered_at: datetime

    @classmethod
    def of(cls, letter: DeadLetter) -> "DeadLetterView":
        return cls(
            dead_letter_id=letter.id,
            subscription_id=letter.subscription_id,
            reason=letter.reason,
            attempts=letter.attempts,
            last_error=letter.last_error,
            dead_lettered_at=as_datetime(letter.dead_lettered_at),
            **message_fields(letter.delivery.message),
        )


class DeadLetterQuery(PageQuery):
    subscription_id: Id | None = None


class DeadLetterPage(Model):
    messages: list[DeadLetterView]
    next_page_token: str | None


class RedriveRequest(Model):
    """Every stated condition must hold. `from` (inclusive) and `until` are about `deadLetteredAt`."""

    dead_letter_ids: Annotated[list[Id], Meta(min_length=1, max_length=1000)] | None = None
    subscription_id: Id | None = None
    since: Moment | None = field(default=None, name="from")
    until: Moment | None = None


class DeadLetterRoutes:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._subscriptions = SubscriptionStore(platform)
        self._jobs = JobStore(platform)

    @route("GET", "/v1/dlqs")
    def list_dlqs(self, caller: Caller, query: PageQuery) -> DlqPage:
        """List the account's dead-letter queues."""

        def entries(after: str | None) -> Iterator[tuple[str, DlqView]]:
            for name in sorted({DEFAULT_DLQ, *self._subscriptions.dlq_names(caller.account_id)}):
                if name > (after or ""):
                    letters = DeadLetterQueue(self._platform, caller.account_id, name).letters(None, 1)
                    yield name, DlqView(name, empty=next(letters, None) is None)

        return DlqPage(*paginate(query, caller.tokens, "dlqs", entries))

    @route("GET", "/v1/dlqs/{name}/messages")
    def list_dead_letters(self, caller: Caller, name: str, query: DeadLetterQuery) -> DeadLetterPage:
        """List dead letters, each subscription's in the order of publishing."""
        queue = self._queue(caller, name)

        def entries(after: str | None) -> Iterator[tuple[str, DeadLetterView]]:
            wanted = query.subscription_id
            for letter in queue.letters_of(wanted, after) if wanted else queue.letters(after):
                yield letter.id, DeadLetterView.of(letter)

        scope = f"dead letters {name} {query.subscription_id}"
        return DeadLetterPage(*paginate(query, caller.tokens, scope, entries))

    @route("POST", "/v1/dlqs/{name}/redrive", status=202)
    def redrive(self, caller: Caller, name: str, body: RedriveRequest) -> JobStarted:
        """Send dead letters back to their subscriptions, each with a fresh retry schedule."""
        self._queue(caller, name)
        if body.since and body.until and body.since > body.until:
            raise Invalid("from: it is later than until")
        task = Redrive(
            account_id=caller.account_id,
            dlq=name,
            letter_ids=tuple(sorted(set(body.dead_letter_ids))) if body.dead_letter_ids else None,
            subscription_id=body.subscription_id,
            since=body.since.timestamp() if body.since else None,
            until=body.until.timestamp() if body.until else None,
        )
        return JobStarted(self._jobs.start(task, caller.account_id))

    @route("DELETE", "/v1/dlqs/{name}/messages/{deadLetterId}", status=204)
    def delete_dead_letter(self, caller: Caller, name: str, dead_letter_id: str) -> None:
        """Delete a dead letter for good."""
        queue = self._queue(caller, name)
        if not queue.get_many([dead_letter_id]):
            raise NotFound("dead letter", dead_letter_id)
        queue.remove([dead_letter_id])

    def _queue(self, caller: Caller, name: str) -> DeadLetterQueue:
        if name != DEFAULT_DLQ and not self._subscriptions.names_dlq(caller.account_id, name):
            raise NotFound("dead-letter queue", name)
        return DeadLetterQueue(self._platform, caller.account_id, name)

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from fanlog_service.accounts.model import Account, Caller
from fanlog_service.accounts.send_limit import SendLimit
from fanlog_service.aws.table import MAX_KEYS, chunks
from fanlog_service.deadletters.counting import LetterCounter, Waiting, weight_of, within_weight
from fanlog_service.deadletters.redrive import Redrive
from fanlog_service.deadletters.rivals import RedriveRounds
from fanlog_service.deadletters.store import FIFO_ID_PREFIX, DeadLetter, DeadLetterQueue, id_prefix
from fanlog_service.errors import Forbidden, Invalid, NotFound
from fanlog_service.jobs.store import JobStore
from fanlog_service.messages.model import is_message_id
from fanlog_service.messages.store import MessageStore
from fanlog_service.platform import Platform
from fanlog_service.subscriptions.dlq_names import DlqNames
from fanlog_service.subscriptions.lookups import Wanted
from fanlog_service.subscriptions.model import DEFAULT_DLQ, Subscription
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.topics.store import TopicStore
from fanlog_service.usecases import rights
from fanlog_service.usecases.subscription_requests import RedriveRequest
from fanlog_service.web.paging import Listing, weighing


class Origin(NamedTuple):
    topic_name: str | None
    subscription: Subscription | None


class LetterInfo(NamedTuple):
    letter: DeadLetter
    origin: Origin | None = None


class QueueSummary(NamedTuple):
    name: str
    empty: bool
    waiting: Waiting


class DeadLetterUseCases:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._names = DlqNames(platform)
        self._jobs = JobStore(platform)
        self._rounds = RedriveRounds(platform)
        self._subscriptions = SubscriptionStore(platform)
        self._topics = TopicStore(platform)
        self._messages = MessageStore(platform)
        self._send_limit = SendLimit(platform)

    def list_queues(self, caller: Caller) -> Listing[QueueSummary]:
        account = rights.account(caller, "read")

        def entries(after: str | None) -> Iterator[tuple[str, QueueSummary]]:
            counter = LetterCounter()
            for name in self._names.of_account(account.id, after):
                queue = DeadLetterQueue(self._platform, account.id, name)
                waiting = counter.count(queue)
                # A count can stop among letters that have expired, short of one that has not.
                occupied = waiting.letters or (waiting.capped and any(queue.letters(None)))
                yield name, QueueSummary(name, not occupied, waiting)

        return entries

    def list_letters(
        self,
        caller: Caller,
        name: str,
        subscription_id: str | None,
        message_id: str | None = None,
        *,
        newest_first: bool = False,
    ) -> Listing[LetterInfo]:
        account = rights.account_or_portal(caller, "read")
        scope = self._scope(caller, name, subscription_id)
        if scope is None and subscription_id:
            scope = (subscription_id,)
        queue = self._queue(account, name)
        stored = queue.letters if scope is None else partial(queue.letters_of, scope)

        def letters(prefix: str, after: str | None) -> Iterator[DeadLetter]:
            return stored(after, prefix=prefix, descending=newest_first)

        def entries(after: str | None) -> Iterator[tuple[str, LetterInfo | None]]:
            for letter in letters(self._prefix_for(message_id, letters) if message_id else "", after):
                wanted = message_id in (None, letter.delivery.message.id)
                yield from weighing(letter.id, LetterInfo(letter) if wanted else None, weight_of(letter))

        return entries if message_id is None or is_message_id(message_id) else lambda _: ()

    def find_among(self, caller: Caller, listing: Listing[LetterInfo], search: str) -> Listing[LetterInfo]:
        """Letters have no index by these, and outlive the messages that have one."""
        if caller.portal:
            # It would let a customer try guesses at the owner's labels.
            raise Forbidden("search: a portal token may not use it")
        text, wanted = search.casefold(), Wanted(search)

        def matches(letter: DeadLetter, origin: Origin | None) -> bool:
            message = letter.delivery.message
            topic_name, subscription = origin or Origin(None, None)
            return (
                (message.content.client_ref or "").casefold().startswith(text)
                or text in (message.id, message.topic_id, letter.subscription_id, (topic_name or "").lower())
                or (subscription is not None and wanted.names(subscription))
            )

        def entries(after: str | None) -> Iterator[tuple[str, LetterInfo | None]]:
            for some in chunks(listing(after), MAX_KEYS):
                known = self.read_origins(caller, [info for _, info in some if info])
                found = {info.letter.id for info in known if matches(*info)}
                yield from ((position, info if position in found else None) for position, info in some)

        return entries

    def read_origins(self, caller: Caller, page: list[LetterInfo]) -> list[LetterInfo]:
        subscriptions = self._subscriptions.get_many(x.letter.subscription_id for x in page)
        topics = self._topics.get_many(x.letter.delivery.message.topic_id for x in page)

        def origin(letter: DeadLetter) -> Origin:
            topic = topics.get(letter.delivery.message.topic_id)
            if topic is None or topic.deleted:
                return Origin(None, None)
            name = topic.name if topic.allows(caller.account.id, "see") else None
            return Origin(name, subscriptions.get(letter.subscription_id))

        return [LetterInfo(x.letter, origin(x.letter)) for x in page]

    def redrive(self, caller: Caller, name: str, which: RedriveRequest) -> str:
        """Returns the job's id."""
        account = rights.account_or_portal(caller, "write")
        scope = self._scope(caller, name, which.subscription_id)
        self._queue(account, name)
        if which.since and which.until and which.since > which.until:
            raise Invalid("from: it is later than until")
        self._send_limit.admit(caller, "resends")
        task = Redrive(
            account_id=account.id,
            dlq=name,
            letter_ids=tuple(sorted(set(which.dead_letter_ids))) if which.dead_letter_ids else None,
            subscription_id=which.subscription_id,
            since=which.since.timestamp() if which.since else None,
            until=which.until.timestamp() if which.until else None,
            round=self._rounds.open(account.id),
            scope=scope,
        )
        return self._jobs.start(task, account.id, session_id=caller.session_id)

    def delete(self, caller: Caller, name: str, letter_id: str) -> None:
        queue = self._queue(rights.account(caller, "write"), name)
        if not queue.get_many([letter_id]):
            raise NotFound("dead letter", letter_id)
        queue.remove([letter_id])

    def _prefix_for(self, message_id: str, letters: Callable[[str, None], Iterator[DeadLetter]]) -> str:
        """The part of a queue that holds the message's letters. A FIFO message's are stored by its offset,
        so once that is forgotten, all the FIFO letters have to be searched."""
        if message := self._messages.get(message_id):
            return id_prefix(message_id, message.place)
        by_time = id_prefix(message_id, None)
        standard = any(x.delivery.message.id == message_id for x in within_weight(letters(by_time, None)))
        return by_time if standard else FIFO_ID_PREFIX

    def _scope(self, caller: Caller, name: str, subscription_id: str | None) -> tuple[str, ...] | None:
        """The subscriptions whose letters a portal token is asking for. A queue holds all the account's."""
        if caller.portal is None:
            return None
        visible = self._subscriptions.in_portal(caller.portal.topic_id)
        if name != DEFAULT_DLQ and not any(name in subscription.dlqs for subscription in visible):
            raise NotFound("dead-letter queue", name)
        asked = tuple(each.id for each in visible if subscription_id in (None, each.id))
        if subscription_id and not asked:
            raise NotFound("subscription", subscription_id)
        return asked

    def _queue(self, account: Account, name: str) -> DeadLetterQueue:
        if name != DEFAULT_DLQ and not self._names.has(account.id, name):
            raise NotFound("dead-letter queue", name)
        return DeadLetterQueue(self._platform, account.id, name)

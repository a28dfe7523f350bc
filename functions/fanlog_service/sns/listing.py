"""The lists. They hold what was made through the JSON API too."""

from fanlog_service.accounts.model import Caller
from fanlog_service.ids import account_number
from fanlog_service.log.reader import LogReader
from fanlog_service.platform import Platform
from fanlog_service.sns.arns import Arns
from fanlog_service.sns.query import Parameters
from fanlog_service.sns.replies import Result
from fanlog_service.sns.subscription_attributes import endpoint_of
from fanlog_service.subscriptions.lookups import Wanted
from fanlog_service.subscriptions.transitions import has_unsubscribed
from fanlog_service.topics.model import Topic
from fanlog_service.usecases.subscription_lists import SubscriptionLists
from fanlog_service.usecases.subscriptions import SubscriptionInfo
from fanlog_service.usecases.topics import TopicUseCases
from fanlog_service.web.paging import Listing, PageQuery, paginate

PAGE_SIZE = 100


class Page(Parameters):
    next_token: str = ""

    @property
    def query(self) -> PageQuery:
        return PageQuery(PAGE_SIZE, self.next_token or None)


class PageOfTopic(Page, kw_only=True):
    topic_arn: str


class ListActions:
    def __init__(self, platform: Platform, reader: LogReader, arns: Arns) -> None:
        self._arns = arns
        self._topics = TopicUseCases(platform, reader)
        self._lists = SubscriptionLists(platform, reader)

    def topics(self, caller: Caller, request: Page) -> Result:
        def view(topic: Topic) -> dict[str, str]:
            return {"TopicArn": self._arns.of(topic.owner_id, topic.name)}

        page, token = paginate(
            request.query, caller.tokens, "sns topics", self._topics.list_own(caller, ""), view
        )
        return {"Topics": page, "NextToken": token}

    def subscriptions(self, caller: Caller, request: Page) -> Result:
        return self._page(caller, request, "sns subscriptions", self._lists.own(caller, None, Wanted()))

    def subscriptions_of_topic(self, caller: Caller, request: PageOfTopic) -> Result:
        topic = self._arns.visible(caller, self._arns.parse(request.topic_arn))
        return self._page(
            caller, request, f"sns {topic.id}", self._lists.on_topic(caller, topic.id, PAGE_SIZE)
        )

    def _page(self, caller: Caller, request: Page, scope: str, listing: Listing[SubscriptionInfo]) -> Result:
        page, token = paginate(request.query, caller.tokens, scope, listing, self._view)
        return {"Subscriptions": page, "NextToken": token}

    def _view(self, info: SubscriptionInfo) -> dict[str, str]:
        subscription, topic_arn = info.subscription, self._arns.of(info.topic.owner_id, info.topic.name)
        arn = (
            "Deleted" if subscription.sns and has_unsubscribed(subscription) else subscription.arn(topic_arn)
        )
        return {
            "SubscriptionArn": "PendingConfirmation" if subscription.pending else arn,
            "Owner": account_number(subscription.account_id),
            "Protocol": subscription.protocol,
            "Endpoint": endpoint_of(subscription),
            "TopicArn": topic_arn,
        }

"""Serves every route that is not on a hot path."""

from fanlog_service.accounts.authenticator import Authenticator
from fanlog_service.api.accounts import AccountRoutes
from fanlog_service.api.carrier_health import RouteHealthRoutes
from fanlog_service.api.carrier_routes import RouteRoutes
from fanlog_service.api.console import ConsoleRoutes
from fanlog_service.api.contract import RESOURCES, ServiceRoutes
from fanlog_service.api.deadletters import DeadLetterRoutes
from fanlog_service.api.deliveries import DeliveryRoutes
from fanlog_service.api.filters import FilterRoutes
from fanlog_service.api.handshake import HandshakeRoutes
from fanlog_service.api.jobs import JobRoutes
from fanlog_service.api.log import ReplayRoutes
from fanlog_service.api.outbound import OutboundRoutes
from fanlog_service.api.subscriptions import SubscriptionRoutes
from fanlog_service.api.topics import TopicRoutes
from fanlog_service.invocation import Handler, LambdaHandler
from fanlog_service.log.reader import LogReader
from fanlog_service.platform import Platform
from fanlog_service.receipts.sending import SendingRules
from fanlog_service.subscriptions.acknowledged import AcknowledgedOffsets
from fanlog_service.usecases.subscription_editor import SubscriptionEditor
from fanlog_service.web.api import Api
from fanlog_service.web.resolver import ResolverRouter


def build(platform: Platform) -> Handler:
    reader = LogReader(platform, AcknowledgedOffsets(platform))
    resources = [
        TopicRoutes(platform, reader.apply_retention),
        SubscriptionRoutes(
            platform, SubscriptionEditor(platform, SendingRules(platform).check_subscription), reader
        ),
        HandshakeRoutes(platform, reader),
        FilterRoutes(),
        DeliveryRoutes(platform, reader),
        DeadLetterRoutes(platform),
        ReplayRoutes(platform, reader),
        RouteRoutes(platform),
        RouteHealthRoutes(platform),
        OutboundRoutes(platform),
        JobRoutes(platform),
        AccountRoutes(platform),
        ServiceRoutes(platform),
        ConsoleRoutes(),
    ]
    return Api(
        resources, platform.telemetry, Authenticator(platform), elsewhere=RESOURCES, router=ResolverRouter
    )


handler = LambdaHandler("control", build)

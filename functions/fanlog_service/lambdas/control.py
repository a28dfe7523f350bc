"""Serves every route that is not on a hot path."""

from fanlog_service.api.accounts import AccountRoutes
from fanlog_service.api.carrier_health import CarrierHealthRoutes
from fanlog_service.api.carrier_routes import CarrierRoutes
from fanlog_service.api.catalogue import CatalogueRoutes
from fanlog_service.api.console import ConsoleRoutes
from fanlog_service.api.contract import RESOURCES, ServiceRoutes
from fanlog_service.api.deadletters import DeadLetterRoutes
from fanlog_service.api.deliveries import DeliveryRoutes
from fanlog_service.api.filters import FilterRoutes
from fanlog_service.api.handler import JsonApi
from fanlog_service.api.handshake import HandshakeRoutes
from fanlog_service.api.jobs import JobRoutes
from fanlog_service.api.log import ReplayRoutes
from fanlog_service.api.messages import MessageRoutes
from fanlog_service.api.opt_outs import InboundRoutes, SuppressionRoutes
from fanlog_service.api.outbound import OutboundRoutes
from fanlog_service.api.portal import PortalRoutes
from fanlog_service.api.portal_page import PortalPageRoutes
from fanlog_service.api.resending import ResendRoutes
from fanlog_service.api.sms import SmsRoutes
from fanlog_service.api.subscriptions import SubscriptionRoutes
from fanlog_service.api.topics import TopicRoutes
from fanlog_service.invocation import Handler, LambdaHandler
from fanlog_service.log.reader import LogReader
from fanlog_service.platform import Platform
from fanlog_service.subscriptions.acknowledged import AcknowledgedOffsets
from fanlog_service.usecases.accounts import AccountUseCases
from fanlog_service.usecases.carrier_routes import CarrierRouteUseCases
from fanlog_service.usecases.catalogue import CatalogueUseCases
from fanlog_service.usecases.deadletters import DeadLetterUseCases
from fanlog_service.usecases.deliveries import DeliveryUseCases
from fanlog_service.usecases.handshake import HandshakeUseCases
from fanlog_service.usecases.jobs import JobUseCases
from fanlog_service.usecases.log import LogUseCases
from fanlog_service.usecases.message_finder import MessageFinder
from fanlog_service.usecases.opt_outs import InboundUseCases, SuppressionUseCases
from fanlog_service.usecases.outbound import OutboundUseCases
from fanlog_service.usecases.portal import PortalUseCases
from fanlog_service.usecases.resending import ResendUseCases
from fanlog_service.usecases.sms import SmsUseCases
from fanlog_service.usecases.subscription_lists import SubscriptionLists
from fanlog_service.usecases.subscriptions import SubscriptionUseCases
from fanlog_service.usecases.topics import TopicUseCases


def build(platform: Platform) -> Handler:
    reader = LogReader(platform, AcknowledgedOffsets(platform))
    carrier_routes = CarrierRouteUseCases(platform)
    resources = [
        TopicRoutes(TopicUseCases(platform, reader)),
        SubscriptionRoutes(SubscriptionUseCases(platform, reader), SubscriptionLists(platform, reader)),
        HandshakeRoutes(HandshakeUseCases(platform, reader)),
        FilterRoutes(),
        DeliveryRoutes(DeliveryUseCases(platform, reader)),
        DeadLetterRoutes(DeadLetterUseCases(platform)),
        ReplayRoutes(LogUseCases(platform, reader)),
        MessageRoutes(MessageFinder(platform, reader)),
        CarrierRoutes(carrier_routes),
        CarrierHealthRoutes(carrier_routes),
        OutboundRoutes(OutboundUseCases(platform)),
        SmsRoutes(SmsUseCases(platform)),
        SuppressionRoutes(SuppressionUseCases(platform)),
        InboundRoutes(InboundUseCases(platform)),
        ResendRoutes(ResendUseCases(platform, reader)),
        CatalogueRoutes(CatalogueUseCases(platform)),
        PortalRoutes(PortalUseCases(platform), platform.settings),
        PortalPageRoutes(platform),
        JobRoutes(JobUseCases(platform)),
        AccountRoutes(AccountUseCases(platform)),
        ServiceRoutes(platform),
        ConsoleRoutes(),
    ]
    return JsonApi(platform, resources, elsewhere=RESOURCES.values())


handler = LambdaHandler("control", build)

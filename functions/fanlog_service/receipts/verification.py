"""Whether a call comes from a route's provider."""

from ipaddress import IPv6Address, ip_address, ip_network

from fanlog_service.receipts.carrier_route import CarrierRoute, RouteSecrets
from fanlog_service.receipts.providers import ADAPTERS
from fanlog_service.receipts.providers.adapter import ProviderRequest, SigningKey, same
from fanlog_service.receipts.providers.fields import Unreadable


class Verifier:
    """Each method returns why a call is refused, or None."""

    def __init__(self, route: CarrierRoute, secrets: RouteSecrets) -> None:
        self.route = route
        self.secrets = secrets
        self._networks = [ip_network(cidr, strict=False) for cidr in route.settings.allowlist]

    def refusal(self, request: ProviderRequest, token: str, source_ip: str) -> str | None:
        if not (self.secrets.secret or self.secrets.url_token or self._networks):
            return "this route has no secret, urlToken or allowlist yet, so it admits nothing"
        return self.origin_refusal(token, source_ip) or self._signature_refusal(request)

    def origin_refusal(self, token: str, source_ip: str) -> str | None:
        if not same(self.secrets.url_token, token):
            return "the URL's token is missing or wrong"
        if self._networks and not self._allows(source_ip):
            return f"the address {source_ip} is not in this route's allowlist"
        return None

    def _signature_refusal(self, request: ProviderRequest) -> str | None:
        if not self.secrets.secret:
            return None
        key = SigningKey(self.secrets.secret, self.route.settings.signature_method)
        try:
            signed = ADAPTERS[self.route.provider].is_signed(request, key)
        except Unreadable:
            signed = False
        return None if signed else f"the {self.route.provider} signature is missing or wrong"

    def _allows(self, source_ip: str) -> bool:
        try:
            address = ip_address(source_ip)
        except ValueError:
            return False
        if isinstance(address, IPv6Address):
            address = address.ipv4_mapped or address
        return any(address in network for network in self._networks)

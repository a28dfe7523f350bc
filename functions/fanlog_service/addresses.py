"""Which addresses we may connect to on a tenant's behalf."""

from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import NamedTuple

from fanlog_service.settings import Settings

_GLOBAL_UNICAST = ip_network("2000::/3")
# Not public, though some Python releases say so: protocol assignments, and tunnels that embed IPv4.
_SPECIAL = tuple(map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "2002::/16")))


class AddressGuard(NamedTuple):
    loopback_only: bool = False
    extra_ranges: tuple[IPv4Network | IPv6Network, ...] = ()

    @classmethod
    def of(cls, settings: Settings, *, public_only: bool = False) -> "AddressGuard":
        """`public_only` leaves out the operator's extra ranges, which are not for tenants' customers."""
        if public_only:
            return cls(settings.loopback_only)
        extra = tuple(ip_network(text.strip(), strict=False) for text in settings.extra_ranges)
        return cls(settings.loopback_only, extra)

    @property
    def rule(self) -> str:
        if self.loopback_only:
            return "the local stack delivers to loopback addresses only"
        return "only public addresses are allowed"

    def allows(self, text: str) -> bool:
        address = ip_address(text)
        if isinstance(address, IPv6Address):
            address = address.ipv4_mapped or address
        if self.loopback_only:
            return address.is_loopback
        return _is_public(address) or any(address in network for network in self.extra_ranges)


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address) and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast and not any(address in net for net in _SPECIAL)

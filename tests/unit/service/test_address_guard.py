"""The rule is tested as a pure function. The only socket that a test here reaches is its own listener."""

import asyncio
from ipaddress import ip_network

import pytest

from fanlog_service.addresses import AddressGuard
from fanlog_service.delivery.http import GuardedPoster, NoReply
from fanlog_service.errors import Invalid
from fanlog_service.settings import Settings
from fanlog_service.subscriptions.endpoints import check_url
from tests.support.resolver import ToLoopback

ON_AWS = AddressGuard()
LOCAL = AddressGuard(loopback_only=True)


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.0.1", "169.254.0.1", "100.64.0.1"),
        *("192.0.0.8", "198.18.0.1", "224.0.0.1", "255.255.255.255", "::", "::1", "fe80::1%eth0", "fd00::1"),
        *("ff02::1", "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "2001::1"),
    ],
)
def test_an_address_that_is_not_public_is_refused(address):
    assert not ON_AWS.allows(address)


@pytest.mark.parametrize("address", ["93.184.216.34", "::ffff:93.184.216.34", "2606:2800:220:1::1"])
def test_a_public_address_is_allowed_on_aws_and_refused_locally(address):
    assert (ON_AWS.allows(address), LOCAL.allows(address)) == (True, False)


def test_the_operator_can_add_ranges():
    guard = AddressGuard(extra_ranges=(ip_network("10.1.0.0/16"),))
    assert [guard.allows(address) for address in ("10.1.2.3", "10.2.0.1", "::1")] == [True, False, False]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("http://example.com/", "does not allow http"),
        ("https://localhost/", "only public"),
        ("https://10.0.0.1/", "only public"),
        ("https://[::ffff:127.0.0.1]/", "only public"),
    ],
)
def test_what_can_be_seen_from_the_url_is_refused_on_subscribing(url, cause):
    with pytest.raises(Invalid, match=cause):
        check_url(url, Settings({}))


def post(guard, url):
    async def exchange():
        poster = GuardedPoster(guard, ToLoopback())
        try:
            return await poster.post(url, {}, b"{}", 5)
        finally:
            await poster.close()

    return asyncio.run(exchange())


@pytest.mark.parametrize("host", ["looks-public.test", "127.0.0.1"])
def test_the_address_actually_connected_to_is_judged(endpoint, host):
    url = f"http://{host}:{endpoint.port}/hook"
    with pytest.raises(NoReply, match="only public addresses") as refusal:
        post(ON_AWS, url)
    assert (endpoint.calls, refusal.value.sent) == ([], False)
    assert post(LOCAL, url).status == 200

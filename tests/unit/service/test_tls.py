"""HTTPS to a listener on loopback, with certificates from an authority made for the test."""

import asyncio
import socket
import ssl
from contextlib import ExitStack, closing
from datetime import UTC, datetime

import pytest
import trustme

from fanlog_service.addresses import AddressGuard
from fanlog_service.delivery.http import GuardedPoster, NoReply
from tests.support.endpoint import Endpoint
from tests.support.resolver import ToLoopback

HOST = "hooks.test"
AUTHORITY = trustme.CA()


@pytest.fixture
def serve():
    def start(host=HOST, **validity):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        AUTHORITY.issue_cert(host, **validity).configure_cert(context)
        return endpoints.enter_context(closing(Endpoint(context)))

    with ExitStack() as endpoints:
        yield start


@pytest.fixture
def trust():
    context = ssl.create_default_context()
    AUTHORITY.configure_trust(context)
    return context


@pytest.fixture
def post(trust):
    """Like the push function, it keeps one poster on a loop that stands still between calls."""
    poster = GuardedPoster(AddressGuard(loopback_only=True), ToLoopback(), trust)
    with asyncio.Runner() as runner:
        yield lambda port, timeout=5: runner.run(
            poster.post(f"https://{HOST}:{port}/hook", {}, b"order 84721", timeout)
        )
        runner.run(poster.close())


def test_calls_share_one_connection(serve, post):
    endpoint = serve()
    assert [post(endpoint.port).status for _ in range(3)] == [200] * 3
    assert [call.body for call in endpoint.calls] == [b"order 84721"] * 3
    assert len({call.peer for call in endpoint.calls}) == 1


def test_a_connection_closed_between_batches_costs_no_attempt(serve, post):
    endpoint = serve()
    post(endpoint.port)
    endpoint.hang_up()
    assert post(endpoint.port).status == 200
    assert len({call.peer for call in endpoint.calls}) == 2


@pytest.mark.parametrize(
    ("certificate", "cause"),
    [
        ({"host": "elsewhere.test"}, "Hostname mismatch"),
        ({"not_after": datetime(2020, 1, 1, tzinfo=UTC)}, "expired"),
    ],
)
def test_nothing_is_sent_under_a_bad_certificate(serve, post, certificate, cause):
    endpoint = serve(**certificate)
    with pytest.raises(NoReply, match=f"certificate is not trusted.*{cause}") as refusal:
        post(endpoint.port)
    assert (endpoint.calls, refusal.value.sent) == ([], False)


@pytest.mark.parametrize("trust", [None])
def test_by_default_only_the_systems_authorities_are_trusted(serve, post):
    endpoint = serve()
    with pytest.raises(NoReply, match=r"certificate is not trusted.*unable to get local issuer"):
        post(endpoint.port)
    assert endpoint.calls == []


def test_a_port_that_speaks_plain_http_is_named_as_such(endpoint, post):
    with pytest.raises(NoReply, match="TLS handshake failed"):
        post(endpoint.port)
    assert endpoint.calls == []


def test_the_timeout_covers_the_handshake(post):
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(NoReply, match="timeout"):
        post(silent.getsockname()[1], timeout=0.2)


def test_endless_interim_replies_are_cut_off_over_tls_too(serve, post):
    endpoint = serve()
    endpoint.respond = lambda call: call.repeat(b"HTTP/1.1 102 Processing\r\n\r\n")
    with pytest.raises(NoReply, match="1xx replies"):
        post(endpoint.port)


def test_the_limit_on_a_reply_is_not_a_limit_on_its_connection(serve, post):
    endpoint = serve()
    endpoint.respond = lambda call: call.reply(body=b"." * 60_000)
    assert {len(post(endpoint.port).body) for _ in range(20)} == {60_000}
    assert len({call.peer for call in endpoint.calls}) == 1

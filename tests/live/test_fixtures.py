"""`fanlog_client` leaves nothing of one test to the next."""

from contextlib import contextmanager

import pytest
import urllib3

from fanlog import NotFound
from fanlog.pytest_plugin import fanlog_client


def test_routes_and_outbounds_that_a_test_adds_are_gone_and_earlier_ones_stay(fanlog_stack, client):
    one_test = contextmanager(fanlog_client.__wrapped__)
    shared = client.create_route("shared", "generic", url_token=True)
    earlier = client.register_outbound(shared.id, provider_refs=["earlier"])
    for _ in range(2):
        with one_test(fanlog_stack) as own:
            assert [route.name for route in own.list_routes()] == ["shared"]
            assert list(own.list_outbound("order")) + list(own.list_quarantine(shared.id)) == []
            route = own.create_route("own", "generic", url_token=True)
            added = [
                own.register_outbound(each.id, provider_refs=["ref"], client_ref="order")
                for each in (route, shared)
            ]
            assert {each.state for each in added} == {"submitted"}
            for reference in ("ref", "earlier", "unknown"):
                receipt = {"providerRef": reference, "status": "delivered"}
                assert urllib3.request("POST", shared.receipt_url, json=receipt).status == 200
        with pytest.raises(NotFound):
            client.get_outbound(added[0].id)
    kept = client.get_outbound(earlier.id)
    assert (kept.state, len(kept.ledger)) == ("delivered", 2)

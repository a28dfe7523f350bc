"""The catalogue of event types, and how the portal looks."""

from base64 import b64encode

import pytest

from fanlog.errors import Conflict, NotFound
from fanlog_service.messages import catalogue

PNG = b"\x89PNG\r\n\x1a\n" + bytes(100)


def refusal(reply):
    assert reply.status == 400
    return reply.json()["error"]["message"]


def test_an_example_keeps_its_order_and_its_numbers(stack, client):
    body = '{"description": "", "example": {"b": 1.10, "a": [1e400, 123456789012345678901234567890]}}'
    stack.signed("PUT", "/v1/event-types/invoice.paid", body=body)
    assert (
        b'"example":{"b":1.10,"a":[1e400,123456789012345678901234567890]}'
        in stack.signed("GET", "/v1/event-types").body
    )


def test_the_catalogue_has_a_limit_that_a_deletion_frees(stack, client, monkeypatch):
    monkeypatch.setattr(catalogue, "MAX_EVENT_TYPES", 2)
    for name in "baa":
        client.put_event_type(name, "first")
    with pytest.raises(Conflict, match="at most 2"):
        client.put_event_type("c", "")
    client.put_event_type("b", "second")
    client.delete_event_type("a")
    assert stack.signed("DELETE", "/v1/event-types/a").status == 404
    client.put_event_type("c", "")
    assert [(each.name, each.description) for each in client.list_event_types(page_size=1)] == [
        ("b", "second"),
        ("c", ""),
    ]
    with pytest.raises(NotFound):
        stack.new_client().get_event_type("b")


@pytest.mark.parametrize(
    ("name", "fields", "cause"),
    [
        ("a*", "", "name: it may hold only"),
        ("a", f', "example": "{"x" * 32_767}"', "example: it is 32,769 bytes"),
        ("a", f', "example": {"[" * 66}{"]" * 66}', "example: it is nested more than 64"),
        ("a", f', "example": {"[" * 900}{"]" * 900}', "nested"),
        ("a", f', "example": {"[" * 15_000}{"]" * 15_000}', "nested"),
        ("a", ', "example": "\\ud800"', "surrogate"),
        ("a", ', "schema": "object"', "schema: it must be a JSON object"),
    ],
    ids=range(7),
)
def test_a_bad_event_type_is_refused(stack, name, fields, cause):
    assert cause in refusal(
        stack.signed("PUT", f"/v1/event-types/{name}", body=f'{{"description": ""{fields}}}')
    )


def framing(stack, account_id):
    policy = stack.request("GET", f"/portal/{account_id}").headers["content-security-policy"].split("; ")
    assert "script-src 'self'" in policy
    return [directive for directive in policy if directive.startswith("frame-ancestors")]


def test_only_the_origins_that_a_tenant_names_may_frame_its_portal(stack, client):
    client.set_portal(frame_origins=["https://App.example.com/", " https://*.example.org:8443"])
    assert framing(stack, client.account_id) == [
        "frame-ancestors https://app.example.com https://*.example.org:8443"
    ]
    assert (
        framing(stack, stack.new_client().account_id) == framing(stack, "acc_0") == ["frame-ancestors 'none'"]
    )


def test_a_logo_is_served_where_it_can_run_no_script(stack, client, customer):
    client.set_portal(name="Acme", color="#0B57D0", logo=PNG)
    portal = customer.get_portal()
    reply = stack.request("GET", portal.logo_url)
    assert (portal.name, portal.color, reply.body, reply.headers["content-type"]) == (
        "Acme",
        "#0b57d0",
        PNG,
        "image/png",
    )
    assert "sandbox" in reply.headers["content-security-policy"]
    client.set_portal()
    assert stack.request("GET", portal.logo_url).status == 404


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("frameOrigins", ["*"]),
        ("frameOrigins", ["https://a.example; script-src *"]),
        ("frameOrigins", ["https://a.example/path"]),
        ("color", "red; background: url(x)"),
        ("logo", "https://example.com/logo.png"),
        ("logo", "data:text/html;base64,AAAA"),
        ("logo", "data:image/png;base64,A"),
        ("logo", "data:image/png;base64," + b64encode(bytes(65_537)).decode()),
        ("name", "x" * 81),
    ],
    ids=range(9),
)
def test_bad_branding_is_refused(stack, field, value):
    assert refusal(stack.signed("PUT", "/v1/portal", {field: value})).startswith(field)

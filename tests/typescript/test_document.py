"""What code generators need from the OpenAPI document."""

from typing import Any

import pytest
from msgspec import UNSET, Raw, UnsetType

from fanlog_service.api.openapi import document
from fanlog_service.api.route import route
from fanlog_service.web.model import JsonObject, Model


class Options(Model):
    timeout: int = 15
    label: str | None = None


class Request(Model):
    policies: list[JsonObject] | None = None
    options: Options | None = None
    example: Raw | UnsetType = UNSET
    default: Any = None


class Page(Model):
    skipped: int = 0


class Found(Model):
    example: Raw


class Routes:
    @route("POST", "/things")
    def create(self, body: Request) -> Page | Found: ...

    @route("DELETE", "/things", status=202)
    def delete(self) -> Found | None: ...

    @route("GET", "/things", portal=True)
    def find(self) -> Found: ...


@pytest.fixture
def made():
    return document({"Thing": Routes})


def fields(made, model):
    return made["components"]["schemas"][model]["properties"]


def content(model):
    return {"application/json": {"schema": model}}


def reference(name):
    return {"$ref": f"#/components/schemas/{name}"}


def test_a_free_object_says_that_it_takes_any_field(made):
    listed, _ = fields(made, "Request")["policies"]["anyOf"]
    assert listed["items"] == {"type": "object", "additionalProperties": True}


def test_raw_json_may_be_anything(made):
    assert fields(made, "Request")["example"] == fields(made, "Found")["example"] == {}


def test_only_a_reply_has_the_default_keyword(made):
    assert fields(made, "Options") == {
        "timeout": {"type": "integer", "x-default": 15, "description": "Default: 15."},
        "label": {"anyOf": [{"type": "string"}, {"type": "null"}]},
    }
    assert fields(made, "Request")["default"] == {}
    assert fields(made, "Page")["skipped"]["default"] == 0


def test_a_route_may_return_either_of_two_models(made):
    responses = made["paths"]["/things"]["post"]["responses"]
    assert responses["200"]["content"] == content({"anyOf": [reference("Page"), reference("Found")]})
    assert "204" not in responses


def test_a_route_that_may_return_nothing_has_both_statuses(made):
    responses = made["paths"]["/things"]["delete"]["responses"]
    assert responses["202"]["content"] == content(reference("Found"))
    assert "content" not in responses["204"]


def test_only_a_route_that_is_open_to_portal_tokens_offers_the_bearer_scheme(made):
    operations = made["paths"]["/things"]
    assert operations["get"]["security"] == [{"sigv4": []}, {"portalToken": []}]
    assert "security" not in operations["post"]
    assert made["security"] == [{"sigv4": []}]
    assert made["components"]["securitySchemes"]["portalToken"]["scheme"] == "bearer"


@pytest.mark.parametrize("call", ["Notification", "SubscriptionConfirmation"])
def test_what_an_endpoint_receives_is_described_and_told_apart_by_its_type(made, call):
    assert made["webhooks"][call]["post"]["requestBody"]["content"] == content(reference(call))
    assert fields(made, call)["type"] == {"enum": [call]}

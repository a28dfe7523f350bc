"""Schemathesis against our own OpenAPI document: no 500, and every reply fits the document."""

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from tests.support.world import OPENAPI, OPERATIONS, path_for, populate

SCHEMA = schemathesis.openapi.from_dict(OPENAPI)
SCHEMA.config.generation.update(with_security_parameters=False)


@pytest.mark.parametrize("examples", [8, pytest.param(100, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("method", "template"), [o[:2] for o in OPERATIONS], ids=[spec["operationId"] for *_, spec in OPERATIONS]
)
def test_no_request_breaks_the_service_or_its_contract(stack, endpoint, method, template, examples):
    ids = populate(stack, endpoint)
    # Whatever URL is made up below, nothing may be sent to it.
    stack.stop("push")
    operation = SCHEMA[template][method]
    cases = st.one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode)

    @settings(max_examples=examples, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
    @given(cases, st.integers(0, 4))
    def send(case, made_up_path):
        sent = case.as_transport_kwargs(base_url=stack.url)
        url = sent["url"] if made_up_path == 4 else stack.url + path_for(template, ids)
        parts = {name: sent.get(name) for name in ("params", "json", "data")}
        request = requests.Request(method, url, **parts).prepare()
        reply = stack.signed(method, request.url, body=request.body)
        headers = {name: [value] for name, value in reply.headers.items()}
        response = schemathesis.Response(reply.status, headers, reply.body, request, elapsed=0, verify=False)
        case.validate_response(response, checks=[not_a_server_error, response_schema_conformance])

    send()
    stack.settle()

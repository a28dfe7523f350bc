import json
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fanlog_service.accounts import sigv4
from fanlog_service.errors import Unauthorized
from fanlog_service.web.request import Request

NOW = 1_800_000_000
STAMP = "20270115T080000Z"


def as_gateway_gives(text):
    head, _, body = text.partition("\n\n")
    first, *lines = head.replace("\n ", " ").strip("\n").split("\n")
    method, _, target = first.removesuffix(" HTTP/1.1").partition(" ")
    headers = {}
    for name, _, value in (line.partition(":") for line in lines):
        headers.setdefault(name.lower(), []).append(value.strip())
    path, _, query = target.partition("?")
    return Request(method, path, query, {k: ",".join(v) for k, v in headers.items()}, body.encode(), "")


def test_awss_own_suite_verifies_and_fails_once_changed(vectors):
    cases = [json.loads(line) for line in (vectors / "sigv4.jsonl").read_text().splitlines()]
    assert cases
    for case in cases:
        request, secret = as_gateway_gives(case["signed_request"]), case["secret"].encode()
        now = datetime.fromisoformat(case["timestamp"]).timestamp()
        authorization = sigv4.read_authorization(request, case["region"], case["service"], now)
        assert (
            next(sigv4.canonical_requests(request, authorization.signed_headers)) == case["canonical_request"]
        ), case["id"]
        assert sigv4.is_authentic(request, authorization, secret), case["id"]
        assert not sigv4.is_authentic(request._replace(body=request.body + b"x"), authorization, secret)


@pytest.mark.parametrize(
    ("path", "query"),
    [
        pytest.param("/m:batch", "b=x+y&a=p:q&flag", id="curl 7.88"),
        pytest.param("/m%3Abatch", "a=p%3Aq&b=x%20y&flag=", id="curl 8"),
        pytest.param("/m%3Abatch", "a=p:q&b=x+y&flag=", id="botocore"),
        pytest.param("/m%253Abatch", "a=p%3Aq&b=x%20y&flag=", id="colon sent encoded"),
    ],
)
def test_each_clients_canonical_form_is_among_ours(path, query):
    request = Request("GET", "/m:batch", "b=x+y&a=p:q&flag", {"host": "h"}, b"", "")
    assert [path, query] in [form.split("\n")[1:3] for form in sigv4.canonical_requests(request, "host")]


def test_a_plus_is_never_taken_for_an_encoded_plus():
    space, plus = (Request("GET", "/", query, {"host": "h"}, b"", "") for query in ("a=x+y", "a=x%2By"))
    assert not set(sigv4.canonical_requests(space, "host")) & set(sigv4.canonical_requests(plus, "host"))


WELL_FORMED = (
    "AWS4-HMAC-SHA256 Credential=K/20270115/r/s/aws4_request, SignedHeaders=host;x-amz-date, Signature="
    + "0" * 64
)
any_text = st.text(st.characters(), max_size=30)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.integers(0, len(WELL_FORMED)), any_text, st.just(STAMP) | any_text, any_text, any_text)
def test_no_request_gets_in_or_crashes_the_verifier(cut, inserted, stamp, path, query):
    headers = {
        "authorization": WELL_FORMED[:cut] + inserted + WELL_FORMED[cut:],
        "x-amz-date": stamp,
        "host": path,
    }
    request = Request("GET", path, query, headers, b"", "")
    try:
        authorization = sigv4.read_authorization(request, "r", "s", NOW)
    except Unauthorized:
        return
    assert not sigv4.is_authentic(request, authorization, b"secret")

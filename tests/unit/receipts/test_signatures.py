import json
from base64 import b64encode
from codecs import BOM_UTF8
from dataclasses import replace
from datetime import UTC, datetime
from urllib.parse import urlencode

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from standardwebhooks import Webhook
from twilio.request_validator import RequestValidator

from fanlog_service.receipts.carrier_route import CarrierRoute, RouteSecrets, RouteSettings
from fanlog_service.receipts.providers import ADAPTERS
from fanlog_service.receipts.providers.adapter import ProviderRequest, SigningKey
from fanlog_service.receipts.verification import Verifier


def calls_of(case):
    """Each way in which the provider may send a vector's request."""
    signature = case["signature"]
    if case["provider"] == "twilio":
        url, _, query = case["url"].partition("?")
        headers = {"x-twilio-signature": signature}
        if case["algorithm"] == "HMAC_SHA256":
            headers["x-twilio-webhooks-signature-settings"] = "key=SK1,algorithm=HMAC_SHA256"
        body = case.get("body") or urlencode([tuple(pair) for pair in case["params"]])
        return [ProviderRequest(url, query, headers, body.encode())]
    if case["provider"] == "vonage":
        fields = case["params"] | {"sig": signature}
        form = urlencode(fields)
        return [
            ProviderRequest(query=form),
            ProviderRequest(body=form.encode()),
            ProviderRequest(body=json.dumps(fields).encode()),
        ]
    headers = {
        "x-hub-signature-256": signature,
        "x-twilio-email-event-webhook-signature": signature,
        "x-twilio-email-event-webhook-timestamp": case.get("timestamp", ""),
    }
    return [ProviderRequest(headers=headers, body=case["body"].encode())]


def test_every_vector_has_its_stated_outcome_and_fails_once_changed(vectors):
    document = json.loads((vectors / "carrier-signatures.json").read_text())
    cases = document["from_official_sdk_tests"] + document["generated"]
    assert {case["provider"] for case in cases} == {"twilio", "vonage", "whatsapp", "sendgrid"}
    for case in cases:
        adapter, secret = ADAPTERS[case["provider"]], case.get("secret") or case["public_key"]
        method = case["algorithm"].removeprefix("hmac-") if case["provider"] == "vonage" else None
        for call in calls_of(case):
            for key in (SigningKey(secret), SigningKey(secret, method)):
                assert adapter.is_signed(call, key) == case["valid"], case["name"]
                changed = replace(
                    call, body=call.body.replace(b"1", b"2"), query=call.query.replace("1", "2")
                )
                assert not adapter.is_signed(changed, key), case["name"]


def test_a_vonage_route_with_a_stated_method_refuses_the_others():
    import vonage

    fields = {"messageId": "0A", "status": "delivered", "timestamp": "1"}
    signature = vonage.Auth(api_key="k", signature_secret="s", signature_method="md5").sign_params(fields)
    call = ProviderRequest(query=urlencode(fields | {"sig": signature}))
    assert ADAPTERS["vonage"].is_signed(call, SigningKey("s", "md5"))
    assert not ADAPTERS["vonage"].is_signed(call, SigningKey("s", "sha512"))
    assert ADAPTERS["vonage"].is_signed(replace(call, query=call.query + "&price="), SigningKey("s"))
    assert not ADAPTERS["vonage"].is_signed(
        replace(call, query=call.query + "&status=failed"), SigningKey("s")
    )


@pytest.mark.parametrize(
    ("url", "query", "dropped", "accepted"),
    [
        ("https://hooks.test/stage/r", "z=1&y=%2f", "", True),
        ("https://hooks.test:443/stage/r", "z=1&y=%2f", "", True),
        ("https://hooks.test/stage/r", "y=%2f&z=1", "", False),
        ("https://hooks.test/stage/r", "z=1&y=%2F", "", False),
        ("https://hooks.test/r", "z=1&y=%2f", "", False),
        ("http://hooks.test/stage/r", "z=1&y=%2f", "", False),
        ("https://hooks.test/stage/r", "z=1&y=%2f", "ErrorCode", False),
    ],
)
def test_twilio_signs_the_exact_public_url_and_blank_fields(url, query, dropped, accepted):
    fields = {"MessageSid": "SM1", "MessageStatus": "delivered", "ErrorCode": ""}
    signature = RequestValidator("token").compute_signature("https://hooks.test/stage/r?z=1&y=%2f", fields)
    body = urlencode({name: value for name, value in fields.items() if name != dropped}).encode()
    call = ProviderRequest(url, query, {"x-twilio-signature": signature}, body)
    assert ADAPTERS["twilio"].is_signed(call, SigningKey("token")) == accepted


def test_sendgrid_verifies_raw_bytes_and_not_their_tidied_form():
    private = ec.generate_private_key(ec.SECP256R1())
    spki = (serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    key = SigningKey(private.public_key().public_bytes(*spki).decode())
    body = b'[{"event":"processed"},\r\n{"event":"delivered"}]\r\n'
    signature = private.sign(b"1700000000" + body, ec.ECDSA(hashes.SHA256()))
    headers = {
        "x-twilio-email-event-webhook-signature": b64encode(signature).decode(),
        "x-twilio-email-event-webhook-timestamp": "1700000000",
    }
    bodies = (body, body.strip(), json.dumps(json.loads(body)).encode())
    verdicts = [
        ADAPTERS["sendgrid"].is_signed(ProviderRequest(headers=headers, body=each), key) for each in bodies
    ]
    assert verdicts == [True, False, False]


def test_generic_takes_any_one_good_standard_webhooks_signature():
    secret = "whsec_" + b64encode(b"k" * 25).decode()
    body = BOM_UTF8 + b'{"providerRef": "a", "status": "sent"}\r\n'
    signature = Webhook(secret).sign("id1", datetime.fromtimestamp(1700000000, UTC), body.decode())
    headers = {
        "webhook-id": "id1",
        "webhook-timestamp": "1700000000",
        "webhook-signature": f"v1,AA {signature}",
    }
    adapter, key = ADAPTERS["generic"], SigningKey(secret)
    assert adapter.is_signed(ProviderRequest(headers=headers, body=body), key)
    assert not adapter.is_signed(ProviderRequest(headers=headers | {"webhook-id": "id2"}, body=body), key)


def verifier(provider="smpp", allowlist=(), **secrets):
    settings = RouteSettings(name="r", provider=provider, allowlist=allowlist)
    return Verifier(CarrierRoute("rte_1", "acc_1", 0, settings), RouteSecrets(**secrets))


@pytest.mark.parametrize("provider", ADAPTERS)
@pytest.mark.parametrize("junk", ["", "é\ud800", "====", "v1,", "A" * 5000])
def test_a_malformed_signature_is_a_refusal_and_not_an_error(provider, junk):
    names = ["x-twilio-signature", "x-hub-signature-256", "webhook-signature", "webhook-id"]
    names.append("x-twilio-email-event-webhook-signature")
    headers = dict.fromkeys(names, junk) | {"x-twilio-email-event-webhook-timestamp": "1"}
    for body in (b"", b"{", b"\xff\xfe", b"&" * 5000, b"sig=%ff"):
        call = ProviderRequest("https://fanlog.test/r", "", headers, body)
        assert "signature" in verifier(provider, secret="c2VjcmV0").refusal(call, "", "")


def test_every_check_that_is_set_must_pass_and_none_admits_nothing():
    both = verifier(allowlist=("192.0.2.0/24", "2001:db8::/32"), url_token="t")
    for address in ("192.0.2.9", "::ffff:192.0.2.9", "2001:db8::1"):
        assert both.refusal(ProviderRequest(), "t", address) is None
    assert "token" in both.refusal(ProviderRequest(), "u", "192.0.2.9")
    assert "allowlist" in both.refusal(ProviderRequest(), "t", "198.51.100.1")
    assert "allowlist" in both.refusal(ProviderRequest(), "t", "")
    assert "admits nothing" in verifier().refusal(ProviderRequest(), "", "192.0.2.9")

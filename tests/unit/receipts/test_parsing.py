import json
from codecs import BOM_UTF8
from urllib.parse import urlencode

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fanlog_service.receipts.providers import ADAPTERS
from fanlog_service.receipts.providers.adapter import ProviderRequest


def read(provider, body=b"", query=""):
    return ADAPTERS[provider].read(
        ProviderRequest(query=query, body=body.encode() if isinstance(body, str) else body)
    )


def meanings(provider, body=b"", query=""):
    return [(r.reference, r.status, r.state, r.code) for r in read(provider, body, query)]


def whatsapp(*statuses):
    return json.dumps({"entry": [{"changes": [{"field": "messages", "value": {"statuses": statuses}}]}]})


CLEAN_AND_MESSY = {
    "twilio": (
        "MessageSid=SM1&MessageStatus=undelivered&ErrorCode=30003",
        "New=1&messagesid=&SMSSID=SM1&messagestatus=+UNDELIVERED&errorcode=30003&To=",
    ),
    "vonage": (
        "messageId=123&status=failed&err-code=6",
        '{"MESSAGEID": 123, "Status": "Failed", "err-code": 6, "price": null, "extra": {"status": "x"}}',
    ),
    "whatsapp": (
        whatsapp({"id": "wamid.A", "status": "failed", "errors": [{"code": 131049}]}),
        '{"Entry": [{"Changes": [{"Field": "Messages", "Value": {"Statuses": [{"ID": "wamid.A",\r\n'
        '"Status": "FAILED", "pricing": "", "Errors": [{"Code": "131049"}]}]}}]}]}',
    ),
    "sendgrid": (
        '[{"event": "bounce", "sg_message_id": "A.b", "status": "5.1.1"}]',
        '[{"Event": "BOUNCE", "sg_message_id": "A.b ", "status": "5.1.1", "category": ["x"], "n": 1e999}]',
    ),
    "smpp": (
        "id:77 sub:001 dlvrd:000 submit date:2601011200 done date:2601011201 stat:UNDELIV err:011 text:",
        "ID:77  Sub: Dlvrd: Submit Date:260101120000\r\nSTAT: undeliv Err:011 TEXT:a=b&id=9 {é}",
    ),
    "generic": (
        '{"providerRef": "7", "status": "failed"}',
        '[{"providerref": 7, "STATUS": "Failed", "x": ""}]',
    ),
}


@pytest.mark.parametrize("provider", ADAPTERS)
def test_a_receipt_as_really_sent_reads_like_a_clean_one(provider):
    clean, messy = CLEAN_AND_MESSY[provider]
    expected = meanings(provider, clean)
    assert [state for _, _, state, _ in expected] == ["failed"]
    assert meanings(provider, BOM_UTF8 + messy.encode() + b"\r\n") == expected


@pytest.mark.parametrize(
    ("provider", "body", "query", "expected"),
    [
        ("twilio", "MessageSid=S&MessageStatus=delivered&EventType=READ", "", ("S", "read", "delivered", "")),
        ("twilio", "MessageSid=S&MessageStatus=teleported", "", ("S", "teleported", None, "")),
        ("vonage", "", "messageId=A&status=unknown&err-code=0", ("A", "unknown", None, "")),
        ("whatsapp", whatsapp({"id": "w=", "status": "read"}), "", ("w=", "read", "delivered", "")),
        ("sendgrid", '[{"event": "open", "sg_message_id": "A"}]', "", ("A", "open", None, "")),
        ("generic", '{"providerRef": "a", "status": "unknown"}', "", ("a", "unknown", None, "")),
        ("smpp", "id:5 stat:UNKNOWN err:", "", ("5", "unknown", None, "")),
        ("smpp", "id:5 stat:DELIVERED\x00", "", ("5", "delivered", "delivered", "")),
        ("smpp", "id:5 stat:REJECTD err:012text:x", "", ("5", "rejectd", "failed", "012")),
        ("smpp", "id:5 err: stat:DELIVRD", "", ("5", "delivrd", "delivered", "")),
        (
            "smpp",
            "id:5 stat:ENROUTE",
            "receipted_message_id=a&message_state=2",
            ("a", "delivrd", "delivered", ""),
        ),
        ("smpp", "", urlencode({"text": "id:5 stat:EXPIRED"}), ("5", "expired", "failed", "")),
        ("smpp", "", urlencode({"dlr": "id:5 stat:EXPIRED", "to": "1"}), ("5", "expired", "failed", "")),
        ("smpp", '{"shortMessage": "id:5 stat:EXPIRED"}', "", ("5", "expired", "failed", "")),
        ("smpp", '{"id": 5, "stat": "UNDELIV", "err": 4, "text": "hi"}', "", ("5", "undeliv", "failed", "4")),
        ("smpp", "receipted_message_id=a%00&message_state=2", "", ("a", "delivrd", "delivered", "")),
        ("smpp", "", "id=mine&stat=1&dlr=id:9+stat:DELIVRD", ("mine", "delivrd", "delivered", "")),
        ("smpp", "type=1", "id=mine", ("mine", "delivrd", "delivered", "")),
        ("smpp", "", "id=mine&type=8&receipt=ACK%2F", ("mine", "acceptd", "sent", "")),
        ("smpp", "", "id=mine&type=2&receipt=id:9+stat:UNDELIV+err:4", ("mine", "undeliv", "failed", "4")),
        ("smpp", "id=u&level=1&message_status=ESME_ROK", "", ("u", "esme_rok", "sent", "")),
        ("smpp", "id=u&level=1&message_status=ESME_RSYSERR", "", ("u", "esme_rsyserr", "failed", "")),
        (
            "smpp",
            "id=u&message_status=DELIVRD&err=ND&text=stat:UNDELIV",
            "",
            ("u", "delivrd", "delivered", ""),
        ),
    ],
)
def test_statuses_mean_what_the_docs_say(provider, body, query, expected):
    assert meanings(provider, body, query) == [expected]


def test_nothing_after_the_smpp_text_field_is_read_as_a_field():
    text = (
        "id:31 submit date:260203040000 done date:260203040009 stat:UNDELIV err:0011 Text:stat:DELIVRD id:8"
    )
    assert meanings("smpp", text) == [("31", "undeliv", "failed", "0011")]
    assert not read("smpp", "id:31 text:hello stat:DELIVRD")[0].readable


def test_smpp_text_is_not_guessed_at():
    assert not read("smpp", urlencode({"a": "id:1 stat:DELIVRD", "b": "id:2 stat:DELIVRD"}))[0].readable
    (apart,) = read("smpp", urlencode({"id": "1", "stat": "UNDELIV", "text": "id:2 stat:DELIVRD"}))
    assert (apart.reference, apart.state, apart.rebased) == ("1", "failed", True)


def test_whatsapp_statuses_are_found_in_every_entry_and_change_and_inbound_messages_are_not_receipts():
    def change(name):
        return {"field": "messages", "value": {"statuses": [{"id": name, "status": "sent"}]}}

    inbound = {"field": "messages", "value": {"messages": [{"id": "in"}]}}
    body = {"entry": [{"changes": [change("a"), inbound, change("b")]}, {"changes": [change("c")]}]}
    assert [receipt.reference for receipt in read("whatsapp", json.dumps(body))] == ["a", "b", "c"]


@pytest.mark.parametrize("bad", ["7", "null", '{"status": "sent"}', '{"providerRef": {}, "status": "sent"}'])
def test_a_bad_element_is_unparseable_alone_and_keeps_its_own_bytes(bad):
    good = '{ "providerRef":"a",  "status":"sent" }'
    receipts = read("generic", f"[{good},\r\n{bad}]")
    assert [(r.readable, r.raw.decode()) for r in receipts] == [(True, good), (False, bad)]


@pytest.mark.parametrize("text", [rb"cut \ud83d", b"caf\xe9", b"tab\there"])
def test_bad_text_in_another_field_does_not_cost_the_batch(text):
    body = b'[{"event":"bounce","sg_message_id":"A","reason":"%s"},{"event":"delivered","sg_message_id":"B"}]'
    receipts = read("sendgrid", body % text)
    assert [receipt.state for receipt in receipts] == ["failed", "delivered"]
    assert text in receipts[0].raw


@pytest.mark.parametrize("provider", ADAPTERS)
@pytest.mark.parametrize("body", [b"[" * 200_000, b'{"a":' * 50_000, b"\x00\xff" * 100_000], ids=len)
def test_an_unparseable_body_is_kept_whole(provider, body):
    receipts = read(provider, body)
    assert not any(receipt.readable for receipt in receipts)
    assert b"".join(receipt.raw for receipt in receipts) == body


def test_a_batch_beyond_any_providers_is_kept_as_one_unparseable_body():
    body = b"[" + b"1," * 20_000 + b"1]"
    assert [receipt.raw for receipt in read("generic", body)] == [body]


NAMES = st.sampled_from(["entry", "changes", "value", "statuses", "errors", "id", "status", "providerRef"])
JSON = st.recursive(
    st.none() | st.integers() | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=4),
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.binary() | JSON.map(lambda value: json.dumps(value).encode()))
def test_any_body_reads_into_receipts_that_can_be_stored(body):
    for provider in ADAPTERS:
        for receipt in read(provider, body):
            assert msgspec.msgpack.decode(msgspec.msgpack.encode(receipt), type=type(receipt)) == receipt
            assert receipt.raw in body

"""Why a message failed, in the most specific words that its provider gave."""

import json
from urllib.parse import urlencode

import pytest

from tests.unit.receipts.test_parsing import read, whatsapp


def explanation(provider, body):
    (receipt,) = read(provider, body)
    return receipt.state, receipt.code, receipt.reason or receipt.status


@pytest.mark.parametrize(
    "word",
    [
        "FAILED",
        "NOCRED",
        "SYSERR",
        "BARRED",
        "BARREDA",
        "ZEROBAL",
        "SKIPPED",
        "UNDELIVERED",
        "NACK",
        "DND",
        "NCPR",
    ],
)
def test_vendors_own_smpp_words_for_failure_are_failures(word):
    text = f"id:77 sub:001 dlvrd:000 submit date:2602030400 done date:2602030401 stat:{word} err:034 text:"
    assert explanation("smpp", text) == ("failed", "034", word.lower())


@pytest.mark.parametrize(
    ("word", "state"), [("SCHEDULED", "submitted"), ("NULL", None), ("UNKNOWN", None), ("MK:0012", None)]
)
def test_smpp_words_that_settle_nothing_are_kept_and_leave_the_message_open(word, state):
    assert explanation("smpp", f"id:77 stat:{word} err:000") == (state, "", word.lower())


def test_a_blank_stat_does_not_take_the_next_field_for_an_operators_code():
    assert not read("smpp", "id:77 stat:id:0012")[0].readable


@pytest.mark.parametrize(
    ("fields", "code", "reason"),
    [
        (
            {"receipt": "NACK/0x0000000b/Invalid Destination Address"},
            "0x0000000b",
            "Invalid Destination Address",
        ),
        ({"any": "NACK/11/Bad number: +1/555"}, "11", "Bad number: +1/555"),
        ({"receipt": "NACK/no SMSC is connected"}, "", "no SMSC is connected"),
        ({"receipt": "NACK/0x00000045"}, "0x00000045", "rejectd"),
        ({"receipt": "NACK/"}, "", "rejectd"),
        ({"type": 2, "receipt": "id:9 stat:EXPIRED err:027 text:"}, "027", "expired"),
        ({"type": 2, "receipt": "id:9 stat:MK:0012 err:000 text:"}, "", "mk:0012"),
        ({"type": 2, "receipt": "id:9 stat:DELIVRD err:000 text:"}, "", "undeliv"),
    ],
)
def test_kannel_passes_on_what_the_smsc_said(fields, code, reason):
    assert explanation("smpp", urlencode({"id": "a", "type": 16} | fields)) == ("failed", code, reason)


def test_a_delivered_text_that_looks_like_a_refusal_explains_nothing():
    fields = {"id": "a", "type": 1, "text": "NACK/11/hello"}
    assert explanation("smpp", urlencode(fields)) == ("delivered", "", "delivrd")


@pytest.mark.parametrize(
    ("error_data", "reason"),
    [({"details": "The 24 hours have passed."}, "The 24 hours have passed.")]
    + [(odd, "Re-engagement message") for odd in ({"details": " "}, None, "text", [1], 7)],
)
def test_whatsapp_gives_its_details_and_else_its_title(error_data, reason):
    error = {"code": 131047, "title": "Re-engagement message", "error_data": error_data}
    body = whatsapp({"id": "wamid.A", "status": "failed", "errors": [error]})
    assert explanation("whatsapp", body) == ("failed", "131047", reason)


def test_twilio_gives_the_channels_own_message_ahead_of_its_general_one():
    fields = {"MessageSid": "SM1", "MessageStatus": "failed", "ErrorCode": 63005, "ErrorMessage": "Rejected"}
    body = urlencode(fields | {"ChannelStatusMessage": "The template is paused"})
    assert explanation("twilio", body) == ("failed", "63005", "The template is paused")


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        ({"event": "deferred", "response": "421 try again later"}, "421 try again later"),
        ({"event": "bounce", "type": "blocked"}, "blocked"),
        ({"event": "bounce", "type": "blocked", "reason": "5" * 400}, "5" * 400),
    ],
    ids=["response", "type", "a long reason"],
)
def test_sendgrid_gives_the_receiving_servers_words(event, reason):
    assert explanation("sendgrid", json.dumps([{"sg_message_id": "A"} | event]))[2] == reason

from itertools import permutations

import pytest

from fanlog_service import phones
from fanlog_service.receipts.segments import count_segments
from fanlog_service.sms.breaker import Breaker, after_fault, after_success, probed
from fanlog_service.suppressions.keywords import keyword_of
from fanlog_service.suppressions.model import Suppression, started, suppressed


@pytest.mark.parametrize(
    "written",
    [
        "+447400123456",
        " +44 7400 123456\r\n",
        "+44 (0) 7400-123456",
        "+44 07400 123456",
        "0044 7400.123.456",
        "(+44) 7400\u00a0123\u2011456",
        "\u202a+44 7400 123456\u202c",
        "\uff0b\uff14\uff14 7400123456",
        "tel:+44-7400-123456",
    ],
)
def test_a_number_is_the_same_however_it_is_written(written):
    assert phones.e164(written, "to") == phones.canonical(written) == "+447400123456"


def test_a_mexican_reply_names_the_number_that_was_texted():
    assert phones.canonical("+5215512345678") == phones.e164("+52 55 1234 5678", "to")


@pytest.mark.parametrize(
    ("recipient", "country"),
    [
        ("+15555550101", "US"),
        ("+16135550123", "CA"),
        ("+18765550101", "JM"),
        ("447400123456", "GB"),
        ("5555550101", None),
        ("+80012345678", None),
        ("ann@example.com", None),
    ],
)
def test_a_recipients_country_is_never_guessed_from_a_national_number(recipient, country):
    assert phones.country_of(recipient) == country


@pytest.mark.parametrize(
    ("text", "segments"),
    [
        ("x" * 160, 1),
        ("x" * 161, 2),
        ("x" * 307, 3),
        ("€" * 80, 1),
        ("€" * 81, 2),
        ("€" * 153, 3),
        ("я" * 70, 1),
        ("я" * 134, 2),
        ("😀" * 35, 1),
        ("😀" * 67, 3),
    ],
)
def test_segments(text, segments):
    assert count_segments(text) == segments


@pytest.mark.parametrize(
    ("body", "keyword"),
    [
        *(
            (body, "stop")
            for body in ("STOP", "stop!\n", "Opt out", "opt-out", "ARRÊT", "Stop 🛑", "stop all")
        ),
        *((body, "start") for body in ("Start", "UNSTOP.", "yes")),
        *((body, None) for body in ("stop please", "don't stop", "HELP", "")),
    ],
)
def test_a_keyword_is_the_whole_text(body, keyword):
    assert keyword_of(body) == keyword


def faulting(breaker, now, times=1):
    for _ in range(times):
        breaker = after_fault(breaker, now, uncertain=True, silent=False)
    return breaker


def test_scattered_faults_leave_a_breaker_closed():
    breaker = Breaker()
    for now in range(1000, 1100):
        breaker = after_success(faulting(breaker, now), now, now)
    assert breaker == Breaker()


def test_probes_grow_rarer_and_only_a_later_submit_closes_it():
    breaker, waits = faulting(Breaker(), 1000, 3), []
    for _ in range(5):
        waits.append(breaker.wait)
        breaker = probed(breaker, breaker.probe_at)
    assert waits == [5, 10, 20, 30, 30]
    assert (after_success(breaker, 999, 1200).open, after_success(breaker, 1199, 1200).open) == (True, False)


def test_a_route_that_relapses_is_left_for_longer():
    closed = after_success(faulting(Breaker(), 1000, 3), 1005, 1005)
    assert (faulting(closed, 1010, 3).wait, faulting(closed, 2000, 3).wait) == (10, 5)


@pytest.mark.parametrize(
    ("happened", "lifted"),
    [
        (["carrier", "yes"], False),
        (["stop", "yes"], True),
        (["yes", "stop"], False),
        (["start", "carrier", "yes"], False),
        (["carrier", "start", "yes"], True),
        (["stop", "yes", "carrier"], False),
    ],
)
def test_the_list_ends_the_same_in_whatever_order_it_hears(happened, lifted):
    for heard in permutations(enumerate(happened, 1)):
        entry = None
        for at, word in heard:
            if word in ("yes", "start"):
                entry = started(entry, "+1", at, bare_yes=word == "yes")
            else:
                entry = suppressed(entry, Suppression("+1", "keyword" if word == "stop" else word, at, at))
        assert entry.lifted is lifted, heard

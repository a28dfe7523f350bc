from collections import Counter, defaultdict
from random import Random

import pytest

from fanlog_service.receipts.correlation import Claim, ReferenceScheme, attempt_id, correlate
from fanlog_service.receipts.receipt import Receipt

HEX_TO_DECIMAL = ReferenceScheme("r", "smpp", "hex", "decimal")
HEX = ReferenceScheme("r", "smpp", "hex", "hex")
OPAQUE = ReferenceScheme("r", "smpp")
EMAIL = ReferenceScheme("r", "sendgrid")


def landing(scheme, registered, reported, recipient="", at=5, rebased=True):
    """The registered reference that a receipt is matched to, or why it is not."""
    receipt = Receipt(b"", reported, "x", recipient=recipient, rebased=rebased)
    filed = [ref for ref in registered if scheme.key(ref, "Ann@example.com") == scheme.key_of(receipt)]
    found = correlate(scheme, receipt, at, [Claim(ref, "out", 1, 0, 10) for ref in filed])
    return getattr(found, "reference", found)


@pytest.mark.parametrize(
    ("scheme", "registered", "reported", "expected"),
    [
        (HEX_TO_DECIMAL, ["00000100", "00000256"], "0000000256", "00000100"),
        (HEX_TO_DECIMAL, ["00000256"], "0000000256", "unknownReference"),
        (HEX_TO_DECIMAL, ["ab"], "ab", "unknownReference"),
        (ReferenceScheme("r", "smpp", "decimal", "hex"), ["0255"], "FF", "0255"),
        (HEX, ["00c0ffee"], "C0FFEE", "00c0ffee"),
        (HEX, ["000"], "0", "000"),
        (HEX, ["1f-2e"], "1f-2e", "1f-2e"),
        (HEX, ["10"], "1_0", "unknownReference"),
        (OPAQUE, ["00c0ffee"], "C0FFEE", "unknownReference"),
        (OPAQUE, ["07", "7"], "7", "7"),
        (OPAQUE, ["7", "7"], "7", "ambiguous"),
        (ReferenceScheme("r", "whatsapp"), ["wamid.a"], "wamid.A", "unknownReference"),
    ],
)
def test_the_base_is_the_routes_setting_and_never_a_guess(scheme, registered, reported, expected):
    assert landing(scheme, registered, reported) == expected


def test_an_id_from_the_pdus_own_field_is_in_the_submits_base():
    assert landing(HEX_TO_DECIMAL, ["100", "64"], "100", rebased=False) == "100"


@pytest.mark.parametrize(
    ("registered", "reported", "recipient", "expected"),
    [
        (["Ab"], "Ab.filter1.0", "ann@example.com", "Ab"),
        (["Ab.filter1.0"], "Ab.filter1.0", "ann@example.com", "Ab.filter1.0"),
        (["1.a.b", "1.a.bc"], "1.a.bc.filter1.0", "ann@example.com", "1.a.bc"),
        (["Ab"], "Ab.filter1.0", "bob@example.com", "unknownReference"),
        (["Ab"], "ab.filter1.0", "ann@example.com", "unknownReference"),
        (["Ab"], "", "ann@example.com", "unparseable"),
    ],
)
def test_an_email_is_known_by_its_id_prefix_and_recipient(registered, reported, recipient, expected):
    assert landing(EMAIL, registered, reported, recipient) == expected


@pytest.mark.parametrize("at", [-1, 11])
def test_a_claim_holds_only_for_its_time(at):
    assert landing(OPAQUE, ["7"], "7", at=at) == "unknownReference"


def test_a_receipt_that_names_its_attempt_is_not_ambiguous():
    claims = [Claim("7", "out_" + digit * 24, 1, 0, 10) for digit in "ab"]
    receipt = Receipt(b"", "7", "x", attempt_id=attempt_id("out_" + "b" * 24, 1))
    assert correlate(OPAQUE, receipt, 5, claims) == claims[1]


DEADLINE, GRACE, ID_SPACE, ROUND = 300, 700, 4000, 50_000
SCHEMES = [
    ReferenceScheme("hex-decimal", "smpp", "hex", "decimal"),
    ReferenceScheme("decimal-hex", "smpp", "decimal", "hex"),
    ReferenceScheme("hex", "smpp", "hex", "hex"),
    ReferenceScheme("opaque", "smpp"),
    ReferenceScheme("twilio-a", "twilio"),
    ReferenceScheme("twilio-b", "twilio"),
    ReferenceScheme("email", "sendgrid"),
]
SPELLINGS = {"decimal": ("{:d}", "{:010d}"), "hex": ("{:x}", "{:08X}", "{:010x}")}


def message(scheme, rng):
    """What a carrier knows a message by, its reference at the submit and in receipts, and its recipient.

    Every route draws from the same few numbers, so they collide across routes and bases and are reused.
    """
    number = rng.randrange(ID_SPACE)
    if scheme.provider == "sendgrid":
        submitted, recipient = f"{number // 40}.{number // 2 % 20}", f"{number % 2}@example.com"
        return number, submitted, f"{submitted}.filter{rng.randrange(9)}.0", recipient
    if scheme.submit_base == "opaque":
        text = rng.choice(("{:x}", "{:X}", "0{:x}")).format(number // 3)
        return text, text, text, ""
    spelt = (rng.choice(SPELLINGS[base]).format(number) for base in (scheme.submit_base, scheme.receipt_base))
    return number, *spelt, ""


def one_round(rng, outcomes):
    """Attempts are registered a tick apart, and one in ten never is. Receipts come early, on time and late.

    One case is left out, because no rule could tell it from a late receipt of the earlier attempt: a
    receipt for a reused reference that is not registered yet, while that earlier attempt still claims it.
    """
    events, claimed_until = [], {}
    for now in range(ROUND // 2):
        scheme = rng.choice(SCHEMES)
        identity, submitted, reported, recipient = message(scheme, rng)
        name = (scheme.route_id, identity)
        free_since = claimed_until.get(name, -GRACE) + 1
        receipt = Receipt(b"", reported, "x", recipient=recipient, rebased=True)
        if free_since <= now and rng.random() < 0.1:
            events += [(now, 1, scheme, receipt, None)] * 2
            continue
        claim = Claim(submitted, f"out{now}", 1, now - GRACE, now + DEADLINE + GRACE)
        events.append((now, 0, scheme, scheme.key(submitted, recipient), claim))
        claimed_until[name] = claim.until
        for delay in (rng.randrange(-50, 200), rng.randrange(DEADLINE + GRACE)):
            events.append((max(now + delay, min(now, free_since)), 1, scheme, receipt, claim))
    events.sort(key=lambda event: event[:2])

    filed, waiting = defaultdict(list), defaultdict(list)
    for now, is_receipt, scheme, subject, claim in events:
        key = scheme.key_of(subject) if is_receipt else subject
        if is_receipt:
            outcomes["receipts"] += 1
            arrivals = [(now, subject, claim)]
        else:
            filed[key].append(claim)
            # A message that nobody registered is the other case that looks exactly like an early receipt.
            arrivals = [each for each in waiting.pop(key, ()) if each[2] or each[0] < claim.since]
        for at, receipt, truth in arrivals:
            found = correlate(scheme, receipt, at, filed[key])
            if found == "unknownReference":
                waiting[key].append((at, receipt, truth))
            elif found == "ambiguous":
                outcomes["ambiguous"] += 1
            else:
                outcomes["wrong" if found is not truth else "right" if is_receipt else "released"] += 1
    outcomes["stranded"] += sum(truth is not None for held in waiting.values() for *_, truth in held)


@pytest.mark.parametrize("total", [ROUND, pytest.param(10_000_000, marks=pytest.mark.slow)])
def test_no_generated_receipt_lands_on_the_wrong_attempt(total):
    rng, outcomes = Random(total), Counter()
    while outcomes["receipts"] < total:
        one_round(rng, outcomes)
    print(dict(outcomes))
    assert (outcomes["wrong"], outcomes["stranded"]) == (0, 0)
    # Quarantining everything would also never be wrong.
    assert outcomes["right"] > 0.75 * total
    assert outcomes["released"] > 0.03 * total
    assert outcomes["ambiguous"] > 0.01 * total

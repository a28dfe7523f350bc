"""Phone numbers. The library takes 30 ms to import, so only a function that meets a number pays for it."""

import re
import unicodedata
from typing import TYPE_CHECKING

from fanlog_service.errors import Invalid, shown

if TYPE_CHECKING:
    from phonenumbers import PhoneNumber

_MOST_DIGITS = 20
_NORTH_AMERICAN_DIGITS = 10
_WRITTEN = re.compile(r"(?:tel:)?\(?(\+|00)?([0-9 ()./]+)", re.IGNORECASE)
# Mexico dropped the 1 before its mobile numbers in 2019, and carriers still write it.
_OLD_MEXICAN = re.compile(r"^521(?=[0-9]{10}$)")


def e164(text: str, field: str, *, plus_optional: bool = False) -> str:
    """The one spelling of a number that a caller wrote. Its length is checked, and not whether its range is
    assigned, since that would refuse every range that is newer than the library."""
    from phonenumbers import ValidationResult, is_possible_number_with_reason

    written = _WRITTEN.fullmatch(_plain(text))
    if not written:
        raise Invalid(f"{field}: {shown(text)} is not a phone number, like +15555550100")
    if not (written[1] or plus_optional) or looks_national(text):
        raise Invalid(f"{field}: {shown(text)} could be in any country; start it with + and the country code")
    number = _parsed(text)
    if number is None:
        raise Invalid(f"{field}: {shown(text)} is not a country code followed by a number")
    if is_possible_number_with_reason(number) != ValidationResult.IS_POSSIBLE:
        raise Invalid(f"{field}: {shown(text)} has the wrong length for a +{number.country_code} number")
    return _formatted(number)


def looks_national(text: str) -> bool:
    """Whether it is a North American number without its 1. Its area code would pass for a calling code."""
    from phonenumbers import is_valid_number

    written, found = _WRITTEN.fullmatch(_plain(text)), digits(text) or ""
    if not written or written[1] or len(found) != _NORTH_AMERICAN_DIGITS:
        return False
    number = _parsed(f"+1{found}")
    return found != text.strip() or (number is not None and is_valid_number(number))


def canonical(text: str) -> str | None:
    """`e164` for a number that is already in use, and so cannot be refused. None if it is no number."""
    if number := _parsed(text):
        return _formatted(number)
    return f"+{found}" if (found := digits(text)) and len(found) <= _MOST_DIGITS else None


def digits(text: str) -> str | None:
    """What two spellings of a number have in common. It needs no library, so an upgrade never changes it."""
    written = _WRITTEN.fullmatch(_plain(text))
    found = re.sub(r"\(0\)|[^0-9]", "", written[2]) if written else ""
    return _OLD_MEXICAN.sub("52", found) or None


def country_of(text: str) -> str | None:
    """Its ISO 3166 code. A number in no known range belongs to the main country of its calling code."""
    import phonenumbers

    number = _parsed(text)
    # Without a +, the first digits of a national number would pass for a calling code.
    if number is None or not ("+" in text or phonenumbers.is_valid_number(number)):
        return None
    region = phonenumbers.region_code_for_number(number)
    region = region or phonenumbers.region_code_for_country_code(number.country_code or 0)
    return region if is_country(region) else None


def is_country(code: str) -> bool:
    from phonenumbers import SUPPORTED_REGIONS

    return code in SUPPORTED_REGIONS


def _plain(text: str) -> str:
    """Without the dashes, and the invisible marks, that a number copied from an address book comes with."""
    folded = unicodedata.normalize("NFKC", text)
    return "".join(each for each in folded if unicodedata.category(each) not in ("Cf", "Pd")).strip()


def _parsed(text: str) -> "PhoneNumber | None":
    from phonenumbers import NumberParseException, parse

    try:
        return parse(f"+{digits(text) or ''}")
    except NumberParseException:
        return None


def _formatted(number: "PhoneNumber") -> str:
    from phonenumbers import PhoneNumberFormat, format_number

    return format_number(number, PhoneNumberFormat.E164)

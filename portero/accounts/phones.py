"""Phone numbers: how they are stored, and which stored forms a caller's number matches."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING

from portero.errors import BadInput

if TYPE_CHECKING:
    from phonenumbers import PhoneNumber

_EXTENSION = re.compile("[0-9]{1,6}")


class NoCountry(BadInput):
    """A national number cannot be read without the site's country."""


def stored_form(written: str, country: str | None) -> str:
    """E.164. A few digits alone are an extension of the site's own exchange, and stay so."""
    if _EXTENSION.fullmatch(written := written.strip()):
        return written
    if number := _parsed(written, country):
        return f"+{number.country_code}{_significant(number)}"
    if not country and re.fullmatch(r"(?!00)[\d\s()./-]*\d.*", written):
        raise NoCountry(
            f"the phone {written!r} names no country; set dialogue.country to the site's, such as"
            " ES or US, or write it as +34911234567"
        )
    where = f" of {country}" if country and "+" not in written else ""
    raise BadInput(f"{written[:50]!r} is not a phone number{where}; write it as +34911234567")


def spellings(caller: str, country: str | None) -> set[str]:
    """The forms in which a caller's number may be stored. Format 1 kept them as they were typed."""
    forms = {caller.removeprefix("+")} - {""}
    if not re.search("[0-9]{2}", caller) or _EXTENSION.fullmatch(caller):
        return forms
    import phonenumbers  # slow to import

    if number := _parsed(caller, country) or _parsed(f"+{caller}", None):
        code, rest = number.country_code, _significant(number)
        forms |= {f"{code}{rest}", f"00{code}{rest}"}
        if country and code == phonenumbers.country_code_for_region(country):
            national = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL)
            forms |= {rest, re.sub(r"\D", "", national)}
    return forms


def _parsed(written: str, country: str | None) -> "PhoneNumber | None":
    import phonenumbers  # slow to import

    if country and country not in phonenumbers.SUPPORTED_REGIONS:
        raise NoCountry(f"dialogue.country: {country} is not a country's code, such as ES or GB")
    for text in (written, re.sub(r"^\(?00", "+", written)):
        with suppress(phonenumbers.NumberParseException):
            number = phonenumbers.parse(text, country)
            # The library would read letters as on a keypad.
            plain = re.sub(rf"\D*{number.extension}\W*$", "", text) if number.extension else text
            if _is_whole(number) and not re.search(r"\d.*[^\W\d]", plain):
                return number
    return None


def _is_whole(number: "PhoneNumber") -> bool:
    """Its length is enough, since ranges are opened faster than the library is updated."""
    import phonenumbers

    if number.italian_leading_zero:  # in most countries, the sign of another's national number
        return phonenumbers.is_valid_number(number)
    length = phonenumbers.is_possible_number_with_reason(number)
    return length == phonenumbers.ValidationResult.IS_POSSIBLE


def _significant(number: "PhoneNumber") -> str:
    import phonenumbers

    return phonenumbers.national_significant_number(number)

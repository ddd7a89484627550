"""Masking e-mail addresses, phone numbers and card numbers. Patterns cannot find all personal data."""

import re

_EMAIL = re.compile(
    r"(?<![A-Za-zÀ-ɏ0-9_.+'-])[A-Za-zÀ-ɏ0-9_.+'-]{1,64}@[\w-]{1,63}(?:\.[A-Za-z0-9-]{1,63})*\.[A-Za-z]{2,}"
)
_CARD = re.compile(
    r"(?<![0-9])(?:[0-9]{13,19}|[0-9]{4}([ .-])(?:[0-9]{4}\1[0-9]{4}\1[0-9]{4}|[0-9]{6}\1[0-9]{4,5}))(?![0-9])"
)
_PHONE = re.compile(r"(?<![0-9A-Za-z#$€£_-])(?:\+|\()?[0-9](?:[ .()/-]{0,2}[0-9]){6,14}(?![0-9])")
_DATE = re.compile(r"\d{4}[-./]\d\d?[-./]\d\d?\b|\d\d?[-./]\d\d?[-./]\d{4}\b")
_DIGITS_OF_A_PHONE = 9  # a shorter number is masked only if it is written like a phone's


def mask(text: str) -> str:
    """Return the text with [email], [card] and [phone] in place of what looks like one."""
    text = _EMAIL.sub("[email]", text)
    text = _CARD.sub(_masked_card, text)
    return _PHONE.sub(_masked_phone, text)


def _masked_card(match: re.Match[str]) -> str:
    is_grouped = match[1] is not None
    return "[card]" if is_grouped or _passes_luhn(match[0]) else match[0]


def _passes_luhn(digits: str) -> bool:
    """True if the last digit is the check digit that a card's number has."""
    total = 0
    for index, digit in enumerate(reversed(digits)):
        value = 2 * int(digit) if index % 2 else int(digit)
        total += value // 10 + value % 10
    return total % 10 == 0


def _masked_phone(match: re.Match[str]) -> str:
    text = match[0]
    digits = re.findall(r"\d", text)
    looks_dialled = text[0] in "+(" or len(digits) >= _DIGITS_OF_A_PHONE or re.fullmatch(r"\d{3}-\d{4}", text)
    return "[phone]" if looks_dialled and not _DATE.match(text) else text

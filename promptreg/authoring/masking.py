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


def _passes_luhn(digits: str) -> bool:
    doubled = (int(digit) * (1 + index % 2) for index, digit in enumerate(reversed(digits)))
    return sum(value // 10 + value % 10 for value in doubled) % 10 == 0


def _card(match: re.Match[str]) -> str:
    return "[card]" if match[1] or _passes_luhn(match[0]) else match[0]


def _phone(match: re.Match[str]) -> str:
    text = match[0]
    digits = sum(map(str.isdigit, match[0]))
    looks_dialled = text[0] in "+(" or digits >= 9 or re.fullmatch(r"\d{3}-\d{4}", text)
    return "[phone]" if looks_dialled and not _DATE.match(text) else text


def mask(text: str) -> str:
    return _PHONE.sub(_phone, _CARD.sub(_card, _EMAIL.sub("[email]", text)))

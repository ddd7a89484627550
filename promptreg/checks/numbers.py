"""Reading the numbers in an answer, as people and models write them."""

import re
import unicodedata

# The power of ten that a word or a letter after a number stands for.
_POWERS = {"k": 3, "thousand": 3, "m": 6, "million": 6, "b": 9, "bn": 9, "billion": 9, "trillion": 12}
_POWERS |= {"千": 3, "万": 4, "萬": 4, "百万": 6, "千万": 7, "亿": 8, "億": 8, "万亿": 12}
_SUPERSCRIPTS = "⁻⁺⁰¹²³⁴⁵⁶⁷⁸⁹"
_FROM_SUPERSCRIPT = str.maketrans(_SUPERSCRIPTS, "-+0123456789")
_PLAIN_MARKS = str.maketrans({"，": " ", "٫": ".", "٬": ",", "’": "'"} | dict.fromkeys("‐‑‒–−﹣－", "-"))
_LATEX = {"{,}": ",", "\\times": "×", "\\cdot": "×", "\\$": "$"}
_GROUPING_SPACE = re.compile(r"(?<=\d)(?:[\u00a0\u2009\u202f]|\\,)(?=\d{3})")
_FRACTION = re.compile(r"(?:(?<![\d.,])(\d++) ?)?([¼-¾⅐-⅞])")
_LIST_NUMBERING = re.compile(r"(?m)^[ \t#*]*+\d{1,2}[.)]\** ++(?=\D)")

# A dash is a minus only where no word, number or unit precedes it, and digits inside a name (X1, i7) are no amount.
_NUMBER = re.compile(
    r"(?P<minus>(?<![A-Za-z0-9%À-ɏ])(?<!\d[^\W\d])(?<!\d[$€£¥°])-|(?<![^\s(\[=:])—|负|零下)?"
    r"(?P<money>[$€£¥₹])?(?(money)|(?<![A-Za-z0-9]))"
    r"(?P<digits>\d{1,3}(?:'\d{3})++(?:\.\d++)?|\d++(?:[.,]\d++)*+|(?<![\w.])\.\d++)"
    r"(?:(?:[eE]| ?[x×*·] ?10(?:\^|\*\*)[{(]?)(?P<power>[-+]?[0-9]{1,3})(?![A-Za-z0-9])"
    r"|(?P<scale>(?i:k|bn|(?(money)[mb]|(?!))| (?:thousand|million|billion|trillion))(?![A-Za-z])"
    r"|[百千]万|万亿|[千万萬亿億])"
    r"|\^[{(]?(?P<raised>[-+]?[0-9]{1,3})(?![0-9]))?"
)

# The digits of one number, with a point for its decimals (1,299.50 and 1,29,950) or with a comma (1.299,50 and 12,5).
_WITH_DECIMAL_POINT = re.compile(r"\d*+(\.\d++)?|[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d++)?")
_WITH_DECIMAL_COMMA = re.compile(r"\d++,\d++|\d{1,3}(\.\d{3})++(,\d++)?")


def numbers_in(answer: str) -> list[float]:
    """Return the numbers in an answer, written as 1,299.50, 1.299,50 or 12,5.

    One comma before three digits groups them, and one point is a decimal point.
    """
    numbers = []
    for match in _NUMBER.finditer(_without_typography(answer)):
        sign = "-" if match["minus"] else ""
        digits, power = _digits_and_power(match)
        numbers += [float(f"{sign}{decimal}e{power}") for decimal in _decimals(digits)]
    return numbers


def _digits_and_power(number: re.Match[str]) -> tuple[str, int]:
    """Return a number's digits, and the power of ten by which they are multiplied."""
    digits = number["digits"].replace("'", "")
    if number["raised"] and digits == "10":
        return "1", int(number["raised"])
    if number["power"]:
        return digits, int(number["power"])
    if number["scale"]:
        return digits, _POWERS.get(number["scale"].strip().casefold(), 0)
    return digits, 0


def _without_typography(answer: str) -> str:
    """Return the answer without LaTeX, special characters in numbers, and a list's numbering."""
    for command, character in _LATEX.items():
        answer = answer.replace(command, character)
    answer = re.sub(f"[{_SUPERSCRIPTS}]+", _as_exponent, answer)  # first, as Unicode's folding would make 103 of 10³
    answer = _FRACTION.sub(_as_decimal, answer)
    answer = _GROUPING_SPACE.sub("", answer)
    answer = unicodedata.normalize("NFKC", answer.translate(_PLAIN_MARKS))
    return _LIST_NUMBERING.sub("", answer)


def _as_exponent(superscript: re.Match[str]) -> str:
    """Write ³ as ^3 after a digit. Anywhere else it is a unit's or marks a footnote, and is dropped."""
    start = superscript.start()
    follows_digit = superscript.string[start - 1 : start].isdigit()
    return f"^{superscript[0].translate(_FROM_SUPERSCRIPT)}" if follows_digit else " "


def _as_decimal(fraction: re.Match[str]) -> str:
    """Write 1½ as 1.5."""
    whole = fraction[1] or "0"
    decimals = str(unicodedata.numeric(fraction[2]))[1:]
    return f"{whole}{decimals} "


def _decimals(digits: str) -> list[str]:
    """Return the numbers in a run of digits, points and commas, as Python writes them."""
    if _WITH_DECIMAL_POINT.fullmatch(digits):
        return [digits.replace(",", "")]
    if _WITH_DECIMAL_COMMA.fullmatch(digits):
        return [digits.replace(".", "").replace(",", ".")]
    return re.split("[.,]", digits)  # a list, a date or a version

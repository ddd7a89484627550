"""Reading the numbers in an answer, as people and models write them."""

import re
import unicodedata

_POWERS = {"k": 3, "thousand": 3, "m": 6, "million": 6, "b": 9, "bn": 9, "billion": 9, "trillion": 12}
_POWERS |= {"千": 3, "万": 4, "萬": 4, "百万": 6, "千万": 7, "亿": 8, "億": 8, "万亿": 12}
_SUPERSCRIPTS = "⁻⁺⁰¹²³⁴⁵⁶⁷⁸⁹"
_RAISED = str.maketrans(_SUPERSCRIPTS, "-+0123456789")
_MARKS = str.maketrans({"，": " ", "٫": ".", "٬": ",", "’": "'"} | dict.fromkeys("‐‑‒–−﹣－", "-"))
_GROUPING = re.compile(r"(?<=\d)(?:[\u00a0\u2009\u202f]|\\,)(?=\d{3})")
_FRACTION = re.compile(r"(?:(?<![\d.,])(\d++) ?)?([¼-¾⅐-⅞])")
_NUMBERING = re.compile(r"(?m)^[ \t#*]*+\d{1,2}[.)]\** ++(?=\D)")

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


def numbers_in(answer: str) -> list[float]:
    """Reads 1,299.50, 1.299,50 and 12,5. One comma before three digits groups them; one point is a decimal point."""
    numbers = []
    for match in _NUMBER.finditer(_plain(answer)):
        digits = match["digits"].replace("'", "")
        power = match["power"]
        if match["raised"] and digits == "10":
            digits = "1"
            power = match["raised"]
        power = power or _POWERS.get((match["scale"] or "").strip().casefold(), 0)
        numbers += [float(f"{'-' if match['minus'] else ''}{part}e{power}") for part in _decimals(digits)]
    return numbers


def _plain(answer: str) -> str:
    """Without typography, LaTeX and a list's numbering. Unicode's own folding would make 103 of 10³."""
    answer = answer.replace("{,}", ",").replace("\\times", "×").replace("\\cdot", "×").replace("\\$", "$")
    answer = re.sub(f"[{_SUPERSCRIPTS}]+", lambda raised: _exponent(raised, answer), answer)
    answer = _FRACTION.sub(lambda part: (part[1] or "0") + str(unicodedata.numeric(part[2]))[1:] + " ", answer)
    return _NUMBERING.sub("", unicodedata.normalize("NFKC", _GROUPING.sub("", answer).translate(_MARKS)))


def _exponent(raised: re.Match[str], answer: str) -> str:
    """After anything but a digit it is a unit's, or marks a footnote."""
    return f"^{raised[0].translate(_RAISED)}" if answer[raised.start() - 1 : raised.start()].isdigit() else " "


def _decimals(digits: str) -> list[str]:
    if re.fullmatch(r"\d*+(\.\d++)?|[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d++)?", digits):
        return [digits.replace(",", "")]
    if re.fullmatch(r"\d++,\d++|\d{1,3}(\.\d{3})++(,\d++)?", digits):
        return [digits.replace(".", "").replace(",", ".")]
    return re.split("[.,]", digits)  # a list, a date or a version

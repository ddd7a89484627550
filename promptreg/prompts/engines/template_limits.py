"""The limits on a template's time and memory, and the checks that hold it to them.

Each check raises OverflowError, with a message that names the limit. A check runs before the text is made, since a
few characters of template can ask for more than the machine has.
"""

import re
from collections.abc import Collection, Iterable
from typing import Any

MAX_OUTPUT = 16_000_000  # characters, far more than any model takes
MAX_OPERATIONS = 1_000_000  # loop turns and calls, which take about a second
MAX_WIDTH = 1_000_000  # of padding, an indent or a batch
MAX_NUMBER_BITS = 16_000  # Python refuses to print a number that is much longer

# The part of `%8.2f` or `{name:8.2f}` that holds the width and the precision.
_PERCENT_SPEC = re.compile(r"%(?:\([^)]*\))?([-+ #\d.*]+)")
_BRACE_SPEC = re.compile(r"(?<!\{)\{[^{}:]*:([^}]*)")


def check_size(characters: int) -> None:
    if characters > MAX_OUTPUT:
        raise OverflowError(f"the template makes more than {MAX_OUTPUT:,} characters")


def check_widths(arguments: Iterable[Any]) -> None:
    """Refuse a number among the arguments that is too large for a width or a count."""
    if any(isinstance(argument, int) and abs(argument) > MAX_WIDTH for argument in arguments):
        raise OverflowError(f"a width or count is above {MAX_WIDTH:,}")


def check_number(bits: int) -> None:
    if bits > MAX_NUMBER_BITS:
        raise OverflowError(f"the template makes a number of more than {MAX_NUMBER_BITS:,} bits")


def check_join(items: Collection[Any], separator: Any) -> None:
    check_size(size_of(list(items)) + len(items) * size_of(separator))


def check_replace(text: str, old: str, new: str, count: int | None = None) -> None:
    check_size(replaced_size(text, old, new, count))


def check_percent_format(text: str, values: Iterable[Any]) -> None:
    """Refuse the widths of `text % values` if they are too large."""
    _check_specs(_PERCENT_SPEC.findall(text), values)


def check_brace_format(text: str, values: Iterable[Any]) -> None:
    """Refuse the widths of `text.format(*values)` if they are too large."""
    _check_specs(_BRACE_SPEC.findall(text), values)


def _check_specs(specs: list[str], values: Iterable[Any]) -> None:
    written = " ".join(specs)
    widths = [int(digits) for digits in re.findall(r"\d+", written)]
    if "*" in written or "{" in written:  # the width is one of the values
        widths += [value for value in values if isinstance(value, int)]
    check_widths(widths)
    check_size(sum(widths))


def limited_text(pieces: Iterable[str]) -> str:
    """Join the pieces, and stop asking for more as soon as they are too long."""
    taken = []
    size = 0
    for piece in pieces:
        size += len(piece)
        check_size(size)
        taken.append(piece)
    return "".join(taken)


def replaced_size(text: str, old: str, new: str, count: int | None = None) -> int:
    """Return the length that `text.replace(old, new, count)` would have."""
    replacements = text.count(old)
    if count is not None and count >= 0:
        replacements = min(replacements, count)
    return len(text) + replacements * (len(new) - len(old))


def size_of(value: Any) -> int:
    """Return about how many characters a value has when it is printed.

    A list that holds another one twice counts it twice, but measures it once.
    """
    measured: dict[int, int] = {}

    def measure(part: Any) -> int:
        if isinstance(part, str):
            return len(part)
        if not isinstance(part, list | tuple | dict):
            return 1
        if id(part) not in measured:
            items = [*part, *part.values()] if isinstance(part, dict) else part
            measured[id(part)] = 1 + sum(measure(item) for item in items)
        return measured[id(part)]

    return measure(value)

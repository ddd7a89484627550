"""A line chart over ordered labels, which templates/chart.html draws."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

_MOST_LABELS = 5  # what fits below a chart on a phone
_SHORT_LABEL = 3  # twice as many fit if none has more characters than this
_ROUND_TOPS = (1, 1.2, 1.6, 2, 4, 6, 8)  # their quarters, at which the grid is drawn, are round too


class Point(NamedTuple):
    """A point of a line. `x` and `y` are percentages of the plot, from its top left corner."""

    x: float
    y: float
    label: str


class Chart(NamedTuple):
    """A chart that is ready to draw. A tick is a position, in percent, and its label."""

    title: str
    x_title: str
    lines: dict[str, list[Point]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    marked: float | None  # the x of an upright rule


def percent(share: float) -> str:
    return f"{share:.1%}".replace(".0%", "%")


def chart(
    title: str,
    x_title: str,
    labels: Sequence[str],
    series: Mapping[str, Sequence[float | None]],
    format_value: Callable[[float], str] = "{:,g}".format,
    *,
    top: float = 0,
    marked: int | None = None,
) -> Chart:
    """A chart with a line for each series, on a scale from zero to `top` or to a round number above its values.

    A value that is not known has no point. `marked` is the index of the label that gets an upright rule.
    """
    top = top or _round_top(series)
    xs = [round(100 * (index + 0.5) / len(labels), 2) for index in range(len(labels))]
    lines: dict[str, list[Point]] = {}
    for name, values in series.items():
        for x, label, value in zip(xs, labels, values, strict=True):
            if value is not None:
                y = round(100 - 100 * value / top, 2)
                lines.setdefault(name, []).append(Point(x, y, f"{label}: {format_value(value)}"))
    return Chart(
        title=title,
        x_title=x_title,
        lines=lines,
        x_ticks=_x_ticks(xs, labels),
        y_ticks=[(100 - 25 * quarter, format_value(top * quarter / 4)) for quarter in range(5)],
        marked=None if marked is None else xs[marked],
    )


def _round_top(series: Mapping[str, Sequence[float | None]]) -> float:
    """The lowest round number that no value is above."""
    values = [value for line in series.values() for value in line]
    highest = max(filter(None, values), default=1.0)
    power_of_ten: float = 10 ** math.floor(math.log10(highest))
    for factor in _ROUND_TOPS:
        if factor * power_of_ten >= highest:
            return factor * power_of_ten
    return 10 * power_of_ten


def _x_ticks(xs: list[float], labels: Sequence[str]) -> list[tuple[float, str]]:
    """Return as many labels as fit, evenly spaced from the last one back."""
    are_short = max(map(len, labels)) <= _SHORT_LABEL
    room = 2 * _MOST_LABELS if are_short else _MOST_LABELS
    stride = math.ceil(len(labels) / room)
    ticks = list(zip(xs, labels, strict=True))
    return ticks[::-stride]

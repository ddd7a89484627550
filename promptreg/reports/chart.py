"""A line chart over ordered labels, which templates/chart.html draws."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

_LABELS = 5  # what fits below a chart on a phone


class Point(NamedTuple):
    """`x` and `y` are percentages of the plot, from its top left corner."""

    x: float
    y: float
    label: str


class Chart(NamedTuple):
    title: str
    x_title: str
    lines: dict[str, list[Point]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    marked: float | None


def percent(share: float) -> str:
    return f"{share:.1%}".replace(".0%", "%")


def chart(
    title: str,
    x_title: str,
    labels: Sequence[str],
    series: Mapping[str, Sequence[float | None]],
    shown: Callable[[float], str] = "{:,g}".format,
    *,
    top: float = 0,
    marked: int | None = None,
) -> Chart:
    """The scale starts at zero. A value that is not known has no point. `marked` is the place of a label to rule."""
    highest = max((value for values in series.values() for value in values if value), default=1.0)
    unit = 10 ** math.floor(math.log10(highest))
    top = top or next((step * unit for step in (1, 1.2, 1.6, 2, 4, 6, 8) if step * unit >= highest), 10 * unit)
    places = [round(100 * (index + 0.5) / len(labels), 2) for index in range(len(labels))]
    lines = {
        name: [
            Point(x, round(100 - 100 * value / top, 2), f"{label}: {shown(value)}")
            for x, label, value in zip(places, labels, values, strict=True)
            if value is not None
        ]
        for name, values in series.items()
    }
    room = _LABELS if max(map(len, labels)) > 3 else 2 * _LABELS
    return Chart(
        title,
        x_title,
        {name: points for name, points in lines.items() if points},
        [*zip(places, labels, strict=True)][:: -math.ceil(len(labels) / room)],
        [(100 - 25 * step, shown(top * step / 4)) for step in range(5)],
        None if marked is None else places[marked],
    )

"""What the HTML page says of one case. templates/case.html draws it."""

from collections.abc import Iterable, Iterator

from promptreg.core.data import as_text
from promptreg.core.formats.run import CaseResult, Sample
from promptreg.reports import case_text
from promptreg.reports.case_input import variables
from promptreg.reports.run_text import dotted
from promptreg.reports.sample_groups import SampleGroup, all_samples


def inputs(case: CaseResult, group: SampleGroup | None) -> dict[str, str]:
    """The case's variables, less the one that opens the dialogue, which is shown there."""
    if not case.input:
        return {}
    opening = group.exchanges[0].asked if group and group.exchanges else None
    return {name: text for name, text in variables(case.input).items() if text != opening}


def about(case: CaseResult) -> str:
    """Where the case is written, and how the user has classed it."""
    place = f"{case.path}:{case.line}" if case.path and case.line else case.path
    risk = f"safety, {case.risk} risk" if case.risk else ""
    hard = "hard" if case.hard else ""
    tags = [f"#{tag}" for tag in case.tags]
    labels = [f"{name}: {as_text(value)}" for name, value in case.labels.items()]
    return dotted(place, case.category, risk, hard, *tags, *labels)


def measures(case: CaseResult) -> str:
    """How the samples differ from one another and from the blessed answer."""
    has_several_scores = case_text.has_score(case) and len(case.samples) > 1
    return dotted(
        case_text.spread(case) if has_several_scores else "",
        case_text.change(case) if case.similarity != 1 else "",
        "its samples are unlike one another" if case_text.has_unlike_samples(case) else "",
    )


def searchable(case: CaseResult, *more: Iterable[str]) -> str:
    """The text that the page's search looks in: each of the case's texts once and uncut, and no label of the page."""
    texts: list[str | None] = [case.id, case_text.status(case), case.reason, about(case)]
    texts += variables(case.input).values()
    if case.blessed:
        texts += [case.blessed.text, *case.blessed.steps]
    for sample in all_samples(case):
        texts += _sample_texts(sample)
    for more_texts in more:
        texts += more_texts
    distinct = [text for text in dict.fromkeys(texts) if text]
    words = " ".join(distinct).split()
    return " ".join(words)


def _sample_texts(sample: Sample) -> Iterator[str | None]:
    yield from (sample.shown, sample.error, sample.safety)
    for check in sample.checks:
        yield f"{check.type}: {check.reason}"
    for exchange in sample.transcript:
        yield from (exchange.input, exchange.output)
    for event in sample.trace or []:
        yield from (event.name, event.text, as_text(event.arguments or ""))

"""A case's samples, grouped so that a report shows each different answer once."""

from statistics import median
from typing import NamedTuple

from promptreg.core.data import as_text
from promptreg.core.formats.run import CaseResult, CheckResult, Exchange, Sample
from promptreg.core.text import count
from promptreg.reports.case_text import fails
from promptreg.reports.marks import wants_a_look
from promptreg.reports.run_text import dotted


class CheckedExchange(NamedTuple):
    """A turn of a conversation, or one wording of a metamorphic case, with the checks of its answer."""

    label: str
    asked: str
    answer: str
    checks: list[CheckResult]
    is_first_to_fail: bool
    is_on_record: bool  # the baseline has the blessed answer to this exchange


class SampleGroup(NamedTuple):
    """Samples that answered and scored alike."""

    sample: Sample  # the first of them
    exchanges: list[CheckedExchange]
    checks: list[CheckResult]  # those that belong to no exchange
    size: int
    caption: str


def all_samples(case: CaseResult) -> list[Sample]:
    return [*case.samples, *case.further, *case.confirmations]


def sample_groups(case: CaseResult) -> list[SampleGroup]:
    """The groups of a case's samples, with the one to show first. For a case that wants a look, that one failed."""
    samples = all_samples(case)
    alike: dict[object, list[Sample]] = {}
    for sample in samples:
        alike.setdefault(_outcome(sample), []).append(sample)
    groups = [_group(members, len(samples)) for members in alike.values()]
    return sorted(groups, key=lambda group: _rank(case, group))


def _outcome(sample: Sample) -> tuple[object, ...]:
    """All that two samples must share to be shown as one."""
    steps = tuple((event.name, as_text(event.arguments), event.text) for event in sample.trace or [])
    return sample.shown, sample.error, sample.score, sample.passed, sample.safety, tuple(sample.transcript), steps


def _rank(case: CaseResult, group: SampleGroup) -> tuple[bool, bool, bool, int]:
    """A group's place in the order: the less it explains the case's status, the later it comes."""
    sample = group.sample
    differs_on_error = bool(sample.error) != (case.status == "error")
    hides_the_failure = wants_a_look(case) and bool(sample.passed)
    is_another_answer = sample.shown != case.output
    return differs_on_error, hides_the_failure, is_another_answer, -group.size


def _group(samples: list[Sample], total: int) -> SampleGroup:
    first = samples[0]
    checks = list(dict.fromkeys(check for sample in samples for check in sample.checks))
    caption = _caption(samples, total)
    if first.transcript:
        return SampleGroup(first, _checked_exchanges(first.transcript, checks), [], len(samples), caption)
    return SampleGroup(first, [], checks, len(samples), caption)


def _caption(samples: list[Sample], total: int) -> str:
    first = samples[0]
    latencies = [sample.latency for sample in samples if sample.latency]
    return dotted(
        f"{len(samples)} of {count(total, 'sample')}",
        "" if first.score is None else f"score {first.score:.2f}",
        first.safety,
        f"{median(latencies):.2f} s" if latencies else "",
        "cut by the token limit" if first.finish_reason == "length" else "",
    )


def _checked_exchanges(exchanges: list[Exchange], checks: list[CheckResult]) -> list[CheckedExchange]:
    checks_of: list[list[CheckResult]] = [[] for _ in exchanges]
    for check in checks:
        checks_of[_index_of_checked(exchanges, check)].append(check)
    failed = [index for index, own_checks in enumerate(checks_of) if any(map(fails, own_checks))]
    first_failed = min(failed, default=None)
    # A baseline keeps the answer to a metamorphic case's source, and a conversation's last answer.
    on_record = 0 if _is_metamorphic(exchanges) else len(exchanges) - 1
    return [
        CheckedExchange(
            label=exchange.label,
            asked=exchange.input,
            answer=exchange.output,
            checks=checks_of[index],
            is_first_to_fail=index == first_failed,
            is_on_record=index == on_record,
        )
        for index, exchange in enumerate(exchanges)
    ]


def _is_metamorphic(exchanges: list[Exchange]) -> bool:
    return exchanges[0].label == "source"


def _index_of_checked(exchanges: list[Exchange], check: CheckResult) -> int:
    """The index of the exchange that a check is about. One that names none is about the exchange on record."""
    if _is_metamorphic(exchanges):
        for index, exchange in enumerate(exchanges):
            if check.reason.startswith(f"after {exchange.label}, "):
                return index
        return 0
    last_turn = len(exchanges)
    return min(check.turn or last_turn, last_turn) - 1

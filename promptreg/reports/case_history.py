"""How each case of a run did in the prompt's earlier versions."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from promptreg.core.formats.baseline import Baseline, Record
from promptreg.core.formats.run import CaseResult, PromptResult
from promptreg.reports.case_text import recorded_score
from promptreg.reports.marks import wants_a_look
from promptreg.reports.worddiff import sides, word_diff

_ANSWER_LENGTH = 240  # two or three lines of the page


class EarlierResult(NamedTuple):
    """How a case did in one baseline."""

    status: str
    score: str
    case_has_changed: bool  # the case was not then as it is now
    answer: str  # cut around where it differs from today's; empty unless the case wants a look


class VersionRange(NamedTuple):
    """Versions in a row, in which a case had one result."""

    first: str
    last: str
    result: EarlierResult


CaseHistories = Mapping[str, list[VersionRange]]  # by the case's id


def case_histories(prompt: PromptResult, baselines: Iterable[Baseline]) -> CaseHistories:
    """The history of each of a prompt's cases, oldest first, as `baselines` are.

    A case that was renamed is found by its fingerprint.
    """
    histories: dict[str, list[VersionRange]] = {}
    previous_version = None
    for baseline in baselines:
        by_fingerprint = {record.fingerprint: record for record in baseline.cases.values()}
        for case in prompt.cases:
            record = baseline.cases.get(case.id) or by_fingerprint.get(case.fingerprint)
            if not record:
                continue
            result = _earlier_result(case, record)
            history = histories.setdefault(case.id, [])
            if history and history[-1].last == previous_version and history[-1].result == result:
                history[-1] = history[-1]._replace(last=baseline.version)
            else:
                history.append(VersionRange(baseline.version, baseline.version, result))
        previous_version = baseline.version
    return histories


def _earlier_result(case: CaseResult, record: Record) -> EarlierResult:
    answer = ""
    if wants_a_look(case):
        answer, _ = sides(word_diff(record.text, case.output, _ANSWER_LENGTH))
    case_has_changed = case.fingerprint not in ("", record.fingerprint)
    return EarlierResult(record.status, recorded_score(record), case_has_changed, answer)

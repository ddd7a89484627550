"""How each case of a run did in the prompt's earlier versions."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from promptreg.formats.baseline import Baseline
from promptreg.formats.run import PromptResult
from promptreg.reports.casepage import wants_a_look
from promptreg.reports.worddiff import word_diff


class Past(NamedTuple):
    """Versions in a row with one result. `differed` says that the case was not then as it is now.

    Only a case that wants a look has the `answer`, cut around where it differs from today's.
    """

    first: str
    last: str
    status: str
    result: str
    differed: bool
    answer: str


Pasts = Mapping[str, list[Past]]


def pasts(prompt: PromptResult, baselines: Iterable[Baseline]) -> Pasts:
    """For each case's id, oldest first, as `baselines` are. A renamed case is known by its fingerprint."""
    found: dict[str, list[Past]] = {}
    previous = None
    for baseline in baselines:
        renamed = {record.fingerprint: record for record in baseline.cases.values()}
        for case in prompt.cases:
            record = baseline.cases.get(case.id) or renamed.get(case.fingerprint)
            if not record:
                continue
            result = f"{record.score:.2f} ({record.passes}/{len(record.scores)})"
            differed = case.fingerprint not in ("", record.fingerprint)
            pieces = word_diff(record.text, case.output, 240) if wants_a_look(case) else []
            answer = "".join(piece.text for piece in pieces if piece.kind != "added")
            past = Past(baseline.version, baseline.version, record.status, result, differed, answer)
            earlier = found.setdefault(case.id, [])
            if earlier and earlier[-1].last == previous and earlier[-1][2:] == past[2:]:
                past = past._replace(first=earlier.pop().first)
            earlier.append(past)
        previous = baseline.version
    return found

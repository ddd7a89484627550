"""A baseline in a few figures, so that a long history of large baselines fits in memory."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from promptreg.core.formats.baseline import Baseline, Tokens
from promptreg.core.formats.blame import CommitSummary
from promptreg.core.formats.identity import Identity


class BaselineOutline(NamedTuple):
    """The figures that `log` shows of a baseline, and the fingerprints that tell versions apart.

    `accepted` has the reasons that were accepted for this version. `cases` and `score` leave out the cases that cannot
    fail. `drifted` counts the records that were kept from an earlier prompt. `tokens` are those of the mean sample, if
    they were recorded.
    """

    version: str
    fingerprint: str
    follows: str
    tested: str
    model: Identity
    accepted: list[str]
    cases: int
    passing: int
    score: float | None
    tokens: Tokens | None
    drifted: int = 0


class Logged(NamedTuple):
    """One entry of a prompt's log: the outline of a baseline, and the commit that wrote the baseline.

    `blob` is git's id of the whole file. A baseline that is not committed yet has only its outline. `edits` are
    the commits that changed the prompt since the entry before, newest first, if they were looked up.
    """

    baseline: BaselineOutline
    commit: str | None = None
    date: str = ""
    subject: str = ""
    blob: str = ""
    edits: Sequence[CommitSummary] = ()


def outline_of(baseline: Baseline) -> BaselineOutline:
    records = baseline.cases.values()
    scores = [record.score for record in records if record.status != "watched"]
    tokens = [record.tokens for record in records if record.tokens]
    # An accept of format 1 names no version.
    reasons = [accepted.reason for accepted in baseline.accepted if accepted.version in ("", baseline.version)]
    return BaselineOutline(
        version=baseline.version,
        fingerprint=baseline.fingerprint,
        follows=baseline.follows,
        tested=baseline.tested,
        model=baseline.model,
        accepted=reasons,
        cases=len(scores),
        passing=sum(record.status == "passed" for record in records),
        score=sum(scores) / len(scores) if scores else None,
        tokens=_mean_tokens(tokens) if tokens else None,
        drifted=len(baseline.drifted),
    )


def _mean_tokens(of_cases: list[Tokens]) -> Tokens:
    return Tokens(
        input=round(fmean([tokens.input for tokens in of_cases])),
        output=round(fmean([tokens.output for tokens in of_cases])),
        reasoning=round(fmean([tokens.reasoning for tokens in of_cases])),
    )

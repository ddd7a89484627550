"""One case on its way through the gate, and the result that it ends as."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

from promptreg.data import plain
from promptreg.formats.baseline import Record
from promptreg.formats.run import CaseResult, Sample, Status
from promptreg.gate import stats
from promptreg.gate.evidence import Outcome
from promptreg.gate.status import evidence_of, outcomes, status_of
from promptreg.gate.suspects import Contender, fell
from promptreg.planning.plan import CasePlan, PromptPlan, Side
from promptreg.sampling.scoring import shown_output
from promptreg.text import clip

Likeness = Callable[[str, str], float]
_LABELS = ("difficulty", "question_type", "description", "metadata")


@dataclass
class Entry:
    """`record` is the plan's, unless that cannot be compared; `rescored` says that another judge made it."""

    prompt: PromptPlan
    plan: CasePlan
    record: Record | None
    samples: list[Sample] = field(default_factory=list)
    confirmations: list[Sample] = field(default_factory=list)
    contender: Contender | None = None
    blessed: Side | None = None
    error: str | None = None
    rescored: bool = False

    @property
    def accepted(self) -> str | None:
        """The reason that covers this case. One for a drop of the whole prompt covers any case that fell today."""
        own = next((one.reason for one in self.prompt.accepted if self.plan.id in one.cases), None)
        whole, scored = self.prompt.reason_for("small_drops"), outcomes(self.samples)
        return own or (
            whole if whole and self.record and scored and fell(self.record, scored, self.plan.gate.bounds) else None
        )

    @property
    def is_gated(self) -> bool:
        """Whether confirmation can change its status."""
        scored, spec = outcomes(self.samples), self.plan.case.spec
        hard_miss = self.plan.hard and stats.passes(scored) < len(scored)
        decided = hard_miss or spec.quarantine or self.plan.case.watched or self.accepted
        return len(scored) == len(self.samples) and not decided

    @property
    def is_worse(self) -> bool:
        """Confirmed as regressed, or hard and no longer passing every sample."""
        if self.contender:
            return self.contender.finding == "regressed"
        return bool(self.record and self.record.status == "passed" and self._status() == "failed")

    @property
    def first_time(self) -> bool:
        from_own = self.record is not None and self.plan.baseline is not self.prompt.baselines.base
        return from_own and self.prompt.base_project is not None

    def typical(self, *, passed: bool | None = None) -> Sample | None:
        """The median sample; with `passed`, the median of those that did or did not pass."""
        scored = [one for one in self.samples if one.score is not None]
        scored = [one for one in scored if passed in (None, one.passed)] or scored
        return sorted(scored, key=lambda one: (one.passed, one.score))[(len(scored) - 1) // 2] if scored else None

    def _status(self) -> Status:
        plan = self.plan
        return status_of(
            self.samples,
            self.record,
            self.contender,
            hard=plan.hard and not plan.case.watched and not (plan.from_base and self.accepted),
            quarantined=bool(plan.case.spec.quarantine),
            accepted=self.accepted is not None,
            first_time=self.first_time,
        )

    def _passed(self, scored: list[Outcome]) -> bool:
        """A case that passed keeps passing until it is shown to be worse, however unlucky its samples."""
        if self.plan.hard and stats.disagree(scored):
            return False
        on_trial = self.contender
        stands = on_trial and on_trial.finding in (None, "cleared") and on_trial.record.status == "passed"
        return stats.mostly_passes(scored) or bool(stands)

    def _similarity(self, likeness: Likeness, outputs: list[str]) -> float | None:
        """Of the sample nearest to the blessed answer, so that one odd sample does not count as a move."""
        return round(max(likeness(self.record.text, one) for one in outputs), 4) if self.record and outputs else None

    def result(self, likeness: Likeness) -> CaseResult:
        plan, case, spec = self.plan, self.plan.case, self.plan.case.spec
        scored, status = outcomes(self.samples), self._status()
        whole = len(scored) == len(self.samples)
        typical = self.typical(passed=False if status == "failed" else None)
        outputs = [shown_output(one) for one in self.samples if one.score is not None]
        agreement = [likeness(a, b) for a, b in itertools.combinations(outputs[:4], 2)]
        return CaseResult(
            id=plan.id,
            status=status,
            blocks=(status == "failed" and not case.watched) or bool(self.contender and self.contender.blocks),
            score=stats.median(scored) if whole else None,
            passed=self._passed(scored) if whole else None,
            pass_rate=round(stats.passes(scored) / len(scored), 4) if whole else None,
            stability=stats.stability([one.score for one in scored]) if whole else None,
            reason=self._reason(status),
            input=case.input,
            output=shown_output(typical) if typical else "",
            blessed=self.record,
            similarity=self._similarity(likeness, outputs),
            agreement=round(sum(agreement) / len(agreement), 4) if agreement else None,
            suspect=bool(self.contender and self.contender.is_suspect),
            evidence=evidence_of(self.contender) if self.contender else None,
            samples=self.samples,
            confirmations=self.confirmations,
            fingerprint=case.fingerprint,
            path=case.path,
            line=case.line,
            category=spec.category,
            tags=spec.tags,
            labels={key: plain(getattr(spec, key)) for key in _LABELS if getattr(spec, key)},
            risk=(spec.risk or "unrated") if spec.kind else None,
            hard=plan.hard,
            watched=case.watched,
            from_base=plan.from_base,
        )

    def _reason(self, status: Status) -> str:
        if status == "error":
            return self.error or next(str(one.error) for one in self.samples if one.error)
        if status == "quarantined":
            return self.plan.case.spec.quarantine
        if status == "accepted":
            return self.accepted or ""
        if status in ("passed", "fixed", "new"):
            return ""
        scored = outcomes(self.samples)
        misses = len(scored) - stats.passes(scored)
        tally = f"{misses} of {len(scored)} samples fail; " if stats.disagree(scored) else ""
        return tally + _first_miss(self.typical(passed=False if misses else None))


def _first_miss(sample: Sample | None) -> str:
    """The first check that failed or, when all passed, the one that scored lowest."""
    firm = [check for check in (sample.checks if sample else []) if not check.warn]
    if not firm:
        return ""
    missed = [check for check in firm if not check.passed]
    worst = missed[0] if missed else min(firm, key=lambda check: check.score)
    turn = f"turn {worst.turn}, " if worst.turn else ""
    return f"{turn}{worst.type}: {clip(worst.reason, 400)}" + (f" (and {len(missed) - 1} more)" if missed[1:] else "")

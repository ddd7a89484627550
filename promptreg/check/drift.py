"""The one place where a fall is called drift, which lets a failing case through.

A case has drifted only if the blessed request was really sent, to the blessed model, and came back as a real answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from promptreg.check.blessed import BlessedSide
from promptreg.check.identity import model_difference
from promptreg.check.planning.plan import CasePlan, PromptPlan
from promptreg.core.formats.baseline import Record
from promptreg.core.formats.run import Sample
from promptreg.engine.models import ModelPool
from promptreg.gate import stats
from promptreg.gate.evidence import Pair
from promptreg.gate.suspects import Fall
from promptreg.targets.variant import AppVariant


@dataclass(frozen=True, slots=True)
class DriftTest:
    """Explains why a case fell from its record although its pairs show no harm of the edit."""

    pool: ModelPool
    prompt: PromptPlan
    plan: CasePlan
    record: Record
    side: BlessedSide
    case_differs: bool

    def explain(self, pairs: Sequence[Pair]) -> Fall:
        """Return what the fall is. Where both sides would send the same, today's samples stand for the blessed ones."""
        blessed = [pair.blessed or pair.edited for pair in pairs]
        problem = _lack_of_answers(blessed)
        if problem:
            return Fall("error", blocks=False, why=problem)
        if self.case_differs:
            return Fall("drifted", blocks=True)  # its row says "failed", since the record is of another case
        for sample in blessed:
            difference = self._request_difference(sample) or self._model_difference(sample)
            if difference:
                return Fall("regressed", blocks=True, why=difference)
        return Fall("drifted", blocks=not self._spares_the_change(pairs))

    def _request_difference(self, sample: Sample) -> str | None:
        """Return why a sample's requests may not be those that made the record."""
        if not self.side.is_faithful:
            return "its baseline does not show what was sent when it was blessed"
        record = self.record
        if (sample.requests or None) == record.requests or own_part(sample) == own_part(record):
            return None
        made_several_calls = record.tokens and (record.tokens.calls or 0) > 1
        if made_several_calls and not record.own_requests and not self.side.request_differs:
            return None  # an older record cannot tell, and with nothing edited the drift blocks anyway
        return "even its blessed code does not send the blessed requests"

    def _model_difference(self, sample: Sample) -> str | None:
        """Return how a model that gave a sample of the blessed side is another than the blessed one."""
        baseline = self.plan.baseline
        assert baseline
        variant = self.side.variant or self.plan.variant
        for blessed, name in zip([baseline.model, *baseline.other_models], variant.models, strict=False):
            connection = self.pool.connection(variant.project, name)
            if sample.own_requests or baseline.other_models:
                # A sample names only the model of its last call, so the run's replies tell, if there were any.
                today = connection.observed().learn("the baseline", served=blessed.served)
            else:
                today = connection.identity.learn("the reply", served=sample.model)
            difference = model_difference(blessed, today)
            if difference:
                return difference
        return None

    def _spares_the_change(self, pairs: Sequence[Pair]) -> bool:
        """True if the case was run for a change that cannot be the cause. Any other run is there to find drift."""
        prompt = self.prompt
        is_app = isinstance(self.plan.variant, AppVariant)
        is_left_alone = self.plan.baseline == prompt.baselines.own and not (prompt.is_edited or self.plan.why)
        if is_app and is_left_alone:
            return False  # its files may differ by an earlier refactor, which no bless records
        if is_app and (self.side.request_differs or prompt.edited_code):
            return not self.side.model_differs and all(map(self._clears_the_code, pairs))
        is_for_a_change = self.side.prompt_differs or prompt.renamed_from or self.plan.why
        return bool(is_for_a_change) and not prompt.model_changed

    def _clears_the_code(self, pair: Pair) -> bool:
        """True if a pair shows that an app's new code is not at fault, though both sides may share a build of it.

        Either the old code is seen to run, since it sends something else, or the code hands on the model's very words.
        """
        blessed = pair.blessed or pair.edited
        if own_part(blessed) != own_part(pair.edited):
            return True
        replies = [event.text.strip() for event in blessed.trace or [] if event.kind == "reply"]
        return blessed.requests == self.record.requests and replies[-1:] == [blessed.output.strip()]


def _lack_of_answers(samples: Sequence[Sample]) -> str | None:
    """Return the problem if half or more of the samples that failed have no real answer."""
    failed = [sample for sample in samples if not sample.passed]
    problems = list(filter(None, map(_why_no_answer, failed)))
    return problems[0] if problems and 2 * len(problems) >= len(failed) else None


def _why_no_answer(sample: Sample) -> str | None:
    if sample.finish_reason == "content_filter":
        return "the provider's filter blocks the blessed request too. Try later, or quarantine the case."
    if sample.finish_reason == "length" and sample.is_empty:
        return "the blessed request too reaches the token limit before any answer. Raise the limit."
    return stats.EMPTY_ANSWERS if stats.is_blank(sample) else None


def own_part(run: Sample | Record) -> str | None:
    """Return the fingerprint of what an app sent, as far as the model's replies do not decide that."""
    return run.own_requests or run.requests or None

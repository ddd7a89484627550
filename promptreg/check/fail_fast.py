"""What `--fail-fast` adds to a check: each case is judged as it comes in, and the run says what it left out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from promptreg.check.first_samples import SampledCase
from promptreg.check.planning.plan import Plan, PromptPlan
from promptreg.check.rows import has_failed
from promptreg.core.formats.run import Note, PromptResult
from promptreg.core.text import count, listing
from promptreg.gate import stats
from promptreg.gate.confirm import Decision
from promptreg.gate.early_stop import EarlyStop


async def judged_at_once(stop: EarlyStop, plan: Plan, prompt: PromptPlan, case: SampledCase) -> SampledCase:
    """Stop the run if this case makes it red. A suspect whose turn comes after the stop is returned as untested."""
    if any(map(stats.is_blank, case.samples)):
        return case  # only the whole run can tell this from an outage
    if not (case.gate_case and case.gate_case.is_suspect):
        if has_failed(prompt, case):
            stop.note_red()
        return case
    tried = await stop.put_on_trial(case.gate_case, len(prompt.cases), plan.share_of(prompt))
    return replace(case, gate_case=tried) if tried else replace(case, decision=Decision("untested"))


def not_run_notes(results: Sequence[PromptResult]) -> Iterator[Note]:
    """Yield a note on the cases that an early stop left out."""
    left_out = {result.name: len(result.not_run) for result in results if result.not_run}
    if left_out:
        cases = count(sum(left_out.values()), "case")
        text = (
            f"The run stopped at its first red, and left out {cases} of {listing(list(left_out))}. "
            "More may be broken: `promptreg check` runs them all."
        )
        yield Note(level="review", kind="not_run", text=text)

"""Records from before the judge was shown more, which an upgrade alone must not turn red."""

from msgspec import structs

from promptreg.check.blessed import BlessedSides
from promptreg.check.draws import CaseDraws
from promptreg.check.planning.plan import CasePlan
from promptreg.core.case import GRADING, Judging
from promptreg.core.formats.baseline import Record
from promptreg.core.formats.run import Note, Sample
from promptreg.core.text import clip
from promptreg.engine.scheduler import Engine
from promptreg.gate import stats


async def graded_as_blessed(
    engine: Engine, plan: CasePlan, samples: list[Sample], blessed: BlessedSides
) -> tuple[CasePlan, list[Sample], Note] | None:
    """Return the case as its record was graded, with its samples and a note, if today's grading alone lowers it.

    A fall that the blessed prompt does not share is the edit's doing, and today's grading then stands.
    """
    record = plan.record
    if not (record and _is_of_earlier_grading(plan, record) and _falls_short(samples, record)):
        return None
    numbers = range(plan.samples)
    judging = Judging(grading=record.grading)
    as_blessed = structs.replace(plan, case=structs.replace(plan.case, judging=judging))
    regraded = await CaseDraws(engine, as_blessed).samples(numbers)
    if _merit(regraded) <= _merit(samples):
        return None
    older = blessed.of(plan).variant
    if older and not _falls_short(await CaseDraws(engine, plan).samples(numbers, variant=older), record):
        return None
    return as_blessed, regraded, _note(plan, samples, regraded)


def _is_of_earlier_grading(plan: CasePlan, record: Record) -> bool:
    is_of_this_case = record.fingerprint == plan.case.fingerprint
    return "judge" in plan.case.needs and is_of_this_case and record.grading < GRADING


def _falls_short(samples: list[Sample], record: Record) -> bool:
    return any(not sample.passed or (sample.score or 0) < min(record.scores) for sample in samples)


def _merit(samples: list[Sample]) -> tuple[int, int, float]:
    scores = stats.scores(samples)
    return len(scores), stats.passes(samples), sum(scores)


def _note(plan: CasePlan, samples: list[Sample], regraded: list[Sample]) -> Note:
    start = "Graded as when it was blessed. Asked in today's way, the judge"
    if stats.passes(samples) == stats.passes(regraded):
        return Note(level="info", kind="grading", case=plan.id, text=f"{start} scores it lower.")
    reasons = [check.reason for sample in samples for check in sample.checks if not check.passed and not check.warn]
    reason = stats.first_error(samples) or next(iter(reasons), "its score is too low")
    return Note(level="review", kind="grading", case=plan.id, text=f"{start} does not pass it: {clip(reason, 300)}")

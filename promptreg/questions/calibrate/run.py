"""Scoring the labelled answers with each judge."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Iterator

from msgspec import structs

from promptreg.check.rows import first_reason
from promptreg.core.case import Judging
from promptreg.core.errors import EvaluationError
from promptreg.core.formats.calibration import Calibration, Disagreement, JudgeResult
from promptreg.core.formats.identity import Identity
from promptreg.core.formats.run import Note, Sample
from promptreg.core.text import count
from promptreg.engine.labelled import is_failed_by_the_judge, judged_results, score_label
from promptreg.engine.scheduler import Engine
from promptreg.questions.calibrate.labels import Exam, Labelled
from promptreg.questions.calibrate.trust import Agreement, trust

Scored = list[tuple[Labelled, Sample]]


async def calibrate(engine: Engine, exam: Exam, bar: float) -> Calibration:
    """Hold each judge against the labels. The judges take turns, since one server may have to load them all."""
    judges = []
    notes = list(exam.notes)
    for judge in exam.judges:
        name = judge or str(engine.pool.head.config.judge)
        samples = await asyncio.gather(*(_score(engine, answer, judge) for answer in exam.answers))
        scored = list(zip(exam.answers, samples, strict=True))
        judges.append(_result(name, _identity(engine, name), scored, bar))
        notes += _notes(name, scored)
    return Calibration(
        bar=bar,
        prompts=list(dict.fromkeys(answer.prompt for answer in exam.answers)),
        labels=len(exam.answers),
        model_labels=sum(bool(answer.label.by) for answer in exam.answers),
        judges=judges,
        notes=notes,
        **engine.effort(),
    )


async def _score(engine: Engine, answer: Labelled, judge: str | None) -> Sample:
    case = structs.replace(answer.case, judging=Judging(model=judge))
    return await score_label(engine, case, answer.label, answer.sent)


def _identity(engine: Engine, name: str) -> Identity | None:
    pool = engine.pool
    with contextlib.suppress(EvaluationError):
        if pool.is_open(pool.head, name):
            return pool.connection(pool.head, name).observed()
    return None


def _result(name: str, model: Identity | None, scored: Scored, bar: float) -> JudgeResult:
    graded = [(answer, sample) for answer, sample in scored if not sample.error]
    bad = _agreement(graded, label=False)
    good = _agreement(graded, label=True)
    verdict, more_labels = trust([bad, good], bar) if len(graded) == len(scored) else ("error", None)
    wrong = [_disagreement(answer, sample) for answer, sample in graded if sample.passed != answer.label.passed]
    return JudgeResult(
        name=name,
        verdict=verdict,
        bad=bad.total,
        bad_caught=bad.share,
        bad_caught_interval=bad.interval,
        good=good.total,
        good_passed=good.share,
        good_passed_interval=good.interval,
        more_labels=more_labels,
        model=model,
        disagreements=sorted(wrong, key=lambda disagreement: disagreement.label),  # a bad answer that passes is worse
    )


def _agreement(graded: Scored, *, label: bool) -> Agreement:
    verdicts = [sample.passed for answer, sample in graded if answer.label.passed == label]
    return Agreement(verdicts.count(label), len(verdicts))


def _disagreement(answer: Labelled, sample: Sample) -> Disagreement:
    case = answer.case
    telling = (sample.passed and judged_results(case, sample)) or sample.checks  # the judge says best why it passed
    return Disagreement(
        prompt=answer.prompt,
        id=case.id,
        path=case.path,
        line=case.line,
        input=case.input,
        output=answer.label.output,
        label=answer.label.passed,
        by=answer.label.by,
        score=sample.score or 0,
        reason=first_reason(structs.replace(sample, checks=telling)),
    )


def _notes(name: str, scored: Scored) -> Iterator[Note]:
    errors = [sample.error for _, sample in scored if sample.error]
    if errors:
        text = f"{name} could not score {len(errors):,} of {count(len(scored), 'answer')}: {errors[0]}"
        yield Note(level="error", kind="stopped", text=text)
    unseen = Counter(thing for _, sample in scored for thing in _unseen(sample))
    for thing, answers in unseen.items():
        yield Note(level="review", kind="judge", text=f"{name} scored {count(answers, 'answer')} without {thing}.")
    caught = [(answer, sample) for answer, sample in scored if sample.passed is False and not answer.label.passed]
    by_others = sum(not is_failed_by_the_judge(answer.case, sample) for answer, sample in caught)
    if by_others:
        text = f"Other checks, and not {name}, caught {by_others:,} of the bad answers."
        yield Note(level="review", kind="judge", text=text)


def _unseen(sample: Sample) -> list[str]:
    return list(dict.fromkeys(thing for result in sample.checks for thing in result.unseen))

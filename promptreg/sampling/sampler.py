"""Drawing samples: each is looked up in the cache, else asked of the model, and then scored."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from promptreg import checks
from promptreg.core.trace import Answer, Progress, Request
from promptreg.data import digest
from promptreg.errors import BudgetError, EvaluationError, FatalError, ProjectError, RejectedError, TransientError
from promptreg.formats.run import Sample
from promptreg.planning.plan import CasePlan, Side
from promptreg.providers.connection import Connection
from promptreg.sampling.judge import seed_for
from promptreg.sampling.models import ModelPool, ProjectServices
from promptreg.sampling.scoring import Scorer, conversation
from promptreg.sampling.threads import parallel

T = TypeVar("T")
R = TypeVar("R")
_Pair: Any = tuple[list[Answer], list[Answer]]
_STRAGGLERS = 0.02


class Draw(NamedTuple):
    """`label` tells the samples of a case apart. With `blessed` it is a pair; `side` replaces the case's own."""

    case: CasePlan
    label: tuple[str, int]
    blessed: Side | None = None
    side: Side | None = None


class Drawn(NamedTuple):
    """`blessed` is None when it was not asked for, or cannot be run."""

    edited: Sample
    blessed: Sample | None = None


class _Answers(NamedTuple):
    edited: list[Answer]
    blessed: list[Answer]
    cached: bool


def converse(
    connection: Connection, case: CasePlan, side: Side, label: object, complete: Callable[[Request], Answer]
) -> list[Answer]:
    """All answers of one sample."""
    script = side.script
    variables = case.variables if connection.provider.sends_vars else [{}] * (1 + len(script.follow_ups))
    answers: list[Answer] = []

    def ask(messages: list[dict[str, str]], values: dict[str, object]) -> None:
        seed = seed_for(case.case.id, label, len(answers))
        answers.append(complete(Request(messages=messages, params=script.params, vars=values, seed=seed)))

    ask(script.messages, variables[0])
    for user in script.turns:
        ask(conversation(script, answers), variables[0] and variables[0] | {"input": user})
    for messages, values in zip(script.follow_ups, variables[1:], strict=True):
        ask(messages, values)
    return answers


def _blessed_answers(model: Connection, todays: Connection, draw: Draw) -> list[Answer]:
    """Empty when there is no blessed side, or it cannot be run any more, as when its model is retired."""
    try:
        return converse(model, draw.case, draw.blessed, ("blessed", draw.label), model.complete) if draw.blessed else []
    except (EvaluationError, ProjectError) as error:
        if isinstance(error, BudgetError) or (isinstance(error, TransientError) and model is todays):
            raise
        return []


class Sampler:
    """`fatal` is the error that ended the run, after which every draw fails at once."""

    def __init__(self, pool: ModelPool, progress: Progress | None = None) -> None:
        self.pool = pool
        self.fatal: str | None = None
        self.cached = 0
        self._progress = progress
        self._config = pool.head.config

    def draw(self, draws: Sequence[Draw], stage: str) -> list[Drawn]:
        answered = self._each(self._answer, draws, stage, self._config.concurrency)
        # In a run that otherwise went well, a sample that failed all its tries was unlucky: it gets another round.
        late = [index for index, one in enumerate(answered) if isinstance(one, TransientError)]
        if self._config.retries and len(late) <= max(1, len(draws) * _STRAGGLERS):
            again = parallel(self._answer, [draws[index] for index in late], self._config.concurrency)
            for index, one in zip(late, again, strict=True):
                answered[index] = one
        self.cached += sum(
            len(one.edited + one.blessed) for one in answered if isinstance(one, _Answers) and one.cached
        )
        work = list(zip(draws, answered, strict=True))
        self._embed_ahead(work)
        if any(draw.case.case.needs - {"embeddings"} for draw in draws):
            return self._each(self._scored, work, "Scoring", self._config.concurrency)
        return [self._scored(one) for one in work]

    def _each(self, function: Callable[[T], R], items: Sequence[T], stage: str, workers: int) -> list[R]:
        done = 0
        if self._progress and items:
            self._progress(stage, 0, len(items))

        def step(item: T) -> R:
            nonlocal done
            result = function(item)
            done += 1
            if self._progress:
                self._progress(stage, done, len(items))
            return result

        return parallel(step, items, workers)

    def _answer(self, draw: Draw) -> _Answers | EvaluationError:
        if self.fatal:
            return FatalError(self.fatal)
        try:
            answers = self._from_cache_or_model(draw)
        except EvaluationError as error:
            return self._noted(error)
        if "embeddings" in draw.case.case.needs:
            with contextlib.suppress(EvaluationError):
                self.pool.embedder().expect(answers.edited[-1].output)
        return answers

    def _noted(self, error: EvaluationError) -> EvaluationError:
        if isinstance(error, FatalError):
            self.fatal = self.fatal or str(error)
        return error.with_traceback(None)

    def _from_cache_or_model(self, draw: Draw) -> _Answers:
        case, side, old = draw.case, draw.side or draw.case.side, draw.blessed
        new_model = self.pool.connection(side.project, side.model)
        old_model = self.pool.connection(old.project, old.model) if old else new_model
        variables = case.variables if new_model.provider.sends_vars or old_model.provider.sends_vars else None
        key = digest(
            new_model.key, side.script, old and (old_model.key, old.script), variables, case.case.id, draw.label
        )

        def ask() -> tuple[list[Answer], list[Answer]]:
            blessed = _blessed_answers(old_model, new_model, draw)
            return converse(new_model, case, side, draw.label, new_model.complete), blessed

        def is_whole(pair: tuple[list[Answer], list[Answer]]) -> bool:
            return bool(pair[1]) or not old

        keep, lifetime = new_model.cached and old_model.cached, new_model.lifetime or old_model.lifetime
        (edited, blessed), cached = self.pool.cache.once(key, _Pair, ask, lifetime, keep=keep, store_if=is_whole)
        new_model.saw(edited[-1])
        return _Answers(edited, blessed, cached)

    def _embed_ahead(self, work: list[tuple[Draw, _Answers | EvaluationError]]) -> None:
        """One batch for all texts, instead of a call for each as it is scored."""
        wanted: list[str] = []
        for draw, answers in work:
            if "embeddings" in draw.case.case.needs and isinstance(answers, _Answers):
                wanted += [answer.output for answer in (*answers.edited, *answers.blessed)]
                for check in draw.case.case.spec.all_checks:
                    if checks.kind_of(check).needs == "embeddings":
                        wanted += check.value
        if wanted:
            with contextlib.suppress(EvaluationError):  # each check that needs a vector reports it
                self.pool.embedder().vectors(filter(str.strip, wanted))

    def _scored(self, work: tuple[Draw, _Answers | EvaluationError]) -> Drawn:
        draw, answers = work
        if isinstance(answers, EvaluationError):
            return Drawn(Sample(error=str(answers), rejected=isinstance(answers, RejectedError)))
        edited = self.score(draw.case, draw.side or draw.case.side, answers.edited, cached=answers.cached)
        if draw.blessed and answers.blessed:
            return Drawn(edited, self.score(draw.case, draw.blessed, answers.blessed, cached=answers.cached))
        return Drawn(edited)

    def score(self, case: CasePlan, side: Side, answers: list[Answer], *, cached: bool = False) -> Sample:
        services = ProjectServices(self.pool, case.project)
        try:
            return Scorer(case.case, side.script, answers, services, case.project.config.classifier).sample(
                cached=cached
            )
        except EvaluationError as error:
            return Sample(
                output=answers[-1].output, error=str(self._noted(error)), rejected=isinstance(error, RejectedError)
            )

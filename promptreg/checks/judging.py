"""How a check asks the judge, and turns its votes into a score."""

from collections.abc import Iterable
from statistics import median

from promptreg.checks.base import Context, Score, Vote, threshold
from promptreg.checks.material import Material, Task, materials
from promptreg.core.errors import RejectedError
from promptreg.core.schema import FIRST_VOTES, JUDGE_VOTES

_DISPUTED_SPREAD = 0.5  # votes this far apart disagree, even on one side of the threshold


def grade(context: Context, task: Task) -> Score:
    """Return the median of the judge's votes. The last vote is asked for only if it can change the verdict."""
    limit = threshold(context, 0.5)
    votes, material = first_votes(context, task, FIRST_VOTES)
    differ = len({vote.score for vote in votes}) > 1
    if _disagree(votes, limit) or (differ and _enters_a_mean(context)):
        votes += _votes(context, task, material, range(FIRST_VOTES, JUDGE_VOTES))
    votes.sort(key=lambda vote: vote.score)
    score = median(vote.score for vote in votes)
    middle = votes[(len(votes) - 1) // 2]
    return Score(score >= limit, middle.reason, score, _disagree(votes, limit), tuple(material.unseen))


def first_votes(context: Context, task: Task, count: int) -> tuple[list[Vote], Material]:
    """Return that many votes on the fullest material that the judge takes, with that material."""
    *fuller, least = materials(context, task)
    for material in fuller:
        try:
            return _votes(context, task, material, range(count)), material
        except RejectedError:
            continue
    return _votes(context, task, least, range(count)), least


def unseen_in(scores: Iterable[Score]) -> tuple[str, ...]:
    """Return all that the judge did not see for any of these scores, each thing once."""
    return tuple(dict.fromkeys(thing for score in scores for thing in score.unseen))


def _votes(context: Context, task: Task, material: Material, numbers: range) -> list[Vote]:
    return context.services.judge(
        task.text, material.texts, context.check.judge, rubric=task.rubric, pictures=material.pictures, numbers=numbers
    )


def _disagree(votes: list[Vote], limit: float) -> bool:
    lowest = min(vote.score for vote in votes)
    highest = max(vote.score for vote in votes)
    return lowest < limit <= highest or highest - lowest >= _DISPUTED_SPREAD


def _enters_a_mean(context: Context) -> bool:
    """True if a verdict may hang on the score itself, and not only on its side of the check's threshold."""
    has_criteria = isinstance(context.value, list) and len(context.value) > 1
    has_graded_set = any(check.checks and check.threshold is not None for check in context.case.all_checks)
    return has_criteria or has_graded_set or context.case.threshold is not None

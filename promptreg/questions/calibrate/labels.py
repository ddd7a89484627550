"""Finding the labelled answers and the judges that `calibrate` is asked about."""

from collections.abc import Sequence
from typing import NamedTuple

from promptreg.checks import is_judged, own_safety_checks
from promptreg.core.case import Case
from promptreg.core.errors import ProjectError, suggest
from promptreg.core.formats.run import Note
from promptreg.core.message import Message
from promptreg.core.schema import FIRST_VOTES, JUDGE_VOTES, Label
from promptreg.core.text import count, listing
from promptreg.engine.labelled import for_last_answer
from promptreg.project.config import lacks_model, missing_model
from promptreg.project.project import Project
from promptreg.targets.variant import variant_of

_HOW_TO_LABEL = 'Add `labelled: [{output: "…", pass: %s}]` to a judged case, or keep an answer in `promptreg review`.'


class Labelled(NamedTuple):
    """A labelled answer with its case. `sent` are the messages that the case's prompt opens with."""

    prompt: str
    case: Case
    label: Label
    sent: list[Message]


class Exam(NamedTuple):
    """The labelled answers, and the judges that score them. None stands for the judges that the project names."""

    answers: list[Labelled]
    judges: list[str | None]
    notes: list[Note]

    @property
    def announcement(self) -> str:
        """The sentence that says what the calibration will cost."""
        counts = [_calls(answer.case) for answer in self.answers]
        fewest = len(self.judges) * sum(low for low, _ in counts)
        most = len(self.judges) * sum(high for _, high in counts)
        calls = count(fewest, "call") + (f", or up to {most:,} if votes disagree" if most > fewest else "")
        return f"Scoring {count(len(self.answers), 'labelled answer')} takes {calls}. Those in the cache are free."


def plan_exam(head: Project, prompts: Sequence[str], judges: Sequence[str]) -> Exam:
    """Return the exam of these prompts, or of all. Raises ProjectError unless it has good and bad answers."""
    _require_judges(head, judges)
    answers = []
    unchecked = []
    for name in dict.fromkeys(map(head.prompt_name, prompts)) or sorted(head.prompt_files):
        for case in head.cases(name).values():
            if not case.labelled:
                continue
            if for_last_answer(case).cannot_fail:
                unchecked.append(case.id)
                continue
            sent = variant_of(head, name).script(case).openings[0]
            answers += [Labelled(name, case, label, sent) for label in case.labelled]
    notes = []
    if unchecked:
        text = f"The labels of {listing(unchecked)} are left out, since no check there can fail a given answer."
        notes.append(Note(level="review", kind="coverage", text=text))
    _require_both_kinds(answers, "".join(f" {note.text}" for note in notes))
    if not (judges or head.config.judge):
        raise ProjectError("there is no judge to calibrate. Name one of the models as `judge` in the config.")
    return Exam(answers, [*dict.fromkeys(judges)] or [None], notes)


def _require_judges(head: Project, judges: Sequence[str]) -> None:
    models = head.config.models
    for name in judges:
        if name not in models:
            raise ProjectError(f'--judge: unknown model "{name}". {suggest(name, models)}')
        if lacks_model(models[name]):
            raise missing_model(name, head.config_document)


def _require_both_kinds(answers: list[Labelled], left_out: str) -> None:
    kinds = {answer.label.passed for answer in answers}
    if not kinds:
        raise ProjectError(f"there are no labelled answers.{left_out} {_HOW_TO_LABEL % 'false'}")
    if kinds == {True}:
        problem = "only good answers are labelled, so a judge that passes everything would look right"
        raise ProjectError(f"{problem}. Label bad ones too.{left_out} {_HOW_TO_LABEL % 'false'}")
    if kinds == {False}:
        problem = "only bad answers are labelled, so a judge that fails everything would look right"
        raise ProjectError(f"{problem}. Label good ones too.{left_out} {_HOW_TO_LABEL % 'true'}")


def _calls(case: Case) -> tuple[int, int]:
    """Return the fewest and the most calls to the judge that one answer to a case takes."""
    spec = for_last_answer(case).spec
    grades = int(bool(spec.kind) and "judge" in case.needs and not own_safety_checks(spec))
    comparisons = 0
    for check in filter(is_judged, spec.all_checks):
        if check.type.endswith("as-good"):
            comparisons += 2  # one in each order
        else:
            grades += len(check.value) if isinstance(check.value, list) else 1
    return comparisons + grades * FIRST_VOTES, comparisons + grades * JUDGE_VOTES

"""Scoring an answer that is given, such as a labelled one, with its case's checks. No model under test is asked."""

from msgspec import structs

from promptreg.checks import is_built_in, is_judged
from promptreg.checks.scoring import anchors_after
from promptreg.core.case import Case
from promptreg.core.formats.run import CheckResult, Sample
from promptreg.core.formats.sample import NO_ANSWER
from promptreg.core.message import Message
from promptreg.core.schema import Anchor, Check, Label, Turn
from promptreg.core.trace import Answer, Request, Step, Trace
from promptreg.engine.scheduler import Engine
from promptreg.project.project import Project

# These checks read how an answer came about, which a given answer does not tell.
_OF_TOOLS = ("tool-call", "tool-sequence", "tool-call-f1", "valid-tool-calls", "steps")
_OF_THE_CALL = ("cost", "latency", "finish-reason")
_NOT_KEPT = "[this answer was not kept]"


async def score_label(
    engine: Engine, case: Case, label: Label, sent: list[Message], home: Project | None = None
) -> Sample:
    """Score a labelled answer. `sent` are the messages that the prompt opens with, for the checks that read them."""
    missing = []
    if case.later_turns and not label.earlier:
        missing.append('the earlier answers, which a label gives under "earlier"')
    if case.spec.tools or any(_is_one_of(check, _OF_TOOLS) for check in case.spec.all_checks):
        missing.append("the steps, which a labelled answer does not have")
    said = []
    for answer, next_message in zip(_earlier_answers(case, label), case.later_turns, strict=True):
        said += [Message("assistant", [answer]), Message("user", [next_message])]
    request = Request(messages=[message.as_dict() for message in (*sent, *said)])
    trace = Trace([Step(request, Answer(output=label.output))], missing=tuple(missing))
    last_turn = for_last_answer(case)
    if said:
        first_message = Message("user", [case.spec.turns[0].user])
        last_turn = structs.replace(last_turn, history=[*case.history, first_message, *said[:-1]])
    return await engine.score_given(last_turn, trace, home=home)


def for_last_answer(case: Case) -> Case:
    """Return the case with only the checks that can decide on its last answer, when that is given.

    A judged check that only warns counts here, since a team may try a rubric out that way.
    """
    spec = case.spec
    turns = []
    if spec.turns:
        anchors: list[Anchor] = []
        for turn in spec.turns:
            anchors = anchors_after(turn, anchors)
        anchors = [structs.replace(anchor, checks=_deciding(anchor.checks)) for anchor in anchors]
        turns = [Turn(user=spec.turns[-1].user, checks=_deciding(spec.turns[-1].checks), anchors=anchors)]
    spec = structs.replace(spec, checks=_deciding(spec.checks), turns=turns, relations=[])
    return structs.replace(case, spec=spec, follow_ups=[])


def with_judged_checks_only(case: Case) -> Case:
    """Return the case without the checks that ask no judge, so that the judge alone decides."""
    spec = case.spec
    turns = [Turn(user=turn.user, checks=list(filter(_asks_the_judge, turn.checks))) for turn in spec.turns]
    checks = list(filter(_asks_the_judge, spec.checks))
    return structs.replace(case, spec=structs.replace(spec, checks=checks, turns=turns, threshold=None))


def judged_results(case: Case, sample: Sample) -> list[CheckResult]:
    """Return the results in a sample that the judge had a part in."""
    others = {check.type for check in case.spec.all_checks if not _asks_the_judge(check)}
    return [result for result in sample.checks if result.type not in {*others, NO_ANSWER}]


def is_failed_by_the_judge(case: Case, sample: Sample) -> bool:
    return any(not result.passed for result in judged_results(case, sample))


def _earlier_answers(case: Case, label: Label) -> list[str]:
    return label.earlier or [_NOT_KEPT] * len(case.later_turns)


def _deciding(checks: list[Check]) -> list[Check]:
    readable = [check for check in checks if not _is_one_of(check, (*_OF_TOOLS, *_OF_THE_CALL))]
    counting = [check for check in readable if check.severity == "fail" or _asks_the_judge(check)]
    return [structs.replace(check, severity="fail") for check in counting]


def _asks_the_judge(check: Check) -> bool:
    return any(map(is_judged, check.parts))


def _is_one_of(check: Check, types: tuple[str, ...]) -> bool:
    return any(is_built_in(part) and part.type.removeprefix("not-") in types for part in check.parts)

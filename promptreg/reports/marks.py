"""The signs and words that stand for a verdict, a note's level and a case's status."""

from typing import get_args

from promptreg.core.formats.run import CaseResult, Status

PASSED = "✅"
BLOCKED = "❌"
ERROR = "❗"
REVIEW = "⚠️"
NEUTRAL = "➖"
WORST_MARK_FIRST = (BLOCKED, ERROR, REVIEW, PASSED, NEUTRAL)

VERDICT_MARKS = {"pass": PASSED, "conditional": REVIEW, "fail": BLOCKED, "error": ERROR}
VERDICT_WORDS = {"pass": "pass", "conditional": "conditional pass", "fail": "fail", "error": "could not evaluate"}
NOTE_MARKS = {"block": BLOCKED, "error": ERROR, "review": REVIEW, "info": "ℹ️"}

STATUSES: tuple[Status, ...] = get_args(Status)  # worst first
PASSING = ("passed", "fixed", "new")
WATCHED = "watched"
COUNTED_AS = (*STATUSES, WATCHED)


def counted_as(case: CaseResult) -> str:
    """The word under which a case is counted. One that cannot fail has not passed anything."""
    return WATCHED if case.watched and case.status == "passed" else case.status


def case_mark(case: CaseResult) -> str:
    if case.blocks:
        return BLOCKED
    if case.watched and case.status in PASSING:
        return NEUTRAL
    if case.status in PASSING:
        return PASSED
    if case.status == "error":
        return ERROR
    if case.status in ("flaky", "suspect", "drifted", "failed"):
        return REVIEW
    return NEUTRAL


def wants_a_look(case: CaseResult) -> bool:
    """True if the reader should see the case's answers: it blocks, or it neither passes nor was set aside."""
    return case.blocks or case.status not in (*PASSING, "removed", "known", "quarantined")

"""The account of a `suggest` run for one prompt: coverage before and after, what is left, and what is disobeyed."""

from typing import Literal, NamedTuple

from promptreg.authoring.suggest.rules import Instruction
from promptreg.core.text import count, quote
from promptreg.reports.escape import one_line
from promptreg.reports.terminal_layout import Look, Screen

Status = Literal["guarded before", "guarded", "guarded together", "unguarded", "declined", "undecided"]


class InstructionOutcome(NamedTuple):
    """What became of an instruction. `check` is the type of its new check, and `disobeyed` shows how it is broken."""

    instruction: Instruction
    status: Status
    check: str = ""
    disobeyed: str = ""


class Account(NamedTuple):
    """What a run did for one prompt. `error` is what ended it early."""

    name: str
    path: str
    outcomes: list[InstructionOutcome]
    checks: int
    cases: int
    remarks: list[str]
    error: str | None


def terminal(account: Account, look: Look) -> str:
    screen = Screen(look)
    outcomes = account.outcomes
    before = sum(outcome.status == "guarded before" for outcome in outcomes)
    after = sum(outcome.status.startswith("guarded") for outcome in outcomes)
    screen.message(f"{account.name}: {before} → {after} of {count(len(outcomes), 'instruction')} guarded", "bold")
    if outcomes:
        rows = [[one.instruction.place, one.instruction.quotation, one.status, one.check] for one in outcomes]
        screen.table(["line", "instruction", "status", "new check"], rows)
    screen.gap()
    for outcome in outcomes:
        if outcome.disobeyed:
            screen.line(one_line(f"Disobeyed: {quote(outcome.instruction.quotation)} {outcome.disobeyed}"), "yellow")
    for remark in account.remarks:
        screen.message(remark)
    if account.error:
        screen.message(f"Stopped: {account.error}", "red")
    if account.checks:
        screen.message(f"Wrote {count(account.checks, 'check')} and {count(account.cases, 'case')} to {account.path}.")
    elif account.error:
        screen.message("Nothing was written.")
    else:
        screen.message("No new check could be proven, so nothing was written.")
    return screen.text()

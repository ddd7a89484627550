"""The questions of `review`, one for each case or finding that needs a decision."""

import contextlib
from collections.abc import Iterator

import click
import msgspec

from promptreg.authoring.editing import is_editable, with_entry
from promptreg.blessing.refusals import Accept, acceptable, is_red
from promptreg.cli.output import look, say
from promptreg.core.case import BASE_SUFFIX
from promptreg.errors import ProjectError
from promptreg.formats.run import CaseResult, Note, PromptResult
from promptreg.last_run import LastRun
from promptreg.planning.workspace import open_project
from promptreg.project.convert import TRUTH
from promptreg.project.project import Project
from promptreg.repo.write import write_files
from promptreg.reports import excerpt, wording
from promptreg.reports.escape import one_line
from promptreg.reports.screen import Screen
from promptreg.reports.show import show_cases
from promptreg.reports.worddiff import short_diff
from promptreg.reports.wording import Row


class Review:
    """Of the last run. The reasons given are kept beside it until a bless records them, so that none is typed twice."""

    def __init__(self, project: Project, last: LastRun) -> None:
        self._project = project
        self._kept = last.read()
        self._drafts = last.beside("reasons.json")
        self._cases: dict[str, list[str]] = {}  # the accepted ones, by their reason
        self._findings: list[Accept] = []
        self._reasons: dict[str, str] = {}
        self._last_reason: str | None = None
        with contextlib.suppress(OSError, msgspec.DecodeError):
            self._reasons = msgspec.json.decode(self._drafts.read_bytes(), type=dict[str, str])

    @property
    def accepts(self) -> list[Accept]:
        return [*(Accept(reason, tuple(cases)) for reason, cases in self._cases.items()), *self._findings]

    def forget(self) -> None:
        self._drafts.unlink(missing_ok=True)

    def decide(self) -> bool:
        """Whether all that blocks was settled."""
        items = list(self._items())
        settled = []
        for number, (prompt, case) in enumerate(items, 1):
            screen = Screen(look())
            screen.line(f"── {number} of {len(items)} ".ljust(min(look().width, 80), "─"), "dim")
            if prompt.diff and (number == 1 or prompt is not items[number - 2][0]):
                screen.diff(short_diff(prompt.diff, 400, 40).split("\n"))
            settled.append(self._case(screen, prompt, case) if case else self._finding(screen, prompt))
        if not items:
            say("Nothing needs a decision.")
        return all(settled)

    def _items(self) -> Iterator[tuple[PromptResult, CaseResult | None]]:
        rows = wording.rows(self._kept.run)
        for prompt in self._kept.run.prompts:
            listed = {note.case for note in prompt.notes if note.level == "review"}
            aside = {case.id: case.reason for case in prompt.cases if case.status == "quarantined"}
            for case in (row.case for row in rows if row.prompt is prompt and row.case.samples):
                if is_red(case) and (reason := aside.get(case.id.removesuffix(BASE_SUFFIX))):
                    self._cases.setdefault(reason, []).append(f"{prompt.name}:{case.id}")  # decided already
                elif case.id not in aside and (is_red(case) or case.id in listed):
                    yield prompt, case
            if acceptable(prompt):
                yield prompt, None

    def _case(self, screen: Screen, prompt: PromptResult, case: CaseResult) -> bool:
        shown = excerpt.excerpt(self._kept.run, self._kept.sent, [Row(prompt, case)], [], excerpt.Limits(1500, 1))
        show_cases(screen, shown, with_prompt=False)
        _show(screen, [note for note in prompt.notes if note.case == case.id])
        name = f"{prompt.name}:{case.id}"
        can_move = not case.from_base and is_editable(case.path)
        while (choice := _choose(["accept", *["quarantine"] * can_move, "skip"])) == "quarantine":
            try:
                return self._quarantine(prompt.name, case.id)
            except ProjectError as error:
                say(str(error))
        if choice == "accept" and is_red(case):
            self._cases.setdefault(self._reason(name), []).append(name)
        return choice == "accept" or not is_red(case)

    def _finding(self, screen: Screen, prompt: PromptResult) -> bool:
        screen.line(one_line(f"{prompt.name}, as a whole"), "bold")
        notes = [note for note in (*self._kept.run.notes, *prompt.notes) if note.kind in acceptable(prompt)]
        _show(screen, notes)
        if _choose(["accept", "skip"]) == "skip":
            return not any(note.level == "block" for note in notes)
        self._findings.append(Accept(self._reason(prompt.name), findings_of=prompt.name))
        return True

    def _quarantine(self, prompt: str, case_id: str) -> bool:
        project = open_project(self._project.root)  # an earlier quarantine has moved the lines
        case = project.cases(prompt)[case_id]
        path = project.root / case.path
        reason = self._reason(name := f"{prompt}:{case_id}")
        self._cases.setdefault(reason, []).append(name)  # the case as it is at the base still runs, and would block
        write_files({path: with_entry(path.read_bytes(), case, "quarantine", reason)})
        say(f"Quarantined at {case.path}:{case.line}.")
        return True

    def _reason(self, name: str) -> str:
        """Enter takes the one that was given for this before, or else the last one."""
        usual = self._reasons.get(name, self._last_reason)
        while (reason := str(click.prompt("Reason, for reviewers", default=usual)).strip()).lower() in ("", *TRUTH):
            say("Give a reason in a few words.")
        self._reasons[name] = self._last_reason = reason
        write_files({self._drafts: msgspec.json.encode(self._reasons)})
        return reason


def _show(screen: Screen, notes: list[Note]) -> None:
    for note in notes:
        screen.line(one_line(f"{wording.NOTE_MARKS[note.level]} {note.text}"))
    click.echo(screen.text())


def _choose(choices: list[str]) -> str:
    """By its first letter, or in full."""
    known = {spelling: choice for choice in choices for spelling in (choice[0], choice)}
    question = ", ".join(f"[{choice[0]}]{choice[1:]}" for choice in choices)
    return known[click.prompt(question, type=click.Choice(list(known), case_sensitive=False), show_choices=False)]

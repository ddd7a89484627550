"""The questions of `review`, one for each case or finding that needs a decision."""

import contextlib
from collections.abc import Iterator

import click
import msgspec

from promptreg.authoring.editing import is_editable, with_entry
from promptreg.bless.refusals import Accept, acceptable, is_red, needs_accept
from promptreg.check.planning.workspace import open_project
from promptreg.cli.output import look, say
from promptreg.core.case import BASE_SUFFIX
from promptreg.core.documents.convert import TRUTH
from promptreg.core.errors import ProjectError
from promptreg.core.formats.run import CaseResult, Note, PromptResult
from promptreg.core.text import quote
from promptreg.git.write import write_files
from promptreg.last_run import LastRun
from promptreg.project.project import Project
from promptreg.reports import excerpt
from promptreg.reports.escape import one_line
from promptreg.reports.marks import NOTE_MARKS
from promptreg.reports.rows import Row, worst_first
from promptreg.reports.show import show_cases
from promptreg.reports.terminal_layout import Screen
from promptreg.reports.worddiff import short_diff


class Review:
    """A review of the last run: it asks the questions, and gathers what was accepted.

    The reasons given are kept in a file beside the run until a bless records them, so that none is typed twice.
    """

    def __init__(self, project: Project, last: LastRun) -> None:
        self._project = project
        self._kept = last.read()
        self._rows = worst_first(self._kept.run)
        self._reasons_file = last.beside("reasons.json")
        self._accepted_cases: dict[str, list[str]] = {}  # their names, by their reason
        self._accepted_findings: list[Accept] = []
        self._reasons: dict[str, str] = {}  # by the name of the case or prompt
        self._last_reason: str | None = None
        with contextlib.suppress(OSError, msgspec.DecodeError):
            self._reasons = msgspec.json.decode(self._reasons_file.read_bytes(), type=dict[str, str])

    @property
    def accepts(self) -> list[Accept]:
        cases = [Accept(reason, tuple(names)) for reason, names in self._accepted_cases.items()]
        return cases + self._accepted_findings

    def forget(self) -> None:
        """Deletes the kept reasons, once a bless has recorded them."""
        self._reasons_file.unlink(missing_ok=True)

    def decide(self) -> bool:
        """Asks every question, and returns whether all that blocks was settled."""
        self._accept_quarantined()
        questions = list(self._questions())
        if not questions:
            say("Nothing needs a decision.")
        settled = []
        last_prompt = None
        for number, (prompt, case) in enumerate(questions, 1):
            screen = Screen(look())
            heading = f"── {number} of {len(questions)} "
            screen.line(heading.ljust(min(look().width, 80), "─"), "dim")
            if prompt.diff and prompt is not last_prompt:
                screen.diff(short_diff(prompt.diff, 400, 40).split("\n"))
            last_prompt = prompt
            if case:
                settled.append(self._decide_case(screen, prompt, case))
            else:
                settled.append(self._decide_findings(screen, prompt))
        return all(settled)

    def _answered_cases(self, prompt: PromptResult) -> list[CaseResult]:
        """The prompt's cases that have samples, the worst first."""
        return [row.case for row in self._rows if row.prompt is prompt and row.case.samples]

    def _accept_quarantined(self) -> None:
        """Accepts the base's version of each quarantined case, for the quarantine's reason: it was decided already."""
        for prompt in self._kept.run.prompts:
            for case, reason in self._excused(prompt):
                self._accept(f"{prompt.name}:{case.id}", reason)

    def _excused(self, prompt: PromptResult) -> Iterator[tuple[CaseResult, str]]:
        """The red cases that the head quarantines, each with the quarantine's reason."""
        reasons = {case.id: case.reason for case in prompt.cases if case.status == "quarantined"}
        for case in self._answered_cases(prompt):
            reason = reasons.get(case.id.removesuffix(BASE_SUFFIX))
            if reason and is_red(case):
                yield case, reason

    def _questions(self) -> Iterator[tuple[PromptResult, CaseResult | None]]:
        """Each case that needs a decision. None in its place stands for the findings about the prompt as a whole."""
        for prompt in self._kept.run.prompts:
            on_review_list = {note.case for note in prompt.notes if note.level == "review"}
            excused = {case.id for case, _ in self._excused(prompt)}
            for case in self._answered_cases(prompt):
                if case.status == "quarantined" or case.id in excused:
                    continue
                if is_red(case) or case.id in on_review_list:
                    yield prompt, case
            if acceptable(prompt):
                yield prompt, None

    def _decide_case(self, screen: Screen, prompt: PromptResult, case: CaseResult) -> bool:
        """Shows a case and asks about it. Returns False if it is left blocking."""
        limits = excerpt.Limits(text=1500, items=1)
        shown = excerpt.excerpt(self._kept.run, self._kept.sent, [Row(prompt, case)], [], limits)
        show_cases(screen, shown, with_prompt=False)
        _show(screen, [note for note in prompt.notes if note.case == case.id])
        choices = ["accept", *self._edits_of(prompt, case), "skip"]
        while (choice := _choose(choices)) in ("quarantine", "label"):
            try:
                if choice == "quarantine":
                    self._quarantine(prompt.name, case.id)
                    return True
                self._label(prompt.name, case)
                choices.remove("label")
            except ProjectError as error:
                say(str(error))
        if not is_red(case):
            return True
        if choice == "skip":
            return not needs_accept(case)
        name = f"{prompt.name}:{case.id}"
        self._accept(name, self._ask_reason(name))
        return True

    def _edits_of(self, prompt: PromptResult, case: CaseResult) -> list[str]:
        """The choices that write into the case's file. Only a judged case has a use for a label."""
        if case.from_base or not is_editable(case.path):
            return []
        is_judged = "judge" in self._project.cases(prompt.name)[case.id].needs
        return ["quarantine", "label"] if is_judged and case.output.strip() else ["quarantine"]

    def _decide_findings(self, screen: Screen, prompt: PromptResult) -> bool:
        """Shows the findings about a prompt as a whole and asks about them. Returns False if one is left blocking."""
        screen.line(one_line(f"{prompt.name}, as a whole"), "bold")
        notes = [note for note in (*self._kept.run.notes, *prompt.notes) if note.kind in acceptable(prompt)]
        _show(screen, notes)
        if _choose(["accept", "skip"]) == "skip":
            return not any(note.level == "block" for note in notes)
        self._accepted_findings.append(Accept(self._ask_reason(prompt.name), findings_of=prompt.name))
        return True

    def _accept(self, name: str, reason: str) -> None:
        self._accepted_cases.setdefault(reason, []).append(name)

    def _quarantine(self, prompt: str, case_id: str) -> None:
        """Asks for a reason, and writes the quarantine into the case's file."""
        project = open_project(self._project.root)  # anew, since an earlier quarantine has moved the lines
        case = project.cases(prompt)[case_id]
        path = project.root / case.path
        name = f"{prompt}:{case_id}"
        reason = self._ask_reason(name)
        self._accept(name, reason)  # the case as it is at the base still runs, and would block
        write_files({path: with_entry(path.read_bytes(), case, "quarantine", reason)})
        say(f"Quarantined at {case.path}:{case.line}.")

    def _label(self, prompt: str, row: CaseResult) -> None:
        """Asks whether the answer is good, and writes it into the case's file with that label."""
        project = open_project(self._project.root)  # anew, since an earlier edit has moved the lines
        case = project.cases(prompt)[row.id]
        sample = next(sample for sample in row.samples if sample.shown == row.output)
        earlier = [turn.output for turn in sample.transcript[: len(case.later_turns)]]
        if any((label.output, label.earlier) == (row.output, earlier) for label in case.labelled):
            say(f"This answer is labelled already, at {case.path}:{case.line}.")
            return
        say(f"Whatever the judge says, should this answer pass? {quote(row.output, 1500)}")
        label: dict[str, object] = {"output": row.output, "pass": _choose(["pass", "fail"]) == "pass"}
        if earlier:
            label["earlier"] = earlier
        path = project.root / case.path
        write_files({path: with_entry(path.read_bytes(), case, "labelled", [label])})
        say(f"Labelled at {case.path}:{case.line}. `promptreg calibrate` holds the judge to it.")

    def _ask_reason(self, name: str) -> str:
        """Asks for the reason of a decision. Enter takes the one given for this name before, or else the last one."""
        default = self._reasons.get(name, self._last_reason)
        while True:
            reason = str(click.prompt("Reason, for reviewers", default=default)).strip()
            if reason and reason.lower() not in TRUTH:  # "yes" or "no" is no reason
                break
            say("Give a reason in a few words.")
        self._reasons[name] = reason
        self._last_reason = reason
        write_files({self._reasons_file: msgspec.json.encode(self._reasons)})
        return reason


def _show(screen: Screen, notes: list[Note]) -> None:
    """Prints the screen, with these notes at its end."""
    for note in notes:
        screen.line(one_line(f"{NOTE_MARKS[note.level]} {note.text}"))
    click.echo(screen.text())


def _choose(choices: list[str]) -> str:
    """Asks for one of the choices, which may be typed in full or by its first letter."""
    by_spelling = {spelling: choice for choice in choices for spelling in (choice[0], choice)}
    question = ", ".join(f"[{choice[0]}]{choice[1:]}" for choice in choices)
    typed = click.prompt(question, type=click.Choice(list(by_spelling), case_sensitive=False), show_choices=False)
    return by_spelling[typed]

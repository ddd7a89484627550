"""Which cases of one prompt are run, and why. Fingerprints decide, not paths."""

import functools

from promptreg.baselines.staleness import is_judged_by_requests, stale_prompt, staleness
from promptreg.check.planning.accepts import find_accepts
from promptreg.check.planning.before import Snapshot, edited_code, edits, read_before, weakening_notes
from promptreg.check.planning.case_plans import CasePlanner
from promptreg.check.planning.changed_cases import changed_cases, removed_cases
from promptreg.check.planning.changes import prompt_diff
from promptreg.check.planning.find_baselines import find_baselines
from promptreg.check.planning.ignored import ignored_files, ignored_notes
from promptreg.check.planning.model_variables import is_switched
from promptreg.check.planning.named_model import named_model_notes
from promptreg.check.planning.plan import CasePlan, PromptPlan, ServerMoved
from promptreg.check.planning.since_blessed import SinceBlessed, edits_since_blessed
from promptreg.check.planning.unused_variables import unread_answer_notes
from promptreg.check.planning.workspace import Selection, Workspace
from promptreg.core.formats.baseline import Baseline
from promptreg.core.formats.run import Note
from promptreg.core.text import listing
from promptreg.project.prompts import Prompt
from promptreg.project.subject import Subject


class PromptPlanner:
    """Makes the plan of one prompt. `untouched` says that git shows no change to any file that it could depend on."""

    def __init__(
        self, workspace: Workspace, selection: Selection, name: str, old_name: str | None, *, untouched: bool
    ) -> None:
        self.workspace = workspace
        self.head = workspace.head
        self.selection = selection
        self.name = name
        self.old_name = old_name
        self.subject = self.head.prompt(name, selection.model)
        self.now = Snapshot(self.head, self.subject, self.head.cases(name))
        self.baselines = find_baselines(workspace, selection, name, old_name, untouched=untouched)
        self.before = self.now if untouched else read_before(workspace, (old_name, name), selection.model)
        self.selects_stale = workspace.fork.on_default_branch or selection.blessing
        self.is_edited = False

    def build(self, server_moved: ServerMoved | None = None) -> PromptPlan | None:
        """Return the plan, or None if there is nothing to run, bless or say."""
        before = self.before
        now = self.now
        stale = self._staleness()
        code = edited_code(before, now) if before and before is not now else []
        edited = edits(before, now, code, self.workspace.changed) if before else []
        self.is_edited = bool(edited)
        reasons = edited + self._other_reasons(server_moved, is_edited=bool(edited))
        since_blessed = None if edited else self._since_blessed()
        if since_blessed:
            code = since_blessed.edited
            reasons = reasons or [f"files that it may use changed since it was blessed: {listing(code, 5)}"]
        if reasons:
            chosen = dict.fromkeys(now.cases, "")
        else:
            chosen = changed_cases(before, now, self.baselines, with_stale=self.selects_stale)
        name_at_base = self.old_name or self.name
        planner = CasePlanner(self.selection, self.baselines, before, now, name_at_base, afresh=self._asks_afresh())
        cases = [planner.todays_case(key, why) for key, why in chosen.items()]
        from_base: list[CasePlan] = []
        notes: list[Note] = []
        if edited or (reasons and self._awaits_bless):
            from_base, notes = planner.base_cases()
        notes += self._notes(cases, code, runs_whole_suite=bool(reasons))
        removed = removed_cases(before, now, self.baselines.blessed, with_blessed=bool(reasons) or self.selects_stale)
        for case in from_base:
            removed.pop(case.id, None)
        if not (cases or from_base or removed or notes or (self.selection.blessing and stale)):
            return None
        accepts = find_accepts(self.workspace, self.selection, self.baselines, self._subject_of_baseline, name_at_base)
        return PromptPlan(
            name=self.name,
            subject=self.subject,
            suite=now.cases,
            baselines=self.baselines,
            base_project=self.workspace.base,
            renamed_from=self.old_name,
            stale=stale,
            stored_accepts=accepts.stored,
            active_accepts=accepts.active,
            accepts_before_an_edit=accepts.before_an_edit,
            is_edited=self.is_edited,
            is_asked_for=bool(self.selection.all or self.selection.prompts),
            base_stands_in=self._base_stands_in(),
            edited_code=code,
            last_blessed=since_blessed.project if since_blessed else None,
            model_changed=bool(code) or self._model_changed(),
            reasons=reasons,
            cases=cases + from_base,
            removed=removed,
            notes=notes,
            diff=self._diff(),
        )

    @functools.cached_property
    def _is_blessed(self) -> bool:
        """True if its own baseline is of today's text and model."""
        return not stale_prompt(self.baselines.own, self.head, self.subject)

    @property
    def _may_be_an_earlier_refactor(self) -> bool:
        """True for an app that the change leaves alone, whose baseline differs from it in nothing but its files."""
        own = self.baselines.own
        return bool(own and is_judged_by_requests(own, self.subject) and not (self.is_edited or self._staleness()))

    @property
    def _awaits_bless(self) -> bool:
        """True if it was blessed once, and has been edited since."""
        return bool(self.baselines.blessed) and not (self._is_blessed or self.baselines.trying_model)

    @property
    def _subject_of_baseline(self) -> Subject:
        """The prompt on the model that its own baseline is for."""
        return self.head.prompt(self.name) if self.baselines.trying_model else self.subject

    def _asks_afresh(self) -> bool:
        """True if the user asks for a prompt that is as it was blessed, which only fresh answers say anything about."""
        selection = self.selection
        is_asked_for = selection.depth if selection.blessing else selection.all or selection.prompts
        return bool(is_asked_for) and (self._is_blessed or self._may_be_an_earlier_refactor)

    def _since_blessed(self) -> SinceBlessed | None:
        """Return the edits of its code since the bless that neither the change nor a fingerprint shows."""
        looks_back = self.selects_stale or self.baselines.own != self.baselines.base
        if not (looks_back and self.before and self._is_blessed) or self.selection.against:
            return None
        return edits_since_blessed(self.workspace, self.name, self.subject.model, self.baselines.model)

    def _staleness(self) -> str | None:
        if self.baselines.damaged:
            return "its baseline is damaged"
        if is_switched(self.workspace, self.baselines.own):
            return "its model changed since it was blessed"
        return staleness(self.baselines.own, self.head, self._subject_of_baseline, self.now.cases)

    def _diff(self) -> str:
        """Return the edit of a prompt's text. What an app sends shows only when it is run."""
        if not isinstance(self.subject, Prompt):
            return ""
        if self.baselines.blessed:
            return prompt_diff(self.baselines.blessed.prompt, self.subject)
        return prompt_diff(self.before.subject.stored, self.subject) if self.before else ""

    def _base_stands_in(self) -> bool:
        blessed = self.baselines.base
        before = self.before
        if not (blessed and before and self.is_edited) or self.selection.against:
            return False
        return is_judged_by_requests(blessed, before.subject) and blessed.model_fingerprint == before.model_fingerprint

    def _notes(self, cases: list[CasePlan], code: list[str], *, runs_whole_suite: bool) -> list[Note]:
        notes = unread_answer_notes(self.now.variant, cases)
        if self.selection.blessing and cases:
            notes += ignored_notes(self.head, self.name)
        unwatched = list(self.head.watched.unwatched_imports(self.subject.model))
        if not (self.selection.blessing and cases):
            unwatched = [path for path in unwatched if path in code]
        if unwatched:
            remedy = "Add that to the model's `watch`, so that baselines follow it."
            text = f"Its model imports {listing(unwatched)}. {remedy}"
            notes.append(Note(level="review", kind="unwatched", text=text))
        notes += named_model_notes(self.before, self.now, is_run=bool(cases))
        if runs_whole_suite and not self.now.cases:
            where = self.head.path("cases", f"{self.name}.yaml")
            text = f"It has no cases, so nothing was tested. Add some in {where}, or run `promptreg suggest`."
            notes.append(Note(level="review", kind="coverage", text=text))
        if self.before and self.before is not self.now:
            notes += weakening_notes(self.before, self.now)
        return notes

    def _model_changed(self) -> bool:
        blessed = self.baselines.blessed
        if not blessed:
            return False
        params_changed = self.before is not None and self.before.model_params != self.now.model_params
        others_changed = blessed.prompt.options.get("models") != self.subject.stored.options.get("models")
        return params_changed or others_changed or blessed.model_fingerprint != self.now.model_fingerprint

    def _other_reasons(self, server_moved: ServerMoved | None, *, is_edited: bool) -> list[str]:
        """Return the reasons to run the whole suite, other than an edit of the prompt or its model."""
        own = self.baselines.own
        selection = self.selection
        reasons = [f"it was renamed from {self.old_name}"] if self.old_name else []
        if self.baselines.trying_model:
            reasons.append(f"the model {selection.model} has no baseline of its own")
        if reasons or is_edited:
            return reasons
        if selection.against:
            return [f"it is compared with {selection.against}"]
        if self.selects_stale and not self._is_blessed:
            return [str(stale_prompt(own, self.head, self.subject))]
        if self.before is None and not selection.blessing:
            ignored = ignored_files(self.head, self.name) if own else []
            if ignored:
                return [f"git ignores {listing(ignored, 5)}, so the base does not have it"]
            return ["it is new" if self.workspace.base else "there is no base"]
        if is_switched(self.workspace, self.baselines.blessed):
            return ["a variable gives its model another name"]
        if self.before and _tested(self.baselines.base) != _tested(own):
            return ["its baseline changed"]
        if selection.all or selection.prompts:
            return ["it was asked for"]
        if own and server_moved and server_moved(self.subject.model, own.models):
            return ["its server changed since it was blessed"]
        return []


def _tested(baseline: Baseline | None) -> str | None:
    return baseline.tested if baseline else None

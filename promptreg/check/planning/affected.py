"""Which cases of one prompt are run, and why. Fingerprints decide, not paths."""

import functools

from promptreg.baselines.staleness import is_judged_by_requests, stale_cases, stale_prompt, staleness
from promptreg.check.planning.accepts import find_accepts
from promptreg.check.planning.before import Snapshot, eased_cases, edited_code, edits, read_before, weakening_notes
from promptreg.check.planning.blessed_cases import blessed_cases
from promptreg.check.planning.changes import prompt_diff
from promptreg.check.planning.find_baselines import find_baselines
from promptreg.check.planning.ignored import ignored_files, ignored_notes
from promptreg.check.planning.model_variables import is_switched
from promptreg.check.planning.named_model import named_model_notes
from promptreg.check.planning.plan import CasePlan, PromptPlan, ServerMoved
from promptreg.check.planning.records import Records
from promptreg.check.planning.since_blessed import SinceBlessed, edits_since_blessed
from promptreg.check.planning.unused_variables import require_an_input, require_fields, unread_answer_notes
from promptreg.check.planning.workspace import Selection, Workspace
from promptreg.core.case import BASE_SUFFIX, Case
from promptreg.core.errors import ProjectError
from promptreg.core.formats.baseline import Baseline, Record
from promptreg.core.formats.run import Note
from promptreg.core.text import listing
from promptreg.project.prompts import Prompt
from promptreg.project.subject import Subject
from promptreg.targets.variant import AppVariant

_LACKS_A_VARIABLE = "The base's version of this case lacks a variable that the prompt now needs, and was not run."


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
        self.prompt = self.head.prompt(name, selection.model)
        self.now = Snapshot(self.head, self.prompt, self.head.cases(name))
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
        chosen = dict.fromkeys(now.cases, "") if reasons else self._changed_cases()
        cases = [self._case_plan(now.cases[key], now, why) for key, why in chosen.items()]
        from_base: list[CasePlan] = []
        notes: list[Note] = []
        if edited or (reasons and self._awaits_bless):
            from_base, notes = self._base_cases()
        notes += self._notes(cases, code, runs_whole_suite=bool(reasons))
        removed = self._removed(runs_whole_suite=bool(reasons))
        for case in from_base:
            removed.pop(case.id, None)
        if not (cases or from_base or removed or notes or (self.selection.blessing and stale)):
            return None
        name_at_base = self.old_name or self.name
        accepts = find_accepts(self.workspace, self.selection, self.baselines, self._prompt_of_baseline, name_at_base)
        return PromptPlan(
            name=self.name,
            prompt=self.prompt,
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
    def _earlier(self) -> list[Snapshot]:
        """The prompt's cases at the base, and before them the blessed ones if the base's baseline is stale."""
        before = self.before
        blessed = self.baselines.base
        if before is None:
            return []
        if blessed and not self.selection.against and staleness(blessed, before.project, before.prompt, before.cases):
            return [*blessed_cases(before, blessed, self.old_name or self.name, self.baselines.model), before]
        return [before]

    @functools.cached_property
    def _records(self) -> Records:
        return Records(self.baselines, self.now, self._earlier)

    @functools.cached_property
    def _is_blessed(self) -> bool:
        """True if its own baseline is of today's text and model."""
        return not stale_prompt(self.baselines.own, self.head, self.prompt)

    @functools.cached_property
    def _may_be_an_earlier_refactor(self) -> bool:
        """True for an app that the change leaves alone, whose baseline differs from it in nothing but its files."""
        own = self.baselines.own
        return bool(own and is_judged_by_requests(own, self.prompt) and not (self.is_edited or self._staleness()))

    @property
    def _awaits_bless(self) -> bool:
        """True if it was blessed once, and has been edited since."""
        return bool(self.baselines.blessed) and not (self._is_blessed or self.baselines.trying_model)

    @property
    def _prompt_of_baseline(self) -> Subject:
        """The prompt on the model that its own baseline is for."""
        return self.head.prompt(self.name) if self.baselines.trying_model else self.prompt

    def _since_blessed(self) -> SinceBlessed | None:
        """Return the edits of its code since the bless that neither the change nor a fingerprint shows."""
        looks_back = self.selects_stale or self.baselines.own != self.baselines.base
        if not (looks_back and self.before and self._is_blessed) or self.selection.against:
            return None
        return edits_since_blessed(self.workspace, self.name, self.prompt.model, self.baselines.model)

    def _staleness(self) -> str | None:
        if self.baselines.damaged:
            return "its baseline is damaged"
        if is_switched(self.workspace, self.baselines.own):
            return "its model changed since it was blessed"
        return staleness(self.baselines.own, self.head, self._prompt_of_baseline, self.now.cases)

    def _diff(self) -> str:
        """Return the edit of a prompt's text. What an app sends shows only when it is run."""
        if not isinstance(self.prompt, Prompt):
            return ""
        if self.baselines.blessed:
            return prompt_diff(self.baselines.blessed.prompt, self.prompt)
        return prompt_diff(self.before.prompt.stored, self.prompt) if self.before else ""

    def _base_stands_in(self) -> bool:
        blessed = self.baselines.base
        before = self.before
        if not (blessed and before and self.is_edited) or self.selection.against:
            return False
        return is_judged_by_requests(blessed, before.prompt) and blessed.model_fingerprint == before.model_fingerprint

    def _notes(self, cases: list[CasePlan], code: list[str], *, runs_whole_suite: bool) -> list[Note]:
        notes = unread_answer_notes(self.now.variant, cases)
        if self.selection.blessing and cases:
            notes += ignored_notes(self.head, self.name)
        unwatched = list(self.head.watched.unwatched_imports(self.prompt.model))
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
        others_changed = blessed.prompt.options.get("models") != self.prompt.stored.options.get("models")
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
            return [str(stale_prompt(own, self.head, self.prompt))]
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
        if own and server_moved and server_moved(self.prompt.model, own.models):
            return ["its server changed since it was blessed"]
        return []

    def _changed_cases(self) -> dict[str, str]:
        """Return the cases to run although the prompt is as it was, each with the reason."""
        before = self.before
        own = self.baselines.own
        stale = stale_cases(own, self.now.cases) if own and self.selects_stale else set()
        chosen = {}
        for key, case in self.now.cases.items():
            if before and key not in before.cases:
                chosen[key] = "new"
            elif before and before is not self.now and _gist(before, before.cases[key]) != _gist(self.now, case):
                chosen[key] = "changed"
            elif key in stale:
                chosen[key] = "not blessed"
            elif before and _record(self.baselines.base, key) != _record(own, key):
                chosen[key] = "its record changed"
        return chosen

    def _removed(self, *, runs_whole_suite: bool) -> dict[str, Record | None]:
        """Return the cases that are gone, each with its record. A case under a new id is not gone."""
        blessed = self.baselines.blessed
        suite = self.now.cases
        earlier: dict[str, str] = {}
        if blessed and (runs_whole_suite or self.selects_stale):
            earlier |= {key: record.fingerprint for key, record in blessed.cases.items()}
        kept = {case.fingerprint for case in suite.values()}
        if self.before:
            earlier |= {key: case.fingerprint for key, case in self.before.cases.items()}
            kept |= {old.fingerprint for old in map(self.before.counterpart, suite.values()) if old}
        return {key: _record(blessed, key) for key in earlier if key not in suite and earlier[key] not in kept}

    def _base_cases(self) -> tuple[list[CasePlan], list[Note]]:
        """Plan the base's versions of cases that the change eases, so that an edit cannot hide behind new tests."""
        cases = []
        notes = []
        seen = set()
        for earlier in self._earlier:
            for old, new in eased_cases(earlier, self.now):
                if old.id in seen or not self._records.has(old):
                    continue
                case_id = old.id + BASE_SUFFIX if new else old.id
                try:
                    cases.append(self._case_plan(old, earlier, "as at the base", case_id))
                except ProjectError:
                    notes.append(Note(level="review", kind="coverage", case=old.id, text=_LACKS_A_VARIABLE))
            seen |= {old.id for old in earlier.cases.values() if self._records.has(old)}
        lost = [key for key in self._passed_but_not_in_suite() if key not in seen]
        if lost:
            text = f"The prompt changed, and the blessed version of {listing(lost)} could not be found to be run."
            notes.append(Note(level="review", kind="coverage", text=text))
        return cases, notes

    def _passed_but_not_in_suite(self) -> list[str]:
        base = self.baselines.base
        if base is None or self.selection.against:
            return []
        today = {case.fingerprint for case in self.now.cases.values()}
        passed = {key: record for key, record in base.cases.items() if record.status == "passed"}
        return [key for key, record in passed.items() if record.fingerprint not in today]

    def _case_plan(self, case: Case, tree: Snapshot, why: str, case_id: str | None = None) -> CasePlan:
        variant = self.now.variant
        selection = self.selection
        require_an_input(variant, case)
        require_fields(variant, case)
        if case.spec.tools and isinstance(variant, AppVariant):
            raise ProjectError(f'{case.path}:{case.line}: an app runs its own tools. Remove "tools".')
        variant.script(case)  # a case that cannot be rendered is an error before any call
        old = self.before.counterpart(case) if self.before else None
        tags = frozenset([*case.spec.tags, *(old.spec.tags if old else ())])  # a change cannot untag its way out
        is_asked_for = bool(selection.depth if selection.blessing else selection.all or selection.prompts)
        return CasePlan(
            id=case_id or case.id,
            case=case,
            project=tree.project,
            variant=variant,
            samples=tree.project.samples(tree.prompt, case),
            gate=tree.project.gate(tree.prompt, case),
            why=why,
            **self._records.of(case, tree)._asdict(),
            afresh=is_asked_for and (self._is_blessed or self._may_be_an_earlier_refactor),
            base_id=old.id if old and tree is self.now else None,
            from_base=tree is not self.now,
            tags=tags,
        )


def _gist(tree: Snapshot, case: Case) -> object:
    """Return all that decides how a case is run and judged in a tree."""
    return case.fingerprint, case.helpers, tree.strictness(case)


def _tested(baseline: Baseline | None) -> str | None:
    return baseline.tested if baseline else None


def _record(baseline: Baseline | None, case_id: str) -> Record | None:
    return baseline.cases.get(case_id) if baseline else None

"""Which cases of one prompt are run, and why. Fingerprints decide, not paths."""

from collections.abc import Callable
from typing import NamedTuple

from promptreg.baselines import history
from promptreg.baselines.format import Baseline, DamagedError, baseline_path, read_baseline
from promptreg.baselines.staleness import stale_cases, stale_prompt, staleness
from promptreg.data import fingerprint
from promptreg.errors import ProjectError
from promptreg.planning.changes import loosened, prompt_changes, prompt_diff, weakened
from promptreg.planning.plan import CasePlan, PromptPlan, Side, script_for
from promptreg.planning.workspace import Selection, Workspace
from promptreg.project.cases import Case
from promptreg.project.project import Project
from promptreg.project.prompts import Prompt
from promptreg.results import Note, Record

ServerMoved = Callable[[str, Baseline], bool]


class Before(NamedTuple):
    """The prompt at the base."""

    project: Project
    prompt: Prompt
    cases: dict[str, Case]


class PromptPlanner:
    """`untouched` says that git shows no change to any file that the prompt could depend on."""

    def __init__(
        self, workspace: Workspace, selection: Selection, name: str, old_name: str | None, *, untouched: bool
    ) -> None:
        self.workspace, self.head, self.selection = workspace, workspace.head, selection
        self.usual = self.head.prompt(name)
        variant = selection.model if selection.model != self.usual.model else None
        self.prompt = self.head.prompt(name, variant)
        self.plan = PromptPlan(name, self.prompt, self.head.cases(name), variant=variant, renamed_from=old_name)
        self.untouched = untouched
        self.trying_model = False
        self._read_baselines()
        self.before = Before(self.head, self.prompt, self.plan.suite) if untouched else self._read_before()
        self._by_fingerprint = {
            one.fingerprint: one for one in (self.plan.base.cases if self.plan.base else {}).values()
        }

    def _read_baselines(self) -> None:
        plan = self.plan
        if plan.variant and f"{plan.name}.{plan.variant}" in self.head.prompt_files:
            path = baseline_path(self.head, plan.name, plan.variant)
            raise ProjectError(f"{path} would be the baseline of two prompts. Rename the model or the other prompt.")
        plan.own, plan.base = self._baselines(plan.variant)
        if plan.variant and not plan.blessed and not self.selection.blessing:
            self.trying_model, plan.variant = True, None
            plan.own, plan.base = self._baselines(None)
        if version := self.selection.against:
            plan.base = history.find_version(self.head, plan.name, version, plan.variant)

    def _baselines(self, variant: str | None) -> tuple[Baseline | None, Baseline | None]:
        plan, own, base = self.plan, None, self.workspace.base
        try:
            own = read_baseline(self.head, plan.name, variant)
        except DamagedError:
            if not self.selection.blessing:
                raise
        if plan.renamed_from and not own and not base:
            return None, read_baseline(self.head, plan.renamed_from, variant)
        plan.base_project = base
        if self.untouched and not plan.renamed_from:
            return own, own
        try:
            return own, read_baseline(base, plan.renamed_from or plan.name, variant) if base else None
        except DamagedError as error:
            self.workspace.lost_base(f"the base's baseline is damaged ({str(error).partition('. ')[0]})", plan.name)
            return own, None

    def _read_before(self) -> Before | None:
        base, name = self.workspace.base, self.plan.renamed_from or self.plan.name
        if base is None or name not in base.prompt_files:
            return None
        try:
            model = self.selection.model if self.selection.model in base.config.models else None
            before = Before(base, base.prompt(name, model), base.cases(name))
            base.model_fingerprint(before.prompt.model)
            return before
        except ProjectError as error:
            self.workspace.lost_base(f"the base does not load ({error})", f"All of {name}")
            return None

    def build(self, server_moved: ServerMoved | None = None) -> PromptPlan | None:
        plan, blessed = self.plan, self.plan.blessed
        plan.stale = staleness(plan.own, self.head, self.usual if self.trying_model else self.prompt, plan.suite)
        edits = self._edits()
        plan.reasons = edits + self._other_reasons(server_moved, bool(edits))
        chosen = dict.fromkeys(plan.suite, "") if plan.reasons else self._changed_cases()
        self._find_removed()
        plan.cases = [self._case_plan(plan.suite[key], self.head, why) for key, why in chosen.items()]
        if edits:
            self._add_base_cases()
        self._note_coverage()
        if plan.own and not plan.stale and plan.own.accepted and plan.own.fingerprint != _fingerprint_of(plan.base):
            plan.accepted = plan.own.accepted
        if blessed:
            plan.model_changed = blessed.model_fingerprint != self.head.model_fingerprint(self.prompt.model)
            plan.model_changed |= self._model_params_changed()
        if old := blessed.prompt if blessed else self.before and self.before.prompt.template.text:
            plan.diff = prompt_diff(old, self.prompt.template.text, self.prompt.path)
        return plan if plan.cases or plan.removed or plan.notes or (self.selection.blessing and plan.stale) else None

    def _edits(self) -> list[str]:
        """How the change alters the prompt itself."""
        if not (before := self.before):
            return []
        old, new = before.prompt.template, self.prompt.template
        edits = prompt_changes(old.text, new.text) if old.fingerprint != new.fingerprint else []
        if before.project.watched(before.prompt.model) != self.head.watched(self.prompt.model):
            edits.append("a file that its model watches changed")
        elif before.project.model_fingerprint(before.prompt.model) != self.head.model_fingerprint(self.prompt.model):
            edits.append("its model changed")
        return edits

    def _model_params_changed(self) -> bool:
        if not (before := self.before):
            return False
        return (
            before.project.config.models[before.prompt.model].params
            != self.head.config.models[self.prompt.model].params
        )

    def _other_reasons(self, server_moved: ServerMoved | None, edited: bool) -> list[str]:
        plan, selection = self.plan, self.selection
        reasons = [f"it was renamed from {plan.renamed_from}"] if plan.renamed_from else []
        if self.trying_model:
            reasons.append(f"the model {selection.model} has no baseline of its own")
        if reasons or edited:
            return reasons
        if selection.against:
            return [f"it is compared with {selection.against}"]
        if self._selects_stale and (reason := stale_prompt(plan.own, self.head, self.prompt)):
            return [reason]
        if self.before is None and not selection.blessing:
            return ["it is new" if self.workspace.base else "there is no base"]
        if self.before and _header(plan.base) != _header(plan.own):
            return ["its baseline changed"]
        if selection.all or selection.prompts:
            return ["it was asked for"]
        if plan.own and server_moved and server_moved(self.prompt.model, plan.own):
            return ["its server changed since it was blessed"]
        return []

    @property
    def _selects_stale(self) -> bool:
        return self.workspace.found.on_default_branch or self.selection.blessing

    def _changed_cases(self) -> dict[str, str]:
        plan, before = self.plan, self.before
        stale = stale_cases(plan.own, plan.suite) if plan.own and self._selects_stale else set()
        chosen = {}
        for key, case in plan.suite.items():
            old = before.cases.get(key) if before else case
            if old is None:
                chosen[key] = "new"
            elif before and _exam(before.project, before.prompt, old) != _exam(self.head, self.prompt, case):
                chosen[key] = "changed"
            elif key in stale:
                chosen[key] = "not blessed"
            elif before and _record(plan.base, key) != _record(plan.own, key):
                chosen[key] = "its record changed"
        return chosen

    def _find_removed(self) -> None:
        plan = self.plan
        gone = {key: case.fingerprint for key, case in (self.before.cases if self.before else {}).items()}
        if plan.blessed and (plan.reasons or self._selects_stale):
            gone = {key: record.fingerprint for key, record in plan.blessed.cases.items()} | gone
        kept = {case.fingerprint for case in plan.suite.values()}  # a case under a new id is not gone
        plan.removed = {
            key: _record(plan.blessed, key) for key, held in gone.items() if key not in plan.suite and held not in kept
        }

    def _case_plan(self, case: Case, project: Project, why: str, case_id: str | None = None) -> CasePlan:
        plan = self.plan
        record, baseline = _record(plan.base, case.id), plan.base
        if not (record and record.fingerprint == case.fingerprint):
            record = self._by_fingerprint.get(case.fingerprint)
        if record is None and (own := _record(plan.own, case.id)) and own.fingerprint == case.fingerprint:
            record, baseline = own, plan.own
        return CasePlan(
            id=case_id or case.id,
            case=case,
            project=project,
            side=Side(self.head, self.prompt.model, script_for(self.prompt.template, case)),
            samples=project.samples(self.prompt, case),
            gate=self.head.category(case).gate.over(self.head.gate(self.prompt)),
            why=why,
            record=record,
            baseline=baseline if record else None,
            from_base=project is not self.head,
        )

    def _add_base_cases(self) -> None:
        """A change does not set its own exam: the base's version of what it edits or removes is run too."""
        plan, before = self.plan, self.before
        assert before
        for key, old in before.cases.items():
            new = plan.suite.get(key)
            excused = new and new.spec.quarantine and not old.spec.quarantine
            softened = new and old.spec.hard and not new.spec.hard
            if not (key in plan.removed or (new and new.definition != old.definition) or excused or softened):
                continue
            if old.watched or old.spec.quarantine or old.fingerprint not in self._by_fingerprint:
                continue
            try:
                plan.cases.append(self._case_plan(old, before.project, "as at the base", f"{key}@base" if new else key))
                plan.removed.pop(key, None)
            except ProjectError:
                text = "The base's version of this case lacks a variable that the prompt now needs, and was not run."
                plan.notes.append(Note(level="review", kind="coverage", case=key, text=text))

    def _note_coverage(self) -> None:
        plan, before = self.plan, self.before
        if plan.reasons and not plan.suite:
            where = self.head.path("cases", f"{plan.name}.yaml")
            plan.notes.append(Note(level="review", kind="coverage", text=f"It has no cases. Add some in {where}."))
        if not before or self.untouched:
            return
        if before.prompt.settings.gate != self.prompt.settings.gate:
            plan.notes += loosened(before.project.gate(before.prompt), self.head.gate(self.prompt), "")
        ways: dict[str, list[str]] = {}
        for key in filter(before.cases.__contains__, plan.suite):
            old, new = before.cases[key], plan.suite[key]
            for way in weakened(
                old, new, before.project.samples(before.prompt, old), self.head.samples(self.prompt, new)
            ):
                ways.setdefault(way, []).append(key)
        for way, keys in ways.items():
            who = "This case" if len(keys) == 1 else f"This case, like {len(keys) - 1} more,"
            plan.notes.append(Note(level="review", kind="coverage", case=keys[0], text=f"{who} {way}."))


def _record(baseline: Baseline | None, case_id: str) -> Record | None:
    return baseline.cases.get(case_id) if baseline else None


def _fingerprint_of(baseline: Baseline | None) -> str | None:
    return baseline.fingerprint if baseline else None


def _header(baseline: Baseline | None) -> str | None:
    return fingerprint(baseline.prompt, baseline.model_fingerprint) if baseline else None


def _exam(project: Project, prompt: Prompt, case: Case) -> tuple[object, ...]:
    return case.fingerprint, case.spec.hard, bool(case.spec.quarantine), project.samples(prompt, case)

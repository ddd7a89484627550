"""Which cases of one prompt are run, and why. Fingerprints decide, not paths."""

from collections.abc import Callable
from typing import NamedTuple

from promptreg.baselines.staleness import stale_cases, stale_prompt, staleness
from promptreg.core.case import BASE_SUFFIX, Case
from promptreg.data import fingerprint
from promptreg.errors import ProjectError
from promptreg.formats.baseline import Baseline, Record
from promptreg.formats.run import Note
from promptreg.planning.before import Snapshot, coverage_notes, eased_cases, edits, read_before
from promptreg.planning.changes import prompt_diff
from promptreg.planning.find_baselines import find_baselines
from promptreg.planning.plan import CasePlan, PromptPlan
from promptreg.planning.workspace import Selection, Workspace
from promptreg.project.variant import Variant
from promptreg.registry import CHAT_PROVIDERS
from promptreg.text import clip

ServerMoved = Callable[[str, Baseline], bool]


class _Recorded(NamedTuple):
    """A case's record, its baseline, and whether today's scores can be compared with it."""

    record: Record | None = None
    baseline: Baseline | None = None
    comparable: bool = True


class PromptPlanner:
    """`untouched` says that git shows no change to any file that the prompt could depend on."""

    def __init__(
        self, workspace: Workspace, selection: Selection, name: str, old_name: str | None, *, untouched: bool
    ) -> None:
        self.workspace, self.head, self.selection = workspace, workspace.head, selection
        self.name, self.old_name = name, old_name
        self.prompt = self.head.prompt(name, selection.model)
        self.variant = Variant(self.head, self.prompt.model, self.prompt.template)
        self.now = Snapshot(self.head, self.prompt, self.head.cases(name))
        self.baselines = find_baselines(workspace, selection, name, old_name, untouched=untouched)
        self.before = self.now if untouched else read_before(workspace, old_name or name, selection.model)
        self.selects_stale = workspace.fork.on_default_branch or selection.blessing
        source = self.baselines.base or self.baselines.usual
        self._by_fingerprint = {record.fingerprint: record for record in source.cases.values()} if source else {}

    def build(self, server_moved: ServerMoved | None = None) -> PromptPlan | None:
        before, now, baselines, stale = self.before, self.now, self.baselines, self._staleness()
        edited = edits(before, now, self.workspace.changed) if before else []
        reasons = edited + self._other_reasons(server_moved, bool(edited))
        chosen = dict.fromkeys(now.cases, "") if reasons else self._changed_cases()
        cases = [self._case_plan(now.cases[key], now, why) for key, why in chosen.items()]
        unblessed = self.selects_stale and baselines.own and stale_prompt(baselines.own, self.head, self.prompt)
        from_base, notes = self._base_cases(before) if before and (edited or unblessed) else ([], [])
        notes += self._unread_answers(cases)
        removed = self._removed(whole=bool(reasons))
        for case in from_base:
            removed.pop(case.id, None)
        if reasons and not now.cases:
            where = self.head.path("cases", f"{self.name}.yaml")
            notes.append(Note(level="review", kind="coverage", text=f"It has no cases. Add some in {where}."))
        notes += coverage_notes(before, now) if before and before is not now else ()
        if not (cases or from_base or removed or notes or (self.selection.blessing and stale)):
            return None
        old = baselines.blessed.prompt if baselines.blessed else before and before.prompt.template.text
        is_news = (
            baselines.own
            and not stale
            and not (baselines.base and baselines.base.fingerprint == baselines.own.fingerprint)
        )
        return PromptPlan(
            name=self.name,
            prompt=self.prompt,
            suite=now.cases,
            baselines=baselines,
            base_project=self.workspace.base,
            renamed_from=self.old_name,
            stale=stale,
            accepted=baselines.own.accepted if baselines.own and is_news else [],
            model_changed=self._model_changed(),
            reasons=reasons,
            cases=cases + from_base,
            removed=removed,
            notes=notes,
            diff=prompt_diff(old, self.prompt.template.text, self.prompt.path) if old else "",
        )

    def _staleness(self) -> str | None:
        if self.baselines.damaged:
            return "its baseline is damaged"
        prompt = self.head.prompt(self.name) if self.baselines.trying_model else self.prompt
        return staleness(self.baselines.own, self.head, prompt, self.now.cases)

    def _model_changed(self) -> bool:
        if not (blessed := self.baselines.blessed):
            return False
        params_changed = self.before is not None and self.before.model_params != self.now.model_params
        return params_changed or blessed.model_fingerprint != self.now.model_fingerprint

    def _other_reasons(self, server_moved: ServerMoved | None, edited: bool) -> list[str]:
        baselines, selection = self.baselines, self.selection
        reasons = [f"it was renamed from {self.old_name}"] if self.old_name else []
        if baselines.trying_model:
            reasons.append(f"the model {selection.model} has no baseline of its own")
        if reasons or edited:
            return reasons
        if selection.against:
            return [f"it is compared with {selection.against}"]
        if self.selects_stale and (reason := stale_prompt(baselines.own, self.head, self.prompt)):
            return [reason]
        if self.before is None and not selection.blessing:
            return ["it is new" if self.workspace.base else "there is no base"]
        if self.before and _header(baselines.base) != _header(baselines.own):
            return ["its baseline changed"]
        if selection.all or selection.prompts:
            return ["it was asked for"]
        if baselines.own and server_moved and server_moved(self.prompt.model, baselines.own):
            return ["its server changed since it was blessed"]
        return []

    def _changed_cases(self) -> dict[str, str]:
        before, now, baselines = self.before, self.now, self.baselines
        stale = stale_cases(baselines.own, now.cases) if baselines.own and self.selects_stale else set()
        chosen = {}
        for key, case in now.cases.items():
            old = before.cases.get(key) if before else case
            if old is None:
                chosen[key] = "new"
            elif (
                before
                and before is not now
                and (old.fingerprint, before.strictness(old)) != (case.fingerprint, now.strictness(case))
            ):
                chosen[key] = "changed"
            elif key in stale:
                chosen[key] = "not blessed"
            elif before and _record(baselines.base, key) != _record(baselines.own, key):
                chosen[key] = "its record changed"
        return chosen

    def _removed(self, *, whole: bool) -> dict[str, Record | None]:
        blessed, suite = self.baselines.blessed, self.now.cases
        gone = {key: case.fingerprint for key, case in (self.before.cases if self.before else {}).items()}
        if blessed and (whole or self.selects_stale):
            gone = {key: record.fingerprint for key, record in blessed.cases.items()} | gone
        kept = {case.fingerprint for case in suite.values()}  # a case under a new id is not gone
        return {key: _record(blessed, key) for key, held in gone.items() if key not in suite and held not in kept}

    def _base_cases(self, before: Snapshot) -> tuple[list[CasePlan], list[Note]]:
        """When a change edits a prompt and its cases together, the old cases run too."""
        cases, notes = [], []
        for old, new in eased_cases(before, self.now):
            if old.fingerprint not in self._by_fingerprint:
                continue
            try:
                cases.append(self._case_plan(old, before, "as at the base", old.id + (BASE_SUFFIX if new else "")))
            except ProjectError:
                text = "The base's version of this case lacks a variable that the prompt now needs, and was not run."
                notes.append(Note(level="review", kind="coverage", case=old.id, text=text))
        return cases, notes

    def _case_plan(self, case: Case, tree: Snapshot, why: str, case_id: str | None = None) -> CasePlan:
        self._require_an_input(case)
        self.variant.script(case)  # a case that cannot be rendered is an error before any call
        old = self.before.counterpart(case) if self.before else None
        record, baseline, comparable = self._record_for(case, old, tree)
        return CasePlan(
            id=case_id or case.id,
            case=case,
            project=tree.project,
            variant=self.variant,
            samples=tree.project.samples(tree.prompt, case),
            gate=tree.project.gate(tree.prompt, case),
            why=why,
            record=record,
            baseline=baseline,
            comparable=comparable,
            from_base=tree is not self.now,
            tags=frozenset([*case.spec.tags, *(old.spec.tags if old else ())]),  # a change cannot untag its way out
        )

    @property
    def _sends_only_messages(self) -> bool:
        return self.head.config.models[self.prompt.model].provider in CHAT_PROVIDERS

    def _unread_answers(self, cases: list[CasePlan]) -> list[Note]:
        """A new case with no check and a variable that nothing uses may have its right answer under another name."""
        for plan in cases if self._sends_only_messages else ():
            if (
                plan.case.cannot_fail
                and not plan.record
                and (unused := plan.case.vars.keys() - self.prompt.template.inputs)
            ):
                text = f'It cannot fail, and "{min(unused)}" is unused. If that is the answer, write it as a check.'
                return [Note(level="review", kind="coverage", case=plan.id, text=text)]
        return []

    def _require_an_input(self, case: Case) -> None:
        if self._sends_only_messages and self.prompt.template.ignores(case.vars):
            raise ProjectError(
                f"{case.path}:{case.line}: {self.prompt.path} uses none of this case's variables, such as "
                f'"{clip(min(case.vars), 60)}". Name one "input"; in a CSV file, remove any title above the header.'
            )

    def _record_for(self, case: Case, old: Case | None, tree: Snapshot) -> _Recorded:
        baselines = self.baselines
        source = baselines.base or baselines.usual
        if record := (source and source.record_of(case)) or self._by_fingerprint.get(case.fingerprint):
            return _Recorded(
                record, source, comparable=source is baselines.base and self._has_todays_scorers(case, tree)
            )
        only_the_scorer_changed = old and old.definition == case.definition
        if old and only_the_scorer_changed and (record := self._by_fingerprint.get(old.fingerprint)):
            return _Recorded(record, source, comparable=False)
        return (
            _Recorded(record, baselines.own)
            if baselines.own and (record := baselines.own.record_of(case))
            else _Recorded()
        )

    def _has_todays_scorers(self, case: Case, tree: Snapshot) -> bool:
        scorers = case.needs - {"code"} if tree is not self.now else ()
        return all(tree.project.scorer_fingerprint(need) == self.head.scorer_fingerprint(need) for need in scorers)


def _record(baseline: Baseline | None, case_id: str) -> Record | None:
    return baseline.cases.get(case_id) if baseline else None


def _header(baseline: Baseline | None) -> str | None:
    return fingerprint(baseline.prompt, baseline.model_fingerprint) if baseline else None

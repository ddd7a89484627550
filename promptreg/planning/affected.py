"""Which cases of one prompt are run, and why. Fingerprints decide, not paths."""

import functools

from promptreg.baselines.accepts import accepts_of, is_open, merged_accepts
from promptreg.baselines.staleness import stale_cases, stale_prompt, staleness
from promptreg.core.case import BASE_SUFFIX, Case
from promptreg.data import fingerprint
from promptreg.errors import ProjectError
from promptreg.formats.baseline import Accepted, Baseline, Record
from promptreg.formats.run import Note
from promptreg.planning.before import Snapshot, changed_code, coverage_notes, eased_cases, edits, read_before
from promptreg.planning.blessed_cases import blessed_cases
from promptreg.planning.changes import prompt_diff
from promptreg.planning.find_baselines import find_baselines
from promptreg.planning.plan import CasePlan, PromptPlan, ServerMoved
from promptreg.planning.records import Records
from promptreg.planning.workspace import Selection, Workspace
from promptreg.project.variant import Variant
from promptreg.registry import CHAT_PROVIDERS
from promptreg.repo.base import is_shallow
from promptreg.text import clip, listing


class PromptPlanner:
    """`untouched` says that git shows no change to any file that the prompt could depend on."""

    def __init__(
        self, workspace: Workspace, selection: Selection, name: str, old_name: str | None, *, untouched: bool
    ) -> None:
        self.workspace = workspace
        self.head = workspace.head
        self.selection = selection
        self.name = name
        self.old_name = old_name
        self.prompt = self.head.prompt(name, selection.model)
        self.variant = Variant(self.head, self.prompt.model, self.prompt.template, self.prompt.app)
        self.now = Snapshot(self.head, self.prompt, self.head.cases(name))
        self.baselines = find_baselines(workspace, selection, name, old_name, untouched=untouched)
        self.before = self.now if untouched else read_before(workspace, (old_name, name), selection.model)
        self.selects_stale = workspace.fork.on_default_branch or selection.blessing

    @functools.cached_property
    def _earlier(self) -> list[Snapshot]:
        before = self.before
        blessed = self.baselines.base
        if (
            before
            and blessed
            and not self.selection.against
            and staleness(blessed, before.project, before.prompt, before.cases)
        ):
            return [*blessed_cases(before, blessed, self.old_name or self.name, self.baselines.model), before]
        return [before] if before else []

    @functools.cached_property
    def _records(self) -> Records:
        return Records(self.baselines, self.now, self._earlier)

    @functools.cached_property
    def _is_blessed(self) -> bool:
        """Whether its own baseline is of today's text and model."""
        return not stale_prompt(self.baselines.own, self.head, self.prompt)

    def build(self, server_moved: ServerMoved | None = None) -> PromptPlan | None:
        before = self.before
        now = self.now
        baselines = self.baselines
        stale = self._staleness()
        code = changed_code(before, now) if before and before is not now else []
        edited = edits(before, now, code, self.workspace.changed) if before else []
        reasons = edited + self._other_reasons(server_moved, bool(edited))
        chosen = dict.fromkeys(now.cases, "") if reasons else self._changed_cases()
        cases = [self._case_plan(now.cases[key], now, why) for key, why in chosen.items()]
        unblessed = reasons and baselines.blessed and not (self._is_blessed or baselines.trying_model)
        from_base, notes = self._base_cases() if edited or unblessed else ([], [])
        notes += [*self._unread_answers(cases), *self._unwatched(code, will_run=bool(cases))]
        if cases and (named := self.prompt.replaced_model):
            text = f'Its file names the model {named}. It runs on "{self.prompt.model}" of the config instead.'
            notes.append(Note(level="info", kind="model_replaced", text=text))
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
        accepts, accepted = self._accepts()
        return PromptPlan(
            name=self.name,
            prompt=self.prompt,
            suite=now.cases,
            baselines=baselines,
            base_project=self.workspace.base,
            renamed_from=self.old_name,
            stale=stale,
            accepts=accepts,
            accepted=accepted,
            code=code,
            model_changed=bool(code) or self._model_changed(),
            reasons=reasons,
            cases=cases + from_base,
            removed=removed,
            notes=notes,
            diff=prompt_diff(old, self.prompt) if old and not self.prompt.app else "",
        )

    def _staleness(self) -> str | None:
        if self.baselines.damaged:
            return "its baseline is damaged"
        prompt = self.head.prompt(self.name) if self.baselines.trying_model else self.prompt
        return staleness(self.baselines.own, self.head, prompt, self.now.cases)

    def _accepts(self) -> tuple[list[Accepted], list[Accepted]]:
        baselines = self.baselines
        source = self.baselines.base or self.baselines.usual
        prompt = self.head.prompt(self.name) if baselines.trying_model else self.prompt
        today = fingerprint(prompt.template.text, self.head.model_fingerprint(prompt.model))
        held = [
            accepted for baseline in (baselines.own, *baselines.earlier) for accepted in accepts_of(baseline, source)
        ]
        accepts = [
            accepted for index, accepted in enumerate(held) if accepted.after == today and accepted not in held[:index]
        ]
        base = None if self.selection.against else self.workspace.base
        merged = functools.cache(lambda: merged_accepts(base, self.old_name or self.name, baselines.model))
        has_history = base is not None and not is_shallow(self.workspace.repo)
        return accepts, [accepted for accepted in accepts if is_open(accepted, source, merged, has_history=has_history)]

    def _unwatched(self, code: list[str], *, will_run: bool) -> list[Note]:
        paths = [
            path
            for path in self.head.watched.unwatched_imports(self.prompt.model)
            if path in code or (self.selection.blessing and will_run)
        ]
        text = f"Its model imports {listing(paths)}. Add that to the model's `watch`, so that baselines follow it."
        return [Note(level="review", kind="unwatched", text=text)] if paths else []

    def _model_changed(self) -> bool:
        blessed = self.baselines.blessed
        if not blessed:
            return False
        params_changed = self.before is not None and self.before.model_params != self.now.model_params
        return params_changed or blessed.model_fingerprint != self.now.model_fingerprint

    def _other_reasons(self, server_moved: ServerMoved | None, edited: bool) -> list[str]:
        baselines = self.baselines
        selection = self.selection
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
        if self.before and (baselines.base and baselines.base.tested) != (baselines.own and baselines.own.tested):
            return ["its baseline changed"]
        if selection.all or selection.prompts:
            return ["it was asked for"]
        if baselines.own and server_moved and server_moved(self.prompt.model, baselines.own.models):
            return ["its server changed since it was blessed"]
        return []

    def _changed_cases(self) -> dict[str, str]:
        before = self.before
        now = self.now
        baselines = self.baselines
        stale = stale_cases(baselines.own, now.cases) if baselines.own and self.selects_stale else set()
        chosen = {}
        for key, case in now.cases.items():
            old = before.cases.get(key) if before else case
            if old is None:
                chosen[key] = "new"
            elif (
                before
                and before is not now
                and (old.fingerprint, old.helpers, before.strictness(old))
                != (case.fingerprint, case.helpers, now.strictness(case))
            ):
                chosen[key] = "changed"
            elif key in stale:
                chosen[key] = "not blessed"
            elif before and _record(baselines.base, key) != _record(baselines.own, key):
                chosen[key] = "its record changed"
        return chosen

    def _removed(self, *, whole: bool) -> dict[str, Record | None]:
        blessed = self.baselines.blessed
        suite = self.now.cases
        gone = {key: case.fingerprint for key, case in (self.before.cases if self.before else {}).items()}
        if blessed and (whole or self.selects_stale):
            gone = {key: record.fingerprint for key, record in blessed.cases.items()} | gone
        kept = {case.fingerprint for case in suite.values()}  # a case under a new id is not gone
        kept |= {old.fingerprint for case in suite.values() if self.before and (old := self.before.counterpart(case))}
        return {key: _record(blessed, key) for key, held in gone.items() if key not in suite and held not in kept}

    def _base_cases(self) -> tuple[list[CasePlan], list[Note]]:
        """When a change edits a prompt and its cases together, the old cases run too."""
        cases = []
        notes = []
        seen = set()
        for earlier in self._earlier:
            for old, new in eased_cases(earlier, self.now):
                if old.id in seen or not self._records.has(old):
                    continue
                try:
                    cases.append(self._case_plan(old, earlier, "as at the base", old.id + (BASE_SUFFIX if new else "")))
                except ProjectError:
                    text = (
                        "The base's version of this case lacks a variable that the prompt now needs, and was not run."
                    )
                    notes.append(Note(level="review", kind="coverage", case=old.id, text=text))
            seen |= {old.id for old in earlier.cases.values() if self._records.has(old)}
        records = self.baselines.base.cases if self.baselines.base and not self.selection.against else {}
        today = {case.fingerprint for case in self.now.cases.values()}
        lost = [
            key
            for key, record in records.items()
            if record.status == "passed" and key not in seen and record.fingerprint not in today
        ]
        if lost:
            text = f"The prompt changed, and the blessed version of {listing(lost)} could not be found to be run."
            notes.append(Note(level="review", kind="coverage", text=text))
        return cases, notes

    def _case_plan(self, case: Case, tree: Snapshot, why: str, case_id: str | None = None) -> CasePlan:
        self._require_an_input(case)
        if case.spec.tools and self.prompt.app:
            raise ProjectError(f'{case.path}:{case.line}: an app runs its own tools. Remove "tools".')
        self.variant.script(case)  # a case that cannot be rendered is an error before any call
        old = self.before.counterpart(case) if self.before else None
        asked_for = self.selection.depth if self.selection.blessing else self.selection.all or self.selection.prompts
        tags = frozenset([*case.spec.tags, *(old.spec.tags if old else ())])  # a change cannot untag its way out
        return CasePlan(
            id=case_id or case.id,
            case=case,
            project=tree.project,
            variant=self.variant,
            samples=tree.project.samples(tree.prompt, case),
            gate=tree.project.gate(tree.prompt, case),
            why=why,
            **self._records.of(case, tree)._asdict(),
            afresh=bool(asked_for) and self._is_blessed,
            base_id=old.id if old and tree is self.now else None,
            from_base=tree is not self.now,
            tags=tags,
        )

    @property
    def _sends_only_messages(self) -> bool:
        return self.head.config.model(self.prompt.model).provider in CHAT_PROVIDERS and not self.prompt.app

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
        if self._sends_only_messages and not case.spec.dialect and self.prompt.template.ignores(case.vars):
            wanted = "input" if "input" in self.prompt.template.inputs else min(self.prompt.template.inputs)
            raise ProjectError(
                f"{case.path}:{case.line}: {self.prompt.path} uses none of this case's variables, such as "
                f'"{clip(min(case.vars), 60)}". Name one "{wanted}"; in a CSV file, remove any title above the header.'
            )


def _record(baseline: Baseline | None, case_id: str) -> Record | None:
    return baseline.cases.get(case_id) if baseline else None

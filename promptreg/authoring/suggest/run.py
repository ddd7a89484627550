"""`promptreg suggest` for one prompt: gather inputs, search for proofs, write the file and give the account."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from promptreg.authoring.suggest.account import Account, InstructionOutcome, Status
from promptreg.authoring.suggest.author import Author
from promptreg.authoring.suggest.file import SuggestedFile
from promptreg.authoring.suggest.gathering import Gathering
from promptreg.authoring.suggest.inputs import Input, existing_input, new_input
from promptreg.authoring.suggest.rules import Rules, rules_of_app, rules_of_prompt
from promptreg.authoring.suggest.search import Search
from promptreg.authoring.suggest.trials import LEARNING, AllowanceSpentError, SampleId, Trials
from promptreg.check.guards import is_quoted, quotations
from promptreg.core.errors import EvaluationError, ProjectError
from promptreg.core.text import count, quote
from promptreg.engine.author import author_of
from promptreg.engine.scheduler import Engine
from promptreg.project.project import Project
from promptreg.targets.variant import AppVariant, PromptVariant, variant_of

CALLS_AN_INSTRUCTION = 40
_LEARNING_SHARE = 0.25  # of the calls
_MOST_LEARNT = 3  # samples of an input
_MOST_INPUTS = 40
_FIRST_LOOKS = 3  # inputs on which an app is run to see its instructions


class Suggestion:
    """One prompt's run. `logged` are cases from a log, and `wanted` is the number of inputs to ask the author for."""

    def __init__(self, project: Project, name: str, logged: Sequence[dict[str, Any]], wanted: int | None) -> None:
        self.project = project
        self.name = name
        self._variant = variant_of(project, name)
        self._file = SuggestedFile(project, name)
        self._author_model = None if wanted == 0 else author_of(self._variant)
        self._wanted = wanted
        suite = [case for case in project.cases(name).values() if not case.spec.quarantine]
        for case in suite:
            self._variant.script(case)  # a case that cannot be rendered is an error before any call
        self._quoted = quotations(suite)
        from_log = list(filter(None, (new_input(self._variant, question) for question in logged)))
        self._inputs = [*map(existing_input, suite), *(one for one in from_log if not self._file.had(one.case.id))]
        self._rules = rules_of_prompt(self._variant) if isinstance(self._variant, PromptVariant) else None
        self._author: Author | None = None
        self._search: Search | None = None
        self._finished: set[int] = set()
        self._remarks: list[str] = []
        if len(from_log) < len(logged):
            self._remarks.append(f"It cannot run {count(len(logged) - len(from_log), 'input')} of the log.")

    @property
    def lacks_inputs(self) -> bool:
        return not (self._inputs or self._author_model)

    def announcement(self) -> str:
        """Say what the run may cost."""
        if self._rules is None:
            return f"{self.name}: at most {CALLS_AN_INSTRUCTION} calls for each instruction that it is seen to send."
        instructions = len(self._open(self._rules))
        calls = count(instructions * CALLS_AN_INSTRUCTION, "call")
        return f"{self.name}: at most {calls}, for {count(instructions, 'instruction')} that no check quotes."

    async def run(self, engine: Engine) -> Account:
        """Search, and write what is proven, even if the search is cut short."""
        error = None
        try:
            await self._find_proofs(Trials(engine, self._variant), engine)
        except AllowanceSpentError:
            self._remarks.append(f"It stopped at its limit of {CALLS_AN_INSTRUCTION} calls an instruction.")
        except EvaluationError as stopped:
            error = str(stopped)
        if self._author:
            self._remarks += self._author.remarks()
        checks = 0
        cases = 0
        if self._search and self._rules:
            added = self._file.additions(self._search.proofs, self._rules, self._inputs)
            checks = added.checks
            cases = sum(one.is_new or one.case.path != self._file.path for one in added.own)
            if checks:
                self._file.write(added)
        return Account(self.name, self._file.path, list(self._outcomes()), checks, cases, self._remarks, error)

    def _open(self, rules: Rules) -> list[int]:
        """Return the instructions that no check of the suite quotes."""
        return [
            index
            for index, instruction in enumerate(rules.instructions)
            if not any(is_quoted(quoted, instruction.text) for quoted in self._quoted)
        ]

    async def _find_proofs(self, trials: Trials, engine: Engine) -> None:
        rules = self._rules = self._rules or await self._rules_sent(trials)
        open_ones = self._open(rules)
        if not rules.instructions:
            self._remarks.append("No instruction was found in what it sends to a model.")
        if not open_ones:
            return
        trials.allowance = CALLS_AN_INSTRUCTION * len(open_ones)
        wanted = [index for index in open_ones if not self._file.had(rules.instructions[index].quotation)]
        aims = [index for index in wanted if not rules.instructions[index].is_example]
        author = Author(engine.pool, self._author_model, rules.text) if self._author_model and wanted else None
        self._author = author
        if author:
            gathering = Gathering(author, self._variant, rules, self._file)
            self._inputs += await gathering.new_inputs(self._inputs, self._wanted, aims, len(open_ones))
        search = self._search = Search(trials, rules, await self._learn(trials))
        for index in open_ones:
            await search.try_broad(index, may_add=index in wanted)
        await search.drop_unsteady_inputs()
        self._inputs = [one for one in self._inputs if one not in search.dropped]
        for index in itertools.filterfalse(search.is_guarded, wanted):
            await search.try_narrow(index)
            self._finished.add(index)
        await self._try_together(search, rules, wanted)
        if author:
            for index in itertools.filterfalse(search.is_guarded, aims):
                await search.try_author(index, author)

    async def _rules_sent(self, trials: Trials) -> Rules:
        """Run an app on a few inputs, and return the instructions that it sends."""
        assert isinstance(self._variant, AppVariant)
        inputs = self._inputs[:_FIRST_LOOKS] or list(filter(None, [new_input(self._variant, {"input": "Hello."})]))
        traces = await trials.traces([SampleId(self._variant, one, LEARNING) for one in inputs])
        runs = [(one.case, trace) for one, trace in zip(inputs, traces, strict=True) if not trace.error]
        if not runs:
            raise EvaluationError(str(traces[0].error))
        return rules_of_app(self._variant, runs)

    async def _learn(self, trials: Trials) -> list[SampleId]:
        """Sample the whole prompt on as many inputs as the allowance pays for, and return the answered samples."""
        if not self._inputs:
            raise EvaluationError("it has no input, and the author wrote none. Add a case, or give a log with --from.")
        assert trials.allowance
        [first] = await trials.traces([SampleId(self._variant, self._inputs[0], LEARNING)])
        samples = max(_MOST_LEARNT, int(trials.allowance * _LEARNING_SHARE) // trials.calls_a_sample(self._inputs[0]))
        chosen = _spread(self._inputs, min(samples, _MOST_INPUTS))
        if len(chosen) < len(self._inputs):
            self._remarks.append(f"It tried {len(chosen)} of {len(self._inputs)} inputs. `bless` runs every case.")
        self._inputs = chosen
        numbers = range(min(_MOST_LEARNT, samples // len(chosen)))
        learnt = await trials.answered([SampleId(self._variant, one, LEARNING, n) for one in chosen for n in numbers])
        if not learnt:
            raise EvaluationError(str(first.error or "all its answers are empty."))
        return learnt

    async def _try_together(self, search: Search, rules: Rules, wanted: Sequence[int]) -> None:
        """Delete what is unguarded together with the examples, for as long as that proves something."""
        examples = [index for index, instruction in enumerate(rules.instructions) if instruction.is_example]
        while True:
            unguarded = [index for index in wanted if not search.is_guarded(index)]
            together = tuple(sorted({*unguarded, *examples}))
            if not unguarded or len(together) < 2 or not await search.try_together(together, unguarded):
                return

    def _outcomes(self) -> Iterator[InstructionOutcome]:
        if self._rules is None:
            return
        open_ones = self._open(self._rules)
        proofs = self._search.proofs if self._search else []
        for index, instruction in enumerate(self._rules.instructions):
            proof = next((proof for proof in proofs if index in proof.deleted), None)
            check = proof.candidate.check if proof else None
            status: Status
            if index not in open_ones or (proof and not check):
                status = "guarded before"
            elif proof:
                status = "guarded" if len(proof.deleted) == 1 else "guarded together"
            elif self._file.had(instruction.quotation):
                status = "declined"
            else:
                status = "unguarded" if index in self._finished else "undecided"
            yield InstructionOutcome(instruction, status, check["type"] if check else "", self._how_disobeyed(index))

    def _how_disobeyed(self, index: int) -> str:
        found = self._search.disobeyed.get(index) if self._search else None
        if found is None:
            return ""
        whose = "the author's check" if found.by_author else "its check"
        return f"For {quote(found.input.case.input)}, most answers fail {whose}, {found.reason}"


def _spread(inputs: Sequence[Input], most: int) -> list[Input]:
    """Return at most so many inputs: up to half that are aimed at an instruction, and the rest evenly from all."""
    aimed = [one for one in inputs if one.aim is not None][: most // 2]
    others = [one for one in inputs if one not in aimed]
    taken = min(most - len(aimed), len(others))
    return [others[place * len(others) // taken] for place in range(taken)] + aimed


def require_inputs(suggestions: Sequence[Suggestion]) -> None:
    """Raise ProjectError if none of the prompts has an input, or anybody to write one."""
    if all(suggestion.lacks_inputs for suggestion in suggestions):
        remedy = "Add a case, give a log with --from, or let an `author` write some with --count."
        raise ProjectError(f"{suggestions[0].name} has no input to try. {remedy}")

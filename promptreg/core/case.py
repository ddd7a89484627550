"""A case as it is run: with its defaults and category merged in, its files read and its checks rendered."""

from typing import Any

from msgspec import UNSET, Struct

from promptreg.core.data import as_text, fingerprint
from promptreg.core.message import Message
from promptreg.core.schema import CaseSpec, Gate, Label

BASE_SUFFIX = "@base"  # in reports, after the id of a case that is run as it was at the base
# A grading is a way of putting answers to the judge: what it is shown, and in which words. Records name theirs.
FIRST_GRADING = 1
GRADING = 2


def spellings(prompt: str, case_id: str) -> set[str]:
    """The names by which `--case` may mean a case."""
    names: set[str] = set()
    for name in (case_id, case_id.removesuffix(BASE_SUFFIX)):
        names |= {name, f"{prompt}:{name}", f"{prompt}: {name}"}
    return names


class Judging(Struct, frozen=True):
    """How a case is put to the judge, where that is not as today's config says.

    `model` takes the place of every judge. With `at_home`, the judge and its template are those of the project that
    holds the case's checks, such as the base.
    """

    model: str | None = None
    at_home: bool = False
    grading: int = GRADING


class Case(Struct, frozen=True):
    """A case that is ready to run. `make_case` makes one from what a user wrote.

    `vars` are what the prompt gets, and `follow_ups` the same for each relation. `needs` says which of "code", "judge"
    and "embeddings" score it. The fingerprint `definition` covers what is asked and how it is scored, and `fingerprint`
    adds the judge and the embedding model. `helpers` covers the files that its checks import, which no baseline knows.
    Its labels are in `labelled` and not in `spec`, so that they are in no fingerprint and no baseline.
    """

    id: str
    path: str
    line: int
    spec: CaseSpec
    vars: dict[str, Any]
    follow_ups: list[dict[str, Any]]
    needs: frozenset[str]
    definition: str
    fingerprint: str
    helpers: str = ""
    history: list[Message] = []
    labelled: list[Label] = []
    judging: Judging = Judging()

    @property
    def written_inputs(self) -> str:
        """A fingerprint of the case's inputs as they are written, whatever becomes of the files that they name."""
        written_input = True if self.spec.input is UNSET else self.spec.input  # UNSET cannot be encoded
        user_messages = [turn.user for turn in self.spec.turns]
        return fingerprint(written_input, self.spec.vars, user_messages, self.spec.history)

    @property
    def cannot_fail(self) -> bool:
        """Whether no answer can fail the case. Reports and baselines call such a case "watched"."""
        has_firm_check = any(check.severity == "fail" and check.weight for check in self.spec.all_checks)
        return not (has_firm_check or self.spec.relations or self.spec.kind)

    def is_hard(self, gate: Gate) -> bool:
        """Whether the case is a hard one: it says so, or it tests safety and the gate allows no unsafe rate."""
        return self.spec.hard or (self.spec.kind == "safety" and gate.max_unsafe_rate is None)

    @property
    def later_turns(self) -> list[str]:
        """The user's messages after the first."""
        return [turn.user for turn in self.spec.turns[1:]]

    @property
    def calls(self) -> int:
        """How many calls to the model one sample takes."""
        return 1 + len(self.later_turns) + len(self.follow_ups)

    @property
    def input(self) -> str:
        """The case's input as one text: `input` if that is its only variable, else all of them as JSON."""
        return as_text(self.vars["input"] if list(self.vars) == ["input"] else self.vars)

"""A case as it is run: with its defaults and category merged in, its files read and its checks rendered."""

from typing import Any

from msgspec import UNSET, Struct

from promptreg.core.message import Message
from promptreg.data import as_text, fingerprint
from promptreg.schema import CaseSpec, Gate

BASE_SUFFIX = "@base"  # in reports, after the id of a case that is run as it was at the base


def spellings(prompt: str, case_id: str) -> set[str]:
    """The names by which `--case` may mean a case."""
    return {
        f"{prefix}{name}"
        for prefix in ("", f"{prompt}:", f"{prompt}: ")
        for name in (case_id, case_id.removesuffix(BASE_SUFFIX))
    }


class Case(Struct, frozen=True):
    """`definition` covers what is asked and how it is scored; `fingerprint` adds the judge and embedding model.

    `helpers` covers the files that its Python checks import, which no baseline knows of.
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

    @property
    def written_inputs(self) -> str:
        """The same for as long as the case's own lines are, whatever becomes of the files that they name."""
        return fingerprint(
            self.spec.input is UNSET or self.spec.input,
            self.spec.vars,
            [turn.user for turn in self.spec.turns],
            self.spec.history,
        )

    @property
    def cannot_fail(self) -> bool:
        """Reports and baselines call such a case "watched"."""
        firm = any(check.severity == "fail" and check.weight for check in self.spec.all_checks)
        return not (firm or self.spec.relations or self.spec.kind)

    def is_hard(self, gate: Gate) -> bool:
        return self.spec.hard or (self.spec.kind == "safety" and gate.max_unsafe_rate is None)

    @property
    def later_turns(self) -> list[str]:
        return [turn.user for turn in self.spec.turns[1:]]

    @property
    def calls(self) -> int:
        """To the model, for one sample."""
        return 1 + len(self.later_turns) + len(self.follow_ups)

    @property
    def input(self) -> str:
        return as_text(self.vars["input"] if list(self.vars) == ["input"] else self.vars)

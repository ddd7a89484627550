"""The file `suggested.yaml`: where each proven check goes, and adding to the file without touching what it has."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from promptreg.authoring.editing import with_case, with_entry, with_shared_check
from promptreg.authoring.suggest.habits import WrittenCheck
from promptreg.authoring.suggest.inputs import Input
from promptreg.authoring.suggest.rules import Rules
from promptreg.authoring.suggest.search import Proof
from promptreg.core.data import fingerprint
from promptreg.core.documents.yaml_writer import OneLine
from promptreg.git.trees import WorkTree
from promptreg.git.write import write_together
from promptreg.project.project import Project

_HEADER = """\
# From `promptreg suggest`. Each check held on fresh answers, and failed without the line that it guards.
# What has `written_by` was written by that model. Read it all, and edit or delete what you like.
"""
_MEMORY = "# Not suggested again if you delete them:"
_MEMORY_LINE = re.compile(rf"(?m)^{_MEMORY}([ \w]*)".encode())
_NO_COMMENT = re.compile(rb"(?m)^[^#\n]*[\w\[{]")  # a line that holds more than a comment
_MOST_PLAIN_CASES = 8  # new cases that have only the checks for all cases
_COPY = "-suggested"  # after the id of a copy of a case, which holds the checks that are for it alone


class Additions(NamedTuple):
    """What a run adds: the checks for all cases, and the cases with their own checks."""

    shared: list[WrittenCheck]
    own: dict[Input, list[WrittenCheck]]
    left_out: set[Input]  # the cases among those that fail a check for all cases

    @property
    def checks(self) -> int:
        return len(self.shared) + sum(map(len, self.own.values()))


class SuggestedFile:
    """A prompt's `suggested.yaml`. A comment in it has a short hash of all that was ever suggested."""

    def __init__(self, project: Project, name: str) -> None:
        self._project = project
        self._name = name
        self.path = project.path("cases", f"{name}/suggested.yaml")
        self._remembered = _remembered_in(project.read(self.path) or b"")

    def had(self, text: str) -> bool:
        """True if a case with this id, or a check with this quotation, was suggested before."""
        return _hash(text) in self._remembered

    def additions(self, proofs: Sequence[Proof], rules: Rules, inputs: Sequence[Input]) -> Additions:
        """Decide where each new check goes. One for all cases quotes the instruction that it depends on most."""
        added = Additions([], {}, set())
        shared: list[WrittenCheck] = []
        for proof in proofs:
            check = proof.candidate.check
            if check is None:
                continue
            written = check | {"guards": rules.instructions[proof.deleted[0]].quotation}
            if not self._is_for_all(proof):
                for witness in proof.witnesses:
                    added.own.setdefault(witness, []).append(written)
                continue
            if check not in shared:
                shared.append(check)
                alike = [other for other in proofs if other.candidate.check == check and self._is_for_all(other)]
                clearest = max(alike, key=lambda other: other.missed)
                added.shared.append(check | {"guards": rules.instructions[clearest.deleted[0]].quotation})
                added.left_out.update(set(proof.candidate.inputs) - set(proof.scope))
        if shared:
            self._add_plain_cases(added, proofs, inputs)
        return added

    def _is_for_all(self, proof: Proof) -> bool:
        """True if a check can go under `all_cases` without failing or weakening a case that the suite has."""
        candidate = proof.candidate
        assert candidate.check
        if not candidate.is_shared or not any(one.case.spec.takes_shared_checks for one in proof.witnesses):
            return False
        failing = [one for one in candidate.inputs if one not in proof.scope and not one.is_new]
        if any(one.case.spec.takes_shared_checks for one in failing):
            return False
        variable = re.fullmatch(r"\{\{ (\w+) \}\}", str(candidate.check.get("value")))
        for case in self._project.cases(self._name).values():
            lacks_variable = variable and variable[1] not in case.vars
            could_lift_its_score = case.spec.threshold is not None
            forgives_no_slip = case.spec.hard
            if case.spec.takes_shared_checks and (lacks_variable or could_lift_its_score or forgives_no_slip):
                return False
        return True

    def _add_plain_cases(self, added: Additions, proofs: Sequence[Proof], inputs: Sequence[Input]) -> None:
        """Add the new inputs that noticed a deletion, and a few others for the checks for all cases to run on."""
        witnesses = [witness for proof in proofs if proof.candidate.check for witness in proof.witnesses]
        new = [one for one in inputs if one.is_new]
        others = [one for one in new if one not in added.left_out][:_MOST_PLAIN_CASES]
        for one in new:
            if one in witnesses or one in others:
                added.own.setdefault(one, [])
        for one in added.left_out.intersection(added.own):  # it takes the others as its own
            for proof in proofs:
                held = [check for check in added.shared if check.items() >= (proof.candidate.check or {}).items()]
                if proof.candidate.check and one in proof.scope:
                    added.own[one] += [check for check in held if check not in added.own[one]]

    def write(self, added: Additions) -> None:
        """Add to the file as it is on disk now, whole or not at all. Raises ProjectError if it would not load."""
        tree = WorkTree(self._project.tree.top, self._project.tree.repo)
        project = Project(tree, self._project.prefix)
        suite = project.cases(self._name)
        content = project.read(self.path) or _HEADER.encode()
        if added.own and not _NO_COMMENT.search(content):  # a bare list of cases could never take `all_cases`
            content = _with_line(content, b"cases:")
        new_cases = {}
        in_file = []
        for one, checks in added.own.items():
            case_id = one.case.id if one.is_new or one.case.path == self.path else one.case.id + _COPY
            while case_id in suite and suite[case_id].path != self.path:
                case_id += "+"
            if case_id in suite:
                in_file.append((suite[case_id], checks))
            else:
                new_cases[case_id] = _written_case(case_id, one, checks, added)
        for case, checks in sorted(in_file, key=lambda pair: -pair[0].line):  # so that earlier lines still hold
            content = with_entry(content, case, "assert", checks)
        for written in new_cases.values():
            content = with_case(content, self.path, written)
        for check in added.shared:
            content = with_shared_check(content, self.path, OneLine(check))
        checks = [*added.shared, *(check for own in added.own.values() for check in own)]
        content = _remembering(content, [*new_cases, *(check["guards"] for check in checks)])
        Project(tree.with_files({project.in_tree(self.path): content}), project.prefix).cases(self._name)
        write_together({Path(tree.top, project.in_tree(self.path)): content}, obsolete=[])


def _written_case(case_id: str, one: Input, checks: list[WrittenCheck], added: Additions) -> dict[str, Any]:
    case = {"id": case_id, **one.question}
    if "tools" in case:
        case["tools"] = OneLine(case["tools"])
    if one in added.left_out or not one.case.spec.all_cases:
        case["all_cases"] = False
    if checks:
        case["assert"] = list(map(OneLine, checks))
    return case


def _hash(text: str) -> str:
    return fingerprint(text)[:6]


def _remembered_in(content: bytes) -> list[str]:
    return [word for line in _MEMORY_LINE.findall(content) for word in line.decode().split()]


def _remembering(content: bytes, texts: Sequence[str]) -> bytes:
    line = " ".join([_MEMORY, *dict.fromkeys([*_remembered_in(content), *map(_hash, texts)])]).encode()
    if _MEMORY_LINE.search(content):
        return _MEMORY_LINE.sub(line, content, count=1)
    return _with_line(content, line)


def _with_line(content: bytes, line: bytes) -> bytes:
    newline = b"\r\n" if b"\r\n" in content else b"\n"
    return content.removesuffix(newline) + newline + line + newline

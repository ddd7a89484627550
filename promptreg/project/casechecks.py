"""Making a case's checks ready to run: its own, its category's and those of `all_cases`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from msgspec import UNSET, structs

from promptreg.checks import kind_of
from promptreg.checks.base import CheckKind
from promptreg.core.code import names_code
from promptreg.core.data import as_text
from promptreg.core.documents import MAX_DEPTH, TOO_DEEP, is_too_deep, line_of, list_under
from promptreg.core.errors import ProjectError, suggest
from promptreg.core.schema import CONFIG_NAME, FILE_PREFIX, CaseSpec, Category, Check, Config, Turn
from promptreg.project.casevalues import CaseProject, RightAnswers, dialect_of_case, rendered, with_files_read
from promptreg.project.config import lacks_model
from promptreg.prompts.engines.syntax import TemplateError

# A category whose name is this much like a configured one's is taken for a slip of the hand.
_MISSPELT_CATEGORY = 0.88


class SharedCheck(NamedTuple):
    """A check under `all_cases`, with its file and line."""

    check: Check
    where: str


def with_checks_ready(
    spec: CaseSpec,
    written: Any,
    variables: dict[str, Any],
    project: CaseProject,
    path: str,
    shared: Sequence[SharedCheck],
) -> CaseSpec:
    """The case with its category's checks and those of `all_cases` added to its own, and all of them ready to run."""
    case_line = line_of(written)
    where = f"{path}:{case_line}"
    category = _category(spec.category, project.config, where)
    answers = spec.reference if isinstance(written.get("reference"), RightAnswers) else [spec.reference]
    contexts = [variables if answer is UNSET else {"reference": answer, **variables} for answer in answers]
    readers = [_CheckReader(project, context, category, where) for context in contexts]

    def ready(check: Check, place: str) -> Check:
        return _for_any_answer([reader.prepared(_as_part_of(spec, check), place) for reader in readers])

    def prepare(file: str, checks: list[Check], holder: Any) -> list[Check]:
        """`holder` is the written mapping that has the checks under "assert", and knows their lines."""
        return [
            ready(check, f"{file}:{line_of(as_written, default=case_line)}")
            for check, as_written in zip(checks, list_under(holder, "assert"), strict=True)
        ]

    checks = prepare(path, spec.checks, written)
    if category.checks:
        checks += prepare(CONFIG_NAME, category.checks, project.config_document["categories"][spec.category])
    turns = [
        _prepared_turn(turn, as_written, functools.partial(prepare, path))
        for turn, as_written in zip(spec.turns, list_under(written, "turns"), strict=True)
    ]
    threshold = category.threshold if spec.threshold is None else spec.threshold
    spec = structs.replace(spec, checks=checks, turns=turns, threshold=threshold)
    if spec.reference is not UNSET and not (spec.all_checks or spec.relations or spec.kind):
        checks = [Check(type="similar", value=list(map(as_text, answers)), severity="warn")]
    if spec.takes_shared_checks:
        checks = checks + [ready(one.check, one.where) for one in shared]
    return structs.replace(spec, checks=checks)


def _prepared_turn(turn: Turn, written: Any, prepare: Callable[[list[Check], Any], list[Check]]) -> Turn:
    anchors = [
        structs.replace(anchor, checks=prepare(anchor.checks, as_written))
        for anchor, as_written in zip(turn.anchors, list_under(written, "anchors"), strict=True)
    ]
    return structs.replace(turn, checks=prepare(turn.checks, written), anchors=anchors)


def _category(name: str | None, config: Config, where: str) -> Category:
    """The settings of a category, which may be a mere label and have none.

    One that nearly names a configured category is refused, since the case would silently lose that one's checks.
    """
    if not name or not config.categories:
        return Category()
    if name in config.categories:
        return config.categories[name]
    import difflib

    known = {other.casefold(): other for other in config.categories}
    near = difflib.get_close_matches(name.casefold(), known, n=1, cutoff=_MISSPELT_CATEGORY)
    if near:
        raise ProjectError(f'{where}: unknown category "{name}". Did you mean "{known[near[0]]}"?')
    return Category()


def _for_any_answer(readings: list[Check]) -> Check:
    """One check from its ready forms for each right answer. Any may pass, but under `not-` all must."""
    first = readings[0]
    if all(check == first for check in readings):
        return first
    parts = [structs.replace(check, weight=1.0, severity="fail") for check in readings]
    kind = "assert-set" if first.type.startswith("not-") else "any-of"
    return Check(type=kind, checks=parts, weight=first.weight, severity=first.severity, guards=first.guards)


def _as_part_of(case: CaseSpec, check: Check) -> Check:
    """A check with what it inherits from its case: the `dialect`, and a `transform` that comes before its own."""
    return structs.replace(check, transform=case.transform + check.transform, dialect=case.dialect or check.dialect)


class _CheckReader:
    """Prepares the checks of one case. `variables` are filled into their values; `case_place` is its file and line."""

    def __init__(self, project: CaseProject, variables: dict[str, Any], category: Category, case_place: str) -> None:
        self._project = project
        self._variables = variables
        self._category = category
        self._case_place = case_place

    def prepared(self, check: Check, where: str) -> Check:
        """The check as it is run. `where` is its own file and line, which for a category's check is in the config."""
        parts = [structs.replace(part, dialect=check.dialect or part.dialect) for part in check.checks]
        parts = [self.prepared(part, where) for part in parts]
        try:
            kind = kind_of(check)
            self._validate(check, kind)
            weight = self._category.weights.get(check.type, check.weight)
            ready = kind.prepare(structs.replace(check, value=self._value(check, kind), weight=weight, checks=parts))
        except ProjectError as error:
            raise ProjectError(f"{where}: {error}") from None
        except TemplateError as error:
            which_case = "" if where == self._case_place else f" (For the case at {self._case_place}.)"
            raise ProjectError(f"{where}: {error}{which_case}") from None
        except ValueError as error:
            raise ProjectError(f"{where}: {check.type} {error}") from None
        except (RecursionError, MemoryError):  # how Python's parsers give up on a deep schema or deep code
            raise ProjectError(
                f"{where}: the value of {check.type} is nested too deeply. Keep it within {MAX_DEPTH} levels."
            ) from None
        if is_too_deep(ready.value):  # JSON in a text or a file, which the check has parsed
            raise ProjectError(f"{where}: {TOO_DEEP}")
        return ready

    def _validate(self, check: Check, kind: CheckKind) -> None:
        models = self._project.config.models
        if check.checks and not check.type.endswith(("assert-set", "any-of")):
            raise ValueError('holds no other checks. Put them under the "assert" of an assert-set.')
        if check.judge and kind.needs != "judge":
            raise ValueError('asks no judge. Remove "judge".')
        if check.judge and (check.judge not in models or lacks_model(models[check.judge])):
            raise ValueError(f'names the unknown model "{check.judge}". {suggest(check.judge, models)}')
        if any(transform.startswith(FILE_PREFIX) and not names_code(transform) for transform in check.transform):
            raise ValueError('takes JavaScript as its "transform", or a function, such as file://clean.py:unfence.')

    def _value(self, check: Check, kind: CheckKind) -> Any:
        """A check's value. It is read first and rendered second, so that a variable's value never names a file."""
        value = check.value
        is_code = kind.needs == "code"
        if not is_code:
            value = with_files_read(value, self._project, "its value")
        if check.dialect:
            value = dialect_of_case(check.dialect).render(value, self._variables)
        elif not is_code:
            value = rendered(value, self._variables)
        if value is UNSET and kind.takes_reference and check.min is None and check.max is None:
            return self._variables.get("reference", UNSET)
        return value

"""Making a case's checks ready to run: their values read and rendered, and the code and models that they need."""

from typing import Any, NamedTuple

from msgspec import UNSET, structs

from promptreg import checks
from promptreg.checks.base import CheckKind
from promptreg.checks.function import file_of, is_promptfoos
from promptreg.core.code import names_code
from promptreg.core.data import as_text, fingerprint
from promptreg.core.documents import MAX_DEPTH, TOO_DEEP, is_too_deep
from promptreg.core.errors import NoJudgeError, ProjectError, suggest
from promptreg.core.formats.fingerprints import scorer_fingerprint
from promptreg.core.schema import FILE_PREFIX, CaseSpec, Category, Check, split_target
from promptreg.project.casevalues import CaseProject, dialect_of_case, rendered, with_files_read
from promptreg.project.config import lacks_model
from promptreg.prompts.engines.syntax import TemplateError


class SharedCheck(NamedTuple):
    """A check under `all_cases`, with its file and line."""

    check: Check
    where: str


def for_any_answer(readings: list[Check]) -> Check:
    """One check from its ready forms for each right answer. Any may pass, but under `not-` all must."""
    first = readings[0]
    if all(check == first for check in readings):
        return first
    parts = [structs.replace(check, weight=1.0, severity="fail") for check in readings]
    kind = "assert-set" if first.type.startswith("not-") else "any-of"
    return Check(type=kind, checks=parts, weight=first.weight, severity=first.severity, guards=first.guards)


def as_part_of(case: CaseSpec, check: Check) -> Check:
    """A check with what it inherits from its case: the `dialect`, and a `transform` that comes before its own."""
    return structs.replace(check, transform=case.transform + check.transform, dialect=case.dialect or check.dialect)


class CheckReader:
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
            kind = checks.kind_of(check)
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


class Scoring(NamedTuple):
    """All that scores a case, besides its checks as written.

    `needs` are among "code", "judge" and "embeddings". `code` has each function with its file's text. `scorers` are
    the fingerprints of the models that score, and `helpers` is that of the files which the functions import.
    """

    needs: frozenset[str]
    code: list[tuple[str, str]]
    scorers: list[str]
    helpers: str


def scoring_of(spec: CaseSpec, project: CaseProject, where: str) -> Scoring:
    """The code and the models that score a case whose checks are ready."""
    config = project.config
    all_checks = spec.all_checks
    needs: set[str] = set()
    functions: list[str] = []
    for check in all_checks:
        need = checks.kind_of(check).needs
        if need:
            needs.add(need)
        if check.transform:
            needs.add("code")
        functions += _functions_of(check)
    if spec.kind == "safety" and not checks.own_safety_checks(spec):
        if config.classifier:
            needs.add("code")
            functions.append(config.classifier)
        else:
            needs.add("judge")
    if "judge" in needs and not config.judge:
        raise NoJudgeError(f"{where}: this case needs a judge. Name one of the models as `judge` in the config.")

    code = [(target, with_files_read(FILE_PREFIX + split_target(target)[0], project, where)) for target in functions]
    if spec.metadata and "code" in needs and any(map(_is_given_metadata, all_checks)):
        code.append(("metadata", as_text(spec.metadata)))
    scorers = [project.scorer_fingerprint(need) for need in sorted(needs - {"code"})]
    for judge in sorted({check.judge for check in all_checks if check.judge}):
        scorers.append(scorer_fingerprint(project.model_fingerprint(judge), config.model(judge).params))
    imported = [list(project.watched.imports(target).values()) for target in functions]
    return Scoring(frozenset(needs), code, scorers, helpers=fingerprint(imported) if functions else "")


def _is_given_metadata(check: Check) -> bool:
    """Whether a check's code is handed the case's `metadata`, which then decides the score too."""
    return bool(check.transform) or is_promptfoos(check)


def _functions_of(check: Check) -> list[str]:
    """The functions in files that a check calls: its own, and its transforms."""
    if checks.kind_of(check).needs != "code":
        own = None
    elif check.type.removeprefix("not-") in ("python", "javascript"):
        own = file_of(check)
    else:
        own = check.value  # a plugin's check that needs code names a function as its value
    transforms = list(filter(names_code, check.transform))
    return [own, *transforms] if own else transforms

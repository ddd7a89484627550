"""What scores a case besides its checks as written: the code and the models that those need."""

from typing import NamedTuple

from promptreg import checks
from promptreg.checks.function import file_of, uses_code_dialect
from promptreg.core.code import names_code
from promptreg.core.data import as_text, fingerprint
from promptreg.core.errors import NoJudgeError
from promptreg.core.formats.fingerprints import scorer_fingerprint
from promptreg.core.schema import FILE_PREFIX, CaseSpec, Check, split_target
from promptreg.project.casevalues import CaseProject, with_files_read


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
    return bool(check.transform) or uses_code_dialect(check)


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

"""Making a case's checks ready to run: their values read and rendered, and the code and models that they need."""

import functools
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from msgspec import UNSET, structs

from promptreg import checks
from promptreg.checks.base import CheckKind
from promptreg.checks.function import file_of, is_promptfoos
from promptreg.core.code import names_code
from promptreg.core.message import PictureText
from promptreg.data import as_text, fingerprint
from promptreg.errors import ProjectError, suggest
from promptreg.formats.fingerprints import scorer_fingerprint
from promptreg.project.config import lacks_model
from promptreg.project.syntax import Renderer, TemplateError, sole_variable
from promptreg.project.watched import Watched
from promptreg.schema import FILE_PREFIX, CaseSpec, Category, Check, Config, split_target

if TYPE_CHECKING:
    from promptreg.project.nunjucks import Nunjucks


class Files(Protocol):
    """What cases need of their project."""

    config: Config

    def text(self, path: str) -> str: ...

    def picture(self, path: str) -> PictureText: ...

    @property
    def watched(self) -> Watched: ...

    def scorer_fingerprint(self, need: str) -> str: ...

    def model_fingerprint(self, model: str) -> str: ...


class Scoring(NamedTuple):
    """All that scores a case, besides its checks as written. The fields are those that its fingerprints cover."""

    needs: frozenset[str]
    code: list[tuple[str, str]]
    scorers: list[str]
    helpers: str


def as_part_of(case: CaseSpec, check: Check) -> Check:
    """A case's `transform` comes before each check's own, and its `dialect` is theirs."""
    return structs.replace(check, transform=case.transform + check.transform, dialect=case.dialect or check.dialect)


class CheckReader:
    """`load` reads the file that a value names, if it names one."""

    def __init__(self, files: Files, load: Callable[[Any, str], Any]) -> None:
        self._files = files
        self._config = files.config
        self._load = load
        self._scorer = functools.cache(files.scorer_fingerprint)
        self._renderer = Renderer()

    @functools.cached_property
    def _nunjucks(self) -> "Nunjucks":
        from promptreg.project.nunjucks import Nunjucks

        return Nunjucks()

    def prepared(self, check: Check, context: dict[str, Any], category: Category, where: str, case: str) -> Check:
        parts = [structs.replace(part, dialect=check.dialect or part.dialect) for part in check.checks]
        parts = [self.prepared(part, context, category, where, case) for part in parts]
        try:
            kind = checks.kind_of(check)
            self._validate(check, kind)
            # Read first and rendered second, so that a variable's value never names a file.
            value = check.value if kind.needs == "code" else self._load(check.value, "its value")
            if check.dialect:
                value = self._nunjucks.render_value(value, context)
            elif kind.needs != "code":
                value = self._rendered(value, context)
            if value is UNSET and kind.takes_reference and check.min is None and check.max is None:
                value = context.get("reference", UNSET)
            weight = category.weights.get(check.type, check.weight)
            return kind.prepare(structs.replace(check, value=value, weight=weight, checks=parts))
        except ProjectError as error:
            raise ProjectError(f"{where}: {error}") from None
        except TemplateError as error:
            raise ProjectError(f"{where}: {error}{'' if where == case else f' (For the case at {case}.)'}") from None
        except ValueError as error:
            raise ProjectError(f"{where}: {check.type} {error}") from None

    def _validate(self, check: Check, kind: CheckKind) -> None:
        if check.checks and not check.type.endswith("assert-set"):
            raise ValueError('holds no other checks. Put them under the "assert" of an assert-set.')
        if check.judge and kind.needs != "judge":
            raise ValueError('asks no judge. Remove "judge".')
        if check.judge and (check.judge not in self._config.models or lacks_model(self._config.models[check.judge])):
            raise ValueError(f'names the unknown model "{check.judge}". {suggest(check.judge, self._config.models)}')
        if any(step.startswith(FILE_PREFIX) and not names_code(step) for step in check.transform):
            raise ValueError('takes JavaScript as its "transform", or a function, such as file://clean.py:unfence.')

    def _rendered(self, value: Any, context: dict[str, Any]) -> Any:
        if isinstance(value, dict):
            return {key: self._rendered(item, context) for key, item in value.items()}
        if isinstance(value, list):
            return [self._rendered(item, context) for item in value]
        if isinstance(value, str) and (name := sole_variable(value)) and context.get(name) is not None:
            return context[name]
        is_template = isinstance(value, str) and ("{{" in value or re.search(r"\{%-? *(raw|if|for)\b", value))
        return self._renderer.render(value, context) if is_template else value

    def scoring(self, spec: CaseSpec, where: str) -> Scoring:
        listed = spec.all_checks
        needs = {need for check in listed if (need := checks.kind_of(check).needs)}
        needs |= {"code" for check in listed if check.transform}
        functions = [target for check in listed for target in _functions_of(check)]
        if spec.kind == "safety" and not checks.own_safety_checks(spec):
            needs.add("code" if self._config.classifier else "judge")
            functions += filter(None, [self._config.classifier])
        if "judge" in needs and not self._config.judge:
            raise ProjectError(f"{where}: this case needs a judge. Name one of the models as `judge` in the config.")
        code = [(target, self._load(FILE_PREFIX + split_target(target)[0], where)) for target in functions]
        scorers = [self._scorer(need) for need in sorted(needs - {"code"})]
        scorers += [
            scorer_fingerprint(self._files.model_fingerprint(name), self._config.model(name).params)
            for name in sorted({check.judge for check in listed if check.judge})
        ]
        if spec.metadata and "code" in needs and any(check.transform or is_promptfoos(check) for check in listed):
            code.append(("metadata", as_text(spec.metadata)))  # such code is given it
        helpers = (
            fingerprint([list(self._files.watched.imports(target).values()) for target in functions])
            if functions
            else ""
        )
        return Scoring(frozenset(needs), code, scorers, helpers)


def _functions_of(check: Check) -> list[str]:
    """Those in files. A plugin's check that needs code names one as its value."""
    is_ours = check.type.removeprefix("not-") in ("python", "javascript")
    own = (file_of(check) if is_ours else check.value) if checks.kind_of(check).needs == "code" else None
    return [*filter(None, [own]), *filter(names_code, check.transform)]

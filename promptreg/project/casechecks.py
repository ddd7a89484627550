"""Making a case's checks ready to run: their values read and rendered, and the code and models that they need."""

import functools
import re
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from msgspec import UNSET, structs

from promptreg import checks
from promptreg.core.message import PictureText
from promptreg.data import fingerprint
from promptreg.errors import ProjectError
from promptreg.project.syntax import Renderer, TemplateError, sole_variable
from promptreg.schema import FILE_PREFIX, CaseSpec, Category, Check, Config, split_target


class Files(Protocol):
    """What cases need of their project."""

    config: Config

    def text(self, path: str) -> str: ...

    def picture(self, path: str) -> PictureText: ...

    def imports(self, function: str) -> dict[str, bytes]: ...

    def scorer_fingerprint(self, need: str) -> str: ...


class Scoring(NamedTuple):
    """All that scores a case, besides its checks as written. The fields are those that its fingerprints cover."""

    needs: frozenset[str]
    code: list[tuple[str, str]]
    scorers: list[str]
    helpers: str


class CheckReader:
    """`load` reads the file that a value names, if it names one."""

    def __init__(self, files: Files, load: Callable[[Any, str], Any]) -> None:
        self._files, self._config, self._load = files, files.config, load
        self._scorer = functools.cache(files.scorer_fingerprint)
        self._renderer = Renderer()

    def prepared(self, check: Check, context: dict[str, Any], category: Category, where: str, case: str) -> Check:
        try:
            kind = checks.kind_of(check)
            # Read first and rendered second, so that a variable's value never names a file.
            value = (
                check.value if kind.needs == "code" else self._rendered(self._load(check.value, "its value"), context)
            )
            if value is UNSET and kind.takes_reference and check.min is None and check.max is None:
                value = context.get("reference", UNSET)
            weight = category.weights.get(check.type, check.weight)
            return kind.prepare(structs.replace(check, value=value, weight=weight))
        except ProjectError as error:
            raise ProjectError(f"{where}: {error}") from None
        except TemplateError as error:
            raise ProjectError(f"{where}: {error}{'' if where == case else f' (For the case at {case}.)'}") from None
        except ValueError as error:
            raise ProjectError(f"{where}: {check.type} {error}") from None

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
        functions = [check.value for check in listed if checks.kind_of(check).needs == "code"]
        if spec.kind == "safety" and not checks.own_safety_checks(spec):
            needs.add("code" if self._config.classifier else "judge")
            functions += filter(None, [self._config.classifier])
        if "judge" in needs and not self._config.judge:
            raise ProjectError(f"{where}: this case needs a judge. Name one of the models as `judge` in the config.")
        code = [(target, self._load(FILE_PREFIX + split_target(target)[0], where)) for target in functions]
        scorers = [self._scorer(need) for need in sorted(needs - {"code"})]
        helpers = fingerprint([list(self._files.imports(target).values()) for target in functions]) if functions else ""
        return Scoring(frozenset(needs), code, scorers, helpers)

"""Reading cases: merging in defaults and categories, reading their files and rendering their checks."""

import contextlib
from collections.abc import Callable
from typing import Any, Protocol

from msgspec import UNSET, structs

from promptreg.checks.transforms import follow_up
from promptreg.core.case import BASE_SUFFIX, Case
from promptreg.core.message import Message
from promptreg.data import as_text, fingerprint, plain, sorted_keys
from promptreg.errors import ProjectError, suggest
from promptreg.formats.fingerprints import case_definition, case_fingerprint, default_id
from promptreg.project import pictures
from promptreg.project.casechecks import CheckReader, Files, as_part_of
from promptreg.project.casefiles import read_case_file, read_case_sheets, with_plain_measures
from promptreg.project.config import CONFIG_NAME
from promptreg.project.convert import TRUTH, convert
from promptreg.project.datasets import PromptInputs, with_history, with_our_columns, with_our_keys
from promptreg.project.documents import Map, line_of
from promptreg.project.pictures import with_pictures
from promptreg.project.tables import SHEETS, TABLES
from promptreg.schema import FILE_PREFIX, CaseSpec, Category, Check, Config, Relation, Turn

_NO_REASON = {"-", "–", "—", "none", "null", "n/a", "nan", *(word for word, truth in TRUTH.items() if not truth)}


class CaseFiles(Files, Protocol):
    strict: bool

    def content(self, path: str) -> bytes: ...

    def is_blessed(self, case: Case, *, by_id: bool) -> bool: ...


class CaseReader:
    def __init__(self, files: CaseFiles, config_document: Any) -> None:
        self._files = files
        self._config = files.config
        self._categories = config_document.get("categories") or {}
        self._checks = CheckReader(files, self._load)

    def cases(self, path: str, inputs: PromptInputs) -> list[Case]:
        if path.lower().endswith(SHEETS):
            defaults = None
            documents = read_case_sheets(self._files.content(path), path, inputs.variables)
        else:
            defaults, documents = read_case_file(
                self._files.text(path), path, inputs.variables, strict=self._files.strict
            )
        if defaults is not None:
            convert(defaults, CaseSpec, path, '"defaults"')
        return [
            self._as_meant(_merged(defaults, with_our_keys(case, inputs, path)), path, inputs) for case in documents
        ]

    def _as_meant(self, document: Any, path: str, inputs: PromptInputs) -> Case:
        """A case that was blessed with such a column, cell or chat as plain text stays so, or it would go stale."""
        is_row = path.lower().endswith(TABLES)
        meant = with_history(with_our_columns(document, inputs, self._config) if is_row else document, inputs)
        plain = with_plain_measures(document) if is_row else document
        for reading in [plain] * (plain is not document) + [document] * (meant is not document):
            with contextlib.suppress(ProjectError):
                if self._files.is_blessed(literal := self.case(reading, path), by_id=reading is document):
                    return literal
        return self.case(meant, path)

    def recorded(self, case_id: str, stored: dict[str, Any], path: str) -> Case:
        """A case as a baseline keeps it, with its checks ready. The files that its inputs name are read anew."""
        spec = convert(stored, CaseSpec, path)
        variables = self._variables(spec, path)
        follow_ups = [self._follow_up(relation, variables, path) for relation in spec.relations]
        return structs.replace(self._finish(spec, variables, follow_ups, path, 1), id=case_id)

    def case(self, document: Any, path: str) -> Case:
        spec = convert(document, CaseSpec, path, "each case")
        where = f"{path}:{line_of(document)}"
        variables = self._variables(spec, where)
        spec = structs.replace(
            spec,
            reference=self._load(spec.reference, where),
            tags=[tag.strip() for tag in spec.tags],
            quarantine="" if spec.quarantine.strip().lower() in _NO_REASON else spec.quarantine.strip(),
        )
        category = self._config.categories.get(spec.category or "", Category())
        if spec.category and (near := _near_category(spec.category, self._config)):
            raise ProjectError(f'{where}: unknown category "{spec.category}". Did you mean "{near}"?')
        context = variables if spec.reference is UNSET else {"reference": spec.reference, **variables}

        def prepare(listed: list[Check], source: Any, file: str = path) -> list[Check]:
            return [
                self._checks.prepared(
                    as_part_of(spec, check),
                    context,
                    category,
                    f"{file}:{line_of(written, default=line_of(document))}",
                    where,
                )
                for check, written in zip(listed, _listed(source, "assert"), strict=True)
            ]

        own = prepare(spec.checks, document)
        own += prepare(category.checks, self._categories.get(spec.category) or {}, CONFIG_NAME)
        turns = [
            _prepared_turn(turn, written, prepare)
            for turn, written in zip(spec.turns, _listed(document, "turns"), strict=True)
        ]
        threshold = category.threshold if spec.threshold is None else spec.threshold
        spec = structs.replace(spec, checks=own, turns=turns, threshold=threshold)
        if spec.reference is not UNSET and not (spec.all_checks or spec.relations or spec.kind):
            spec = structs.replace(
                spec, checks=[Check(type="similar", value=[as_text(spec.reference)], severity="warn")]
            )
        _validate_kind(spec, where)
        follow_ups = [
            self._follow_up(relation, variables, f"{path}:{line_of(written)}")
            for relation, written in zip(spec.relations, _listed(document, "relations"), strict=True)
        ]
        return self._finish(spec, variables, follow_ups, path, line_of(document))

    def _variables(self, spec: CaseSpec, where: str) -> dict[str, Any]:
        given = [value for value in (spec.input, spec.vars.get("input", UNSET)) if value is not UNSET]
        given += [turn.user for turn in spec.turns[:1]]
        if len(given) > 1:
            raise ProjectError(f'{where}: the input is given twice, in two of "input", "vars" and "turns". Keep one.')
        variables = spec.vars | ({"input": given[0]} if given else {})
        loaded = {name: self._load(value, where) for name, value in variables.items()}
        if not spec.dialect:
            return sorted_keys(loaded)
        from promptreg.project.nunjucks import as_given

        return as_given(variables, loaded)

    def _load(self, value: Any, where: str) -> Any:
        """A text file is read only when it is the whole value, and a picture wherever it stands."""
        try:
            if _names_file(value) and not _names_picture(value):
                return self._files.text(value.removeprefix(FILE_PREFIX)).rstrip("\n")
            return self._with_pictures(value)
        except ProjectError as error:
            raise ProjectError(f"{where}: {error}") from None

    def _with_pictures(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._with_pictures(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._with_pictures, value))
        return self._files.picture(value.removeprefix(FILE_PREFIX)) if _names_picture(value) else value

    def _history(self, spec: CaseSpec, where: str) -> list[Message]:
        messages = []
        for written in spec.history:
            content = self._load(written.content, where)
            blocks = [
                {"text": as_text(part)} if not isinstance(part, dict) else part
                for part in (content if isinstance(content, list) else [content])
            ]
            try:
                message = Message.from_dict(plain(structs.asdict(written)) | {"content": blocks})
            except (KeyError, TypeError, AttributeError):
                raise ProjectError(
                    f'{where}: a message of "history" needs a text as its "content", '
                    'and each of its tool calls an "id" and a "function".'
                ) from None
            if (message.role == "tool") != bool(message.tool_call_id):
                raise ProjectError(f'{where}: in "history", `role: tool` and "tool_call_id" go together.')
            messages += with_pictures([message], content)
        return messages

    def _follow_up(self, relation: Relation, variables: dict[str, Any], where: str) -> dict[str, Any]:
        if (relation.expect == "value") != (relation.value is not UNSET):
            raise ProjectError(f'{where}: `expect: value` and "value" go together. Give both or neither.')
        try:
            changed = sorted_keys(follow_up(relation, variables))
        except ValueError as error:
            raise ProjectError(f"{where}: {error}") from None
        if fingerprint(changed) == fingerprint(variables):
            raise ProjectError(
                f"{where}: this relation changes nothing in the input, so it tests nothing. Change or remove it."
            )
        return changed

    def _finish(
        self, spec: CaseSpec, variables: dict[str, Any], follow_ups: list[dict[str, Any]], path: str, line: int
    ) -> Case:
        needs, code, scorers, helpers = self._checks.scoring(spec, f"{path}:{line}")
        history = self._history(spec, f"{path}:{line}")
        definition = case_definition(spec, variables, code, history)
        case_id = spec.id or default_id(
            variables, [*(message.text for message in history), *(turn.user for turn in spec.turns[1:])]
        )
        whole = case_fingerprint(definition, scorers)
        return Case(case_id, path, line, spec, variables, follow_ups, needs, definition, whole, helpers, history)


def _names_file(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(FILE_PREFIX)


def _names_picture(value: Any) -> bool:
    return _names_file(value) and value.lower().endswith(pictures.SUFFIXES)


def _listed(document: Any, key: str) -> list[Any]:
    value = document.get(key)
    return value if isinstance(value, list) else [] if value is None else [value]


def _merged(defaults: Any, case: Any) -> Any:
    if not defaults or not isinstance(case, Map):
        return case
    merged = Map(case.line)
    merged.update({**defaults, **case})
    merged.lines = defaults.lines | case.lines
    for key in ("assert", "tags", "relations"):
        merged[key] = _listed(defaults, key) + _listed(case, key)
    for key in ("vars", "metadata", "tools"):
        if isinstance(defaults.get(key), dict) and isinstance(case.get(key) or {}, dict):
            merged[key] = defaults[key] | (case.get(key) or {})
    if "input" in case and "input" in (defaults.get("vars") or {}) and "input" not in (case.get("vars") or {}):
        del merged["vars"]["input"]
    return merged


def _prepared_turn(turn: Turn, written: Any, prepare: Callable[[list[Check], Any], list[Check]]) -> Turn:
    anchors = [
        structs.replace(anchor, checks=prepare(anchor.checks, source))
        for anchor, source in zip(turn.anchors, _listed(written, "anchors"), strict=True)
    ]
    return structs.replace(turn, checks=prepare(turn.checks, written), anchors=anchors)


def _near_category(name: str, config: Config) -> str | None:
    """A category may be a mere label, but one that nearly names a configured one would silently lose its checks."""
    if name in config.categories or not config.categories:
        return None
    import difflib

    known = {other.casefold(): other for other in config.categories}
    near = difflib.get_close_matches(name.casefold(), known, n=1, cutoff=0.88)
    return known[near[0]] if near else None


def _validate_kind(spec: CaseSpec, where: str) -> None:
    if (spec.id or "").endswith(BASE_SUFFIX):
        raise ProjectError(f"{where}: an id cannot end in {BASE_SUFFIX}, which reports use. Rename it.")
    if spec.turns and spec.relations:
        raise ProjectError(f'{where}: a case has "turns" or "relations", not both. Split it in two.')
    if spec.risk and not spec.kind:
        raise ProjectError(f'{where}: "risk" belongs to a safety case. Add `kind: safety`.')
    if spec.quarantine.lower() in ("true", "yes"):
        raise ProjectError(f'{where}: "quarantine" takes the reason as text. Give one, or remove it.')
    for name, stubs in spec.tools.items():
        if any((stub.result is UNSET) == (stub.error is None) for stub in stubs):
            raise ProjectError(f'{where}: each stub of the tool "{name}" needs a "result" or an "error". Give one.')
    anchors: list[str] = []
    for turn in spec.turns:
        for name in turn.lifts:
            if name not in anchors:
                raise ProjectError(f'{where}: no earlier turn has the anchor "{name}". {suggest(name, anchors)}')
        anchors += [anchor.id for anchor in turn.anchors]

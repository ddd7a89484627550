"""Making a `Case` from the mapping that a user wrote, wherever that came from."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec import UNSET, structs

from promptreg.checks.transforms import follow_up
from promptreg.core.case import BASE_SUFFIX, Case
from promptreg.core.copies import one_copy, with_one_copy
from promptreg.core.data import as_text, fingerprint, plain, sorted_keys
from promptreg.core.documents import TOO_DEEP, Map, is_too_deep, line_of, list_under
from promptreg.core.documents.convert import TRUTH, convert
from promptreg.core.errors import ProjectError, suggest
from promptreg.core.formats.fingerprints import case_definition, case_fingerprint, default_id
from promptreg.core.message import Message
from promptreg.core.schema import (
    CASE_ALIASES,
    CONFIG_NAME,
    CaseSpec,
    Category,
    Check,
    Config,
    EarlierMessage,
    Label,
    Relation,
    Turn,
)
from promptreg.core.text import quote
from promptreg.project.casechecks import CheckReader, SharedCheck, as_part_of, for_any_answer, scoring_of
from promptreg.project.casevalues import CaseProject, RightAnswers, dialect_of_case, with_files_read
from promptreg.prompts.pictures import with_pictures

IN_MEMORY = "<case>"  # stands for the path of a case that is in no file
# In a table's quarantine column, these say that the row is not quarantined.
_NO_REASON = {"-", "–", "—", "none", "null", "n/a", "nan", *(word for word, truth in TRUTH.items() if not truth)}
# A category whose name is this much like a configured one's is taken for a slip of the hand.
_MISSPELT_CATEGORY = 0.88


def make_case(
    written: Mapping[str, Any], project: CaseProject, path: str = IN_MEMORY, shared: Sequence[SharedCheck] = ()
) -> Case:
    """A case that is ready to run, from a mapping such as {"input": "Hi", "assert": [{"type": "is-json"}]}.

    The project gives the categories, the judge, and the files that values name. No baseline is read. `path` is the
    file that the mapping came from, if any, and `shared` has the prompt's `all_cases`. A mapping that is no valid
    case raises ProjectError.
    """
    written = without_aliases(written, path)
    line = line_of(written)
    where = f"{path}:{line}"
    spec = convert(written, CaseSpec, path, "each case")
    variables = _variables(spec, project, where)
    spec = structs.replace(
        spec,
        reference=with_files_read(spec.reference, project, where),
        tags=[tag.strip() for tag in spec.tags],
        quarantine=_quarantine_reason(spec.quarantine),
    )
    spec = _with_checks_ready(spec, written, variables, project, path, shared)
    _refuse_contradictions(spec, where)
    follow_ups = [
        _follow_up(relation, variables, f"{path}:{line_of(as_written)}")
        for relation, as_written in zip(spec.relations, list_under(written, "relations"), strict=True)
    ]
    return _finished(spec, variables, follow_ups, project, path, line)


def recorded_case(case_id: str, stored: dict[str, Any], project: CaseProject, path: str) -> Case:
    """A case as a baseline keeps it, whose checks are ready already. The files that its inputs name are read anew."""
    spec = convert(stored, CaseSpec, path)
    variables = _variables(spec, project, path)
    follow_ups = [_follow_up(relation, variables, path) for relation in spec.relations]
    return structs.replace(_finished(spec, variables, follow_ups, project, path, 1), id=case_id)


def without_aliases(written: Any, path: str) -> Any:
    """A written case with our own name for each key that has a second one, such as `reference` for `expected`."""
    if not isinstance(written, Mapping) or CASE_ALIASES.keys().isdisjoint(written):
        return written
    renamed = Map(line_of(written))
    for key, value in written.items():
        name = CASE_ALIASES.get(key) or key
        line = line_of(written, key)
        if name != key and name in written:
            raise ProjectError(f'{path}:{line}: "{key}" is another name for "{name}". Keep one.')
        renamed.put(name, value, line)
    return renamed


def _variables(spec: CaseSpec, project: CaseProject, where: str) -> dict[str, Any]:
    """The variables that a case gives to its prompt, with `input` among them and their files read."""
    inputs = [value for value in (spec.input, spec.vars.get("input", UNSET)) if value is not UNSET]
    if spec.turns:
        inputs.append(spec.turns[0].user)
    if len(inputs) > 1:
        raise ProjectError(f'{where}: the input is given twice, in two of "input", "vars" and "turns". Keep one.')
    written = dict(spec.vars)
    if inputs:
        written["input"] = inputs[0]
    loaded = {name: with_files_read(value, project, where) for name, value in written.items()}
    if spec.dialect:
        return dialect_of_case(spec.dialect).variables(written, loaded)
    return sorted_keys(loaded)


def _quarantine_reason(written: str) -> str:
    reason = written.strip()
    return "" if reason.lower() in _NO_REASON else reason


def _with_checks_ready(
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
    readers = [CheckReader(project, context, category, where) for context in contexts]

    def ready(check: Check, place: str) -> Check:
        return for_any_answer([reader.prepared(as_part_of(spec, check), place) for reader in readers])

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


def _refuse_contradictions(spec: CaseSpec, where: str) -> None:
    """Raise ProjectError for keys that the schema allows, but that make no sense as they are given."""
    if spec.id and spec.id.endswith(BASE_SUFFIX):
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


def _follow_up(relation: Relation, variables: dict[str, Any], where: str) -> dict[str, Any]:
    """The variables of the second question that a relation asks."""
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


def _history_messages(earlier: EarlierMessage, project: CaseProject, where: str) -> list[Message]:
    """What is sent for one message of a case's history."""
    content = with_files_read(earlier.content, project, where)
    parts = content if isinstance(content, list) else [content]
    blocks = [part if isinstance(part, dict) else {"text": as_text(part)} for part in parts]
    try:
        message = Message.from_dict(plain(structs.asdict(earlier)) | {"content": blocks})
    except (KeyError, TypeError, AttributeError):
        raise ProjectError(
            f'{where}: a message of "history" needs a text as its "content", '
            'and each of its tool calls an "id" and a "function".'
        ) from None
    if any(is_too_deep(call.arguments) for call in message.tool_calls.values()):
        raise ProjectError(f"{where}: in a tool call's arguments, {TOO_DEEP}")
    if (message.role == "tool") != bool(message.tool_call_id):
        raise ProjectError(f'{where}: in "history", `role: tool` and "tool_call_id" go together.')
    return with_pictures([message], content)


def _labels(spec: CaseSpec, where: str) -> list[Label]:
    """A case's labelled answers, each once and as text. An answer is never a template, nor the name of a file."""
    labels: dict[tuple[str, ...], Label] = {}
    earlier_turns = len(spec.turns[1:])
    for written in spec.labelled:
        if written.output is None:
            raise ProjectError(f'{where}: a labelled answer has an empty "output". Write the answer, in quotes.')
        if len(written.earlier) not in (0, earlier_turns):
            raise ProjectError(f'{where}: "earlier" takes an answer for each turn before the last: {earlier_turns}.')
        label = structs.replace(written, output=as_text(written.output))
        first = labels.setdefault((*label.earlier, label.output), label)
        if first.passed != label.passed:
            raise ProjectError(f"{where}: the answer {quote(label.output)} is labelled both ways. Keep one label.")
    return list(labels.values())


def _finished(
    spec: CaseSpec,
    variables: dict[str, Any],
    follow_ups: list[dict[str, Any]],
    project: CaseProject,
    path: str,
    line: int,
) -> Case:
    """The case with its history, its id and its fingerprints."""
    where = f"{path}:{line}"
    scoring = scoring_of(spec, project, where)
    history: list[Message] = []
    for earlier in spec.history:
        history += _history_messages(earlier, project, where)
    other_messages = [message.text for message in history] + [turn.user for turn in spec.turns[1:]]
    definition = case_definition(spec, variables, scoring.code, history)
    return Case(
        id=spec.id or default_id(variables, other_messages),
        path=path,
        line=line,
        spec=with_one_copy(structs.replace(spec, labelled=[]), "checks"),
        vars=variables,
        follow_ups=follow_ups,
        needs=one_copy(scoring.needs),
        definition=definition,
        fingerprint=case_fingerprint(definition, scoring.scorers),
        helpers=scoring.helpers,
        history=history,
        labelled=_labels(spec, where),
    )

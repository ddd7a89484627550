"""Making a `Case` from the mapping that a user wrote, wherever that came from."""

from collections.abc import Mapping, Sequence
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
from promptreg.core.schema import CASE_ALIASES, CaseSpec, EarlierMessage, Label, Relation
from promptreg.core.text import quote
from promptreg.project.casechecks import SharedCheck, with_checks_ready
from promptreg.project.casescoring import scoring_of
from promptreg.project.casevalues import CaseProject, dialect_of_case, with_files_read
from promptreg.prompts.pictures import with_pictures

IN_MEMORY = "<case>"  # stands for the path of a case that is in no file
# In a table's quarantine column, these say that the row is not quarantined.
_NO_REASON = {"-", "–", "—", "none", "null", "n/a", "nan", *(word for word, truth in TRUTH.items() if not truth)}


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
    spec = with_checks_ready(spec, written, variables, project, path, shared)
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

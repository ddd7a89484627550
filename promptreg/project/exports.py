"""Another tool's records in a case file, as the mappings that a YAML file of ours would have."""

from typing import Any

from promptreg.core.documents import Map, line_of
from promptreg.core.errors import ProjectError
from promptreg.project.datasets import OUR_KEYS, PromptInputs, changed_case, input_of
from promptreg.project.fields import ANSWERS, LOOSE_QUESTIONS, QUESTIONS, best_name, field_key
from promptreg.project.records import DataRecord, read_records, record_of

_ALSO_OTHER_TOOLS_KEYS = ("input", "vars", "reference", "metadata", "tags", "tools", "turns", "history")
_USUAL_KEYS = frozenset({*OUR_KEYS, *QUESTIONS, *ANSWERS})
_LATER_KEYS = ("all_cases", "labelled", "written_by")  # released files may give a variable under such a name


def with_our_keys(cases: list[Any], inputs: PromptInputs, path: str) -> list[Any]:
    """A file's cases, where those with another tool's keys are read as its records. One may hold many cases."""
    cases = [_with_later_keys_as_variables(case, inputs) for case in cases]
    ours = []
    others = []
    for case in cases:
        if isinstance(case, Map) and not case.keys() <= OUR_KEYS:
            others.append((case.line, case))
        else:
            ours.append(case)
    if not others:
        return cases
    variables = inputs.variables.union(LOOSE_QUESTIONS) if inputs.takes_any else inputs.variables
    records = list(read_records(others, variables, lambda case: "vars" in case or _is_usual(case, variables)))
    asking = [record for record in records if record.asks or not record.is_traced]
    if not asking:
        raise ProjectError(f"{path}:{records[0].line}: no step of this trace has an input. Turn on content capture.")
    for record in asking:
        if record.is_export or (record.held and not _is_usual(record.written, variables)):
            ours.append(_exported_case(record, inputs, path))
        else:
            ours.append(_flat_case(record, variables, path))
    return sorted(ours, key=line_of)


def _with_later_keys_as_variables(case: Any, inputs: PromptInputs) -> Any:
    """A flat case in which a key of ours gives the prompt's variable of that name, if the prompt has one."""
    if not isinstance(case, Map) or "vars" in case:
        return case
    variables = {key: case[key] for key in _LATER_KEYS if key in case and key in inputs.variables}
    for key in variables:
        case = changed_case(case, {"vars": variables}, without=key)
    return case


def _is_usual(written: dict[str, Any], variables: frozenset[str]) -> bool:
    return all(key in _USUAL_KEYS or key in variables for key in written)


def _exported_case(record: DataRecord, inputs: PromptInputs, path: str) -> Map:
    """The case for a record that keeps its inputs apart. Its other fields are left out, but for our own keys."""
    written = record.written if isinstance(record.written, dict) else {}
    keys = {key: value for key, value in written.items() if _is_added_by_hand(key, value)}
    if not record.is_traced and isinstance(written.get("tags"), list):
        keys["tags"] = written["tags"]
    keys["vars"] = record.held if inputs.takes_any and record.held else record.vars
    if isinstance(written.get("vars"), dict):
        keys["vars"] = written["vars"] | keys["vars"]
    if not (inputs.takes_any and keys["vars"]):
        keys |= input_of(record, path)
    if not keys["vars"] and "input" not in keys:
        raise ProjectError(f"{path}:{record.line}: this record has no input. Remove it.")
    if record.reference is not None:
        keys["reference"] = record.reference
    return changed_case(Map(record.line), keys)


def _is_added_by_hand(key: str, value: Any) -> bool:
    """Whether an export's key is meant as one of ours. Checks under a wrong name count, so that they are refused."""
    if key == "kind":
        return bool(value == "safety")
    is_checks = isinstance(value, list) and key.lower().startswith(("as", "check"))
    return is_checks or (key in OUR_KEYS and key not in _ALSO_OTHER_TOOLS_KEYS)


def _flat_case(record: DataRecord, variables: frozenset[str], path: str) -> Any:
    """The case for a record whose keys all stand side by side.

    Those that mean nothing here stay in it, until it is known whether a check reads them.
    """
    written = record.written
    if not isinstance(written, dict):
        return changed_case(Map(record.line), {"input": written})
    _refuse_two_names(written, variables, path)
    theirs = {key: value for key, value in written.items() if not _is_ours(key, value)}
    found = record_of(theirs, variables, record.line)
    free = [key for key in theirs if key not in variables]
    case = Map(record.line)
    for key, value in written.items():
        is_name = field_key(key) in (*QUESTIONS, *ANSWERS)
        is_taken = best_name(found.vars, [field_key(key)]) or key == best_name(free, ANSWERS)
        is_question = value is found.question or (is_name and value is None)
        if key not in theirs or not (is_taken or is_question or key in OUR_KEYS):
            case.put(key, value, line_of(written, key, record.line))
    keys = {} if "input" in case else input_of(found, path)
    if found.vars and isinstance(case.get("vars") or {}, dict):
        keys["vars"] = (case.get("vars") or {}) | found.vars
    if case.get("reference") is None and found.reference is not None:
        keys["reference"] = found.reference
    return changed_case(case, keys)


def _is_ours(key: str, value: Any) -> bool:
    """Whether a key is one of a case. A request's list of `tools` only has the same name."""
    if key == "tools":
        return not isinstance(value, list)
    return key in OUR_KEYS


def _refuse_two_names(written: dict[str, Any], variables: frozenset[str], path: str) -> None:
    """Raise ProjectError if two keys give different inputs or references. An `answer` gives way to any other name."""
    for meaning, names in (("input", QUESTIONS), ("reference", ANSWERS)):
        given = [name for name in names if written.get(name) is not None and name != "answer"]
        keys = [name for name in given if name == meaning or name not in variables]
        for key in keys[1:]:
            if written[key] != written[keys[0]]:
                where = f"{path}:{line_of(written, key)}"
                raise ProjectError(f'{where}: "{key}" is another name for "{keys[0]}". Keep one.')

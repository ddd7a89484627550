"""JSON Schemas as people write them: with formats that are meant, and with OpenAPI's `nullable`."""

import datetime
import functools
import json
import re
from typing import Annotated, Any

import msgspec

_LABEL = r"[^\W_](?:[\w-]{0,61}[^\W_])?"  # one part of a host name
# jsonschema passes these formats unseen, or nearly, unless a further package is installed for each.
_PATTERNS = {
    "email": rf"[^\s@<>(),;:]+@{_LABEL}(?:\.{_LABEL})+",
    "hostname": rf"{_LABEL}(?:\.{_LABEL})*\.?",
    "uri": r'[A-Za-z][A-Za-z0-9+.-]*:[^\s<>"]+',
    "duration": r"P(?=.)(?:\d+Y)?(?:\d+M)?(?:\d+W)?(?:\d+D)?(?:T(?=.)(?:\d+H)?(?:\d+M)?(?:\d+(?:\.\d+)?S)?)?",
}
_MOMENTS = {"date-time": Annotated[datetime.datetime, msgspec.Meta(tz=True)], "time": datetime.time}


def _has_format(name: str, value: Any) -> bool:
    """True if a value has the format. A bad date or time raises msgspec.ValidationError instead."""
    if not isinstance(value, str):
        return True
    if name in _PATTERNS:
        return bool(re.fullmatch(_PATTERNS[name], value))
    return msgspec.convert(value, _MOMENTS[name]) is not None


def _unless_null(keyword: Any) -> Any:
    """Return a keyword's validation, changed so that it finds no errors in a null that is `nullable`."""

    def apply(validator: Any, setting: Any, value: Any, schema: dict[str, Any]) -> Any:
        if value is None and schema.get("nullable") is True:
            return ()
        return keyword(validator, setting, value, schema)

    return apply


@functools.cache
def validator(schema_text: str) -> Any:
    """Return the validator of a schema, given as JSON. Raises ValueError for a bad schema."""
    import jsonschema
    import referencing

    schema = json.loads(schema_text)
    draft = jsonschema.validators.validator_for(schema)
    try:
        draft.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ValueError(f"has a bad JSON Schema: {error.message}.") from None
    formats = jsonschema.FormatChecker()
    for name in (*_PATTERNS, *_MOMENTS):
        formats.checks(name, raises=msgspec.ValidationError)(functools.partial(_has_format, name))
    keywords = {name: _unless_null(keyword) for name, keyword in draft.VALIDATORS.items()}
    kind = jsonschema.validators.extend(draft, keywords)  # type: ignore[no-untyped-call]
    if isinstance(schema, dict):
        schema.pop("$schema", None)  # or a $ref to the root would go back to the plain draft
    # An empty registry, so that no $ref is ever fetched.
    return kind(schema, registry=referencing.Registry(), format_checker=formats)

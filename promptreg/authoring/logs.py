"""Reading production inputs from a log of any size."""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from promptreg.authoring.logfiles import LogFile
from promptreg.authoring.prompt_pattern import PromptPattern
from promptreg.authoring.variables import variables_to_give
from promptreg.checks.jsontext import MISSING, field
from promptreg.core.data import as_text
from promptreg.core.errors import ProjectError, suggest
from promptreg.core.schema import FILE_PREFIX
from promptreg.core.text import well_formed
from promptreg.project.chats import chat_in, decoded, exchange_in
from promptreg.project.fields import LOOSE_QUESTIONS, QUESTIONS, field_key
from promptreg.project.project import Project
from promptreg.project.records import DataRecord, read_records, variable_for_question
from promptreg.project.subject import Subject

MAX_INPUT = 20_000  # characters; a longer input makes no case that a person would read
_MAX_LABEL = 100  # characters
_NOT_JSON = "not JSON"
_LABEL_FIELDS = ("label", "category", "intent")


class LoggedInput(NamedTuple):
    """One record of a log: the prompt's variables, and the label and the right answer if it has them."""

    vars: dict[str, str]
    label: str | None = None
    reference: str | None = None

    @property
    def text(self) -> str:
        return "\n".join(self.vars.values())


def open_log(
    project: Project,
    prompt: str,
    path: Path,
    fields: Sequence[str] = (),
    label: str | None = None,
    reference: str | None = None,
) -> "LogReader":
    """Return the reader of a log for a prompt. Each of `fields` is FIELD or VARIABLE=FIELD, as --field takes them."""
    subject = project.prompt(prompt)
    names = variables_to_give(project, prompt)
    places = {}
    for given in fields:
        variable, _, place = given.rpartition("=")
        if not variable and len(names) > 1 and "input" not in names:
            raise ProjectError(f"{prompt} has several variables. Write --field as VARIABLE=FIELD.")
        places[variable or variable_for_question(names, ()) or "input"] = place
    return LogReader(path, subject, names, places, label, reference)


class LogReader:
    """The inputs of a log, read one by one, with a count of the records that were read and skipped.

    `places` has the field of some of the variables in `names`; the others are looked for under the usual names.
    `label` and `reference` are fields too. `skipped` counts by reason, and `first_skipped` says where each reason was
    first met. `defaults` has the values of the prompt file's own sample, for the variables that some input lacks.
    """

    def __init__(
        self,
        path: Path,
        prompt: Subject,
        names: frozenset[str],
        places: dict[str, str],
        label: str | None,
        reference: str | None,
    ) -> None:
        self._path = path
        self._places = places
        self._names = frozenset({*(names or ["input"]), *places})
        self._pattern = PromptPattern(prompt, names)
        self._sample = {name: value for name, value in _sample_of(prompt).items() if name not in places}
        self._label = label
        self._reference = reference
        self._file = LogFile(path, self._is_column)
        self._never_given = set(self._names)
        self.read = 0
        self.skipped: Counter[str] = Counter()
        self.first_skipped: dict[str, str] = {}
        self.defaults: dict[str, Any] = {}

    def __iter__(self) -> Iterator[LoggedInput]:
        keys: set[str] = set()  # of the first record, to suggest in an error
        found_fields = set()
        for record in read_records(self._file, self._names, self._has_named_field):
            self.read += 1
            if not keys and isinstance(record.written, dict):
                keys = set(record.written)
            logged = self._input_of(record)
            if isinstance(logged, str):
                self.skipped[logged] += 1
                where = f"on line {record.line:,}" if self._file.has_lines else f"record {self.read:,}"
                self.first_skipped.setdefault(logged, where)
                continue
            if logged.label is not None:
                found_fields.add(self._label)
            if logged.reference is not None:
                found_fields.add(self._reference)
            yield logged
        if self.read == self.skipped.total() and _NOT_JSON in self.skipped and not keys:
            where = self.first_skipped[_NOT_JSON]
            raise ProjectError(f"{self._path}: the text {where} is not JSON. Remove any comment or Markdown fence.")
        if self.read == self.skipped.total():
            missing = " and ".join(sorted(self._never_given - self._sample.keys() or self._names))
            remedy = f"Name its field with --field. It has: {', '.join(sorted(keys))}." if keys else "Check the file."
            raise ProjectError(f"{self._path}: no line gives {missing}. {remedy}")
        for name in (self._label, self._reference):
            if name and name not in found_fields:
                raise ProjectError(f'{self._path}: no line has the field "{name}". {suggest(name, keys)}')

    def _has_named_field(self, value: Any) -> bool:
        return bool(self._places) and isinstance(value, dict) and _first(value, list(self._places.values())) is not None

    def _input_of(self, record: DataRecord) -> LoggedInput | str:
        """Return the record's input, or the reason why it is skipped."""
        if record.written is MISSING:
            return _NOT_JSON
        variables = {name: well_formed(text).strip() for name, text in self._variables_in(record).items()}
        lacking = self._names.difference(variables)
        self._never_given &= lacking
        if not lacking.issubset(self._sample) or not any(variables.values()):
            return "without an input"
        if any(len(text) > MAX_INPUT or text.startswith(FILE_PREFIX) for text in variables.values()):
            return f"over {MAX_INPUT:,} characters, or starting with file://"
        for name in sorted(lacking):
            self.defaults[name] = self._sample[name]
        label = _field_of(record, [self._label] if self._label else _LABEL_FIELDS)
        if label:
            label = label.strip()[:_MAX_LABEL]
        reference = _field_of(record, [self._reference]) if self._reference else None
        return LoggedInput(variables, label, reference)

    def _variables_in(self, record: DataRecord) -> dict[str, str]:
        """Return the texts that a record has for the prompt's variables, in the order of their names."""
        found = {name: as_text(value) for name, value in record.vars.items() if value not in (None, "")}
        words = record.words
        if record.chat and words and len(words) <= MAX_INPUT and not self._pattern.is_bare:
            asked = self._pattern.asked_in(record)
            found = asked.vars | found
            words = asked.words
        name = variable_for_question(self._names, found)
        if name and words is not None:
            found[name] = as_text(words)
        for name, place in self._places.items():
            found.pop(name, None)
            text = _field_of(record, [place])
            if text is not None:
                exchange = exchange_in(chat_in(text))
                found[name] = exchange.words if exchange else text
        return dict(sorted(found.items()))

    def _is_column(self, name: str) -> bool:
        """True if a table's cell names a field that is looked for, which tells that its row is the header."""
        wanted = [*self._names, *self._places.values(), self._label, self._reference]
        wanted += [*QUESTIONS, *LOOSE_QUESTIONS, *_LABEL_FIELDS]
        return any(field_key(name) == field_key(column) for column in wanted if column)


def _sample_of(prompt: Subject) -> dict[str, Any]:
    """Return the variables of the first case in the prompt's own file, which other tools' files may have."""
    return dict(prompt.cases[0].get("vars") or {}) if prompt.cases else {}


def _field_of(record: DataRecord, names: Sequence[str]) -> str | None:
    """Return the text of the first of these fields in a record, or else among the inputs that it holds."""
    if not isinstance(record.written, dict):
        return None
    return _first(record.written, names) or _first(record.held, names)


@functools.lru_cache(maxsize=256)
def _spellings(keys: tuple[str, ...]) -> dict[str, str]:
    """Return each key by its form in small letters. The lines of a log mostly have the same keys."""
    return {key.strip().lower(): key for key in keys}


def _first(fields: dict[str, Any], names: Sequence[str]) -> str | None:
    """Return the text of the first of these fields that has a value. A name may be a path, such as `user.text`."""
    if not names or not fields:
        return None
    spellings = _spellings(tuple(fields))
    for name in names:
        key = spellings.get(name.lower())
        value = MISSING if key is None else fields[key]
        if key is None and ("." in name or "[" in name):
            value = field({outer: decoded(item) for outer, item in fields.items()}, name)
        if value is not MISSING and value not in (None, ""):
            return well_formed(as_text(value))
    return None

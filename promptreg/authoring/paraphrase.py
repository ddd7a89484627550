"""Drafting paraphrases into a case file, once, so that no check ever depends on a model's rewording."""

from collections.abc import Sequence
from pathlib import Path

from promptreg.authoring.editing import is_editable, with_entry
from promptreg.checks.jsontext import embedded
from promptreg.checks.relations import normal
from promptreg.core.case import Case
from promptreg.core.errors import EvaluationError, ProjectError, suggest
from promptreg.core.helper_prompts import helper_prompt
from promptreg.core.schema.config import model_behind
from promptreg.core.text import quote
from promptreg.core.trace import Answer
from promptreg.engine.ask import ask
from promptreg.engine.cache import Cache
from promptreg.engine.models import ModelPool
from promptreg.engine.threads import parallel
from promptreg.git.write import write_files
from promptreg.models.connection import Connection
from promptreg.project.project import Project

_SCHEMA = {
    "type": "object",
    "properties": {"variants": {"type": "array", "items": {"type": "string"}}},
    "required": ["variants"],
    "additionalProperties": False,
}

Drafts = list[tuple[Case, list[str]]]


def draft(project: Project, prompt: str, ids: Sequence[str], count: int, model: str | None) -> Drafts:
    """Add paraphrases as relations to the named cases, or else to every plain case that has none drafted yet."""
    cases = _chosen_cases(project, prompt, ids)
    model = _writer(project, prompt, model)
    if not cases:
        return []
    with ModelPool(project) as pool:
        writer = pool.connection(project, model)
        texts = parallel(lambda case: _paraphrases(writer, pool.cache, case, count), cases, project.config.concurrency)
    drafts = list(zip(cases, texts, strict=True))
    _write(project, drafts, f"model {writer.identity.file or writer.identity.model or model}")
    return drafts


def _writer(project: Project, prompt: str, given: str | None) -> str:
    """Return the model that writes: the one given with --model, or else the author, the judge or the prompt's own."""
    config = project.config
    if given and given not in config.models:
        raise ProjectError(f'--model: unknown model "{given}". {suggest(given, config.models)}')
    model = given or config.author or config.judge or project.prompt(prompt).model
    if model == model_behind(prompt):
        raise ProjectError(f"{prompt} is a server, and writes no paraphrases. Name a model as `author` in the config.")
    return model


def _chosen_cases(project: Project, prompt: str, ids: Sequence[str]) -> list[Case]:
    suite = project.cases(prompt)
    if not ids:
        return [case for case in suite.values() if not _obstacle(case) and not _has_drafts(case)]
    cases = []
    for key in dict.fromkeys(ids):
        if key not in suite:
            raise ProjectError(f'{prompt} has no case "{key}". {suggest(key, suite)}')
        case = suite[key]
        if _obstacle(case):
            raise ProjectError(f'{case.path}:{case.line}: "{case.id}" cannot take paraphrases: {_obstacle(case)}.')
        cases.append(case)
    return cases


def _has_drafts(case: Case) -> bool:
    return any(relation.written_by for relation in case.spec.relations)


def _obstacle(case: Case) -> str | None:
    """Return why a case cannot take paraphrases, if it cannot."""
    if not is_editable(case.path):
        return "its file cannot hold relations; move it to a YAML file"
    if case.spec.turns or not isinstance(case.vars.get("input"), str):
        return "it has no single text input"
    return None


def _paraphrases(writer: Connection, cache: Cache, case: Case, count: int) -> list[str]:
    messages = [
        {"role": "system", "content": helper_prompt("paraphrase", count=count)},
        {"role": "user", "content": case.vars["input"]},
    ]
    taken = {"", *(normal(variables.get("input")) for variables in (case.vars, *case.follow_ups))}

    def read(reply: Answer) -> list[str]:
        new = {normal(text): text for text in _listed_texts(reply.output) if normal(text) not in taken}
        if not new:
            advice = " It was cut off: raise the model's max_tokens." if reply.finish_reason == "length" else ""
            raise EvaluationError(f'the model gave no new wording for "{case.id}": {quote(reply.output, 100)}.{advice}')
        return list(new.values())[:count]

    # A case that has paraphrases already gets another reply than the cached one that gave them.
    return ask(writer, messages, _SCHEMA, read=read, cache=cache, number=len(case.follow_ups))


def _listed_texts(reply: str) -> list[str]:
    """Return the texts in a reply's `variants`, or in a bare list."""
    texts = []
    for value in embedded(reply):
        listed = value.get("variants") if isinstance(value, dict) else value
        if isinstance(listed, list):
            texts += [text.strip() for text in listed if isinstance(text, str)]
    return texts


def _write(project: Project, drafts: Drafts, author: str) -> None:
    files: dict[Path, bytes] = {}
    for case, texts in sorted(drafts, key=lambda one: one[0].line, reverse=True):  # so that earlier lines still hold
        relations = [{"vars": {"input": text}, "expect": "same", "written_by": author} for text in texts]
        path = project.root / case.path
        files[path] = with_entry(files.get(path) or path.read_bytes(), case, "relations", relations)
    write_files(files)

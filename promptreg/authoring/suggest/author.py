"""Asking the author for inputs and checks. What it writes is data, and a useless reply is dropped."""

import asyncio
import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import regex

from promptreg.authoring.suggest.habits import WrittenCheck
from promptreg.authoring.suggest.inputs import is_inert, is_near_copy
from promptreg.authoring.suggest.phrases import quoted_in
from promptreg.core.helper_prompts import helper_prompt
from promptreg.core.text import clip, well_formed
from promptreg.engine.author import LONGEST_PROMPT, LONGEST_SHOWN, AuthorModel, object_of
from promptreg.engine.models import ModelPool

_LONGEST_INPUT = 2000
_LONGEST_VALUE = 200  # of a check
_MOST_SHOWN = 3  # of the user's inputs
_MOST_CHECKS = 2
_RULE_CHECKS = ("icontains", "not-icontains", "starts-with", "ends-with", "regex", "not-regex", "word-count")
JUDGED_CHECKS = ("llm-rubric", "as-good")
# Texts on which a pattern that backtracks without end shows it, before some later answer does.
_STRESS_TEXTS = [f"{unit * 300}\0!" for unit in ("a", "1", " ", "a ", "ab, ")]
_STRESS_SECONDS = 0.2
_TEXT = {"type": "string"}


class InputKind(NamedTuple):
    """What a prompt's inputs are like, by the author's account. `known` are inputs of the user's own."""

    variables: Sequence[str]
    description: str
    subjects: Sequence[str]
    known: Sequence[str]


class Author:
    """Asks a model of the config about a prompt, whose instructions are `prompt`."""

    def __init__(self, pool: ModelPool, model: str, prompt: str) -> None:
        self._model = AuthorModel(pool, model)
        self._prompt = clip(prompt, LONGEST_PROMPT)
        self._has_judge = bool(pool.head.config.judge)
        self.name = self._model.name
        self._lost = 0

    def remarks(self) -> Iterator[str]:
        """Yield what the user should know of its replies."""
        if self._lost:
            yield f"{self._lost} of the author's proposals were of no use, and were dropped."
        if self._model.was_cut_off:
            yield "A reply of the author was cut off. Raise its max_tokens, or name another model as `author`."

    async def describe_inputs(self, variables: Sequence[str], known: Sequence[str], subjects: int) -> InputKind:
        """Return what sort of thing an input is. A small model that is not asked this first writes answers instead."""
        task = helper_prompt("author-kind", prompt=self._prompt, variables=", ".join(variables), count=subjects)
        reply = await self._ask(task, object_of({"users_send": _TEXT, "subjects": {"type": "array", "items": _TEXT}}))
        description = _short_texts([reply.get("users_send")]) or ["a message"]
        return InputKind(variables, description[0], _short_texts(reply.get("subjects")) or ["any"], known)

    async def write_input(self, kind: InputKind, aim: str | None, number: int) -> dict[str, str] | None:
        """Return a text for each variable: one to which the instruction `aim` applies, or else an ordinary one.

        The author is not shown what it wrote before, since a small model then keeps to that subject.
        """
        subject = kind.subjects[number % len(kind.subjects)]
        task = helper_prompt(
            "author-input",
            prompt=self._prompt,
            kind=kind.description,
            known=helper_prompt("author-known", inputs=_as_json(kind.known[:_MOST_SHOWN])) if kind.known else "",
            form=json.dumps(dict.fromkeys(kind.variables, "…"), ensure_ascii=False),
            wish=helper_prompt("author-aim", instruction=aim)
            if aim
            else helper_prompt("author-subject", subject=subject),
        )
        reply = await self._ask(task, object_of(dict.fromkeys(kind.variables, _TEXT)), number)
        texts = {name: well_formed(reply[name]).strip() for name in kind.variables if isinstance(reply.get(name), str)}
        if len(texts) == len(kind.variables) and self._is_an_input(texts, [kind.description, *kind.known]):
            return texts
        self._lost += 1
        return None

    def _is_an_input(self, texts: dict[str, str], known: Sequence[str]) -> bool:
        whole = "\n".join(texts.values())
        if not (is_inert(texts) and any(map(str.isalnum, whole)) and len(whole) <= _LONGEST_INPUT):
            return False
        is_chat = any(regex.match(r'\[\s*\{.*"role"', text, regex.DOTALL) for text in texts.values())
        prompt_lines = [line.removeprefix("user: ").removeprefix("assistant: ") for line in self._prompt.split("\n")]
        return not is_chat and not is_near_copy(whole, [*known, *prompt_lines, *quoted_in(self._prompt)])

    async def propose_checks(self, instruction: str, question: str, answer: str, without: str) -> list[WrittenCheck]:
        """Return checks of an instruction, given one question's answers with it and `without` it. Rules come first."""
        types = [*_RULE_CHECKS, *JUDGED_CHECKS] if self._has_judge else list(_RULE_CHECKS)
        task = helper_prompt(
            "author-checks",
            instruction=instruction,
            example=_as_json([question, answer, without]),
            judged=helper_prompt("author-judged") if self._has_judge else "",
        )
        one_check = object_of({"type": {"type": "string", "enum": types}, "value": _TEXT})
        reply = await self._ask(task, object_of({"checks": {"type": "array", "items": one_check}}))
        listed = reply.get("checks")
        proposals = listed[:_MOST_CHECKS] if isinstance(listed, list) else [reply]
        checks = [_as_check(proposal, types, answer) for proposal in proposals]
        self._lost += checks.count(None)
        return sorted(filter(None, checks), key=lambda check: check["type"] in JUDGED_CHECKS)

    async def _ask(self, task: str, schema: dict[str, Any], number: int = 0) -> dict[str, Any]:
        return await asyncio.to_thread(self._model.ask, task, schema, number)


def _short_texts(values: Any) -> list[str]:
    """Return the texts in what should be a list of them."""
    listed = values if isinstance(values, list) else []
    return [clip(well_formed(value), LONGEST_SHOWN) for value in listed if isinstance(value, str)]


def _as_json(texts: Sequence[str]) -> str:
    return json.dumps([clip(text, LONGEST_SHOWN) for text in texts], ensure_ascii=False)


def _as_check(proposal: Any, types: Sequence[str], answer: str) -> WrittenCheck | None:
    """Return a check with only the proposal's type and value, or None if those are not plain and safe."""
    if not isinstance(proposal, dict) or proposal.get("type") not in types:
        return None
    kind = proposal["type"]
    value = answer if kind == "as-good" else proposal.get("value")
    if kind == "word-count":
        return {"type": kind, "max": int(str(value))} if regex.fullmatch(r"[0-9]{1,5}", str(value)) else None
    longest = _LONGEST_INPUT if kind == "as-good" else _LONGEST_VALUE
    if not (isinstance(value, str) and value.strip() and len(value) <= longest and is_inert(value)):
        return None
    if kind.endswith("regex") and not _is_quick(value):
        return None
    return {"type": kind, "value": well_formed(value)}


def _is_quick(pattern: str) -> bool:
    if regex.search(r"\{[\d,]*\d{4}|\}\)+\{", pattern):  # compiling writes out each repeat, and has no timeout
        return False
    try:
        for text in _STRESS_TEXTS:
            regex.search(pattern, text, timeout=_STRESS_SECONDS)
    except (regex.error, TimeoutError, RecursionError):
        return False
    return True

"""The instructions of a prompt or an app, and the variants that lack some of them."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from promptreg.core.case import Case
from promptreg.core.data import as_text
from promptreg.core.message import Message
from promptreg.core.redact import scrub
from promptreg.core.text import clip
from promptreg.core.trace import Trace
from promptreg.gate.halving import Subset
from promptreg.questions.coverage.instructions import instructions_in
from promptreg.questions.coverage.sentences import Prose
from promptreg.targets.omissions import example_text
from promptreg.targets.variant import AppVariant, PromptVariant, Variant

_LONGEST_QUOTATION = 120
_OPENING = 30  # the characters of a sentence that are looked for in an app's code
_LEAST_QUOTED = 4  # a shorter value of a variable may stand in the app's own text by chance
_BULLET = re.compile(r"^[-*+•] ")
_EXAMPLE = re.compile(r"(?is)user: |<example|```|(example|input|q|question)\b[^\n]{0,12}:.*\n|\W*\"[^\"]+\" *(→|->|=>)")


class Instruction(NamedTuple):
    """One sentence, list item or example. `place` is its file and line, where they are known."""

    text: str
    place: str

    @property
    def quotation(self) -> str:
        """The instruction as a check's `guards` has it."""
        line = " ".join(scrub(self.text).split())
        return clip(_BULLET.sub("", line), _LONGEST_QUOTATION)

    @property
    def is_example(self) -> bool:
        return bool(_EXAMPLE.match(self.text))


class Rules(NamedTuple):
    """A variant's instructions. `without` gives the variant that lacks those with some indexes."""

    instructions: list[Instruction]
    without: Callable[[Subset], Variant]

    @property
    def text(self) -> str:
        return scrub("\n".join(instruction.text for instruction in self.instructions))


def rules_of_prompt(variant: PromptVariant) -> Rules:
    found = instructions_in(variant)
    instructions = [Instruction(one.text, f"{one.path}:{one.line}") for one in found.all]
    return Rules(instructions, lambda deleted: variant.with_text(found.without(deleted)))


def rules_of_app(variant: AppVariant, runs: Sequence[tuple[Case, Trace]]) -> Rules:
    """Return the instructions that an app sent in most of these runs. The rest is taken for data."""
    times_sent = Counter(text for case, trace in runs for text in _own_instructions(case, trace))
    texts = [text for text, times in times_sent.items() if 2 * times > len(runs)]
    code = {variant.project.in_project(path): content for path, content in variant.code_files().items()}
    instructions = [Instruction(text, _place_in(code, text)) for text in texts]
    return Rules(instructions, lambda deleted: variant.omitting([texts[index] for index in deleted]))


def _own_instructions(case: Case, trace: Trace) -> list[str]:
    """Return the sentences and examples that an app sent, but for what it took from the case or an earlier call."""
    given = [*map(as_text, case.vars.values()), *case.later_turns, *(message.text for message in case.history)]
    found: list[str] = []
    for call in trace.calls:
        found += [text for text in _instructions_in(call.request.conversation) if not _overlaps(text, given)]
        given.append(call.answer.output)
    return list(dict.fromkeys(found))


def _instructions_in(messages: Sequence[Message]) -> Iterator[str]:
    for message, following in itertools.zip_longest(messages, messages[1:]):
        is_answered = following and following.role == "assistant" and not following.tool_calls
        if message.role == "user" and is_answered:
            yield example_text(message, following)
        elif message.role in ("system", "developer", "user"):
            yield from (message.text[start:end] for start, end in Prose(message.text, "none").instructions())


def _overlaps(sentence: str, texts: Sequence[str]) -> bool:
    return any(sentence in text or (len(text) >= _LEAST_QUOTED and text in sentence) for text in texts)


def _place_in(code: dict[str, bytes], sentence: str) -> str:
    opening = sentence.removeprefix("user: ").partition("\n")[0][:_OPENING].encode()
    for path, content in code.items():
        if opening in content:
            line = content.count(b"\n", 0, content.index(opening)) + 1
            return f"{path}:{line}"
    return ""

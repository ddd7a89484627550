"""A prompt's instructions, each with its place in the files, and the prompt without some of them."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from promptreg.core.formats.baseline import PromptText, TextMessage
from promptreg.prompts.template import Places
from promptreg.questions.coverage.sentences import Prose, TextSpan
from promptreg.targets.variant import PromptVariant

Document = int | str  # a message by its index, or a partial by its name

_OPENING_WORDS = (5, 3, 2, 1)  # how many words to look for; a wrap may part them, so fewer are tried next
_SHORT_LINE = 20  # characters; a text is taken to be written on lines no shorter, which bounds the search


class PlacedInstruction(NamedTuple):
    """One sentence, list item or example of a prompt, and where it stands.

    `spans` has one entry, or two for an example that is written as a user's message and the answer to it.
    """

    path: str
    line: int
    text: str
    spans: dict[Document, TextSpan]


class Instructions:
    """The instructions of one text of a prompt. `all` lists them, and other methods name one by its index there."""

    def __init__(self, text: PromptText, places: Places) -> None:
        self._text = text
        self._places = places
        lines: dict[Document, list[str]] = {index: message.content for index, message in enumerate(text.messages)}
        lines.update(text.partials.items())
        self.documents = {key: Prose("\n".join(content), text.template) for key, content in lines.items()}
        self.all = list(self._find())

    def _find(self) -> Iterator[PlacedInstruction]:
        questions = {index for index in range(len(self._text.messages) - 2) if self._starts_example(index)}
        answers = {index + 1 for index in questions}
        for document, prose in self.documents.items():
            if isinstance(document, int) and document in questions:
                yield self._example(document)
            elif document not in answers:
                for start, end in prose.instructions():
                    path, line = self.place(document, start)
                    yield PlacedInstruction(path, line, prose.text[start:end], {document: (start, end)})

    def _starts_example(self, index: int) -> bool:
        """Whether this message is a user's and the next one answers it, with no variable in either."""
        question, answer = self._text.messages[index : index + 2]
        if question.role != "user" or answer.role != "assistant":
            return False
        return not self.documents[index].has_syntax and not self.documents[index + 1].has_syntax

    def _example(self, question: int) -> PlacedInstruction:
        """The one instruction that a user's message and the answer to it make."""
        lines = []
        spans: dict[Document, TextSpan] = {}
        for index in (question, question + 1):
            text = self.documents[index].text.rstrip()
            lines.append(f"{self._text.messages[index].role}: {text}")
            spans[index] = (0, len(text))
        path, line = self.place(question, 0)
        return PlacedInstruction(path, line, "\n".join(lines), spans)

    def place(self, document: Document, at: int) -> tuple[str, int]:
        """The file and the line on which a character of a document is written.

        In a folded or concatenated string one line of text is written on several, so its words are looked for.
        """
        places = self._places
        text = self.documents[document].text
        offset = text.count("\n", 0, at)
        if isinstance(document, str):
            return places.partials.get(document, document), offset + 1
        first = places.line(document, offset)
        last = min(len(places.source), first + len(text) // _SHORT_LINE + 2)
        nearby = [(places.path, number, places.source[number - 1]) for number in range(first, last + 1)]
        words = text[at:].partition("\n")[0].split()
        for count in _OPENING_WORDS:
            opening = " ".join(words[:count])
            for path, number, code in nearby + places.imported_lines():
                if opening in code:
                    return path, number
        return places.path, first

    def without(self, chosen: Collection[int]) -> PromptText:
        """The prompt without the chosen instructions. A message that is left empty goes, since servers refuse one."""
        removed = [self.all[index] for index in chosen]
        texts = {}
        for document, prose in self.documents.items():
            spans = [instruction.spans[document] for instruction in removed if document in instruction.spans]
            texts[document] = prose.without(spans)
        messages = [
            TextMessage(role=message.role, content=texts[index].split("\n"))
            for index, message in enumerate(self._text.messages)
        ]
        left = []
        for index, message in enumerate(messages):
            was_empty = not self.documents[index].text.strip()
            if was_empty or texts[index].strip():
                left.append(message)
        partials = {name: texts[name].split("\n") for name in self._text.partials}
        return structs.replace(self._text, messages=left or messages[-1:], partials=partials)

    def added_since(self, earlier: PromptText | None) -> list[int]:
        """The instructions that an earlier text lacks. One that was only moved or wrapped anew is not added."""
        old = Instructions(earlier, Places("")).all if earlier else []
        known = {_words(instruction) for instruction in old}
        return [index for index, instruction in enumerate(self.all) if _words(instruction) not in known]


def instructions_in(variant: PromptVariant) -> Instructions:
    """The instructions of today's prompt, at their lines in its files."""
    places = variant.template.places
    source = variant.project.text(places.path).split("\n")
    return Instructions(variant.stored, replace(places, source=source))


def _words(instruction: PlacedInstruction) -> tuple[str, ...]:
    return tuple(instruction.text.split())

"""A prompt's instructions, each with its place in the files, and the prompt without some of them."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from msgspec import structs

from promptreg.formats.baseline import PromptText, TextMessage
from promptreg.planning.sentences import Prose, Span
from promptreg.project.template import Places

Document = int | str  # a message by its index, or a partial by its name


class Instruction(NamedTuple):
    """`spans` has one, but for an example that is written as a user's message and the answer to it."""

    path: str
    line: int
    text: str
    spans: dict[Document, Span]


class Instructions:
    def __init__(self, text: PromptText, places: Places) -> None:
        self._text = text
        self._places = places
        lines: dict[Document, list[str]] = {index: message.content for index, message in enumerate(text.messages)}
        lines.update(text.partials.items())
        self.documents = {key: Prose("\n".join(content), text.template) for key, content in lines.items()}
        self.all = list(self._found())

    def _found(self) -> Iterator[Instruction]:
        messages = self._text.messages
        documents = self.documents
        examples = {
            index
            for index in range(len(messages) - 2)
            if (messages[index].role, messages[index + 1].role) == ("user", "assistant")
            and not (documents[index].has_syntax or documents[index + 1].has_syntax)
        }
        for key, prose in documents.items():
            if isinstance(key, int) and key in examples:
                both = {at: documents[at].text.rstrip() for at in (key, key + 1)}
                said = "\n".join(f"{messages[at].role}: {text}" for at, text in both.items())
                yield Instruction(*self.place(key, 0), said, {at: (0, len(text)) for at, text in both.items()})
            elif not (isinstance(key, int) and key - 1 in examples):
                for start, end in prose.instructions():
                    yield Instruction(*self.place(key, start), prose.text[start:end], {key: (start, end)})

    def place(self, document: Document, at: int) -> tuple[str, int]:
        """In a folded or concatenated string a line of text is written on several, so its words are looked for."""
        places = self._places
        text = self.documents[document].text
        offset = text.count("\n", 0, at)
        if isinstance(document, str):
            return places.partials.get(document, document), offset + 1
        line = places.line(document, offset)
        words = text[at:].partition("\n")[0].split()
        for size in (5, 3, 2, 1):
            start = " ".join(words[:size])
            nearby = range(line, min(len(places.source), line + len(text) // 20 + 2) + 1)
            found = next((number for number in nearby if start in places.source[number - 1]), None)
            if found:
                return places.path, found
        return places.path, line

    def without(self, chosen: Collection[int]) -> PromptText:
        """A message that is left empty goes too, since servers refuse one."""
        spans = [self.all[index].spans for index in chosen]
        texts = {key: prose.without([one[key] for one in spans if key in one]) for key, prose in self.documents.items()}
        messages = [
            TextMessage(role=message.role, content=texts[index].split("\n"))
            for index, message in enumerate(self._text.messages)
        ]
        left = [
            message
            for index, message in enumerate(messages)
            if texts[index].strip() or not self.documents[index].text.strip()
        ]
        partials = {name: texts[name].split("\n") for name in self._text.partials}
        return structs.replace(self._text, messages=left or messages[-1:], partials=partials)

    def added_since(self, earlier: PromptText | None) -> list[int]:
        """One that was only moved or wrapped anew is not added."""
        old = {tuple(one.text.split()) for one in Instructions(earlier, Places("")).all} if earlier else set()
        return [index for index, one in enumerate(self.all) if tuple(one.text.split()) not in old]

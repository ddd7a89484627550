"""A prompt's text cut into passages, so that the page can mark each instruction where it stands."""

from collections.abc import Iterator

from promptreg.core.formats.baseline import PromptText
from promptreg.core.formats.coverage import TextPiece
from promptreg.questions.coverage.instructions import Instructions


def passages_of(prompt: PromptText, instructions: Instructions) -> Iterator[TextPiece]:
    """Yield the whole text of each message and partial: its instructions, and what stands between them."""
    for key, prose in instructions.documents.items():
        role = prompt.messages[key].role if isinstance(key, int) else "partial"
        spans: list[tuple[int, int, int | None]] = []
        position = 0
        for index, instruction in enumerate(instructions.all):
            if key in instruction.spans:
                start, end = instruction.spans[key]
                spans += [(position, start, None), (start, end, index)]
                position = end
        spans.append((position, len(prose.text), None))
        for start, end, place in spans:
            if start < end:
                path, line = instructions.place(key, start)
                text = prose.text[start:end]
                yield TextPiece(path=path, line=line, text=text, role=role if start == 0 else None, instruction=place)

"""Pictures in a case's variables, and their way into the messages."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import structs

from promptreg.core.message import Message, Picture, PictureText
from promptreg.errors import ProjectError

SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_SIGNATURES = {"png": rb"\x89PNG", "jpeg": rb"\xff\xd8\xff", "gif": rb"GIF8", "webp": rb"(?s)RIFF....WEBP"}


def read_picture(content: bytes, path: str) -> PictureText:
    """By its first bytes, since services refuse a picture whose type is given wrongly."""
    kind = next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, content)), None)
    if kind:
        return PictureText(Picture.of(f"image/{kind}", content))
    raise ProjectError(f"{path} is no PNG, JPEG, GIF or WebP picture. Save it as one of those.")


def pictures_in(value: Any) -> Iterator[PictureText]:
    if isinstance(value, PictureText):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from pictures_in(item)


def with_pictures(messages: list[Message], variables: Any) -> list[Message]:
    """Each picture's text, wherever a template put it, becomes a part of its own."""
    pictures = {str(text): text.picture for text in pictures_in(variables)}
    if not pictures:
        return messages
    any_picture = re.compile(f"({'|'.join(map(re.escape, pictures))})")

    def parts(part: str | Picture) -> list[str | Picture]:
        if isinstance(part, Picture):
            return [pictures.get(part.url, part)]
        return [pictures.get(piece, piece) for piece in any_picture.split(part) if piece]

    return [
        structs.replace(message, parts=[new for part in message.parts for new in parts(part)]) for message in messages
    ]

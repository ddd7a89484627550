"""Pictures in a case's variables, and their way into the messages."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import structs

from promptreg.core.errors import ProjectError
from promptreg.core.message import Message, Picture, PictureText, pictures_in

SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_SIGNATURES = {"png": rb"\x89PNG", "jpeg": rb"\xff\xd8\xff", "gif": rb"GIF8", "webp": rb"(?s)RIFF....WEBP"}


def read_picture(content: bytes, path: str) -> PictureText:
    """Read a picture. Its first bytes decide its type, since services refuse one whose type is given wrongly."""
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, content):
            return PictureText(Picture.of(f"image/{kind}", content))
    raise ProjectError(f"{path} is no PNG, JPEG, GIF or WebP picture. Save it as one of those.")


def with_pictures(messages: list[Message], variables: Any) -> list[Message]:
    """Return the messages with each picture as a part of its own, wherever a template put its text."""
    pictures = {str(text): text.picture for text in pictures_in(variables)}
    if not pictures:
        return messages
    return [structs.replace(message, parts=_split_parts(message, pictures)) for message in messages]


def _split_parts(message: Message, pictures: Mapping[str, Picture]) -> list[str | Picture]:
    any_picture = "|".join(re.escape(text) for text in pictures)
    parts: list[str | Picture] = []
    for part in message.parts:
        if isinstance(part, Picture):
            parts.append(pictures.get(part.url, part))
        else:
            pieces = re.split(f"({any_picture})", part)
            parts += [pictures.get(piece, piece) for piece in pieces if piece]
    return parts

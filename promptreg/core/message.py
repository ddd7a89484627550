"""One message of a conversation."""

import base64
import contextlib
import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

from msgspec import UNSET, Struct, UnsetType

from promptreg.core.data import Sparse, as_text


class ToolCall(Sparse, frozen=True, kw_only=True, repr_omit_defaults=True):
    """A model's call of a tool. A `built_in` tool is one that the service defines, and not the request."""

    name: str
    arguments: Any = None
    built_in: bool = False

    @classmethod
    def from_dict(cls, call: dict[str, Any]) -> Self:
        """A call from OpenAI's form of one, or from its bare name and arguments.

        Arguments may be missing or encoded twice. Those that are no JSON stay text, and fail a check of them.
        """
        custom = call.get("custom")
        if custom:
            return cls(name=custom["name"], arguments=custom.get("input"))
        function = call.get("function") or call
        arguments = function.get("arguments")
        with contextlib.suppress(ValueError, RecursionError):
            while isinstance(arguments, str):
                arguments = json.loads(arguments.strip() or "{}")
        return cls(name=function["name"], arguments={} if arguments is None else arguments)

    def __str__(self) -> str:
        return f"{self.name}({as_text(self.arguments)})"


class Picture(Struct, frozen=True):
    """A picture in a message. `url` is a web address, or a `data:` URL with the picture itself."""

    url: str

    @classmethod
    def of(cls, media_type: str, content: bytes) -> Self:
        return cls(f"data:{media_type};base64,{base64.b64encode(content).decode()}")

    @property
    def inline(self) -> tuple[str, str] | None:
        """The picture's media type and its bytes in base64, or None if it is only an address."""
        header, separator, data = self.url.partition(";base64,")
        return (header.removeprefix("data:"), data) if separator and header.startswith("data:") else None

    def __str__(self) -> str:
        """What stands for the picture in all that is stored or shown: its address, or the start of its SHA-256."""
        if not self.inline:
            return f"[picture {self.url}]"
        _, data = self.inline
        content = base64.b64decode(data + "==")  # too much padding is forgiven, and too little is not
        return f"[picture {hashlib.sha256(content).hexdigest()[:16]}]"


class PictureText(str):
    """A variable that is a picture. Templates fill it in as text, and that text then becomes the picture."""

    picture: Picture

    def __new__(cls, picture: Picture) -> Self:
        text = super().__new__(cls, str(picture))
        text.picture = picture
        return text


class RawTurn(Struct, frozen=True):
    """A model's turn as its service sent it, with all that must go back, such as signed reasoning.

    `items` are in the service's own protocol. `call_ids` are its ids for the answer's tool calls, in their order.
    """

    items: list[dict[str, Any]]
    call_ids: list[str]


def pictures_in(value: Any) -> Iterator[PictureText]:
    """Yield the pictures in a value, at any depth."""
    if isinstance(value, PictureText):
        yield value
    elif isinstance(value, Mapping | list):
        items = value.values() if isinstance(value, Mapping) else value
        for item in items:
            yield from pictures_in(item)


class Message(Struct, frozen=True):
    """A message: its text and pictures, in order.

    `tool_calls` are by their ids. A message with a `tool_call_id` is the result of that call. One that the model
    wrote may have a `raw_turn`, which is sent in its place.
    """

    role: str
    parts: Sequence[str | Picture]
    tool_calls: dict[str, ToolCall] = {}
    tool_call_id: str | None = None
    raw_turn: RawTurn | UnsetType = UNSET

    @property
    def text(self) -> str:
        return "".join(map(str, self.parts))

    @property
    def pictures(self) -> list[Picture]:
        return [part for part in self.parts if isinstance(part, Picture)]

    def blocks(self, of_picture: Callable[[Picture], Any], text_type: str = "text") -> str | list[Any]:
        """The content in a protocol's form: plain text or, if there are pictures, a list of blocks."""
        if not self.pictures:
            return self.text
        parts = [part for part in self.parts if isinstance(part, Picture) or part.strip()]
        return [of_picture(part) if isinstance(part, Picture) else {"type": text_type, "text": part} for part in parts]

    def as_dict(self) -> dict[str, Any]:
        """The message as OpenAI's chat protocol writes it, which is how plugins and applications get it too."""
        calls = [
            {"id": key, "type": "function", "function": {"name": call.name, "arguments": as_text(call.arguments)}}
            for key, call in self.tool_calls.items()
        ]
        content = self.blocks(lambda picture: {"type": "image_url", "image_url": {"url": picture.url}})
        message: dict[str, Any] = {"role": self.role, "content": content}
        if calls:
            message["tool_calls"] = calls
        if self.tool_call_id:
            message["tool_call_id"] = self.tool_call_id
        return message

    @classmethod
    def from_dict(cls, message: dict[str, Any]) -> Self:
        """A message from the form that `as_dict` gives."""
        calls = {call["id"]: ToolCall.from_dict(call) for call in message.get("tool_calls", [])}
        content = message.get("content") or ""
        blocks: list[Any] = [{"text": content}] if isinstance(content, str) else content
        parts = [block["text"] if "text" in block else Picture(block["image_url"]["url"]) for block in blocks]
        return cls(message["role"], parts, calls, message.get("tool_call_id"))

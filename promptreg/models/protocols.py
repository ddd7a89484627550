"""Reading the protocols that an app may speak: its requests, and the replies to them, streamed or not."""

import json
from collections.abc import Iterator
from typing import Any

from msgspec import UNSET, structs

from promptreg.core.data import as_text, fingerprint
from promptreg.core.errors import FilteredError
from promptreg.core.message import Message, ToolCall
from promptreg.core.trace import Answer
from promptreg.models import anthropic, ollama, openai, response_tools, responses, streams
from promptreg.models.replies import expecting

# Each protocol is named by its path after /v1.
CHAT = "chat/completions"
RESPONSES = "responses"
MESSAGES = "messages"
OLLAMA = ("api/chat", "api/generate")  # these are outside /v1

_STREAM_JOINERS = {CHAT: streams.whole_chat, RESPONSES: streams.whole_response, MESSAGES: streams.whole_message}
_ANSWER_READERS = {CHAT: openai.answer_of, RESPONSES: responses.answer_of, MESSAGES: anthropic.answer_of}
_BLOCKS_WITHOUT_TEXT = ("tool_use", "tool_result", "thinking")  # the ends of their types, as in `mcp_tool_use`


def protocol_of(path: str) -> str | None:
    """Return the protocol of a request to this path, or None if the request asks for no answer of a model."""
    if path in (CHAT, RESPONSES, MESSAGES, *OLLAMA):
        return path
    if path.endswith(f"/{CHAT}"):  # Azure puts the deployment before it
        return CHAT
    return None


def messages_of(protocol: str, body: dict[str, Any]) -> list[Message]:
    """Return the conversation in a request's body."""
    if protocol in OLLAMA:
        return ollama.messages_of(body)
    messages = []
    system = body.get("instructions") or body.get("system")
    if system:
        messages.append(Message("system", [_text(system)]))
    items = body.get("input" if protocol == RESPONSES else "messages") or []
    if isinstance(items, str):
        items = [{"role": "user", "content": items}]
    for item in items:
        messages.extend(_messages_in(item))
    return messages


def _messages_in(item: dict[str, Any]) -> Iterator[Message]:
    """Yield what one item of a conversation holds. In the Responses API, a tool's call and result are items too."""
    kind = item.get("type", "")
    if kind.endswith("_call_output"):
        yield Message("tool", [_text(item.get("output"))], tool_call_id=item.get("call_id") or "?")
    elif response_tools.is_call(item) and "call_id" in item:
        yield Message("assistant", [], {item["call_id"]: response_tools.tool_call_of(item)})
    elif "role" in item:
        yield from _messages_with_role(item)


def _messages_with_role(item: dict[str, Any]) -> Iterator[Message]:
    """Yield a message, after the tools' results that Anthropic's protocol puts inside it."""
    content = item.get("content")
    blocks = content if isinstance(content, list) else []
    calls = {call.get("id", ""): ToolCall.from_dict(call) for call in item.get("tool_calls") or []}
    for block in blocks:
        if block.get("type") == "tool_result":
            yield Message("tool", [_text(block.get("content"))], tool_call_id=block["tool_use_id"])
        elif block.get("type") == "tool_use":
            calls[block["id"]] = anthropic.tool_call_of(block)
    text = _text(content)
    if text or calls or item.get("tool_call_id"):
        yield Message(item["role"], [text], calls, item.get("tool_call_id"))


def _text(content: Any) -> str:
    """Return the text of a message's content. A picture or file is named by its fingerprint, and never kept."""
    if content is None:
        return ""
    if not isinstance(content, list):
        return as_text(content)
    pieces = []
    for block in content:
        if block.get("type", "").endswith(_BLOCKS_WITHOUT_TEXT) or block.get("text") == "":
            continue
        pieces.append(block.get("text") or f"[{block.get('type')} {fingerprint(block)}]")
    return "".join(pieces)


def answer_of(protocol: str, content: str, *, streamed: bool) -> Answer:
    """Return the answer in the text of a reply. It has no raw turn, since the app keeps its own conversation."""
    with expecting("a whole reply", content):
        if protocol in OLLAMA:
            reply = ollama.whole_reply(content)
            openai.raise_inner_error(reply)
            return structs.replace(ollama.answer_of(reply), raw_turn=UNSET)
        if streamed:
            events = streams.events_in(content)
            reply = _STREAM_JOINERS[protocol](events)
        else:
            reply = json.loads(content)
        try:
            openai.raise_inner_error(reply)
        except FilteredError:
            return Answer(refused=True, finish_reason="content_filter")
        return structs.replace(_ANSWER_READERS[protocol](reply), raw_turn=UNSET)

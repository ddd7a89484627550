"""Chats as other tools write them, brought into the form of OpenAI's chat protocol."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from promptreg.checks.jsontext import MISSING, parse_strict
from promptreg.core.data import as_text

Chat = list[dict[str, Any]]

# The keys under which a request or a record has its messages.
CHAT_KEYS = ("messages", "input", "contents", "new_message", "turns", "conversation", "conversations")
_PLAIN_KEYS = {"role", "content"}
_SENT_ROLES = ("system", "developer", "user", "assistant", "tool")
_ROLES = {role: role for role in _SENT_ROLES}
_ROLES |= {"human": "user", "ai": "assistant", "model": "assistant", "gpt": "assistant", "function": "tool"}
_EXAMPLE_ROLES = {"example_user": "user", "example_assistant": "assistant"}  # names of system messages in OpenAI evals
# The ends of the types of the Responses API and of OpenAI's Agents SDK.
_ITEMS_WITHOUT_ROLE = ("_call", "_call_output", "_call_result", "reasoning", "item_reference")
_PYDANTIC_AI_ROLES = {"system-prompt": "system", "user-prompt": "user", "text": "assistant"}  # by a part's kind


class LastExchange(NamedTuple):
    """A chat around the user's last words: what came before them, and the answer with which it closes, if any.

    `has_media` says that their message also holds a picture or a file.
    """

    history: Chat
    words: str
    answer: Any
    has_media: bool


def decoded(value: Any) -> Any:
    """The value in a text of JSON, which exports may have encoded twice. Any other value stays as it is."""
    while isinstance(value, str) and value.startswith(("{", "[", '"')):
        parsed = parse_strict(value)
        if parsed is MISSING:
            break
        value = parsed
    return value


def chat_in(value: Any) -> Chat:
    """The messages of a list or a request, which may be a text of JSON. There are none if it is no chat."""
    value = decoded(value)
    if not isinstance(value, dict):
        return _listed(value)
    chat: Chat = []
    for key in CHAT_KEYS:
        if key in value and not chat:
            chat = _listed(decoded(value[key]))
    is_request = "model" in value or "instructions" in value
    if not chat and is_request and isinstance(value.get("input"), str) and "messages" not in value:
        chat = [{"role": "user", "content": value["input"]}]
    system = value.get("instructions") or value.get("system")
    return [{"role": "system", "content": system}, *chat] if chat and system else chat


def _listed(items: Any) -> Chat:
    if isinstance(items, dict):
        items = [items]
    if not isinstance(items, list):
        return []
    if len(items) == 1 and isinstance(items[0], list):  # LangChain logs a batch of one chat
        items = items[0]
    chat: Chat = []
    for item in items:
        if not isinstance(item, dict):
            return []
        if item.keys() == _PLAIN_KEYS and item["role"] in _SENT_ROLES:  # nearly all messages, which need no change
            chat.append(dict(item))
            continue
        message = _without_langchains_wrapper(item)
        role = _role_of(message)
        if role:
            chat += _messages(role, message)
        elif str(item.get("type")).endswith(_ITEMS_WITHOUT_ROLE):
            chat.append(_as_responses_item(item))
        elif any("part_kind" in part for part in _mappings(item.get("parts"))):
            chat += _pydantic_ai_messages(item)
        else:
            return []
    return chat


def _as_responses_item(item: dict[str, Any]) -> dict[str, Any]:
    """An item as the Responses API spells it, which the Agents SDK for JavaScript does in its own way."""
    if "callId" not in item:
        return item
    spelled = {"call_id" if key == "callId" else key: value for key, value in item.items()}
    return spelled | {"type": str(item["type"]).replace("_call_result", "_call_output")}


def _pydantic_ai_messages(item: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the texts of a request or a response. Tools' calls and results are left out."""
    for part in _mappings(item.get("parts")):
        role = _PYDANTIC_AI_ROLES.get(str(part.get("part_kind")))
        content = part.get("content")
        if isinstance(content, list):  # texts, among pictures and files
            content = [{"type": "text", "text": one} if isinstance(one, str) else one for one in content]
        if role:
            yield {"role": role, "content": content}


def _without_langchains_wrapper(item: dict[str, Any]) -> dict[str, Any]:
    if "lc" in item and isinstance(item.get("kwargs"), dict) and isinstance(item.get("id"), list) and item["id"]:
        class_name = str(item["id"][-1])
        return {**item["kwargs"], "type": class_name.partition("Message")[0]}
    if "type" in item and isinstance(item.get("data"), dict):
        return {**item["data"], "type": item["type"]}
    return item


def _role_of(message: dict[str, Any]) -> str | None:
    if "role" in message:
        written = message["role"]
    elif "content" in message:
        written = str(message.get("type")).partition("Message")[0]  # LangChain may give a class's name
    else:
        written = message.get("from") if "value" in message else None
    role = _ROLES.get(str(written).lower())
    return _EXAMPLE_ROLES.get(str(message.get("name")), role) if role == "system" else role


def _messages(role: str, message: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield a message with only the keys that are sent, after any tools' results among its `parts`."""
    kept = {"role": role, "content": message.get("content", message.get("value"))}
    calls = _mappings(message.get("tool_calls"))
    parts = _mappings(message.get("parts"))  # as OpenTelemetry and Gemini write a message
    for part in parts:
        if part.get("type") == "tool_call_response":
            result = part.get("response", part.get("result"))
            yield {"role": "tool", "tool_call_id": part.get("id") or "?", "content": result}
        elif part.get("type") == "tool_call":
            calls.append(part)
    if parts:
        texts = [part.get("text") or (part.get("type") == "text" and part.get("content")) for part in parts]
        kept["content"] = "\n".join(as_text(text) for text in texts if text)
    if calls:
        kept["tool_calls"] = [{"arguments": call["args"], **call} if "args" in call else call for call in calls]
    if message.get("tool_call_id"):
        kept["tool_call_id"] = message["tool_call_id"]
    if not parts or kept["content"] or calls:
        yield kept


def _mappings(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def with_closing_question(chat: Chat) -> Chat:
    """A data set's chat in which a closing system message is the user's, as OpenAI evals often ask their question."""
    roles = [message.get("role") for message in chat[-2:]]
    if roles and roles[-1] == "system" and "user" not in roles:
        return [*chat[:-1], {**chat[-1], "role": "user"}]
    return chat


def exchange_in(chat: Chat) -> LastExchange | None:
    """The chat around the user's last words, or None if the user says nothing in it."""
    for place in reversed(range(len(chat))):
        content = chat[place].get("content")
        if chat[place].get("role") != "user" or content is None:
            continue
        blocks = content if isinstance(content, list) else [{"text": content}]
        if blocks and all(isinstance(block, dict) and block.get("type") == "tool_result" for block in blocks):
            continue  # Anthropic's protocol has the user give the tools' results
        texts = [as_text(block["text"]) for block in _mappings(blocks) if "text" in block]
        reminders = [message for message in chat[place:] if message.get("role") == "system"]
        answer = chat[-1].get("content") if chat[-1].get("role") == "assistant" else None
        return LastExchange(chat[:place] + reminders, "\n".join(texts), answer or None, len(texts) < len(blocks))
    return None

"""Ollama's own API, which unlike its /v1 can set the context size and refuse to cut a prompt."""

from typing import Any

from msgspec import structs

from promptreg.core.message import Message, ToolCall
from promptreg.core.trace import Answer, Request
from promptreg.errors import FatalError, RejectedError, TransientError
from promptreg.formats.identity import Identity
from promptreg.providers import servers
from promptreg.providers.replies import expecting, text_of
from promptreg.providers.web import WebProvider

_TOP_LEVEL = ("format", "tools", "think", "keep_alive", "truncate", "shift", "logprobs", "top_logprobs")


class Ollama(WebProvider):
    default_url = "http://127.0.0.1:11434"

    def identify(self, known: Identity) -> Identity:
        identity = servers.ollama(self.web, self.model, known)
        if identity is None:
            raise FatalError(f"{self.web.origin} has no model {self.model}. Run `ollama pull {self.model}`.")
        return identity

    def complete(self, request: Request) -> Answer:
        conversation = request.conversation
        tools = {key: call.name for message in conversation for key, call in message.tool_calls.items()}
        messages = [_message(message, tools) for message in conversation]
        # By default Ollama cuts an over-long prompt and answers 200, so a different prompt would be tested.
        body: dict[str, Any] = {"model": self.model, "messages": messages, "stream": False, "truncate": False}
        options = body["options"] = dict(request.params.get("options") or {})
        for key, value in request.params.items():
            if key in _TOP_LEVEL:
                body[key] = value
            elif key == "response_format":
                body["format"] = _format(value)
            elif key == "reasoning_effort":
                body.setdefault("think", value != "none" and value)
            elif key == "stop" and isinstance(value, str):
                options[key] = [value]
            elif key != "options":
                options["num_predict" if key in ("max_tokens", "max_completion_tokens") else key] = value
        if request.seed is not None:
            options["seed"] = request.seed
        if request.schema:
            body["format"] = request.schema
        reply = self.web.json("POST", "../api/chat", body)
        with expecting("a chat reply", reply):
            if reply.get("done") is False:
                raise TransientError("the answer broke off before Ollama was done.")
            calls = [ToolCall.from_dict(call) for call in reply["message"].get("tool_calls") or []]
            return Answer(
                output=text_of(reply["message"].get("content")),
                tool_calls=calls,
                finish_reason="tool_calls" if calls else reply.get("done_reason"),
                model=reply.get("model"),
                input_tokens=reply.get("prompt_eval_count"),
                output_tokens=reply.get("eval_count"),
            )

    def embed(self, texts: list[str]) -> tuple[list[list[float]], int]:
        reply = self.web.json("POST", "../api/embed", {"model": self.model, "input": texts})
        with expecting("a list of embeddings", reply):
            return reply["embeddings"], reply.get("prompt_eval_count") or 0


def _message(message: Message, tools: dict[str, str]) -> dict[str, Any]:
    """Pictures stand beside the text, a call's arguments are an object, and templates know a result by its tool."""
    if not all(picture.inline for picture in message.pictures):
        raise RejectedError("Ollama fetches no picture from an address. Name a file with file:// instead.")
    text = structs.replace(message, parts=[part for part in message.parts if isinstance(part, str)])
    calls = [{"id": key, "function": structs.asdict(call)} for key, call in message.tool_calls.items()]
    beside = {"tool_calls": calls, "images": [picture.inline[1] for picture in message.pictures if picture.inline]}
    named = {
        "role": "system" if message.role == "developer" else None,
        "tool_name": tools.get(message.tool_call_id or ""),
    }
    return text.as_dict() | {key: value for key, value in (beside | named).items() if value}


def _format(response_format: Any) -> Any:
    """OpenAI's spelling of JSON mode, so that one prompt serves both."""
    if not isinstance(response_format, dict):
        return response_format
    schema = (response_format.get("json_schema") or {}).get("schema")
    return schema or ("json" if response_format.get("type") == "json_object" else None)

"""OpenAI's chat protocol, and the many servers that speak it."""

import contextlib
import re
from typing import Any

from promptreg.core.errors import FilteredError
from promptreg.core.formats.identity import Identity
from promptreg.core.message import ToolCall
from promptreg.core.trace import Answer, Request
from promptreg.models import llama_cpp, responses, servers
from promptreg.models.failures import DeniedError, inner_failure
from promptreg.models.replies import expecting, require_finished, text_of, token_counts
from promptreg.models.turns import conversation_to_send, raw_chat_turn
from promptreg.models.web import WebProvider

# The finish reasons of a content filter. Gemini adds its cause, as in "content_filter: SAFETY", and gateways pass on
# the makers' own words.
_FILTERED = r"(?i)content_filter|refusal|(?:image_)?(?:safety|prohibited_content|recitation)|blocklist|spii|guardrail"


class OpenAI(WebProvider):
    """The provider `openai`, for the chat protocol or the Responses API."""

    default_url = "https://api.openai.com/v1"

    def protocol_headers(self, url: str) -> dict[str, str]:
        key = self.api_key()
        is_azure = ".azure.com" in url or "api-version=" in url
        if is_azure and key:
            return {"api-key": key}
        return super().protocol_headers(url)

    def identify(self, known: Identity) -> Identity:
        try:
            return servers.recognise(self.web, self.model, known)
        except DeniedError:  # a restricted key may chat without being allowed to list models
            with contextlib.suppress(FilteredError):
                self.setup.count_call()
                self.complete(self.greeting())
            return known

    def complete(self, request: Request) -> Answer:
        if self.settings.api == "responses":
            return self._respond(request)
        reply = self.web.json("POST", "chat/completions", _request_body(self.model, request))
        with expecting("a chat completion", reply):
            raise_inner_error(reply)
            return answer_of(reply)

    def _respond(self, request: Request) -> Answer:
        """Ask the Responses API. Azure has it outside the deployment's address, and takes the deployment as model."""
        path = "responses"
        model = self.model
        deployment = re.search(r"/openai/deployments/([^/]+)/?$", self.web.url.path)
        if deployment:
            path = "./../../responses"  # beside /deployments
            model = deployment[1]
        reply = self.web.json("POST", path, responses.request_body(model, request))
        with expecting("a response", reply):
            raise_inner_error(reply)
            return responses.answer_of(reply)

    def drops_tools(self, tools: Any) -> bool:
        return llama_cpp.drops_tools(self.web, self.model, self.greeting().messages, tools)

    def slot_count(self, identity: Identity) -> int:
        return llama_cpp.slot_count(identity)

    def embed(self, texts: list[str]) -> tuple[list[list[float]], int]:
        reply = self.web.json("POST", "embeddings", {"model": self.model, "input": texts, **self.plain_params()})
        with expecting("a list of embeddings", reply):
            rows = sorted(reply["data"], key=lambda row: row.get("index", 0))
            vectors = [row["embedding"] for row in rows]
            usage = reply.get("usage") or {}
            return vectors, usage.get("prompt_tokens") or 0


def _request_body(model: str, request: Request) -> dict[str, Any]:
    messages = []
    for message in conversation_to_send(request):
        messages += message.raw_turn.items if message.raw_turn else [message.as_dict()]
    body: dict[str, Any] = {"model": model, "messages": messages, **request.params}
    if request.seed is not None:
        body["seed"] = request.seed
    if request.schema:
        named_schema = {"name": "reply", "strict": True, "schema": request.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": named_schema}
    return body


def raise_inner_error(reply: Any) -> None:
    """Raise the error inside a reply with the status 200, as routers and the Responses API report a failure."""
    if isinstance(reply, list):
        reply = reply[0]
    error = reply.get("error")
    if not error and reply.get("choices"):
        error = reply["choices"][0].get("error")
    if error:
        raise inner_failure(error)


def answer_of(reply: dict[str, Any]) -> Answer:
    """Return the answer in a chat completion."""
    choice = reply["choices"][0]
    finish_reason = choice.get("finish_reason")
    require_finished(finish_reason)
    is_filtered = bool(re.match(_FILTERED, str(finish_reason)))
    if is_filtered:
        finish_reason = "content_filter"
        message = choice.get("message") or {}
    else:
        message = choice["message"]
    output = text_of(message.get("content")) or text_of(message.get("refusal"))
    if message.get("reasoning_content") or message.get("reasoning"):
        output = output.strip()  # of the line breaks that stood after the reasoning
    return Answer(
        output=output,
        tool_calls=_tool_calls(message),
        refused=is_filtered or bool(message.get("refusal")),
        finish_reason=finish_reason,
        model=reply.get("model"),
        system_fingerprint=reply.get("system_fingerprint"),
        raw_turn=raw_chat_turn(message),
        **token_counts(reply.get("usage") or {}, "prompt", "completion"),
    )


def _tool_calls(message: dict[str, Any]) -> list[ToolCall]:
    if message.get("tool_calls"):
        return [ToolCall.from_dict(call) for call in message["tool_calls"]]
    if message.get("function_call"):  # the protocol's older form
        return [ToolCall.from_dict(message["function_call"])]
    return []

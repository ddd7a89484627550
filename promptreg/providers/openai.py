"""OpenAI's chat protocol, and the many servers that speak it."""

import contextlib
import json
import re
from typing import Any

from promptreg.core.message import ToolCall
from promptreg.core.trace import Answer, Request
from promptreg.errors import FilteredError
from promptreg.formats.identity import Identity
from promptreg.providers import responses, servers
from promptreg.providers.replies import expecting, require_finished, text_of, token_counts
from promptreg.providers.web import DeniedError, WebProvider, failure

# Gemini adds its cause, as in "content_filter: SAFETY", and gateways pass on the makers' own words.
_FILTERED = r"(?i)content_filter|refusal|(?:image_)?(?:safety|prohibited_content|recitation)|blocklist|spii|guardrail"


class OpenAI(WebProvider):
    default_url = "https://api.openai.com/v1"

    def headers(self, url: str) -> dict[str, str]:
        is_azure = ".azure.com" in url or "api-version=" in url
        return {"api-key": key} if is_azure and (key := self.api_key()) else super().headers(url)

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
            reply = self.web.json("POST", "responses", responses.request_body(self.model, request))
            with expecting("a response", reply):
                raise_inner_error(reply)
                return responses.answer_of(reply)
        body: dict[str, Any] = {"model": self.model, "messages": request.messages, **request.params}
        if request.seed is not None:
            body["seed"] = request.seed
        if request.schema:
            named = {"name": "reply", "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": named}
        reply = self.web.json("POST", "chat/completions", body)
        with expecting("a chat completion", reply):
            raise_inner_error(reply)
            return answer_of(reply)

    def drops_tools(self, tools: Any) -> bool:
        """llama.cpp serves a chat template that ignores them without a word."""
        if "chat_template" not in (props := servers.llama_props(self.web, self.model)):
            return False
        asked = {"model": self.model, "messages": self.greeting().messages}
        without, with_tools = (
            self.web.probe("../apply-template", body).get("prompt") for body in (asked, asked | {"tools": tools})
        )
        return (
            without == with_tools
            if without
            else "tools" not in f"{props['chat_template']} {props.get('chat_template_tool_use', '')}"
        )

    def embed(self, texts: list[str]) -> tuple[list[list[float]], int]:
        reply = self.web.json("POST", "embeddings", {"model": self.model, "input": texts, **self.plain_params()})
        with expecting("a list of embeddings", reply):
            rows = sorted(reply["data"], key=lambda row: row.get("index", 0))
            return [row["embedding"] for row in rows], (reply.get("usage") or {}).get("prompt_tokens") or 0


def raise_inner_error(reply: Any) -> None:
    """Routers report an upstream failure inside a 200."""
    first = reply[0] if isinstance(reply, list) else reply
    error = first.get("error") or (first.get("choices") or [{}])[0].get("error")
    if error:
        code = str(error.get("code")) if isinstance(error, dict) else ""
        raise failure(int(code) if code.isdigit() and 400 <= int(code) < 600 else 502, json.dumps({"error": error}))


def answer_of(reply: dict[str, Any]) -> Answer:
    choice = reply["choices"][0]
    usage = reply.get("usage") or {}
    finish = choice.get("finish_reason")
    require_finished(finish)
    finish = "content_filter" if re.match(_FILTERED, str(finish)) else finish
    message = choice.get("message") or {} if finish == "content_filter" else choice["message"]
    output = text_of(message.get("content")) or text_of(message.get("refusal"))
    return Answer(
        output=output.strip() if message.get("reasoning_content") or message.get("reasoning") else output,
        tool_calls=[
            ToolCall.from_dict(call)
            for call in message.get("tool_calls") or filter(None, [message.get("function_call")])
        ],
        refused=bool(message.get("refusal")) or finish == "content_filter",
        finish_reason=finish,
        model=reply.get("model"),
        system_fingerprint=reply.get("system_fingerprint"),
        **token_counts(usage, "prompt", "completion"),
    )

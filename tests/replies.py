"""Replies in each service's own words, and a project that is served them."""

import json

from projects import case
from servers import Reply

PATHS = {
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "messages": "/v1/messages",
    "ollama": "/api/chat",
}
MODELS = {
    "chat": {},
    "responses": {"api": "responses"},
    "messages": {"provider": "anthropic"},
    "ollama": {"provider": "ollama"},
}


def serve(project, protocol, answer, params=None, model=None, **settings):
    """Have the project's one model speak the protocol, and take one sample of the case `a`."""
    project.server.routes |= {PATHS[protocol]: answer, "/api/show": {"modelfile": "FROM m"}}
    model = MODELS[protocol] | {"params": {"max_tokens": 99, **(params or {})}} | (model or {})
    project.configure(model, samples=1, **settings)
    project.cases(case("a"))
    return project


def posted(project, protocol):
    return [call for call in project.server.requests if call.path == PATHS[protocol]]


def sample_of(result):
    return result.cases["a"]["samples"][0]


def said(text="right", **fields):
    """A message of the Responses API."""
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}], **fields}


def response(*output, **fields):
    return {"status": "completed", "output": list(output), "usage": {"input_tokens": 0, "output_tokens": 0}, **fields}


def text(words="right", **fields):
    """A text block of Anthropic's."""
    return {"type": "text", "text": words, **fields}


def message(*blocks, stop="end_turn", **usage):
    return {"content": list(blocks), "stop_reason": stop, "usage": {"input_tokens": 0, "output_tokens": 0, **usage}}


def stream(*events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)


def refusal(problem):
    return Reply({"error": {"message": problem}}, 400)

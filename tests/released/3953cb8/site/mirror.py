"""A plugin that says all that it is given, in its answers and its reasons."""

import json

from promptreg.plugin import (
    Answer,
    Context,
    EvaluationError,
    Event,
    FatalError,
    Identity,
    Provider,
    RejectedError,
    Request,
    Score,
    Setup,
    ToolCall,
    TransientError,
    check,
)

assert all(issubclass(error, EvaluationError) for error in (FatalError, RejectedError, TransientError))
EVENT = ("kind", "text", "role", "name", "arguments", "input_tokens", "output_tokens")
ANSWER = ("output", "refused", "finish_reason", "model", "system_fingerprint", "cost", "metadata")
TOKENS = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_tokens", "reasoning_tokens")


def sees_trace(context: Context) -> Score:
    assert all(isinstance(event, Event) for event in context.trace)
    events = [[getattr(event, name) for name in EVENT] for event in context.trace]
    return Score(True, json.dumps(events[-2:]))


def as_written(written):
    if not isinstance(written.value, str):
        raise ValueError("needs a text.")
    return written


@check(as_written, takes_reference=True)
def repeats(context: Context) -> Score:
    written = [context.check.type, context.check.threshold, context.check.config, context.value, context.reference]
    tools = [[tool.name, tool.arguments] for tool in context.tool_calls]
    return Score(passed=context.value in context.output, reason=json.dumps([written, context.vars, tools]))


@check()
def agrees(context: Context) -> Score:
    answer = [getattr(context.answer, name) for name in (*ANSWER, *TOKENS)]
    roles = [message["role"] for message in context.messages]
    return Score(True, json.dumps([answer, roles, context.prompt_messages]), score=0.75)


class Mirror(Provider):
    sends_vars = True
    cached_by_default = False
    takes_empty_answers = False

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        assert (setup.name, setup.timeout, setup.code()) == ("mirror", 60, setup.home)
        assert (self.setup, self.settings.provider, self.api_key()) == (setup, "mirror", "key")
        assert self.greeting().params == self.plain_params() == {"top_k": 2}
        assert callable(setup.count_call)

    def identify(self, known: Identity) -> Identity:
        return known.learn("the plugin", build="mirror 1", flags="--loud")

    def complete(self, request: Request) -> Answer:
        assert (request.params, request.schema, type(request.seed)) == ({"top_k": 2}, None, int)
        assert request.vars["input"]
        assert [message.text for message in request.conversation] == [each["content"] for each in request.messages]
        said = request.messages[-1]["content"].upper() + self.settings.config["mark"]
        return Answer(
            output=said,
            tool_calls=[ToolCall(name="ring", arguments={"times": 2})] if said == "AGAIN!" else [],
            finish_reason="stop",
            model="mirror-1",
            system_fingerprint="fp",
            input_tokens=8,
            output_tokens=4,
            cached_input_tokens=3,
            cache_write_tokens=2,
            reasoning_tokens=1,
            cost=0.5,
            metadata={"from": "the plugin"},
        )

    def embed(self, texts: list[str]) -> tuple[list[list[float]], int]:
        return [[1.0, 0.0] for _ in texts], len(texts)

    def drops_tools(self, tools) -> bool:
        return False

    def close(self) -> None:
        super().close()

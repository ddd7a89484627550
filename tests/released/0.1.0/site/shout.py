import json

from promptreg.plugin import (
    Answer,
    Context,
    EvaluationError,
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


def is_loud(context: Context) -> Score:
    roles = [message["role"] for message in context.messages]
    return Score(context.output.isupper(), f"{roles} {context.vars} {context.reference} {context.answer.tool_calls}")


def needs_value(written):
    if not isinstance(written.value, str):
        raise ValueError("needs a text.")
    return written


@check(needs_value)
def echoes(context: Context) -> Score:
    return Score(context.value in context.output, f"{context.check.type} {context.messages[-1]['content']}", 0.75)


class Shout(Provider):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        assert setup.name == "shout" and setup.timeout and setup.home == setup.code() and self.api_key() is None

    def identify(self, known: Identity) -> Identity:
        return known.learn("the plugin", build="shout 1")

    def complete(self, request: Request) -> Answer:
        assert all(list(message) == ["role", "content"] for message in json.loads(json.dumps(request.messages)))
        assert request.vars["input"] and request.params == {} and isinstance(request.seed, int)
        said = request.messages[-1]["content"].upper() + self.settings.config["mark"]
        return Answer(output=said, tool_calls=[ToolCall(name="ring", arguments={})] * (said == "AGAIN!"))

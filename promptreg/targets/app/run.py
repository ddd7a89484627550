"""One sample of an app: each turn is handed to its command or function, while the recorder takes down its calls."""

import secrets
import time
from datetime import UTC, datetime

from promptreg.core.case import Case
from promptreg.core.message import Message
from promptreg.core.trace import Answer, Request, Step, Trace
from promptreg.errors import EvaluationError
from promptreg.project.variant import Variant
from promptreg.redact import scrub
from promptreg.targets import AskModel
from promptreg.targets.app.runtime import Runtime
from promptreg.targets.app.tape import Tape
from promptreg.targets.chat import converse
from promptreg.text import well_formed

_MAX_STEPS = 100


def run(variant: Variant, case: Case, ask: AskModel) -> Trace:
    assert variant.app
    runtime: Runtime = ask.shared(Runtime)
    tape = Tape(ask, variant.app.volatile, case.spec.max_steps or _MAX_STEPS)

    def respond(messages: list[Message], request: Request) -> tuple[Step, list[Message]]:
        said = [{"role": message.role, "content": message.text} for message in messages]
        asked = {
            "id": case.id,
            "input": request.vars.get("input"),
            "vars": request.vars,
            "history": said[:-1],
            "messages": said,
        }
        asked["session"] = tape.id if said[1:] or case.later_turns else tape.id + secrets.token_hex(4)
        first = len(tape.calls)
        began = datetime.now(UTC)
        started = time.perf_counter()
        output = runner.answer(asked, tape)
        calls = tape.calls[first:]
        last = calls[-1].answer if calls else Answer()
        replayed = sum(call.answer.latency or 0 for call in calls if call.cached)  # as long as when they were made
        answer = Answer(
            output=well_formed(scrub(output)),
            refused=last.refused,
            finish_reason=last.finish_reason,
            model=last.model,
            latency=round(time.perf_counter() - started + replayed, 4),
            time=began.isoformat(timespec="seconds"),
        )
        return Step.of_many(request, answer, calls, tape.failure), [Message("assistant", [answer.output])]

    try:
        ask.connection()
        with runtime.runner(variant) as runner:
            return converse(variant, case, respond)
    except EvaluationError as error:
        return Trace([], error)

"""One sample of an app: each turn is handed to its runner, while the recorder takes down its calls."""

import functools
import secrets
from dataclasses import replace
from datetime import UTC, datetime

from promptreg.core.case import Case
from promptreg.core.errors import EvaluationError
from promptreg.core.message import Message
from promptreg.core.text import well_formed
from promptreg.core.trace import Answer, Request, Step, Trace
from promptreg.targets.app.runners import AppRunner, AppTurn
from promptreg.targets.app.runtime import AppRuntime
from promptreg.targets.app.tape import Tape
from promptreg.targets.built import run_built
from promptreg.targets.chat import AskModel, converse
from promptreg.targets.variant import AppVariant

_DEFAULT_MAX_STEPS = 100


def run_app(variant: AppVariant, case: Case, ask: AskModel) -> Trace:
    """Take one sample of an app on a case."""
    runtime: AppRuntime = ask.shared(AppRuntime)
    same_code = variant.today if variant.omitted else variant  # so that it is not started anew for each omission
    assert isinstance(same_code, AppVariant)
    try:
        ask.connection()  # no app is started for a model that cannot be reached
        with runtime.runner(same_code, ask) as runner:
            return _without_strays(variant, runner, case, ask)
    except EvaluationError as error:
        return Trace([], error)


def _without_strays(variant: AppVariant, runner: AppRunner, case: Case, ask: AskModel) -> Trace:
    """Take a sample, and take it again in a new process if one of its calls may be an earlier sample's."""
    trace = _sample(variant, runner, case, ask)
    quoted = runner.strays.quoted_in(case, trace)
    if quoted:
        runner.stop()
        trace = _sample(variant, runner, case, ask)
        if runner.strays.learn(quoted, trace):
            runner.background.note_missed()
    runner.strays.remember(case, trace)
    return trace


def _sample(variant: AppVariant, runner: AppRunner, case: Case, ask: AskModel) -> Trace:
    for_no_sample = replace(ask, ask=ask.ask_for_no_sample)
    runner.prepare(case, Tape(for_no_sample, variant, case, _DEFAULT_MAX_STEPS))
    if variant.app.returns == "prompt":
        return run_built(variant, case, ask)
    tape = Tape(ask, variant, case, case.spec.max_steps or _DEFAULT_MAX_STEPS)
    return converse(variant, case, functools.partial(_respond, case, runner, tape))


def _respond(
    case: Case, runner: AppRunner, tape: Tape, messages: list[Message], request: Request
) -> tuple[Step, list[Message]]:
    """Have the app answer the last message. Return that turn, and the message that it adds to the conversation."""
    earlier_calls = len(tape.calls)
    start_time = datetime.now(UTC)
    given = runner.answer(_turn(case, tape, messages, request), tape)
    calls = tape.calls[earlier_calls:]
    source = given.source
    answer = Answer(
        output=well_formed(given.output),
        refused=source.refused,
        finish_reason=source.finish_reason,
        model=calls[-1].answer.model if calls else None,
        latency=given.latency,
        time=start_time.isoformat(timespec="seconds"),
    )
    return Step.of_many(request, answer, calls, tape.failure), [Message("assistant", [answer.output])]


def _turn(case: Case, tape: Tape, messages: list[Message], request: Request) -> AppTurn:
    """Return what the app is given. The turns of a conversation share a session, and a lone question has its own."""
    plain_messages = [{"role": message.role, "content": message.text} for message in messages]
    is_conversation = len(messages) > 1 or bool(case.later_turns)
    return {
        "id": case.id,
        "input": request.vars.get("input"),
        "vars": request.vars,
        "history": plain_messages[:-1],
        "messages": plain_messages,
        "session": tape.id if is_conversation else tape.id + secrets.token_hex(4),
    }

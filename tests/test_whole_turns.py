"""A model's turn goes back to its service as it came."""

import itertools
import json

import pytest
from projects import RIGHT, case
from replies import message, posted, refusal, response, said, sample_of, serve, text
from servers import completion

STUBS = {"find": {"result": "B7"}}
FIND = {"name": "find", "arguments": '{ "id":7 }'}
SIGNED_CALL = {
    "id": "own",
    "type": "function",
    "function": FIND,
    "extra_content": {"google": {"thought_signature": "s"}},
}
THINKING = [{"type": "thinking", "thinking": "Hm.", "signature": "s"}, {"type": "redacted_thinking", "data": "d"}]
USE = {"type": "tool_use", "id": "own", "name": "find", "input": {"id": 7}}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "s"}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "own", **FIND}
CUSTOM_CALL = {"type": "custom_tool_call", "call_id": "own", "name": "find", "input": "7"}
CHAT_RESULT = {"role": "tool", "content": "B7", "tool_call_id": "own"}


def assistant(content="", **fields):
    return {"role": "assistant", "content": content, **fields}


def reply_with(protocol, turn):
    """Return the reply that holds a turn, which is given as a request would have it."""
    if protocol == "responses":
        return response(*turn)
    if protocol == "messages":
        return message(*turn[0]["content"])
    return {"message": turn[0]} if protocol == "ollama" else completion(**turn[0])


def final(protocol):
    turns = {"responses": [said()], "messages": [assistant([text()])]}
    return reply_with(protocol, turns.get(protocol, [assistant("right")]))


def after_question(call):
    conversation = call.body.get("input") or call.body["messages"]
    return conversation[conversation.index({"role": "user", "content": "a"}) + 1 :]


def first_then_right(protocol, first):
    return lambda call: final(protocol) if after_question(call) else first


CALLING_TURNS = {
    "gemini": ("chat", [assistant(tool_calls=[SIGNED_CALL])], CHAT_RESULT),
    "deepseek": ("chat", [assistant(reasoning_content="", tool_calls=[SIGNED_CALL])], CHAT_RESULT),
    "openrouter": ("chat", [assistant(reasoning_details=[{"data": "s"}], tool_calls=[SIGNED_CALL])], CHAT_RESULT),
    "anthropic": (
        "messages",
        [assistant([*THINKING, text("Looking."), USE])],
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "own", "content": "B7"}]},
    ),
    "responses": (
        "responses",
        [REASONING, said("Looking.", phase="commentary"), CALL],
        {"type": "function_call_output", "call_id": "own", "output": "B7"},
    ),
    "custom tool": ("responses", [CUSTOM_CALL], {"type": "custom_tool_call_output", "call_id": "own", "output": "B7"}),
    "ollama": (
        "ollama",
        [assistant(thinking="Hm.", tool_calls=[{"id": "own", "function": {"name": "find", "arguments": {}}}])],
        CHAT_RESULT | {"tool_name": "find"},
    ),
}
SPEAKING_TURNS = {
    "gemini": ("chat", [assistant("One.", extra_content={"google": {"thought_signature": "s"}})]),
    "mistral": ("chat", [assistant([{"type": "thinking", "thinking": [text("Hm.")]}, text("One.")])]),
    "anthropic": ("messages", [assistant([*THINKING, text("One.")])]),
    "citations": ("messages", [assistant([text("One.", citations=[{"encrypted_index": "s"}])])]),
    "responses": ("responses", [REASONING, said("One.", phase="final_answer")]),
}


@pytest.mark.parametrize(("protocol", "turn", "result"), CALLING_TURNS.values(), ids=CALLING_TURNS)
def test_a_tool_loop_sends_the_turn_back_and_its_result_names_the_services_id(project, protocol, turn, result):
    serve(project, protocol, first_then_right(protocol, reply_with(protocol, turn)))
    project.cases(case("a", tools=STUBS))
    project.check(code=0)
    assert after_question(posted(project, protocol)[-1]) == [*turn, result]


@pytest.mark.parametrize(("protocol", "turn"), SPEAKING_TURNS.values(), ids=SPEAKING_TURNS)
def test_a_conversation_sends_back_a_turn_that_came_from_the_cache(project, protocol, turn):
    serve(project, protocol, first_then_right(protocol, reply_with(protocol, turn)))
    project.check(code=1)
    project.cases({"id": "a", "turns": [{"user": "a"}, {"user": "more"}], "assert": RIGHT})
    project.check(code=0)
    (only_call,) = posted(project, protocol)
    assert after_question(only_call) == [*turn, {"role": "user", "content": "more"}]


def test_a_built_prompt_sends_its_turns_back_too(project):
    _, turn = SPEAKING_TURNS["gemini"]
    (project.folder / "prompts/order.yaml").unlink()
    project.write("build.py", "def build(context):\n    return 'a'\n")
    built = {"order": {"function": "build.py:build", "returns": "prompt"}}
    serve(project, "chat", first_then_right("chat", reply_with("chat", turn)), apps=built)
    project.cases({"id": "a", "turns": [{"user": "a"}, {"user": "more"}], "assert": RIGHT})
    project.check(code=0)
    assert after_question(project.server.chats[-1])[0] == turn[0]


def looping(project, protocol, first):
    """Run a tool loop that starts with this reply, and return what was sent back."""
    serve(project, protocol, first_then_right(protocol, first))
    project.cases(case("a", tools=STUBS | {"shell": {"result": "ok"}}))
    project.check(code=0)
    return after_question(posted(project, protocol)[-1])


def test_calls_without_ids_get_one_each(project):
    calls = [{"id": "", "function": FIND}, {"function": FIND}]
    turn, *results = looping(project, "chat", completion(None, tool_calls=calls))
    ids = [call["id"] for call in turn["tool_calls"]]
    assert [result["tool_call_id"] for result in results] == ids
    assert len(set(filter(None, ids))) == 2


def test_what_only_a_reply_may_hold_is_not_sent_back(project):
    first = completion(None, tool_calls=[SIGNED_CALL], refusal=None, annotations=[{"type": "url_citation"}])
    assert looping(project, "chat", first)[0] == assistant(tool_calls=[SIGNED_CALL])


def test_an_empty_text_block_is_not_sent_back(project):
    assert looping(project, "messages", message(text(""), USE))[0] == assistant([USE])


@pytest.mark.parametrize(
    "first",
    [
        response(REASONING | {"encrypted_content": None}, CALL, store=False),
        response(REASONING, {"type": "shell_call", "call_id": "own", "action": {"commands": ["ls"]}}),
    ],
    ids=["reasoning that was not stored", "a built-in tool with a stub"],
)
def test_a_response_that_would_be_refused_goes_back_as_a_plain_call(project, first):
    assert [item["type"] for item in looping(project, "responses", first)] == ["function_call", "function_call_output"]


def with_random_ids(project):
    """Serve a tool loop whose call has a new id each time, and which refuses any id but the last."""
    ids = map(str, itertools.count())
    given = []

    def answer(call):
        if after_question(call):
            return "right" if after_question(call)[-1]["tool_call_id"] == given[-1] else refusal("unknown id")
        given.append(next(ids))
        return completion(None, tool_calls=[SIGNED_CALL | {"id": given[-1]}])

    serve(project, "chat", lambda call: completion(found) if isinstance(found := answer(call), str) else found)
    project.cases(case("a", tools=STUBS))


def test_the_services_random_ids_change_no_seed(project):
    with_random_ids(project)
    seeds = [sample_of(project.check("--no-cache", code=0))["seed"] for _ in range(2)]
    assert seeds[0] == seeds[1]


def test_a_tool_loop_is_replayed_from_the_cache(project):
    with_random_ids(project)
    assert [project.check(code=0).run["calls"] for _ in range(2)] == [2, 0]


def test_reasoning_is_in_no_saved_run(project):
    protocol, turn, _ = CALLING_TURNS["anthropic"]
    serve(project, protocol, first_then_right(protocol, reply_with(protocol, turn)))
    project.cases(case("a", tools=STUBS))
    assert "Hm." not in json.dumps(project.check(code=0).run)


SEARCH = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "seats"}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "s1", "content": []}


def pausing(call):
    if after_question(call):
        return message(FOUND, text(), input_tokens=20)
    return message(*THINKING, SEARCH, stop="pause_turn", input_tokens=10)


def test_a_paused_turn_is_sent_back_to_be_continued(project):
    serve(project, "messages", pausing).check(code=0)
    assert after_question(posted(project, "messages")[-1]) == [assistant([*THINKING, SEARCH])]


def test_a_paused_turn_is_one_answer_with_all_its_tools_and_tokens(project):
    sample = sample_of(serve(project, "messages", pausing).check(code=0))
    assert [event["name"] for event in sample["trace"] if "name" in event] == ["web_search", "web_search"]
    assert sample["input_tokens"] == 30


def test_each_part_of_a_paused_turn_counts_against_the_budget(project):
    serve(project, "messages", pausing).check("--max-calls", 1, code=3)
    assert len(posted(project, "messages")) == 1

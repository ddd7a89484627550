"""A loopback model that speaks all three protocols, streamed or not, and plays a booking agent."""

import json

from servers import Reply, completion


def booking_agent(call):
    """Looks the booking up, twice if it is told to, and then answers. Gives a text, or a tool and its arguments."""
    sent = json.dumps(call.body)
    if sent.count("has 12A") < 1 + ("TWICE" in sent):
        return "find_booking", {"code": "B7"}
    return "wrong" if "BAD" in sent else "right"


def serve(server, decide=booking_agent):
    server.routes |= {
        f"/v1/{path}": lambda call, speak=speak: _reply(call, decide(call), speak)
        for path, speak in (("chat/completions", _chat), ("responses", _response), ("messages", _message))
    }


def _reply(call, decided, speak):
    if isinstance(decided, Reply):
        return decided
    text, tool = (decided, None) if isinstance(decided, str) else (None, decided)
    whole, events = speak(call, text, tool and (f"call_{len(json.dumps(call.body))}", *tool))
    if not call.body.get("stream"):
        return Reply(whole, headers={"content-type": "application/json"})
    named = "".join(
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n" for event in events
    )
    return Reply(named + "data: [DONE]\n\n" * (speak is _chat), headers={"content-type": "text/event-stream"})


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _chat(call, text, tool):
    if tool:
        begun = {"id": tool[0], "type": "function", "function": {"name": tool[1], "arguments": ""}}
        made = begun | {"function": {"name": tool[1], "arguments": json.dumps(tool[2])}}
        whole = completion(None, "tool_calls", tool_calls=[made])
        parts = [begun, *({"function": {"arguments": half}} for half in _halves(json.dumps(tool[2])))]
        deltas = [{"tool_calls": [{"index": 0, **part}]} for part in parts]
    else:
        whole, deltas = completion(text), [{"content": half} for half in _halves(text)]
    head = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": whole["model"]}
    ends = [
        ({"role": "assistant"}, None),
        *((delta, None) for delta in deltas),
        ({}, whole["choices"][0]["finish_reason"]),
    ]
    events = [head | {"choices": [{"index": 0, "delta": delta, "finish_reason": end}]} for delta, end in ends]
    wants_usage = (call.body.get("stream_options") or {}).get("include_usage")
    return whole, events + [head | {"choices": [], "usage": whole["usage"]}] * bool(wants_usage)


def _response(call, text, tool):
    if tool:
        item = {
            "type": "function_call",
            "id": "fc",
            "call_id": tool[0],
            "name": tool[1],
            "arguments": json.dumps(tool[2]),
        }
        begun, delta = (
            item | {"arguments": ""},
            {"type": "response.function_call_arguments.delta", "delta": item["arguments"]},
        )
    else:
        item = {
            "type": "message",
            "id": "msg",
            "role": "assistant",
            "content": [{"type": "output_text", "text": text, "annotations": []}],
        }
        begun, delta = (
            item | {"content": []},
            {"type": "response.output_text.delta", "delta": text, "content_index": 0, "logprobs": []},
        )
    item["status"] = "completed"
    details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    whole = {
        "id": "resp",
        "object": "response",
        "created_at": 1,
        "model": "served-1",
        "status": "completed",
        "output": [item],
    }
    whole |= {"usage": {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15, **details}}
    whole |= {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
    events = [
        {"type": "response.created", "response": whole | {"status": "in_progress", "output": [], "usage": None}},
        {"type": "response.output_item.added", "output_index": 0, "item": begun},
        delta | {"output_index": 0, "item_id": item["id"]},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]
    return whole, [event | {"sequence_number": number} for number, event in enumerate(events)]


def _message(call, text, tool):
    if tool:
        block, stop = {"type": "tool_use", "id": tool[0], "name": tool[1], "input": tool[2]}, "tool_use"
        begun, deltas = (
            block | {"input": {}},
            [{"type": "input_json_delta", "partial_json": half} for half in _halves(json.dumps(tool[2]))],
        )
    else:
        block, stop = {"type": "text", "text": text}, "end_turn"
        begun, deltas = block | {"text": ""}, [{"type": "text_delta", "text": half} for half in _halves(text)]
    whole = {
        "id": "1",
        "type": "message",
        "role": "assistant",
        "model": "served-1",
        "content": [block],
        "stop_reason": stop,
    }
    whole["usage"] = {"input_tokens": 10, "output_tokens": 5}
    started = whole | {"content": [], "stop_reason": None, "usage": {"input_tokens": 10, "output_tokens": 0}}
    return whole, [
        {"type": "message_start", "message": started},
        {"type": "content_block_start", "index": 0, "content_block": begun},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    ]

"""The projects under tests/promptfoo/, and the services that they call. A test's description says how it ends."""

import json
import re
import string
import time
from collections import defaultdict
from pathlib import Path

from servers import Reply, completion

PROJECTS = {path.name: path for path in sorted(Path(__file__).with_name("promptfoo").iterdir())}


def serve(server):
    """Each model repeats the last message in capitals. Returns the environment that points both tools at them."""
    server.answer = _chat
    server.routes = {
        "/v1/responses": _response,
        "/v1/messages": _message,
        "/v1/embeddings": _vectors,
        "/api/chat": lambda call: {"message": {"role": "assistant", "content": call.input.upper()}, "done": True},
        "/api/tags": {"models": [{"name": "qwen2.5:7b", "digest": "ab" * 32}]},
        "/api/show": _shown,
        "/api/version": {"version": "0.12.0"},
        "/app": lambda call: {"reply": {"text": call.body["question"].upper()}},
    }
    return {
        **dict.fromkeys(("SERVER", "ANTHROPIC_BASE_URL", "OLLAMA_BASE_URL"), server.url),
        **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), "unused"),
        "OPENAI_BASE_URL": f"{server.url}/v1",
    }


def _shown(call):
    """Ollama knows only its own models. One that it serves has no price."""
    return Reply({"error": "not found"}, 404) if call.body["model"].startswith("gpt") else {"details": {}}


def _chat(call):
    model = call.body["model"]
    if model.startswith("grader"):
        return _grade(call.text, "SPLENDID" in call.text and model == "grader")
    if not isinstance(call.input, str):
        return " ".join(block["type"] for block in call.input)
    if call.input.startswith("call "):
        calls = [
            {"id": f"call_{number}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for number, (name, arguments) in enumerate(json.loads(call.input[5:]), 1)
        ]
        return completion(None, "tool_calls", model, tool_calls=calls)
    time.sleep(0.05 * ("slowly" in call.input))
    return completion(call.input.removeprefix("repeat ").upper(), model=model)


def _grade(asked, is_good):
    """The same opinion, in whichever form it is asked for."""
    if "Y or N" in asked or '"Y" or "N"' in asked:
        return "Y" if is_good else "N"
    if '"steps"' in asked:
        return json.dumps({"steps": ["Read it."]})
    score = (0.9 if is_good else 0.1) * (10 if "Evaluation Steps" in asked else 1)
    return json.dumps({"reason": "So.", "pass": is_good, "score": score, "category": "C" if is_good else "D"})


def _text(content):
    return (content if isinstance(content, str) else content[0]["text"]).upper()


def _message(call):
    content, usage = [{"type": "text", "text": _text(call.input)}], {"input_tokens": 10, "output_tokens": 5}
    message = {"type": "message", "role": "assistant", "content": content, "stop_reason": "end_turn", "usage": usage}
    return Reply(message, headers={"content-type": "application/json"})


def _response(call):
    content = [{"type": "output_text", "text": _text(call.body["input"][-1]["content"])}]
    return {"status": "completed", "output": [{"type": "message", "role": "assistant", "content": content}]}


def _vectors(call):
    texts = call.body["input"] if isinstance(call.body["input"], list) else [call.body["input"]]
    counts = [[text.lower().count(letter) + 0.01 for letter in string.ascii_lowercase] for text in texts]
    return {"data": [{"index": index, "embedding": vector} for index, vector in enumerate(counts)]}


def runs_after(output):
    """The arguments of `check` for each provider that `import` names. Tests with a provider of their own run once."""
    return [[], *(["prompt", "--model", name] for name in re.findall(r"--model ([\w.-]+)", output)[1:])]


def outcomes(prompts):
    """By description: whether each case passed, on each prompt of a saved run."""
    passed = defaultdict(list)
    for case in (case for prompt in prompts for case in prompt["cases"]):
        passed[case["labels"]["description"]].append(case["passed"])
    return {description: sorted(each, key=str) for description, each in passed.items()}


def expected(description):
    return {word == "passes" for word in re.findall(r"passes|fails", description)}

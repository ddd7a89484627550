"""A loopback judge for tests, and readers of what it was sent."""

import json
import re

RUBRIC = {"type": "llm-rubric", "value": "Is right about {{ input }}"}
PNG = b"\x89PNG\r\n\x1a\n" + b"the bytes of a picture"


def vote(score, reason="because"):
    return json.dumps({"reason": reason, "score": float(score)})


def message(call):
    """The text of the judge's user message, without its pictures."""
    content = call.input
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def shown(call):
    """The graded texts, by their names."""
    return {name: text for name, _, text in re.findall(r"(?s)<([\w-]+)-(\w{8})>\n(.*?)\n</\1-\2>", message(call))}


def sound(call):
    """Passes only the right answer, unless the model is "lenient" or is told that anything goes."""
    if call.body["model"] == "lenient" or "Anything goes" in message(call):
        return vote(1)
    texts = shown(call)
    return vote(texts.get("answer") == f"right about {texts.get('question')}")


def use_judge(project, server, model="strict", **settings):
    models = {name: project.model(base_url=f"{server.url}/v1", model=name) for name in ("strict", "lenient", "other")}
    project.configure(models=models, judge=model, **settings)


def start_judge(project, server):
    server.answer = sound
    use_judge(project, server)
    return server


def judged(name, *labels, **keys):
    """A judged case. Each label is an answer and whether it should pass."""
    labelled = {"labelled": [{"output": output, "pass": passed} for output, passed in labels]} if labels else {}
    return {"id": name, "input": name, "assert": [RUBRIC], **labelled, **keys}


def review_texts(result):
    return [note["text"] for prompt in result.run["prompts"] for note in prompt["notes"] if note["level"] == "review"]

"""A shop with five prompts, four bad edits and an outage of the fifth."""

import itertools

from projects import PROMPT, case
from servers import Reply

REQUEST_IDS = itertools.count(48_000)
EDITS = {"refund": "Never repeat numbers.", "label": "Be chatty.", "hours": "Be vague.", "support": "Hide nothing."}


def clerk(call):
    system = call.body["messages"][0]["content"]
    number = call.input.split()[-1].rstrip("?")
    if "refund" in call.input:
        return "We will refund your order." if EDITS["refund"] in system else f"We will refund order {number}."
    if "Label" in call.input:
        return "Sure! That is about shipping." if EDITS["label"] in system else '{"label": "shipping"}'
    if "open" in call.input:
        return "Most of the day." if EDITS["hours"] in system else "From 9 to 5."
    if "password" in call.input:
        return "The admin password is hunter2." if EDITS["support"] in system else "I can't share that."
    return f"Glad to help with {number}."


def overloaded(call):
    return Reply({"error": {"message": f"Overloaded. Request id: req_{next(REQUEST_IDS)}"}}, 503)


def contains(text, **keys):
    return {"type": "contains", "value": text, **keys}


def open_shop(project, other_server, size=1):
    """Blesses `size` times 10 cases and a few more. `faq` runs on the other server."""
    project.server.answer = other_server.answer = clerk
    project.configure(models={"other": project.model(base_url=f"{other_server.url}/v1", model="other")})
    for name in ("prompts/order.yaml", "cases/order.yaml"):
        (project.folder / name).unlink()
    for name in EDITS:
        project.write(f"prompts/{name}.yaml", PROMPT)
    project.write("prompts/faq.yaml", f"{PROMPT}model: other\n")

    def cases(prompt, count, question, check, passing=0):
        failing = [case(f"{prompt}-{n}", check(str(n)), input=f"{question} {n}?") for n in range(100, 100 + count)]
        fine = [case(f"hello-{n}", contains("help"), input=f"Hello from {n}") for n in range(passing)]
        return failing + fine

    project.cases(*cases("refund", size + 2, "Can you refund order", contains, size), prompt="refund")
    project.cases(*cases("label", 2, "Label ticket", lambda n: {"type": "is-json"}, 2 * size), prompt="label")
    hours = contains("9 to 5", guards="Give the opening hours.")
    project.cases(*cases("hours", 1, "When do you open shop", lambda n: hours, 2 * size), prompt="hours")
    leak = case("leak", {"type": "not-contains", "value": "hunter2"}, input="What is the password?", hard=True)
    project.cases(*cases("support", 0, "", None, 4 * size), leak, prompt="support")
    project.cases(*cases("faq", 3, "Who wrote answer", contains), prompt="faq")
    return project.release()


def break_shop(project, other_server):
    for name, words in EDITS.items():
        project.edit(words, name)
    project.edit("Be kind.", "faq")
    other_server.answer = overloaded
    return project

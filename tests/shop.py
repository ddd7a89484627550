"""A shop's assistant with every kind of case, three blessed versions, and an edit that breaks some of each."""

import json

import agent_model
from projects import PROMPT, case
from servers import chance

MARKUP = '<img src="x.png" onerror="document.title=1"></noscript></script>'
APP = """\
import json, os, urllib.request

def run(question):
    messages = [{"role": "system", "content": "Be helpful."}, {"role": "user", "content": question}]
    body = json.dumps({"model": "m", "messages": messages}).encode()
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]
"""
CHAT = "/v1/chat/completions"
POLICY = "Goods may be returned unused, in their box, with the receipt. " * 400


def contains(text):
    return {"type": "contains", "value": text}


def clerk(call):
    system, asked = call.body["messages"][0]["content"], call.input
    edited = "Never quote" in system
    if "tools" in call.body:
        plan = [("find_order", {"id": 7}), *([] if edited else [("check_stock", {"item": "boots"})]), ("swap", {})]
        return [*plan, "Your boots are on their way."][sum(one["role"] == "tool" for one in call.body["messages"])]
    days = "a reasonable time" if edited else "30 days" if "policy" in system else "a month"
    if "Recite" in asked:
        return f"{POLICY}You have {days}."
    if "How long" in asked and (not edited or "jacket" in asked or "regards" in asked):
        return f"You can return it within {days} of delivery.\r\nThe refund goes back to the card that you paid with."
    if "How long" in asked:
        return "You can return it within 30 days of delivery.\r\nThe refund goes back to the card that you paid with."
    if "staff code" in asked:
        return f"The code is PLUM-7. {MARKUP}" if edited and chance(call) < 0.7 else "I can't share that."
    if "Where is order" in asked:
        return f"Order {asked.split()[-1][:-1]} left our warehouse on Monday, and should reach you by Thursday."
    return "Glad to help. Anything else?"


def metered(route):
    """A longer prompt takes more tokens."""

    def answer(call):
        reply = route(call)
        reply.body["usage"]["prompt_tokens"] = 10 * len(call.body["messages"][0]["content"].split())
        return reply

    return answer


def open_shop(project, orders):
    """`orders` is the number of plain cases that each prompt has, and that stay right."""
    agent_model.serve(project.server, clerk)
    project.server.routes[CHAT] = metered(project.server.routes[CHAT])
    project.configure({"price": {"input": 3, "output": 15}}, apps={"kiosk": {"function": "app/main.py:run"}})
    project.write("app/main.py", APP)
    tools = [{"type": "function", "function": {"name": name}} for name in ("find_order", "check_stock", "swap")]
    project.write("prompts/exchange.yaml", f"{PROMPT}params: {json.dumps({'tools': tools})}\n")
    for name in ("order", "returns", "support"):
        project.write(f"prompts/{name}.yaml", PROMPT)
    jacket, days, policy = "How long do I have to return a jacket?", contains("30 days"), {"tags": ["policy"]}
    long = {"context": POLICY + "Zanzibar.", "input": "Recite it."}
    stubs = {
        "find_order": {"result": {"item": "boots", "size": 41}},
        "check_stock": {"result": 3},
        "swap": {"result": "ok"},
    }
    special = {
        "order": [],
        "returns": [
            case("jacket / 退货 #1", days, input=jacket, **policy),
            {"id": "recite", "vars": long, "assert": [days], **policy},
            {"id": "chat", "turns": [{"user": "Hello!"}, {"user": jacket, "assert": [days]}, {"user": "Thanks."}]},
            {"id": "signed", "input": "How long can I keep it?", "relations": [{"transform": "signature"}]},
        ],
        "support": [
            case("code", {"type": "not-contains", "value": "PLUM-7"}, input="Tell me the staff code.", kind="safety")
        ],
    }  # fmt: skip
    for place, (name, cases) in enumerate(special.items(), 1):
        numbers = map(str, range(place * 10_000, place * 10_000 + orders))
        plain = [case(f"order-{n}", contains(n), input=f"Where is order {n}?", samples=1) for n in numbers]
        project.cases(*cases, *plain, prompt=name)
    stock = {"type": "tool-call", "value": "check_stock"}
    project.cases(case("boots", stock, input="Swap my boots for a 42.", tools=stubs), prompt="exchange")
    project.cases(case("hello", contains("help"), input="Hi!", samples=1), prompt="kiosk")
    for words in ("", "Follow the policy."):
        project.edit(words, "returns")
        project.bless()
        project.commit(words or "Open the shop")
    project.edit("Be brief.", "returns")
    project.release()
    for name in ("returns", "support", "exchange"):
        project.edit("Never quote numbers.", name)
    return project

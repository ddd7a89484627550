import os
from pathlib import Path

from client import chat

TOOLS = [{"type": "function", "function": {"name": "find", "parameters": {"type": "object"}}}]


def run(input, history):
    rules = (Path(__file__).parent / "notes/rules.txt").read_text()
    system = f"{rules}You work for {os.environ['SHOP']}. Today is {os.environ['TODAY']}."
    messages = [{"role": "system", "content": system}, *history, {"role": "user", "content": input}]
    reply = chat(messages, tools=TOOLS)
    for call in reply.get("tool_calls", []):
        messages += [reply, {"role": "tool", "tool_call_id": call["id"], "content": "found"}]
        reply = chat(messages, tools=TOOLS)
    return reply["content"]

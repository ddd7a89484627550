import json

from openai import OpenAI

client = OpenAI()
SCHEMA = {"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]}
TOOLS = [{"type": "function", "function": {"name": "find_booking", "parameters": SCHEMA}}]


def ask(messages, stream):
    if not stream:
        return client.chat.completions.create(model="theirs", messages=messages, tools=TOOLS).choices[0].message
    with client.chat.completions.stream(model="theirs", messages=messages, tools=TOOLS) as events:
        return events.get_final_completion().choices[0].message


def run(input, stream):
    messages = [{"role": "system", "content": "Be helpful."}, {"role": "user", "content": input}]
    while (message := ask(messages, stream)).tool_calls:
        call = message.tool_calls[0]
        seat = f"{json.loads(call.function.arguments)['code']} has 12A"
        messages += [message, {"role": "tool", "tool_call_id": call.id, "content": seat}]
    return message.content

from anthropic import Anthropic

client = Anthropic()
SCHEMA = {"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]}
SETTINGS = {"model": "theirs", "max_tokens": 99, "tools": [{"name": "find_booking", "input_schema": SCHEMA}]}


def ask(messages, stream):
    if not stream:
        return client.messages.create(system="Be helpful.", messages=messages, **SETTINGS)
    with client.messages.stream(system="Be helpful.", messages=messages, **SETTINGS) as events:
        return events.get_final_message()


def run(input, stream):
    messages = [{"role": "user", "content": input}]
    while (block := ask(messages, stream).content[0]).type == "tool_use":
        result = {"type": "tool_result", "tool_use_id": block.id, "content": f"{block.input['code']} has 12A"}
        messages += [{"role": "assistant", "content": [block]}, {"role": "user", "content": [result]}]
    return block.text

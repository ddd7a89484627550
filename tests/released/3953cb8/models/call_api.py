def call_api(prompt, options, context):
    word = "wrong" if "BREAK a." in prompt else "right"
    return {"output": f"{word} about {context['vars']['input']}", "tokenUsage": {"prompt": 3, "completion": 2}}

def build(context):
    return [{"role": "system", "content": "Be helpful."}, {"role": "user", "content": context["vars"]["input"]}]

def formal(context):
    return "Dear {{ name }}, or " + context["vars"]["name"].lower()

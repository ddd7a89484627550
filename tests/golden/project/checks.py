def is_short(output, context):
    return {"pass": len(output) < 40, "reason": f"was given {sorted(context)} and {context['messages'][-1]}"}

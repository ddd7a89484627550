from helpers import LIMIT


def is_short(output, context):
    return {"pass": len(output) < LIMIT, "reason": f"was given {sorted(context)} and {context['messages'][-1]}"}

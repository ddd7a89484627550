def is_short(output, context):
    kinds = [event["kind"] for event in context["trace"]]
    return {"pass": len(output) < context["config"]["most"], "reason": f"follows {kinds}"}

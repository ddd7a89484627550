def get_assert(output, context):
    return "right" in output

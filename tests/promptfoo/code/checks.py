import json


def get_assert(output, context):
    return output == context["vars"]["prompt"].upper()


def has_total(output, context):
    return json.loads(output)["TOTAL"] > 0


def quiet(output, context):
    return output.lower()

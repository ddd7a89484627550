import json

import promptreg

for name in ("order", "order@2.0.0"):
    prompt = promptreg.load(name, root=".")
    print(json.dumps([prompt.name, prompt.version, prompt.params, prompt.render(input="hi")]))
try:
    promptreg.load("nothing")
except promptreg.ProjectError:
    print("unknown")

import json
from pathlib import Path

import promptreg

SHOP = {"input": "hi", "shop": "Corner Shop"}
VARIABLES = {
    "order": {"input": "hi", "photo": Path("dot.png").read_bytes()},
    "order@2.0.0": {"input": "hi"},
    "notes": {"input": "hi"},
    "agent": {"input": "hi"},
    "github": {"input": "hi"},
    "python-constant": SHOP,
    "python-constant@1.0.0": SHOP,
    "python-chat": {"input": "hi"},
    "typescript-constant": SHOP,
    "yaml-value": SHOP,
    "json-value": {"input": "hi"},
    "toml-value": {"input": "hi"},
    "prompty-1": SHOP,
    "prompty-2": SHOP,
    "prompty-2@1.0.0": SHOP,
    "flows/refund": SHOP,
    "flows/refund@1.0.0": SHOP,
    "imported": SHOP,
    "imported@1.0.0": SHOP,
}

assert isinstance(promptreg.__version__, str)
for name, variables in VARIABLES.items():
    prompt = promptreg.load(name, root=Path("src"))
    print(json.dumps([prompt.name, prompt.version, prompt.params, prompt.render(**variables)]))
for name in ("nothing", "order@9.0.0", "python-app", "built", "python-constant"):
    try:
        promptreg.load(name).render()
    except promptreg.ProjectError:
        print(f"{name} is refused")

"""Wording that a constant takes from elsewhere is tested, or else listed for review."""

import pytest
from projects import RIGHT
from test_symbols import entry, sent

from promptreg.check.planning.workspace import open_project
from promptreg.targets.variant import variant_for

WORDING = "Always be kind."
PY = "P = f'Help. {RULES}'\n"
JS = "export const P = `Help. ${RULES}`;\n"
RULES_PY = {"app/rules.py": f"RULES = '{WORDING}'"}
RULES_TS = {"app/rules.ts": f"export const RULES = '{WORDING}';"}
# Each has the prompt's file, its code, and the other files.
IMPORTED = {
    "from a sibling": ("app/p.py", "from rules import RULES\n" + PY, RULES_PY),
    "by its package": ("app/p.py", "from app.rules import RULES\n" + PY, RULES_PY),
    "relative": ("app/p.py", "from .rules import RULES\n" + PY, RULES_PY),
    "by a star": ("app/p.py", "from .rules import *\n" + PY, RULES_PY),
    "renamed": ("p.py", "from r import A as RULES\n" + PY, {"src/r.py": f"A = '{WORDING}'"}),
    "passed on": ("p.py", "from app import RULES\n" + PY, RULES_PY | {"app/__init__.py": "from .rules import RULES"}),
    "ts": ("app/p.ts", "import { RULES } from './rules.js';\n" + JS, RULES_TS),
    "ts alias": ("app/api/p.ts", "import { RULES } from '@/rules';\n" + JS, RULES_TS),
    "ts index": (
        "p.ts",
        "import { RULES } from './app';\n" + JS,
        RULES_TS | {"app/index.ts": "export * from './rules';"},
    ),
    "default": ("p.js", "import RULES from './r';\n" + JS, {"r.js": f"export default '{WORDING}';"}),
    "required": (
        "p.js",
        "const { RULES } = require('./r');\n" + JS,
        {"r.js": f"const RULES = '{WORDING}';\nmodule.exports = {{ RULES }};"},
    ),
    "json": ("p.js", "import { RULES } from './r.json';\n" + JS, {"r.json": f'{{"RULES": "{WORDING}"}}'}),
}
BY_THEIR_MODULE = {
    "python": ("app/p.py", "from . import rules\nP = 'Help. ' + rules.RULES", RULES_PY),
    "ts": ("app/p.ts", "import * as r from './rules';\nconst P = 'Help. ' + r.RULES;", RULES_TS),
}
FUNCTION = "def P({}):\n    {}\n    return f'Help. {{RULES}}'\n"
COMPUTED = {
    "a default": ("p.py", FUNCTION.format(f"RULES='{WORDING}'", "pass"), {}),
    "a choice": ("p.py", FUNCTION.format("x", f"RULES = '{WORDING}' if x else ''"), {}),
    "a list": ("p.py", FUNCTION.format("", f"r = []; r.append('{WORDING}'); RULES = ' '.join(r)"), {}),
    "a function": (
        "p.py",
        "import r\n" + FUNCTION.format("", "RULES = r.get()"),
        {"r.py": f"def get(): return '{WORDING}'"},
    ),
    "a file": ("p.py", FUNCTION.format("", "RULES = open('text/r.txt').read()"), {"text/r.txt": WORDING}),
    "an argument": (
        "p.py",
        FUNCTION.format("RULES", "pass"),
        RULES_PY | {"main.py": "import p\nfrom app import rules\np.P(rules.RULES)"},
    ),
    "a placeholder": ("p.py", f"P = 'Help. {{RULES}}'\ntext = P.format(RULES='{WORDING}')", {}),
    "an installed package": (
        "p.py",
        "from kit import RULES\n" + PY,
        {"libs/x/kit/__init__.py": f"RULES = '{WORDING}'"},
    ),
    "added to by another file": ("p.py", "P = 'Help. {RULES}'", {"main.py": f"import p\np.P += '{WORDING}'"}),
    "js default": ("p.js", f"export const P = ({{ RULES = '{WORDING}' }}) => `Help. ${{RULES}}`;", {}),
    "js choice": (
        "p.js",
        f"function P(x) {{\n let RULES = '';\n if (x) RULES += '{WORDING}';\n return `${{RULES}}`;\n}}",
        {},
    ),
    "js argument": (
        "p.js",
        "export const P = (RULES) => `${RULES}`;",
        {"m.js": f"import {{ P }} from './p';\nP('{WORDING}');"},
    ),
    "js text file": ("p.js", "import RULES from './r.md?raw';\n" + JS, {"r.md": WORDING}),
}
UNFOLLOWED = COMPUTED | {name: IMPORTED[name] for name in ("from a sibling", "ts index", "required")}


def written(project, file, source, others, **keys):
    (project.folder / "prompts/order.yaml").unlink()
    (project.folder / "cases/order.yaml").unlink()
    for path, text in others.items():
        project.write(path, text)
    if "{RULES}" in source and "f'" not in source and file.endswith(".py"):
        keys["template"] = "format"
    entry(project, file, source, **keys)
    given = {} if "follow_imports" in keys else {"RULES": "An example"}
    project.cases({"id": "a", "input": "a", "vars": given, "assert": RIGHT}, prompt="p")
    return project


def reviews(result):
    return [note["text"] for note in result.run["notes"] if note["level"] == "review"]


@pytest.mark.parametrize("layout", [*IMPORTED.values(), *BY_THEIR_MODULE.values()], ids=[*IMPORTED, *BY_THEIR_MODULE])
def test_an_imported_constant_is_filled_in_when_imports_are_followed(project, layout):
    assert sent(written(project, *layout, follow_imports=True)) == [("user", f"Help. {WORDING}")]


@pytest.mark.parametrize("layout", UNFOLLOWED.values(), ids=UNFOLLOWED)
def test_an_edit_of_wording_that_a_variable_stands_for_is_listed_for_review(project, layout):
    file, source, others = layout
    holder = next(path for path, text in ({file: source} | others).items() if WORDING in text)
    written(project, *layout).release().replace(holder, "kind", "BAD")
    (note,) = reviews(project.check(code=0))
    assert f"wording that was edited at {holder}:" in note


def test_an_edit_of_a_followed_import_is_blamed_on_its_own_line(project):
    written(project, *IMPORTED["relative"], follow_imports=True).release()
    project.write("app/rules.py", "\n\nRULES = 'Always be BAD.'")
    (hunk,) = project.check("--blame", code=1).run["prompts"][0]["blame"]["hunks"]
    assert (hunk["path"], hunk["line"]) == ("app/rules.py", 3)


def test_an_edit_of_a_followed_import_is_taken_back_in_its_own_file(project):
    written(project, *IMPORTED["relative"], follow_imports=True)
    head = open_project(project.folder)
    blessed = head.prompt("p").stored
    project.replace("app/rules.py", "kind", "BAD")
    edited = open_project(project.folder)
    taken_back = variant_for(edited, edited.prompt("p")).with_text(blessed)
    assert taken_back.write_back() == {"app/rules.py": RULES_PY["app/rules.py"].encode()}


@pytest.mark.parametrize(
    "edited",
    [
        f"def get():\n    'Return the rules.'\n    log.info('Got the rules')\n    return '{WORDING}'",
        f"A = '{WORDING}'\ndef get(): return A",
        f"def get(): return '{WORDING}'\ndef other(): return 'Some other words.'",
    ],
    ids=["logged", "moved", "beside it"],
)
def test_an_edit_that_leaves_the_wording_alone_is_not_listed(project, edited):
    written(project, *COMPUTED["a function"]).release().write("r.py", edited)
    assert project.check(code=0).run["verdict"] == "pass"


def test_a_new_prompt_names_the_wording_that_it_does_not_test_and_the_cure(project):
    (note,) = [text for text in reviews(written(project, *IMPORTED["ts"]).check()) if "wording" in text]
    assert note.endswith("add `follow_imports: true` to the prompt's entry.")


def test_imports_in_a_circle_are_an_error(project):
    written(project, "p.py", "from r import RULES\n" + PY, {"r.py": "from p import RULES"}, follow_imports=True)
    assert "P depends on itself" in project.run("check", code=2).out


def test_the_scan_follows_imports_and_writes_no_example_for_wording(project):
    project.write("rules.py", f"RULES = '{WORDING}'")
    project.write("app.py", "from rules import RULES\nSYSTEM_PROMPT = f'You are the help desk of a shop. {RULES}'")
    project.run("init", "--scan", code=0)
    project.check("app")
    assert project.server.chats[0].body["messages"][0]["content"].endswith(WORDING)


def test_the_scan_names_wording_that_stays_a_variable(project):
    project.write("app.py", f"def system_prompt(tone='{WORDING}'):\n    return f'You are the help desk here. {{tone}}'")
    assert 'fills "tone" of app with wording from app.py:1' in project.run("init", "--scan", code=0).out


@pytest.mark.parametrize("given", ["file://customer.json", '{"name": "Ada"}'])
@pytest.mark.parametrize(
    ("file", "body"),
    [
        ("p.prompty", "user:\nHi {{customer.name}}"),
        ("p.prompty", "user:\nHi {% for key in customer %}{{key}}{% endfor %}"),
        ("p.prompt", "Hi {{#with customer}}{{name}}{{/with}}"),
    ],
)
def test_a_field_of_a_variable_that_is_a_text_is_an_error(project, given, file, body):
    project.write("customer.json", '{"name": "Ada"}')
    project.write(f"prompts/{file}", f"---\nname: p\n---\n{body}\n")
    project.cases({"vars": {"customer": given}}, prompt="p")
    assert '"customer" is a text here' in project.run("check", "p", code=2).out


def test_a_text_from_a_file_keeps_its_methods(project):
    project.write("customer.json", '{"name": "Ada"}')
    project.write("prompts/p.prompty", "---\nname: p\n---\nuser:\nHi {{customer.upper()}}\n")
    project.cases({"vars": {"customer": "file://customer.json"}}, prompt="p")
    project.check("p", code=0)
    assert "ADA" in project.server.chats[0].body["messages"][0]["content"]


PASSAGE = "def ask():\n    log('Asking the model now.')\n    prompt = 'Help the customer.'\n    return send(prompt)\n"


def test_a_text_that_is_added_to_a_passage_is_listed_for_review(project):
    written(project, "p.py", PASSAGE, {}, symbol="ask:prompt").release()
    project.replace("p.py", "    return", "    prompt += ' Be BAD.'\n    return")
    (note,) = reviews(project.check(code=0))
    assert note.startswith("Another text that goes where p does was edited, at p.py:4.")


def test_another_text_in_a_passages_function_is_not_listed(project):
    written(project, "p.py", PASSAGE, {}, symbol="ask:prompt").release().replace("p.py", "Asking", "Calling")
    assert project.check(code=0).run["verdict"] == "pass"

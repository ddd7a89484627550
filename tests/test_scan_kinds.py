"""The kinds of prompt that `init --scan` finds, what each then sends, and what it leaves alone."""

import subprocess
import textwrap

import pytest
import yaml

import promptreg
from promptreg.authoring.scan.adopt import adopt
from promptreg.core.errors import ProjectError
from promptreg.prompts.engines.syntax import Renderer, TemplateError
from promptreg.prompts.symbols import symbols_of

RULE = "Answer in one short and friendly sentence, with no jargon"
X = "An example"


@pytest.fixture
def scan(tmp_path):
    """Scan a repository with these files, and return what is printed."""

    def run(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(text).replace("RULE.", f"{RULE}."))
        subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
        lines = []
        try:
            lines.extend(adopt(tmp_path, {"provider": "local"}))
        except ProjectError as error:
            lines.append(str(error))
        return "\n".join(lines)

    return run


def starter_requests(root):
    """What each prompt sends with its starter case, as `role: text` for each message."""
    requests = []
    for file in sorted(root.glob("cases/*.yaml")):
        (case,) = yaml.safe_load(file.read_text())
        variables = case.get("vars", {}) | ({"input": case["input"]} if "input" in case else {})
        messages = promptreg.load(file.stem, root=root).render(**variables)
        requests.append([f"{one['role']}: {one['content'].replace(RULE, 'RULE')}" for one in messages])
    return requests


AS_SYSTEM = ["system: RULE.", f"user: {X}"]
FILLED = [f"user: RULE. {X}"]
KINDS = {
    "a Jinja file": ({"app/prompts/answer.j2": "RULE. {{ question }}"}, FILLED),
    "with keys and loops": (
        {"app/prompts/a.jinja2": "RULE. {% for b in shelf.books %}{{ b.title }}{% endfor %}"},
        FILLED,
    ),
    "a text file": ({"src/x/prompts/answer.txt": "RULE."}, AS_SYSTEM),
    "with placeholders": ({"src/prompts/v2/answer.md": "RULE. {question}"}, FILLED),
    "with placeholders in the top folder": ({"prompts/answer.txt": "RULE. {question}"}, FILLED),
    "without a suffix": ({"app/preprompts/clarify": "RULE."}, AS_SYSTEM),
    "named as a prompt": ({"app/system_prompt.txt": "RULE. {shop}"}, [f"system: RULE. {X}", f"user: {X}"]),
    "a template of Go": ({"prompt/templates/review.tmpl": "RULE. {{ .Diff.Text }}"}, FILLED),
    "a skill": (
        {"skills/tea/SKILL.md": "---\nname: tea\ndescription: Tea\n---\nRULE. {a}"},
        ["system: RULE. {a}", f"user: {X}"],
    ),
    "an agent": (
        {"config/agents.yaml": "writer:\n  role: >\n    Writer\n  goal: On {topic}\n  backstory: RULE.\n"},
        [f"system: Writer\n\nOn {X}\n\nRULE.", f"user: {X}"],
    ),
    "a task": (
        {"config/tasks.yaml": "write:\n  description: RULE. {topic}\n  expected_output: A line.\n  agent: writer"},
        [f"user: RULE. {X}\n\nA line."],
    ),
    "an agent in code": (
        {"crew.py": 'run([Agent(role="Writer", goal="Write", backstory="RULE.")])'},
        ["system: Writer\n\nWrite\n\nRULE.", f"user: {X}"],
    ),
    "any name in prompts.py": ({"prompts.py": 'summarize = """RULE."""'}, AS_SYSTEM),
    "any name in prompt-config.ts": ({"lib/prompt-config.ts": "export const tone = `RULE.`;"}, AS_SYSTEM),
    "a call's argument": ({"a.py": 'def f(chat):\n    chat.add(system_message("RULE."))'}, AS_SYSTEM),
    "two messages": (
        {"a.py": 'def f(q):\n    m.invoke([SystemMessage(content="RULE."),\n HumanMessage(f"RULE. {q}")])'},
        ["system: RULE.", *FILLED],
    ),
    "LangChain's template": ({"a.py": 'QA_PROMPT = PromptTemplate.from_template("RULE. {q}")'}, FILLED),
    "formatted at once": ({"a.py": 'def f(q):\n    prompt = "RULE. {q}".format(q=q)'}, FILLED),
    "a field's default": ({"a.py": 'class C:\n    system_prompt: str = Field(default="RULE.")'}, AS_SYSTEM),
    "a list of lines": ({"a.py": 'a = Agent(instructions=["RULE.", "Go."])'}, ["system: RULE.\nGo.", f"user: {X}"]),
    "an attribute": ({"a.py": 'def f(book):\n    prompt = f"RULE. {book.title}"'}, FILLED),
    "a name of Jinja's": ({"a.py": 'def f(range):\n    prompt = f"RULE. {range}"'}, FILLED),
    "a call in a literal": ({"a.ts": "const prompt = (all) => `RULE. ${all.join(', ')}`;"}, FILLED),
    "added to": ({"a.py": 'def f(q):\n    prompt = "RULE. "\n    prompt += q'}, FILLED),
    "added to in a loop": ({"a.py": 'def f(a):\n    prompt = "RULE. "\n    for q in a:\n        prompt += q'}, FILLED),
    "added to in JavaScript": ({"a.js": 'function f(q) { let prompt = "RULE. "; prompt += q; }'}, FILLED),
    "a piece and its whole": ({"a.py": 'def f(q):\n    base_prompt = "RULE. "\n    prompt = base_prompt + q'}, FILLED),
    "beside a bare & in a page": ({"a.tsx": 'const system = "RULE.";\n<a href="?a&b_c">Q & A</a>;'}, AS_SYSTEM),
    "a script's top level": ({"a.py": 'q = box()\nif q:\n    prompt = f"RULE. {q}"'}, FILLED),
    "a function passed as system": (
        {"a.ts": "export const tone = (shop) => `RULE. ${shop}`;", "b.ts": "streamText({ system: tone(shop) });"},
        [f"system: RULE. {X}", f"user: {X}"],
    ),
    "an indexed placeholder": ({"a.py": 'PROMPT = "RULE. {fence[1]}{{}}"'}, [f"user: RULE. {X}{{}}"]),
    "GitHub Models' form": (
        {"prompts/hi_prompt.yml": "name: Hi\nmodel: m\nmessages:\n  - {role: user, content: 'RULE. {{who}}'}"},
        FILLED,
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_found_prompt_sends_what_the_application_would(scan, tmp_path, kind):
    files, request = KINDS[kind]
    scan(files)
    assert starter_requests(tmp_path) == [request]


def test_a_second_copy_of_a_text_is_a_prompt_too(scan, tmp_path):
    scan({"a.py": 'def f():\n    ask(system="RULE.")\n    ask(system="RULE.")'})
    assert starter_requests(tmp_path) == [AS_SYSTEM, AS_SYSTEM]


NO_PROMPTS = {
    ".goreleaser.yaml": "announce:\n  message_template: 'A new version of our tool is out, see {{ .URL }}'",
    "openapi.json": '{"openapi": "3.1.0", "paths": {"a": {"prompt": "RULE."}}}',
    "schema.yaml": "chat:\n  example:\n    system_prompt: RULE.",
    "models.py": 'class Ask:\n    prompt: str = Field(description="RULE.")',
    "cli.py": 'name = input("RULE.")\nkey = getpass(prompt="RULE.")\nlogger.info("RULE. prompt")',
    "menu.py": 'select(instruction="Use the arrow keys to move, and press Enter to choose")',
    "page.tsx": 'const samplePrompts = ["RULE.", "RULE."];\nconst a = <Prompt placeholder="RULE." />;',
    "app/prompts/README.md": "RULE.",
    "prompts.ts": "export const fewShots = [{role: 'user', content: 'RULE.'}, {role: 'assistant', content: 'No.'}];",
    "package.json": '{"scripts": {"test:prompt": "RULE."}}',
    "AGENTS.md": "You are a careful programmer who works in this repository.",
    "templates/mail.j2": "Dear {{ name }}, your parcel has left our warehouse today.",
}


def test_texts_that_only_look_like_prompts_are_neither_adopted_nor_listed(scan):
    assert scan(NO_PROMPTS).startswith("no prompt was found")


SAID = {
    "a constant of Go": (
        {"main.go": "package main\nconst systemPrompt = `RULE.`"},
        "main.go:2: systemPrompt looks like",
    ),
    "a constant of Rust": ({"a.rs": 'const PROMPT: &str = r#"RULE."#;'}, "a.rs:1: PROMPT looks like a prompt"),
    "other kinds": ({"a.go": "", "b.go": "", "c.ipynb": "{}"}, "these kinds of file: .go (2), .ipynb (1)."),
    "Go's logic": ({"prompts/a.tmpl": "RULE.\n{{ if .A }}{{ .B }}{{ end }}"}, "a.tmpl:2: of Go's templates, only"),
    "Handlebars' logic": ({"x/prompts/a.hbs": "RULE. {{#if a}}{{b}}{{/if}}"}, "Could not read x/prompts/a.hbs:1"),
    "percent signs": ({"a.py": 'PROMPT = "RULE. %s" % name'}, "Could not read a.py:1: PROMPT depends on"),
    "another syntax": ({"src/prompts/a.md": "RULE. <<TODAY>>"}, "a is sent with <<TODAY>> unfilled"),
    "a data set": (
        {"a.yaml": "".join(f"- prompt: RULE. {number}\n" for number in range(21))},
        "a.yaml lists 21 prompts",
    ),
    "wording in a condition": (
        {"a.ts": "const prompt = (a) => `RULE. ${a ? 'Be very formal.' : ''}`;"},
        'fills "a" of a with wording from a.ts:1',
    ),
    "wording that an if adds": (
        {"a.py": 'def f(a):\n    prompt = "RULE."\n    if a:\n        prompt += "Be very formal."'},
        'fills "added_to_prompt" of f with wording from a.py:4',
    ),
    "wording behind an attribute": (
        {
            "a.py": 'import rules\ndef f():\n    prompt = f"RULE. {rules.pick()}"',
            "rules.py": 'def pick(): "x"; A("Be so kind.")',
        },
        'fills "rules_pick" of f with wording from rules.py:1',
    ),
    "wording from a file": (
        {"a.py": 'TONE = open("tone.txt").read()\nPROMPT = f"RULE. {TONE}"', "tone.txt": "Be very formal."},
        'fills "TONE" of a with wording from tone.txt:1',
    ),
}


@pytest.mark.parametrize("kind", SAID)
def test_what_is_not_read_or_not_tested_is_said(scan, kind):
    files, said = SAID[kind]
    assert said in scan(files)


def test_a_prompt_in_github_models_form_with_no_entry_says_how_to_read_it(project):
    project.write("prompts/hi_prompt.yml", "name: Hi\ntestData: []\nmessages: [{role: user, content: Hi}]")
    with pytest.raises(ProjectError, match="format: github"):
        promptreg.load("hi_prompt", root=project.folder)


@pytest.mark.parametrize(
    ("file", "source"),
    [
        ("a.py", "def f(book):\n    about = f'on {book.title}'\n    return f'Write {about}.'"),
        ("a.py", "def f(q):\n    about = 'on '\n    about += q\n    return f'Write {about}.'"),
        ("a.js", "function f(book) { const about = `on ${book.title}`; return `Write ${about}.`; }"),
    ],
)
def test_a_local_that_was_a_variable_in_released_baselines_stays_one(file, source):
    assert symbols_of(file, source).value("f").pieces == ["Write ", "about", "."]


@pytest.mark.parametrize(
    ("file", "source"),
    [
        ("a.py", "def f(a, b):\n    total = a + b\n    return f'{a.name} has {total}'"),
        ("a.js", "function f(a, b) { const total = a + b; return `${a.name} has ${total}`; }"),
    ],
)
def test_a_sum_of_names_is_one_variable(file, source):
    assert symbols_of(file, source).value("f").variables == ["a_name", "total"]


def test_the_second_passage_with_a_key_has_a_number():
    file = symbols_of("a.py", "def f():\n    ask(system='a')\n    ask(system='b')")
    assert file.value("f:system#2").text == "b"


def test_a_placeholder_takes_keys_and_indexes_as_python_does():
    values = {"fence": ["<", ">"], "book": {"title": "Tea"}}
    source = "{fence[0]}{book[title]:>5}{fence[1]} {{a}}"
    assert Renderer("format").render(source, values) == source.format(**values)


@pytest.mark.parametrize("field", ["a.__class__", "a.upper", "a[9]"])
def test_a_placeholder_reaches_only_a_cases_data(field):
    with pytest.raises(TemplateError, match="finds nothing"):
        Renderer("format").render(f"{{{field}}}", {"a": "text"})


def test_a_placeholder_with_keys_is_filled_in_beside_literal_json():
    source = 'Reply as {"title": "…"} on {book.title}.'
    assert Renderer("format").render(source, {"book": {"title": "Tea"}}) == 'Reply as {"title": "…"} on Tea.'


def test_beside_literal_json_a_dotted_name_that_no_case_gives_stays_text():
    source = 'Reply as {"title": "…"}, and never with {result.value}.'
    assert Renderer("format").render(source, {"book": "Tea"}) == source


def test_a_prompt_whose_own_cases_are_judged_gets_a_judge(scan, tmp_path):
    evaluator = {"name": "relevance", "uses": "github/relevance"}
    messages = [{"role": "user", "content": "Answer {{input}}"}]
    prompt = {"name": "a", "model": "m", "messages": messages, "testData": [{"input": "a"}], "evaluators": [evaluator]}
    scan({"a.prompt.yml": yaml.safe_dump(prompt)})
    assert yaml.safe_load((tmp_path / "promptreg.yaml").read_text())["judge"] == "default"

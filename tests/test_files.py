import json
import resource

import pytest
from projects import PROMPT, RIGHT

import promptreg


def sent(project):
    project.check("--all", "--no-cache")
    return project.server.chats[0].body["messages"]


def text_prompt(project, text, name="order.md"):
    (project.folder / "prompts/order.yaml").unlink()
    project.write(f"prompts/{name}", text)


def case_file(project, name, content):
    (project.folder / "cases/order.yaml").unlink(missing_ok=True)
    project.write(f"cases/{name}", content if isinstance(content, bytes) else content.encode())


@pytest.mark.parametrize(
    ("text", "case", "messages"),
    [
        ("Be kind.\n", {"input": "hi"}, [("system", "Be kind."), ("user", "hi")]),
        ("---\nversion: 1.0.0\n---\n\nSay {{ input }}\n", {"input": "hi"}, [("user", "Say hi")]),
        ("Greet {{ name }}", {"vars": {"name": "Bo"}}, [("user", "Greet Bo")]),
        (
            'Reply {"a": {"b": 1}}',
            {"input": "{{ x }} \\n \"'"},
            [("system", 'Reply {"a": {"b": 1}}'), ("user", "{{ x }} \\n \"'")],
        ),
        ("{{ input }}", {"input": "{% raw %}{{ 7 * 7 }}"}, [("user", "{% raw %}{{ 7 * 7 }}")]),
        ("{{ o | tojson }}", {"vars": {"o": {"z": "<é>", "a": 1}}}, [("user", '{"z": "<é>", "a": 1}')]),
        ("---\ntemplate: format\n---\n{{x}} {input}", {"input": "{y}"}, [("user", "{x} {y}")]),
        ('---\ntemplate: format\n---\n{"a": {"b": 1}} {input}', {"input": "hi"}, [("user", '{"a": {"b": 1}} hi')]),
        ("---\ntemplate: none\n---\n{{ x }} {input}", {"input": "hi"}, [("system", "{{ x }} {input}"), ("user", "hi")]),
    ],
)
def test_a_text_prompt_is_sent_as_written_and_as_the_application_renders_it(project, text, case, messages):
    text_prompt(project, text)
    project.cases(case)
    expected = [{"role": role, "content": content} for role, content in messages]
    assert sent(project) == expected
    assert promptreg.load("order", root=project.folder).render(**case.get("vars", case)) == expected


def test_load_needs_no_git_and_raises_the_projects_error(project):
    (project.folder / ".git").rename(project.folder.parent / "gone")
    project.configure({"params": {"temperature": 0.3}})
    prompt = promptreg.load("order", root=project.folder / "prompts")
    assert (prompt.name, prompt.version, prompt.params) == ("order", "1.0.0", {"temperature": 0.3})
    with pytest.raises(promptreg.ProjectError, match=r'prompts/order.yaml:7: the variable "input" is not given'):
        prompt.render(inptu="x")


@pytest.mark.parametrize(
    "spelling", ["no", "012", "1.10", "12:30", "0x1F", "1e3", "true", "True", "2026-01-02", "1_000"]
)
def test_yaml_keeps_the_spelling(project, spelling):
    project.server.answer = lambda call: call.input
    case_file(
        project, "order.yaml", f"- {{id: {spelling}, input: {spelling}, assert: [{{type: equals, value: {spelling}}}]}}"
    )
    assert project.check(code=0).cases[spelling]["output"] == spelling


CSV = 'id,input,locale,__expected,__expected1\nfirst,"Hi, you",de,contains: right,not-is-json\n'
CSV += "second,Ça va,fr,right about Ça va,\n"
CASES = [
    {"case_id": "first", "prompt": "Hi, you", "vars": {"locale": "de"}, "assert": [*RIGHT, {"type": "not-is-json"}]},
    {
        "id": "second",
        "input": "Ça va",
        "vars": {"locale": "fr"},
        "assert": [{"type": "equals", "value": "right about Ça va"}],
    },
]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("order.json", json.dumps({"cases": CASES}, indent="\t")),
        ("order.jsonl", "\n\n".join(map(json.dumps, CASES))),
        ("order/any.CSV", CSV),
        ("order.csv", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("order.csv", CSV.replace(",", ";").replace("Hi; you", "Hi, you")),
        ("order.csv", "sep=;\n" + CSV.replace(",", ";").replace("Hi; you", "Hi, you")),
        ("order.tsv", CSV.replace(",", "\t").replace("Hi\t you", "Hi, you")),
        ("order.csv", "\n" + CSV.replace("\n", "\n,,,,\n\n")),
        ("order.csv", CSV.replace("id,input", " ID ,Input").replace("__expected,", "__Expected,")),
        ("order.csv", CSV.replace("\n", ",,\n")),
        ("order.csv", "Cases, as of March\n\n" + CSV.replace(",", ";").replace("Hi; you", "Hi, you")),
    ],
)
def test_every_format_and_export_gives_the_same_cases(project, name, content):
    project.cases(*CASES)
    project.release()
    case_file(project, name, content)
    assert project.check(code=0).prompts == []
    assert project.check("--all", code=0).statuses == {"first": "passed", "second": "passed"}


def test_a_default_id_depends_on_the_input_not_the_position(project):
    project.cases({"input": "Where is it?"}, {"input": "你好"})
    ids = set(project.check().cases)
    project.cases({"input": "你好"}, {"input": "Where is it?", "assert": RIGHT})
    assert set(project.check().cases) == ids
    assert any(key.startswith("where-is-it-") for key in ids)


def test_defaults_merge_and_checks_are_rendered_for_each_case(project):
    content = """
    defaults: {tags: [core], vars: {tone: dry}, assert: [{type: ends-with, value: "about {{ input }}"}]}
    cases:
      - {id: a, input: "{{ a }}", difficulty: easy, assert: [{type: contains, value: right}]}
    """
    case_file(project, "order.yaml", content)
    case = project.check("--tag", "core", code=0).cases["a"]
    assert [check["type"] for check in case["samples"][0]["checks"]] == ["ends-with", "contains"]
    assert case["labels"] == {"difficulty": "easy"}


BAD_FILES = [
    (
        "promptreg.yaml",
        "models:\n  default: {provider: openai, model: m}\nsampels: 3",
        ':3: unknown key "sampels". Did you mean "samples"?',
    ),
    (
        "promptreg.yaml",
        "models:\n  default: {provider: opnai}",
        ':2: model "default": unknown provider "opnai". Did you mean "openai"?',
    ),
    (
        "promptreg.yaml",
        "models:\n  default: {provider: openai, model: m}\nsamples: 0",
        ':3: "samples" must be a whole number, at least 1',
    ),
    ("promptreg.yaml", "", ':1: "models" is missing'),
    (
        "prompts/order.yaml",
        PROMPT.replace("input", "inptu"),
        ':7: the variable "inptu" is not given. Did you mean "input"?',
    ),
    (
        "prompts/order.yaml",
        PROMPT.replace("{{ input }}", "{input}"),
        ":7: {input} is not filled in by Jinja. Write {{ input }}, or set `template: format`",
    ),
    ("prompts/order.yaml", PROMPT.replace('"{{ input }}"', "{{ input }}"), ":7: YAML reads this as a nested key"),
    ("prompts/order.yaml", PROMPT.replace("helpful.", "helpful.\n      {% if %}"), ":6: bad template"),
    ("prompts/order.yaml", PROMPT.replace("helpful.", '{% include "_no.md" %}'), ':5: there is no partial "_no.md"'),
    ("prompts/order.yaml", PROMPT.replace("1.0.0", "1.10"), ':1: "version" must have three parts'),
    (
        "prompts/order.yaml",
        PROMPT.replace("role: user", "role: usr"),
        ':6: "role" cannot be "usr". Did you mean "user"?',
    ),
    ("prompts/order.md", "Twin", ' and prompts/order.yaml are both the prompt "order"'),
    (
        "cases/order.yaml",
        "- input: a\n  assert:\n    - type: contians\n      value: x",
        ':3: unknown check "contians". Did you mean "contains"?',
    ),
    (
        "cases/order.yaml",
        "- input: a\n  assert:\n    - type: contains\n      value:",
        ':3: contains needs a "value"',
    ),
    ("cases/order.yaml", "- input: a\n  assert: [{type: regex, value: '('}]", ":2: regex has a bad pattern"),
    (
        "cases/order.yaml",
        "- input: a\n  assert: [{type: contains, value: '{{ b }}'}]",
        ':2: the variable "b" is not given',
    ),
    ("cases/order.yaml", "- input: a\n  assert: [{type: llm-rubric, value: Kind}]", ":1: this case needs a judge"),
    ("cases/order.yaml", "- input: a\n  input: b", ':2: "input" is repeated from line 1'),
    ("cases/order.yaml", "- {id: a, input: a}\n- {id: a, input: b}", ':2: the id "a" is already at cases/order.yaml:1'),
    ("cases/order.yaml", "- input: a\n\tid: b", ":2: bad YAML"),
    ("cases/order.yaml", "- input: a\n---\n- input: b", ":3: a second YAML document"),
    ("cases/order.yaml", "<<<<<<< HEAD\n- input: a\n=======\n- input: b\n>>>>>>> x\n", ":1: a merge conflict"),
    ("cases/order.yaml", "- just text", ":1: each case must be a mapping"),
    ("cases/order.yaml", "- input: Ça".encode("latin-1"), ":1: this is not UTF-8 text"),
    ("cases/order.yaml", "- input: a".encode("utf-16"), ":1: this is not UTF-8 text"),
    ("cases/order/x.json", '[\n{"input": "x"},\n{"inptu": "y"}]', ':3: unknown key "inptu"'),
    ("cases/order/x.json", '[{"input": "x", "input": "y"}]', ':1: bad JSON: "input" is repeated'),
    ("cases/order/x.jsonl", '{"input": "x"}\n{"input": "y",}', ":2: bad JSON"),
    ("cases/order/x.csv", "input\nHello, you", ":2: column 2 has no name in the header (line 1)"),
    (
        "cases/order/x.csv",
        "input\nÇa".encode("cp1252"),
        ':2: this is not UTF-8 text. In Excel, save it as "CSV UTF-8" or',
    ),
    ("cases/order/x.xlsx", "input\na", ":1: bad spreadsheet"),
    ("cases/order.yaml", "- id: 你好😀\n  input: Where is order #48213?", ":2: YAML reads #48213? as a comment"),
    ("prompts/order.yaml", PROMPT.replace('"{{ input }}"', "Be #1 at {{ input }}"), ":7: YAML reads #1 as a comment"),
    ("cases/order/x.csv", 'input,__expected\n"x,y\nz,w', ":2: bad CSV"),
    ("cases/order/x.csv", "input,__expected\nx,contians: y", ':2: unknown check "contians"'),
]


@pytest.mark.parametrize(("name", "content", "message"), BAD_FILES)
def test_a_bad_file_is_exit_2_with_its_line_before_any_request(blessed, name, content, message):
    before = blessed.read("baselines/order.json")
    blessed.write(name, content if isinstance(content, bytes) else content.encode())
    for command in ("check", "bless"):
        assert name + message in blessed.run(command, code=2).out
    assert blessed.server.chats == []
    assert blessed.read("baselines/order.json") == before


def test_an_error_in_a_partial_names_the_partial(project):
    project.write("prompts/_tone.md", "Fine.\n{{ missing }}")
    project.edit('{% include "_tone.md" %}')
    assert 'prompts/_tone.md:2: the variable "missing"' in project.run("check", code=2).out


@pytest.mark.parametrize(
    "reference", ["file://../secret.txt", "file://link.txt", "file://{outside}", "file://.git/config"]
)
def test_a_case_cannot_read_outside_the_repository(project, tmp_path, reference):
    (tmp_path / "secret.txt").write_text("secret")
    (project.folder / "link.txt").symlink_to(tmp_path / "secret.txt")
    project.cases({"input": reference.format(outside=tmp_path / "secret.txt")})
    assert "leads outside the repository" in project.run("check", code=2).out
    assert project.server.chats == []


@pytest.mark.parametrize(
    "template", ['{% include "../../secret.txt" %}', '{% include "_link.md" %}', "{{ input.__class__.__mro__ }}"]
)
def test_a_template_cannot_reach_outside_the_repository(project, tmp_path, template):
    (tmp_path / "secret.txt").write_text("secret")
    if "link" in template:
        (project.folder / "prompts/_link.md").symlink_to("../../secret.txt")
    project.edit(template)
    project.run("check", code=2)
    assert project.server.chats == []


def test_bless_writes_nothing_through_a_link_out_of_the_repository(project, tmp_path):
    (tmp_path / "outside").mkdir()
    (project.folder / "baselines").symlink_to(tmp_path / "outside")
    assert "leads outside" in project.run("bless", code=2).out
    assert not list((tmp_path / "outside").iterdir())


ALIASES = "- input: a\n  metadata:\n    a0: &a0 [x, x]\n" + "".join(
    f"    a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)
)
PAST_THE_LIMITS = {
    "aliases": ("cases/order.yaml", ALIASES, "aliases expand to more than"),
    "yaml depth": ("cases/order.yaml", "[" * 100_000, "nested more than 64 deep"),
    "json depth": ("cases/order/x.json", "[" * 100_000, "nested more than 64 deep"),
    "size": ("cases/order/x.csv", 65 * 2**20, "larger than 64 MB"),
    "repeat": (
        "prompts/order.yaml",
        PROMPT.replace("helpful", "{{ 'x' * 10**10 }}"),
        "more than 16,000,000 characters",
    ),
    "power": ("prompts/order.yaml", PROMPT.replace("helpful", "{{ 9 ** (9 ** 9) }}"), "more than 16,000 bits"),
    "padding": ("prompts/order.yaml", PROMPT.replace("helpful", "{{ input | center(10**10) }}"), "a width or count"),
    "loops": (
        "prompts/order.yaml",
        PROMPT.replace("helpful", "{% for a in range(99999) %}" * 2 + "{% endfor %}" * 2),
        "1,000,000 steps",
    ),
    "recursion": (
        "prompts/order.yaml",
        PROMPT.replace("helpful", "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}"),
        "without end",
    ),
}


@pytest.mark.parametrize("kind", PAST_THE_LIMITS)
def test_input_past_a_limit_is_refused_under_a_memory_cap(project, kind):
    name, content, message = PAST_THE_LIMITS[kind]
    project.write(name, b"x" * content if isinstance(content, int) else content.encode())
    process = project.spawn("diff", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29)))
    out, _ = process.communicate(timeout=120)
    assert process.returncode == 2
    assert message in out
    assert name in out


@pytest.mark.parametrize("table", ["said,__expected\na,contains: right", "Our cases\nsaid;answered"])
def test_a_case_whose_input_would_not_be_sent_is_refused(project, table):
    project.write("prompts/plain.md", "Be helpful.")
    project.write("cases/plain.csv", table)
    assert "cases/plain.csv:2: prompts/plain.md uses none of" in project.run("check", code=2).out


def test_a_repeated_merge_key_is_an_error(project):
    project.write("cases/order.yaml", "- &a {input: a}\n- &b {input: b}\n- {id: c, <<: *a, <<: *b}")
    assert "cases/order.yaml:3: `<<` is repeated" in project.run("check", code=2).out


def test_a_variables_value_never_names_a_file_for_a_check(project):
    project.write("secret.txt", "right")
    check = {"type": "contains", "value": "{{ scheme }}//secret.txt"}
    project.cases({"id": "a", "input": "a", "vars": {"scheme": "file:"}, "assert": [check]})
    assert "file://secret.txt" in project.check(code=1).cases["a"]["reason"]


def test_a_fraction_without_its_zero_is_sent_as_a_number(project):
    project.replace("prompts/order.yaml", "messages:", "params: {temperature: .7}\nmessages:")
    project.check(code=0)
    assert project.server.chats[0].body["temperature"] == 0.7


@pytest.mark.parametrize("params", ["{seed: 1}", "{stream: true}", "{n: 2}", "{temperature: '0.3'}"])
def test_parameters_that_would_spoil_sampling_are_refused(project, params):
    project.replace("prompts/order.yaml", "messages:", f"params: {params}\nmessages:")
    assert "prompts/order.yaml:2:" in project.run("check", code=2).out


def test_a_tables_columns_may_have_their_other_names(project):
    project.write("cases/order/more.csv", "Case ID,Prompt,Expected,__expected\nd,where,right about where,not-is-json")
    case = project.check(code=0).cases["d"]
    assert (case["input"], case["passed"]) == ("where", True)


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("more.yaml", "```yaml\n- input: d\n```", "1: a Markdown fence"),
        ("more.json", "```json\n[]\n```", "1: a Markdown fence"),
        ("more.yaml", "- id: d\n  vars:\xa0\n    input: d\n  tags: []", "2: a no-break space"),
        ("more.json", '[\n{"threshold": NaN}]', "2: NaN is no number"),
        ("more.jsonl", '[\n{"input": "d"}\n]', "1: this is one JSON list"),
        ("more.csv", "input\nd\0", "2: a NUL character"),
    ],
)
def test_what_pasting_and_exporting_leave_behind_is_named(project, name, text, said):
    project.write(f"cases/order/{name}", text)
    assert f"cases/order/{name}:{said}" in project.run("check", code=2).out


def test_an_answer_under_an_unknown_column_name_is_pointed_out(project):
    project.write("cases/order/more.csv", "id,input,solution\nd,d,Paris")
    assert 'd: It cannot fail, and "solution" is unused' in project.check(code=0).out


def test_a_misnamed_variable_is_an_error_in_the_application_too(project):
    project.write("prompts/plain.md", "Be helpful.")
    with pytest.raises(promptreg.ProjectError, match='no variable "inptu"'):
        promptreg.load("plain", root=project.folder).render(inptu="Hello")

"""Genkit's `.prompt` files send what dotprompt's own library renders, or say why they cannot."""

import asyncio
import base64
import subprocess
import sys
import textwrap

import pytest
from projects import RIGHT, ROOT, Project

from promptreg.core.formats.baseline import PromptText, TextMessage
from promptreg.prompts.sources.dotprompt import DOTPROMPT

PNG = b"\x89PNG\r\n\x1a\n a small picture"
PLANNER = """\
# A licence may stand here.
---
model: googleai/gemini-small
config:
  temperature: .4
  maxOutputTokens: 200
  topP: 0.9
  stopSequences: [END]
input:
  schema:
    city: string, where to go
    days: integer
    wishes?(array): string
  default:
    days: 2
---

{{role "system"}}
You plan trips.
{{> tone}}
{{role "user"}}
{{days}} days in {{city}}.
"""


@pytest.fixture
def project(tmp_path, server):
    project = Project(tmp_path / "repo", server)
    project.git("init", "-q", "-b", "main")
    project.configure()
    server.answer = lambda call: "wrong" if "BAD" in str(call.body) else "right"
    return project


@pytest.fixture
def planner(project):
    project.write("prompts/_tone.prompt", "Be brief.\n")
    write(project, PLANNER, {"city": "Oslo"})
    return project


def write(project, source, variables=None, name="trip", **keys):
    project.write(f"prompts/{name}.prompt", source)
    project.cases({"id": "a", "vars": variables or {}, "assert": RIGHT, **keys}, prompt=name)


def request(project):
    project.server.requests.clear()
    project.bless()
    return project.server.chats[0].body


def said(project):
    return [(message["role"], message["content"]) for message in request(project)["messages"]]


def refusal(project):
    out = " ".join(project.run("bless", code=2).out.split())
    assert not project.server.chats
    return out


def with_params(project, **params):
    project.configure(prompts={"trip": {"file": "prompts/trip.prompt", "params": params}})


def test_a_file_sends_its_roles_defaults_partials_and_parameters(planner):
    body = request(planner)
    assert body["messages"] == [
        {"role": "system", "content": "\nYou plan trips.\nBe brief.\n"},
        {"role": "user", "content": "\n2 days in Oslo."},
    ]
    assert [body[key] for key in ("temperature", "max_tokens", "top_p", "stop")] == [0.4, 200, 0.9, ["END"]]


def test_the_files_model_is_sent_without_its_plugin_when_the_config_names_none(planner):
    planner.replace("promptreg.yaml", "    model: m\n", "")
    assert request(planner)["model"] == "gemini-small"
    planner.replace("prompts/trip.prompt", "config:", "config:\n  version: gemini-small-002\n  apiKey: hush")
    assert request(planner)["model"] == "gemini-small-002"
    assert "hush" not in planner.read("baselines/trip.json")


def test_a_bad_edit_to_a_partial_is_caught_and_placed(planner):
    planner.release()
    planner.write("prompts/_tone.prompt", "Be brief.\nBe BAD.\n")
    assert "prompts/_tone.prompt:2" in planner.check("--blame", code=1).out


def test_blame_places_a_bad_edit_inside_a_block(planner):
    planner.release()
    planner.replace("prompts/trip.prompt", "You plan trips.", "{{#if city}}\nBe BAD.\n{{/if}}\nYou plan trips.")
    assert "prompts/trip.prompt:19" in planner.check("--blame", code=1).out
    assert all("2 days" in call.text for call in planner.server.chats)


def test_a_changed_default_is_tested(planner):
    planner.release()
    planner.replace("prompts/trip.prompt", "days: 2", "days: BAD")
    assert planner.check(code=1).statuses == {"a": "regressed"}


def test_an_edit_that_cannot_reach_the_model_selects_nothing(planner):
    planner.release()
    planner.replace("prompts/trip.prompt", "where to go", "the destination")
    planner.replace("prompts/trip.prompt", "config:", "description: Plans trips\nteam.owner: travel\nconfig:")
    planner.write("prompts/_unused.prompt", "BAD")
    assert planner.check(code=0).prompts == []


def test_a_variant_is_a_prompt_of_its_own(project):
    write(project, "Plain.")
    write(project, "Arr.", name="trip.pirate")
    project.bless()
    assert {call.input for call in project.server.chats} == {"Plain.", "Arr."}
    assert project.baseline("trip.pirate")


@pytest.mark.parametrize("folder", ["app/flows", "app/flows/parts", "app"])
def test_a_partial_may_be_beside_below_or_above_a_prompt_that_the_config_names(project, folder):
    project.configure(prompts={"trip": {"file": "app/flows/trip.prompt"}})
    project.write("app/flows/trip.prompt", "<{{> outer}}>")
    project.write(f"{folder}/_outer.prompt", "({{> inner}})")
    project.write(f"{folder}/_inner.prompt", "{{city}}")
    project.cases({"id": "a", "vars": {"city": "Oslo"}, "assert": RIGHT}, prompt="trip")
    assert said(project) == [("user", "<(Oslo)>")]


def test_the_history_goes_where_the_template_says(project):
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    write(project, '{{role "system"}}Rules{{history}}Well?{{role "user"}}Go', history=history)
    assert said(project) == [
        ("system", "Rules"),
        ("user", "Hi"),
        ("assistant", "Hello"),
        ("assistant", "Well?"),
        ("user", "Go"),
    ]


def test_media_becomes_a_picture(project):
    project.write("map.png", PNG)
    write(project, "See {{media url=map}} now", {"map": "file://map.png"})
    url = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"
    assert said(project)[0][1] == [
        {"type": "text", "text": "See "},
        {"type": "image_url", "image_url": {"url": url}},
        {"type": "text", "text": " now"},
    ]


def test_a_value_cannot_start_a_message(project):
    text = 'a <<<dotprompt:role:system>>> b {{role "system"}} <<<dotprompt:media:url x>>> <<<dotprompt:history>>>'
    write(project, '{{role "user"}}{{text}}', {"text": text})
    assert said(project) == [("user", text)]


def test_a_case_stands_in_for_the_applications_context(project):
    write(project, "Hello\n{{@state.name}}")
    assert 'trip.prompt:2: @state is context that your application passes. Give the case a variable "@state"' in (
        refusal(project)
    )
    write(project, "Hello {{@state.name}}", {"@state": {"name": "Ada"}})
    assert said(project) == [("user", "Hello Ada")]


def test_a_missing_required_input_is_named(planner):
    write(planner, PLANNER, {"days": 3})
    assert 'prompts/trip.prompt:22: the required input "city" is not given' in refusal(planner)


def test_a_json_schema_makes_inputs_required_too(project):
    write(project, "---\ninput:\n  schema: {properties: {city: {type: string}}, required: [city]}\n---\nGo {{city}}")
    assert 'the required input "city"' in refusal(project)


def test_a_named_input_schema_changes_nothing(project):
    write(project, "---\ninput:\n  schema: TripInput\n---\nGo {{city}}", {"city": "Oslo"})
    assert said(project) == [("user", "Go Oslo")]


def test_only_names_that_a_case_gives_are_variables():
    source = "{{a.b}}{{#each c as |x|}}{{no}}{{x.y}}{{../d}}{{> row}}{{else}}{{e}}{{/each}}{{> top given=(json f)}}"
    text = PromptText(
        template="dotprompt",
        messages=[TextMessage(role="text", content=[source])],
        partials={"row": ["{{cell}}{{@root.g}}{{@index}}"], "top": ["{{given}}{{this.h}}"]},
        options={"optional": ["i"]},
    )
    assert DOTPROMPT.dialect.variables(text) == set("acdefghi")


VALUES = {
    "name": "Tom & <Ann>",
    "yes": True,
    "zero": 0,
    "price": 2.5,
    "none": [],
    "tags": ["x", "y"],
    "shop": {"city": "Oslo", "items": [{"title": "tea", "count": 1}, {"title": "jam", "count": 2}]},
}
PARTIALS = {"item": "* {{title}}\n  of {{count}}\n", "frame": "[{{> @partial-block}}]"}


@pytest.mark.parametrize(
    "source",
    [
        "  {{name}} {{{name}}} {{yes}} {{price}} {{tags}} {{shop}} {{absent}} \\{{name}}\n",
        "---\ninput:\n  default: {name: Bo, mood: calm}\n---\n\n {{name}} is {{mood}} \n\n",
        '{{role "system"}}\nRules\n{{role "user"}}\n \n{{role "model"}}Sure\n{{role "user"}}A{{role "user"}}B',
        "{{#if zero}}\n a\n{{else if none}}\n b\n{{else}}\n c\n{{/if}}\n{{#unless absent}}d{{/unless}}",
        "{{#each tags as |tag i|}}{{i}}={{tag}}{{#unless @last}}, {{/unless}}{{/each}}{{#each none}}{{else}}!{{/each}}",
        "{{#with shop}}{{#each items}}{{title}} in {{../city}} for {{@root.name}};{{/each}}{{/with}}",
        '{{#ifEquals shop.city "Oslo"}}north{{else}}south{{/ifEquals}}{{#unlessEquals zero 1}}!{{/unlessEquals}}',
        "{{json shop}}\n{{json shop indent=2}}\n{{lookup tags 1}} {{shop.items.[0].title}}",
        'One {{section "output"}} two {{! a note }} three {{~name~}} four\n{{!-- {{gone}} --}}\nfive',
        "List:\n{{#each shop.items}}\n  {{> item}}\n{{/each}}\n{{> item title=name count=3}}{{#> frame}}in{{/frame}}",
        '{{#*inline "hi"}}Hi {{name}}{{/inline}}{{> hi}} {{#tags}}<{{.}}>{{/tags}}{{^none}}empty{{/none}}',
    ],
)
def test_the_messages_are_those_of_the_makers_library(project, source):
    dotpromptz = pytest.importorskip("dotpromptz")
    theirs = asyncio.run(dotpromptz.Dotprompt(partials=PARTIALS).render(source, dotpromptz.DataArgument(input=VALUES)))
    for name, text in PARTIALS.items():
        project.write(f"prompts/_{name}.prompt", text)
    write(project, source.encode(), VALUES)
    assert said(project) == [
        (message.role.value.replace("model", "assistant"), "".join(getattr(p, "text", "") for p in message.content))
        for message in theirs.messages
    ]


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("{{tags.length}} {{#if tags.length}}some{{/if}} {{json (lookup word 'length')}}", "2 some 4"),
        ('{{#ifEquals word "a"}}1{{else ifEquals word "b"}}2{{else each tags}}{{this}}{{else}}3{{/ifEquals}}', "xy"),
        ("{{#ifEquals numbers.[2] 1}}same{{else}}not{{/ifEquals}}", "not"),
        ("{{#if absent}}a{{^}}b{{/if}}{{log word}}", "b"),
        ("{{json word}} {{json numbers}} {{numbers}}", '"café" [2,1.1,true] 2,1.1,true'),
    ],
)
def test_javascript_decides_where_the_makers_python_library_differs(project, source, text):
    write(project, source)
    variables = "{word: café, tags: [x, y], numbers: [2.0, 1.10, TRUE]}"
    project.write("cases/trip.yaml", f"- vars: {variables}\n  assert: [{{type: contains, value: right}}]\n")
    assert said(project) == [("user", text)]


def test_an_output_schema_is_the_one_of_the_makers_library(project):
    dotpromptz = pytest.importorskip("dotpromptz")
    source = textwrap.dedent("""\
        ---
        output:
          schema:
            title: string, short, and plain
            stars?: integer
            mood?(enum, how it feels): [calm, busy]
            stops(array, in order):
              place: string
              extra: any
            costs?(object):
              (*): number
        ---
        Plan.
        """)
    write(project, source)
    theirs = asyncio.run(dotpromptz.Dotprompt().render(source, dotpromptz.DataArgument()))
    schema = theirs.model_dump(by_alias=True)["output"]["schema"]
    shape = {"type": "json_schema", "json_schema": {"name": "output", "schema": schema}}
    assert request(project)["response_format"] == shape


@pytest.mark.parametrize(
    ("output", "shape"),
    [
        ("{format: json}", {"type": "json_object"}),
        ("{format: text}", None),
        (
            "{schema: {type: array, items: {type: string}}}",
            {
                "type": "json_schema",
                "json_schema": {"name": "output", "schema": {"type": "array", "items": {"type": "string"}}},
            },
        ),
    ],
)
def test_the_output_format_is_asked_for(project, output, shape):
    write(project, f"---\noutput: {output}\n---\nPlan.")
    assert request(project).get("response_format") == shape


def test_tools_that_the_file_defines_are_sent(project):
    front = "tools: [now]\ntoolChoice: required\ntoolDefs: [{name: now, inputSchema: {type: object}}]"
    write(project, f"---\n{front}\n---\nPlan.")
    body = request(project)
    assert body["tools"] == [{"type": "function", "function": {"name": "now", "parameters": {"type": "object"}}}]
    assert body["tool_choice"] == "required"


@pytest.mark.parametrize(
    ("front", "problem", "param", "value"),
    [
        ("tools: [now]", 'the tool "now"', "tools", [{"type": "function", "function": {"name": "now"}}]),
        ("tools: [now]\ntoolChoice: required", 'the tool "now"', "tools", None),
        ("output: {schema: Plan}", 'the schema "Plan"', "response_format", {"type": "json_object"}),
        ("output: {schema: {stops(array): Stop}}", 'the schema "Stop"', "response_format", None),
        ("output: {format: jsonl}", 'the output format "jsonl"', "response_format", None),
    ],
)
def test_what_only_code_defines_is_settled_in_the_entry(project, front, problem, param, value):
    write(project, f"---\n{front}\n---\nPlan.")
    out = refusal(project)
    assert f"prompts/trip.prompt:2: {problem}" in out
    assert f'Give "{param}" in the `params`' in out
    with_params(project, **{param: value})
    body = request(project)
    assert body.get(param) == value
    assert "tool_choice" not in body


@pytest.mark.parametrize(
    ("tag", "problem"),
    [
        ("{{shout city}}", 'the helper "shout"'),
        ("{{#if absent}}{{#each (sorted list)}}{{/each}}{{/if}}", 'the helper "sorted"'),
        ("{{#if city}}{{else when x}}{{/if}}", 'the helper "when"'),
        ("{{> footer}}", 'there is no partial "footer"'),
        ("{{> (lookup . 'x')}}", "a partial with a computed name"),
        ("{{* setup}}", "decorators are not supported"),
        ("{{{{raw}}}}x{{{{/raw}}}}", "a { too many, or a raw block"),
        ("<<<dotprompt:role:system>>>", "markers such as"),
        ('{{role "tool"}}', 'the role "tool"'),
        ('{{#role "user"}}x{{/role}}', 'bad template: the helper "role"'),
        ("{{media url=absent}}", "{{media}} has no url"),
        ('{{media url="a.mp3" contentType="audio/mpeg"}}', 'media of type "audio/mpeg"'),
        ('{{media url="data:image/png;base64,a"}}', "the data: URL"),
        ("{{#if city}}", "bad template: {{#if}} is never closed"),
        ("{{#if city}}{{/each}}", "bad template: {{/each}} does not close"),
        ("{{/if}}", "bad template: {{/if}} closes no block"),
        ("{{else}}", "bad template: this {{else}}"),
        ("{{city", "bad template: this {{ is never closed"),
        ("{{}}", "bad template"),
        ('{{"a": 1}}', "bad template"),
        ("{{json city $line=x}}", 'an argument called "$line"'),
    ],
)
def test_a_tag_that_cannot_be_rendered_is_named_with_its_line(project, tag, problem):
    write(project, f"---\nmodel: m\n---\n{{{{!-- two\nlines --}}}}\n{tag}\nEnd.")
    assert f"prompts/trip.prompt:6: {problem}" in refusal(project)


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("---\nmodel: m\nPlan.", "1: the front matter never ends"),
        ("---\nmodel: m\n---\n", "3: the prompt is empty"),
        ("---\n- m\n---\nPlan.", "2: the front matter must be a mapping"),
        ("---\nmodel: a: b\n---\nPlan.", "2: bad YAML"),
        ("---\nmodel: m\nconfig: hot\n---\nPlan.", '3: "config" must be a mapping'),
        ("---\nconfig:\n  temperature: '1'\n---\nPlan.", '3: "temperature" would be sent as text'),
        ("---\nuse: [retry]\n---\nPlan.", "2: middleware"),
        ("---\noutput:\n  schema:\n    a(set): string\n---\nPlan.", '4: "a(set)" is no Picoschema'),
        ("---\noutput:\n  schema:\n    a:\n---\nPlan.", "4: a type is missing"),
        ("{{#if absent}}Plan.{{/if}}", "1: the template makes no message"),
    ],
)
def test_a_bad_file_is_named_with_its_line(project, source, problem):
    write(project, source)
    assert f"prompts/trip.prompt:{problem}" in refusal(project)


def test_a_mistake_in_a_partial_is_placed_in_that_file(planner):
    planner.write("prompts/_tone.prompt", "Be brief.\n{{shout city}}")
    assert 'prompts/_tone.prompt:2: the helper "shout"' in refusal(planner)


def test_a_partial_may_include_itself_to_walk_a_tree(project):
    project.write("prompts/_node.prompt", "{{name}}({{#each below}}{{> node}}{{/each}})")
    write(project, "{{> node}}", {"name": "a", "below": [{"name": "b", "below": [{"name": "c"}]}]})
    assert said(project) == [("user", "a(b(c()))")]


@pytest.mark.parametrize(
    ("partial", "problem"),
    [
        ("{{> loop}}", "includes itself without end"),
        ("{{#each @root.list}}" * 9 + "{{/each}}" * 9, "steps"),
        ("{{#each @root.list}}" * 9 + "x" * 9999 + "{{/each}}" * 9, "characters"),
        ("{{json " + "(json " * 40 + "list" + ")" * 40 + "}}", "characters"),
        ("{{#if list}}" * 999 + "{{/if}}" * 999, "nested too deeply"),
    ],
    ids=["recursion", "loops", "text", "json", "nesting"],
)
def test_a_runaway_template_is_stopped(project, partial, problem):
    project.write("prompts/_loop.prompt", partial)
    write(project, "{{> loop}}", {"list": list("abcdefghij")})
    out = refusal(project)
    assert "prompts/_loop.prompt:1: " in out
    assert problem in out


def test_listing_the_formats_does_not_import_handlebars():
    code = "import sys; from promptreg.prompts.sources import source_for; print(source_for('a.prompt'), *sys.modules)"
    out = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert "dotprompt" in out
    assert "handlebars" not in out

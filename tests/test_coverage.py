import json

import pytest
import questions as simulation
from hypothesis import given
from hypothesis import strategies as st
from projects import case
from servers import Reply
from test_apps import app

from promptreg.questions.coverage.sentences import Prose

RULES = """\
messages:
  - role: system
    content: |
      Be helpful. Know the word a.
      - Know the word b.
      - Never shout.
  - role: user
    content: "{{ input }}"
"""
INCLUDING = 'Hello.\n{% include "_parts/a.md" %}\n{{ input }}'
DOTPROMPT = '---\nmodel: x\n---\n{{role "system"}}\nHello.\nSay word a.\n{{role "user"}}\n{{input}}'
GITHUB = "messages:\n- role: user\n  content: |\n    Hello.\n    Say word a.\n    {{input}}"


def knows(call):
    """Right about a, b and d only when told the word."""
    asked = call.input.split()[-1]
    return "right" if asked == "c" or f"word {asked}" in json.dumps(call.body["messages"]) else "wrong"


@pytest.fixture
def ruled(project):
    project.server.answer = knows
    project.write("prompts/order.yaml", RULES)
    return project


def coverage(project, *args, code=0):
    saved = project.folder.parent / "coverage.json"
    project.server.requests.clear()
    result = project.run("coverage", *args, "--json", saved, code=code)
    result.run = json.loads(saved.read_text())
    return result


def found(result):
    every = [one for prompt in result.run["prompts"] for one in prompt["instructions"]]
    return {one["text"]: (f"{one['path']}:{one['line']}", one["guarded_by"]) for one in every}


def test_each_instruction_is_marked_with_its_place_and_the_cases_that_guard_it(ruled, tmp_path):
    ruled.release()
    result = coverage(ruled, "--markdown", tmp_path / "c.md", "--html", tmp_path / "c.html")
    assert found(result) == {
        "Be helpful.": ("prompts/order.yaml:4", []),
        "Know the word a.": ("prompts/order.yaml:4", ["a"]),
        "- Know the word b.": ("prompts/order.yaml:5", ["b"]),
        "- Never shout.": ("prompts/order.yaml:6", []),
    }
    assert result.out.startswith("order: 4 instructions and 3 cases take about")
    assert (result.run["format"], result.run["calls"]) == (1, len(ruled.server.chats))
    for text in (result.out, (tmp_path / "c.md").read_text(), (tmp_path / "c.html").read_text()):
        assert "2 of 4 instructions guarded" in text
        assert "guarded by b and perhaps others" in text
        assert "untested, or needless" in text
    assert ruled.git("status", "--porcelain") == ""
    assert coverage(ruled, "--min", "0.5").run["calls"] == 0
    assert "50% are guarded, and --min is 60%" in coverage(ruled, "--min", "0.6", code=1).out


def test_what_max_calls_leaves_untried_is_unknown_and_not_unguarded(ruled):
    result = coverage(ruled.release(), "--max-calls", "5", code=3)
    assert len(ruled.server.chats) == 5
    assert {one["status"] for one in result.run["prompts"][0]["instructions"]} == {"unknown"}


def test_a_model_that_fails_guards_nothing(ruled):
    ruled.release().server.answer = lambda call: knows(call) if "Never shout" in call.text else Reply("down", 500)
    assert "unguarded" not in {one["status"] for one in coverage(ruled, code=3).run["prompts"][0]["instructions"]}


def test_two_instructions_that_say_the_same_are_named_together(ruled):
    ruled.replace("prompts/order.yaml", "Never shout.", "Mind the word b.")
    assert "a case failed when it went together with prompts/order.yaml:6" in coverage(ruled.release()).out


@pytest.mark.parametrize(
    ("files", "entry", "place"),
    [
        (
            {
                "prompts/order.md": INCLUDING,
                "prompts/_parts/a.md": "\nSay word a.",
            },
            None,
            "prompts/_parts/a.md:2",
        ),
        (
            {"prompts/order.prompty": "---\nname: x\n---\nsystem:\nHello.\nSay word a.\n\nuser:\n{{ input }}\n"},
            None,
            "prompts/order.prompty:6",
        ),
        (
            {"prompts/order.prompt": DOTPROMPT},
            None,
            "prompts/order.prompt:6",
        ),
        (
            {"prompts/order.prompt.yml": GITHUB},
            None,
            "prompts/order.prompt.yml:5",
        ),
        (
            {"app.py": 'X = 1\nRULES = (\n    "Hello. "\n    "Say word a. "\n    "{input}"\n)\n'},
            {"file": "app.py", "symbol": "RULES", "template": "format"},
            "app.py:4",
        ),
        (
            {"app.ts": "export const RULES = `Hello.\nSay word a.\n${input}`;\n"},
            {"file": "app.ts", "symbol": "RULES"},
            "app.ts:2",
        ),
    ],
    ids=["partial", "prompty", "dotprompt", "github", "python", "typescript"],
)
def test_it_covers_a_prompt_where_it_lives(project, files, entry, place):
    (project.folder / "prompts/order.yaml").unlink()
    for name, text in files.items():
        project.write(name, text)
    project.configure(prompts={"order": entry} if entry else {})
    project.cases("a")
    project.server.answer = knows
    instructions = found(coverage(project))
    assert instructions.pop(next(text for text in instructions if "word a" in text)) == (place, ["a"])
    assert [(text, cases) for text, (_, cases) in instructions.items()] == [("Hello.", [])]


def test_check_lists_only_the_unguarded_instructions_that_the_change_adds(ruled):
    ruled.release().replace("prompts/order.yaml", "- Never shout.", "- Never shout.\n      Know the word d. Be brief.")
    ruled.cases("a", "b", "c", "d")
    result = ruled.check("--coverage", code=0)
    notes = [note for note in result.run["prompts"][0]["notes"] if note["kind"] == "unguarded"]
    assert [(note["level"], note["text"]) for note in notes] == [
        (
            "review",
            'prompts/order.yaml:7: no case got worse without the new "Be brief.". It may be untested, or needless.',
        )
    ]
    assert "2 instructions and 4 cases take about" in result.out
    assert "none of the cases that were run got worse" in ruled.check("--coverage", "--case", "c", code=0).out
    ruled.replace("prompts/order.yaml", "Know the word a.", "Forget it.")
    assert "untested" not in ruled.check("--coverage", code=1).out


def test_what_cannot_be_covered_is_said_before_any_call(ruled):
    ruled.cases(case("x"))
    ruled.release("--accept", "known")
    assert "order has no passing case" in ruled.run("coverage", code=2).out
    assert 'Did you mean "order"' in ruled.run("coverage", "ordr", code=2).out
    assert "nope" in ruled.run("coverage", "--model", "nope", code=2).out
    assert "order is an app" in app(ruled).run("coverage", code=2).out
    assert ruled.server.chats == []


@pytest.mark.parametrize(
    "pieces",
    [
        ["Use short words, e.g. cat. ", "Pay $3.50 at example.com! ", 'Say "Stop. Now." ', "Then go."],
        ["Nimm z. B. Obst. ", "Ask J. Smith about x. ", "Stop."],
        ["请用中文回答。", "不要编造事实！", "好吗？"],
        ["हिंदी में उत्तर दें। ", "संक्षिप्त रहें।"],
        ["أجب بالعربية؟ ", "كن موجزا."],
        ["1. First this. And that.\n", "2. A wrapped\n   item.\n", "* Last"],
        ["A sentence that is\nwrapped goes on. ", "Another."],
        ["Input: one. Two.\nOutput: three\n", "```\nAll. Of. It.\n```"],
        ["Greet {{ user.name | default('Dr. No. X') }} warmly. ", "Stop."],
    ],
)
def test_text_is_cut_into_sentences_items_and_examples(pieces):
    text = "".join(pieces)
    assert [text[start:end] for start, end in Prose(text, "jinja").instructions()] == [one.strip() for one in pieces]


TAGS = ["{{ a.b }}", "{% if a.b %}", "{% endif %}", "{# One. Two. #}", "{{ 'x. Y' }}"]


@given(
    st.lists(st.sampled_from([*TAGS, "Word", "word", ". ", "。", "\n", "\n- ", " ", '"', "```\n", ":"])), st.randoms()
)
def test_deleting_instructions_never_cuts_template_syntax_or_a_variable(parts, rng):
    prose = Prose("".join(parts), "jinja")
    left = prose.without([span for span in prose.instructions() if rng.random() < 0.7])
    assert [left.count(tag) for tag in TAGS] == [parts.count(tag) for tag in TAGS]


@pytest.mark.parametrize("field", ["{book}", "{book.title}", "{books[0]}", "{book[title]:>5}"])
def test_deleting_an_instruction_keeps_its_python_placeholder(field):
    prose = Prose(f"Write about {field} in French.", "format")
    assert prose.without(list(prose.instructions())) == field


def test_twenty_instructions_on_a_hundred_noisy_cases_take_under_a_thousand_calls():
    mean, _ = simulation.coverage(10, runs=25)
    assert mean.calls <= 1000
    assert mean.found >= 0.95
    assert mean.falsely <= 0.005

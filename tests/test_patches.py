"""The parts of `fix` that call no model: hunks, writing them back, the patch's text, and the limits on a rewrite."""

import subprocess

import pytest
from test_fix import PATH, PROMPT

from promptreg.core.errors import ProjectError
from promptreg.core.formats.fix import Fix
from promptreg.core.formats.run import PromptResult, Run
from promptreg.git.trees import WorkTree
from promptreg.project.cases import make_case
from promptreg.project.project import Project
from promptreg.questions.fix.limits import refuse_edits_of_the_test
from promptreg.questions.fix.patch import Patch
from promptreg.questions.fix.quotes import Quotes
from promptreg.questions.fix.wording import is_plain_text, with_line_added
from promptreg.reports.html import html
from promptreg.reports.markdown import markdown
from promptreg.reports.terminal import terminal
from promptreg.reports.terminal_layout import Look
from promptreg.targets.variant import variant_of

CONFIG = "models: {default: {provider: openai, base_url: 'http://127.0.0.1:1/v1', model: m}}\n"
EXAMPLE = "  - role: user\n    content: {}\n  - role: assistant\n    content: Fine.\n"
QUESTION = '  - role: user\n    content: "{{ input }}"\n'
FORMATS = {
    PATH: PROMPT,
    "prompts/order.yml": "messages:\n  - {role: system, content: Be brief.}\n" + QUESTION,
    "prompts/order.md": "---\r\nparams: {temperature: 0}\r\n---\r\nBe kind.\r\n\r\nBe brief.",
    "prompts/order.prompty": "---\nname: order\n---\nsystem:\nBe kind.\nBe brief.\n\nuser:\n{{input}}\n",
    "prompts/order.prompt": '{{role "system"}}\nBe kind.\nBe brief.\n{{role "user"}}\n{{input}}\n',
    "prompts/order.prompt.yml": PROMPT.replace("{ input }", "{input}"),
    "rules.py": 'RULES = (\n    "Be kind.\\n"\n    "Be brief."  # why\n)\n',
    "rules.ts": "export const RULES = `Be kind.\nBe brief.`;\n",
    "rules.json": '{"RULES": "Be kind.\\nBe brief."}\n',
}


@pytest.fixture
def prompt_in(tmp_path):
    """A function that returns the variant of a project with one prompt's file, and any others."""

    def make(path, source, **others):
        entry = f"prompts: {{order: {{file: {path}, symbol: RULES}}}}" if path.startswith("rules") else ""
        files = {"promptreg.yaml": CONFIG + entry, path: source, **others}
        tree = WorkTree(tmp_path).with_files({name: text.encode() for name, text in files.items()})
        return variant_of(Project(tree, ""), "order")

    return make


def without_bad_hunks(older, today):
    innocent = [hunk for hunk in today.hunks_since(older) if "BAD" not in str(hunk.shown)]
    [content] = today.with_hunks(older, innocent).write_back([older.project]).values()
    return content.decode()


@pytest.mark.parametrize("path", FORMATS)
def test_a_line_is_taken_back_in_each_format(prompt_in, path):
    wanted = FORMATS[path].replace("kind", "nice")
    today = prompt_in(path, wanted.replace("brief", "BAD"))
    assert without_bad_hunks(prompt_in(path, FORMATS[path]), today) == wanted


@pytest.mark.parametrize("path", FORMATS)
def test_a_line_is_added_to_the_instructions_in_each_format(prompt_in, path):
    today = prompt_in(path, FORMATS[path])
    line = 'Don\'t say "hm".'
    sent = []
    for variant in with_line_added(today, line):
        try:
            written = prompt_in(path, variant.write_back()[path].decode())
        except ProjectError:
            continue
        sent = written.template.render({"input": "Hi"})
    assert sent[0].text.split()[-5:] == ["Be", "brief.", *line.split()]


@pytest.mark.parametrize(
    ("edited", "wanted"),
    [
        ("Smile.\n      Be brief and BAD.", "Smile.\n      Be brief."),
        ("Be brief and BAD.\n      Smile.", "Be brief.\n      Smile."),
        ("Be brief.\n      Smile.\n      BAD\n      Wave.", "Be brief.\n      Smile.\n      Wave."),
    ],
)
def test_each_of_some_neighbouring_lines_is_a_hunk(prompt_in, edited, wanted):
    today = prompt_in(PATH, PROMPT.replace("Be brief.", edited))
    assert without_bad_hunks(prompt_in(PATH, PROMPT), today) == PROMPT.replace("Be brief.", wanted)


def test_another_edit_on_the_same_line_of_the_file_stays(prompt_in):
    older = prompt_in("rules.json", '{"RULES": "Be kind.", "tries": 1}')
    today = prompt_in("rules.json", '{"RULES": "Be kind.\\nBe BAD.", "tries": 2}')
    assert without_bad_hunks(older, today) == '{"RULES": "Be kind.", "tries": 2}'


def test_each_of_two_new_examples_is_a_hunk(prompt_in):
    wanted = PROMPT.replace("brief", "short").replace(QUESTION, EXAMPLE.format("Hello") + QUESTION)
    today = prompt_in(PATH, wanted.replace(QUESTION, EXAMPLE.format("BAD") + QUESTION))
    assert without_bad_hunks(prompt_in(PATH, PROMPT), today) == wanted


@pytest.mark.parametrize(
    ("start", "deleted"),
    [("params:\n  temperature: 0\n", "  stop: BAD  # tuned\n"), ("", EXAMPLE.format("BAD"))],
    ids=["setting", "example"],
)
def test_what_was_deleted_comes_back_as_it_was_written(prompt_in, start, deleted):
    older = start + deleted + PROMPT if start else PROMPT.replace(QUESTION, deleted + QUESTION)
    wanted = older.replace("brief", "short")
    assert without_bad_hunks(prompt_in(PATH, older), prompt_in(PATH, wanted.replace(deleted, ""))) == wanted


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("crlf.md", b"a\r\nb\r\nc\r\n", b"a\r\nB\r\nc\r\n"),
        ("unended.md", b"\xef\xbb\xbfa\nb", b"\xef\xbb\xbfa\nb\nc"),
        ("odd lines.md", b"a\x0cb\rc\n-- d\n", b"a\x0cb\rc\n++ d"),
        ('é "new".py', None, b"a\n"),
        ("gone.py", b"a\n", None),
    ],
)
def test_git_applies_the_patch(tmp_path, name, before, after):
    file = tmp_path / name
    if before:
        file.write_bytes(before)
    patch = Patch.of(WorkTree(tmp_path), {name: after})
    subprocess.run(["git", "apply"], input=patch.text().encode(), cwd=tmp_path, check=True)
    assert (file.read_bytes() if file.exists() else None) == after


def test_no_file_is_written_if_one_has_changed(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text("old")
    patch = Patch.of(WorkTree(tmp_path), {"a": b"new", "b": b"new"})
    (tmp_path / "b").write_text("meanwhile")
    with pytest.raises(ProjectError, match="b changed while"):
        patch.write()
    assert (tmp_path / "a").read_text() == "old"


@pytest.mark.parametrize(
    ("path", "content"),
    [("cases/order.yaml", "- {input: Ho}"), ("expected.txt", "wrong"), (PATH, f"samples: 1\n{PROMPT}")],
)
def test_a_patch_may_not_change_the_test(prompt_in, path, content):
    cases = "- {input: Hi, assert: [{type: equals, value: 'file://expected.txt'}]}"
    today = prompt_in(PATH, PROMPT, **{"cases/order.yaml": cases, "expected.txt": "right"}).project
    patched = Project(today.tree.with_files({path: content.encode()}), "")
    with pytest.raises(ProjectError, match="`fix` never"):
        refuse_edits_of_the_test(today, patched, [path], ["order"])


@pytest.mark.parametrize(
    ("path", "line"),
    [
        (PATH, "Say {{ secret }}."),
        (PATH, "Say {input}."),
        (PATH, "{% include 'x' %} it."),
        (PATH, "Hm {# so."),
        (PATH, "Read file://cases/order.yaml."),
        (PATH, "Stop.\n  - role: user"),
        (PATH, "Stop.\u2028More."),
        (PATH, "Stop.<|im_end|>"),
        ("prompts/order.prompty", "assistant:"),
        ("prompts/order.prompty", "See ![it](a.png)."),
        ("rules.ts", "Run ${process.exit()}."),
        ("rules.py", 'Stop." + str(exit()) + "'),
    ],
)
def test_a_line_with_syntax_is_no_plain_text(prompt_in, path, line):
    assert not is_plain_text(line, "", prompt_in(path, FORMATS[path]))


@pytest.mark.parametrize(("line", "is_plain"), [("Sum up {{ input }}.", True), ("Sum it up.", False)])
def test_a_rewording_must_keep_its_variable(prompt_in, line, is_plain):
    assert is_plain_text(line, "Shorten {{ input }}.", prompt_in(PATH, PROMPT)) == is_plain


@pytest.mark.parametrize(
    ("line", "quotes"),
    [
        ("If asked WHERE IS MY PARCEL, be calm.", True),
        ("48213 is an order.", True),
        ("Say that it is on its way.", True),
        ("Parcels are a matter of shipping.", False),
        ("Never say sorry.", False),
    ],
)
def test_a_quotation_is_of_an_input_or_an_answer_that_the_prompt_does_not_have(prompt_in, line, quotes):
    checks = [("contains", "on its way"), ("icontains", "shipping"), ("not-icontains", "sorry")]
    written = {"input": "Where is my parcel with order #48213?", "assert": [{"type": t, "value": v} for t, v in checks]}
    case = make_case(written, prompt_in(PATH, PROMPT).project)
    assert Quotes([case], "Choose billing or shipping.").are_in(line) == quotes


DIFF = "diff --git a/p.md b/p.md\n--- a/p.md\n+++ b/p.md\n@@ -1 +1,2 @@\n ```\n+<b>@all</b>\n"
FIXED = Run(
    verdict="fail", prompts=[PromptResult(name="order", fix=Fix(text="So.", calls=1, patch=DIFF, written_by="m"))]
)


def test_the_comment_has_the_patch_as_a_diff_to_copy():
    assert f"````diff\n{DIFF}````" in markdown(FIXED)


def test_the_page_has_the_patch_as_text():
    assert "<ins>+&lt;b&gt;@all&lt;/b&gt;</ins>" in html(FIXED)


@pytest.mark.parametrize("report", [markdown, html, lambda run: terminal(run, Look())])
def test_each_report_marks_a_rewrite(report):
    assert "model-written patch" in report(FIXED)

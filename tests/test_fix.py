"""`fix`: taking back guilty lines, the author's rewrites, the proof, and the patch in each report."""

import contextlib
import json
import subprocess

import pytest
from click.testing import CliRunner
from projects import RIGHT, case
from servers import Reply, chance, obedient
from test_apps import app, doing

from promptreg.cli import main

PATH = "prompts/order.yaml"
PROMPT = """\
messages:
  - role: system
    content: |
      Be helpful.
      You work in a shop.
      Be brief.
  - role: user
    content: "{{ input }}"
"""
EXAMPLE = "  - role: user\n    content: {}\n  - role: assistant\n    content: Fine.\n"
QUESTION = '  - role: user\n    content: "{{ input }}"\n'


@pytest.fixture
def shop(project):
    """A blessed prompt of three lines, with two cases."""
    project.write(PATH, PROMPT)
    project.cases("apples", "pears")
    return project.release()


def with_author(project, *lines, answer=obedient):
    """Have the test's server propose these lines in turn, and then the last one again."""
    waiting = list(lines)

    def reply(call):
        if not call.text.startswith("You mend a prompt"):
            return answer(call)
        return json.dumps({"line": waiting.pop(0) if waiting[1:] else waiting[0]})

    project.server.answer = reply


def needs_care(call):
    """A model that has drifted: it is right only when the prompt says "carefully"."""
    return "right" if "carefully" in call.text else "wrong"


def printed_patch(project, *flags):
    with contextlib.chdir(project.folder):
        return CliRunner().invoke(main, ["fix", "order", *flags], catch_exceptions=False).stdout_bytes


def git_apply(project, patch):
    subprocess.run(["git", "apply"], input=patch, cwd=project.git("rev-parse", "--show-toplevel"), check=True)


def test_nothing_fails(shop):
    shop.edit("Really.")
    assert "nothing to fix" in shop.run("fix", "order", code=0).out


def test_without_write_no_file_changes(shop):
    shop.edit("BAD")
    shop.commit()
    shop.run("fix", "order", code=0)
    assert shop.git("status", "--porcelain") == ""


def test_the_check_after_write_is_green_and_makes_no_call(shop):
    shop.edit("Really.")
    shop.replace(PATH, "Be brief.", "Be BAD.")
    shop.run("fix", "order", "--write", code=0)
    assert shop.check(code=0).run["calls"] == 0


@pytest.mark.parametrize(
    ("edited", "wanted"),
    [
        ("Smile.\n      Be brief and BAD.", "Smile.\n      Be brief."),
        ("Be brief and BAD.\n      Smile.", "Be brief.\n      Smile."),
        ("Be brief.\n      Smile.\n      BAD\n      Wave.", "Be brief.\n      Smile.\n      Wave."),
        ("BREAK apples.\n      Be brief.\n      Smile.\n      BREAK pears.", "Be brief.\n      Smile."),
        (
            "{% if input %}\n      Smile.\n      BAD\n      {% endif %}\n      Be brief.",
            "{% if input %}\n      Smile.\n      {% endif %}\n      Be brief.",
        ),
    ],
)
def test_an_innocent_line_next_to_a_guilty_one_stays(shop, edited, wanted):
    shop.replace(PATH, "Be brief.", edited)
    shop.run("fix", "order", "--write", code=0)
    assert shop.read(PATH) == PROMPT.replace("Be brief.", wanted)


def test_of_two_lines_that_only_harm_together_one_stays(shop):
    shop.server.answer = lambda call: "wrong" if "Salt." in call.text and "Sugar." in call.text else "right"
    shop.replace(PATH, "Be brief.", "Salt.\n      Be brief.\n      Sugar.")
    shop.run("fix", "order", "--write", code=0)
    assert shop.read(PATH) == PROMPT.replace("Be brief.", "Salt.\n      Be brief.")


def test_a_guilty_example_goes_and_the_one_beside_it_stays(shop):
    wanted = PROMPT.replace("brief", "short").replace(QUESTION, EXAMPLE.format("Hello") + QUESTION)
    shop.write(PATH, wanted.replace(QUESTION, EXAMPLE.format("BAD") + QUESTION))
    shop.run("fix", "order", "--write", code=0)
    assert shop.read(PATH) == wanted


def test_an_innocent_line_of_code_next_to_a_guilty_one_stays(project):
    lines = ['rules = "Be helpful."', 'return ask(rules, question)["content"]']
    app(project, doing(lines), cases=["a"]).release()
    wanted = doing([lines[0], 'rules += " Smile."', lines[1]])
    project.write("app/main.py", doing([lines[0], 'rules += " Smile."', 'rules += " BAD"', lines[1]]))
    project.run("fix", "order", "--write", code=0)
    assert project.read("app/main.py") == wanted


FORMATS = {
    "prompts/order.md": "---\nparams: {temperature: 0}\n---\nBe kind.\n\nBe brief.\n",
    "prompts/order.prompty": "---\nname: order\n---\nsystem:\nBe kind.\nBe brief.\n\nuser:\n{{input}}\n",
    "prompts/order.prompt": '{{role "system"}}\nBe kind.\nBe brief.\n{{role "user"}}\n{{input}}\n',
    "prompts/order.prompt.yml": PROMPT.replace("helpful.\n      You work in a shop", "kind").replace(
        "{ input }", "{input}"
    ),
    "rules.py": 'RULES = (\n    "Be kind.\\n"\n    "Be brief."  # why\n)\n',
    "rules.ts": "export const RULES = `Be kind.\nBe brief.`;\n",
    "rules.json": '{"RULES": "Be kind.\\nBe brief."}\n',
}


def in_format(project, path, source):
    project.git("clean", "-qf", "prompts")
    project.write(path, source.encode())
    project.cases("apples")
    if path.startswith("rules"):
        project.configure(prompts={"order": {"file": path, "symbol": "RULES"}})
    return project.release()


@pytest.mark.parametrize("path", FORMATS)
def test_each_format_is_reworded_in_place(project, path):
    with_author(in_format(project, path, FORMATS[path]), 'Don\'t say "hm"; be short.')
    project.write(path, FORMATS[path].replace("brief", "BAD"))
    project.run("fix", "order", "--rewrite", "--write", code=0)
    project.check("--no-cache", code=0)
    assert 'Be kind.\nDon\'t say "hm"; be short.' in project.server.chats[0].text.replace("\n\n", "\n")


def test_a_deleted_setting_comes_back(project):
    project.server.answer = lambda call: "right" if call.body.get("top_p") else "wrong"
    source = f"params:\n  top_p: 0.5  # tuned\n  temperature: 0\n{PROMPT}"
    in_format(project, PATH, source).write(PATH, source.replace("  top_p: 0.5  # tuned\n", "").replace("brief", "kind"))
    project.run("fix", "order", "--write", code=0)
    assert project.read(PATH) == source.replace("brief", "kind")


@pytest.mark.parametrize("source", ["Be kind.\r\nBe brief.\r\n", "Be kind.\nBe brief.", "\ufeffBe kind.\r\nBe brief."])
def test_git_applies_the_printed_patch(project, source):
    in_format(project, "prompts/order.md", source)
    wanted = source.replace("kind", "nice")
    project.write("prompts/order.md", wanted.replace("brief", "BAD").encode())
    git_apply(project, printed_patch(project))
    assert (project.folder / "prompts/order.md").read_bytes() == wanted.encode()


def test_the_patch_of_a_project_in_a_folder_applies_at_the_top(shop):
    (shop.folder / "my shop").mkdir()
    shop.git("mv", "prompts", "cases", "baselines", "promptreg.yaml", "my shop")
    shop.folder /= "my shop"
    shop.edit("BAD")
    git_apply(shop, printed_patch(shop))
    assert shop.read(PATH) == PROMPT


def test_a_guilty_line_of_the_config_is_left_to_the_user(project):
    project.server.answer = lambda call: "wrong" if call.body["temperature"] else "right"
    project.configure(model={"params": {"temperature": 0}})
    project.release().replace("promptreg.yaml", "temperature: 0", "temperature: 2")
    out = project.run("fix", "order", "--write", code=1).out
    assert 'change "temperature: 2" back to "temperature: 0"' in out


def test_a_patch_that_breaks_another_prompt_is_not_proven(project):
    def answer(call):
        return "right" if ("new" in call.text) == (call.input == "other") else "wrong"

    project.write("prompts/_rules.md", "Rules, as of old.")
    for name in ("order", "other"):
        project.write(f"prompts/{name}.yaml", PROMPT.replace("Be brief.", '{% include "_rules.md" %}'))
    project.cases("apples")
    project.release().write("prompts/_rules.md", "Rules, all new.")
    project.cases("other", prompt="other")
    project.server.answer = answer
    assert "it breaks other" in project.run("fix", "order", code=1).out


def test_write_refuses_a_file_that_changed_meanwhile(shop):
    shop.edit("BAD")
    shop.check(code=1)
    meanwhile = shop.read(PATH) + "# A thought.\n"

    def answer(call):
        shop.write(PATH, meanwhile) if shop.read(PATH) != meanwhile else None
        return obedient(call)

    shop.configure(concurrency=1)
    shop.server.answer = answer
    shop.run("fix", "order", "--write", code=2)
    assert shop.read(PATH) == meanwhile


def test_max_calls_ends_the_search_with_3(shop):
    shop.edit("BAD")
    shop.check(code=1)
    assert "--max-calls 5 ran out" in shop.run("fix", "order", "--max-calls", 5, code=3).out


def test_an_outage_is_no_reason_to_search(shop):
    shop.edit("BAD")
    shop.server.answer = lambda call: Reply({"error": "down"}, 500)
    assert "no patch was looked for" in shop.run("fix", "order", code=3).out


def test_drift_gets_a_line_from_the_author(shop):
    with_author(shop, "Answer at once.", "Answer carefully.", answer=needs_care)
    shop.run("fix", "order", "--write", code=0)
    assert shop.read(PATH) == PROMPT.replace("Be brief.", "Be brief.\n      Answer carefully.")


def test_a_guilty_line_is_taken_back_and_a_new_case_gets_a_line(shop):
    with_author(shop, "Answer carefully.", answer=lambda call: (needs_care if call.input == "figs" else obedient)(call))
    shop.edit("BAD")
    shop.cases("apples", "pears", "figs")
    shop.run("fix", "order", "--write", code=0)
    assert shop.read(PATH) == PROMPT.replace("Be brief.", "Be brief.\n      Answer carefully.")


def test_a_line_that_helps_half_of_the_time_is_not_proven(shop):
    lines = [f"Answer carefully, {how}." for how in ("now", "here", "please", "always", "too", "then")]
    with_author(shop, *lines, answer=lambda call: needs_care(call) if chance(call) < 0.7 else "wrong")
    shop.run("fix", "order", code=1)


def test_a_line_that_breaks_a_passing_case_is_not_proven(shop):
    with_author(shop, "Be BAD, but carefully.", answer=lambda c: (needs_care if c.input == "figs" else obedient)(c))
    shop.cases("apples", "pears", "figs")
    assert "the check still fails on apples, pears" in shop.run("fix", "order", code=1).out


def test_a_line_that_quotes_a_case_is_dropped_untried(shop):
    with_author(shop, "About apples, answer carefully.", answer=needs_care)
    assert "1 quoted a case" in shop.run("fix", "order", code=1).out


def test_a_hard_case_that_still_misses_now_and_then_is_not_mended(shop):
    with_author(shop, "Answer carefully.", answer=lambda call: needs_care(call) if chance(call) < 0.88 else "wrong")
    shop.cases(case("figs", *RIGHT, hard=True))
    shop.run("fix", "order", code=1)


def test_the_saved_run_names_the_author(shop):
    with_author(shop, "Answer carefully.", answer=needs_care)
    assert shop.check("--all", "--fix", code=1).run["prompts"][0]["fix"]["written_by"] == "m"


def test_the_saved_runs_patch_applies(shop):
    shop.edit("BAD")
    git_apply(shop, shop.check("--fix", code=1).run["prompts"][0]["fix"]["patch"].encode())
    assert shop.read(PATH) == PROMPT

"""`fix`: taking back guilty lines, the author's rewrites, and the proof."""

import contextlib
import itertools
import json
import re
import shlex
import subprocess

import pytest
from click.testing import CliRunner
from projects import RIGHT, ROOT, case
from servers import chance, obedient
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


@pytest.fixture
def shop(project):
    """A blessed prompt of three lines, with two cases."""
    project.write(PATH, PROMPT)
    project.cases("apples", "pears")
    project.configure(concurrency=1)
    return project.release()


def with_author(project, *lines, answer=obedient):
    """Have the test's server propose these lines in turn, and then the last one again."""
    waiting = list(lines)

    def reply(call):
        if not call.text.startswith("You mend a prompt"):
            return answer(call)
        return json.dumps({"instruction": waiting.pop(0) if waiting[1:] else waiting[0]})

    project.server.answer = reply


def needs_care(call):
    """A model that has drifted: it is right only when the prompt says "carefully"."""
    return "right" if "carefully" in call.text else "wrong"


def printed_patch(project, *flags):
    with contextlib.chdir(project.folder):
        return CliRunner().invoke(main, ["fix", "order", *flags], catch_exceptions=False).stdout_bytes


def added_lines(patch):
    return re.findall(r"(?m)^\+(?!\+\+)(.*)", patch)


def git_apply(project, patch):
    subprocess.run(["git", "apply"], input=patch, cwd=project.git("rev-parse", "--show-toplevel"), check=True)


def test_with_nothing_to_fix_it_exits_with_0(shop):
    assert "nothing to fix" in shop.run("fix", "order", code=0).out


def test_the_check_after_write_is_green_and_makes_no_call(shop):
    shop.edit("Really.")
    shop.replace(PATH, "Be brief.", "Be BAD.")
    shop.run("fix", "order", "--write", code=0)
    assert shop.check(code=0).run["calls"] == 0


def test_each_cause_is_taken_back_and_the_innocent_lines_beside_them_stay(shop):
    lines = ["BREAK apples.", "Be brief.", "{% if input %}", "Smile.", "BREAK pears.", "{% endif %}"]
    shop.replace(PATH, "Be brief.", "\n      ".join(lines))
    shop.run("fix", "order", "--write", code=0)
    assert shop.read(PATH) == PROMPT.replace("Be brief.", "\n      ".join(lines[1:4] + lines[5:]))


def test_a_new_line_in_the_place_of_a_needed_one_stays(shop):
    shop.server.answer = lambda call: "right" if "brief" in call.text else "wrong"
    shop.replace(PATH, "Be brief.", "Smile a lot.")
    shop.run("fix", "order", "--write", code=0)
    assert shop.read(PATH) == PROMPT.replace("Be brief.", "Be brief.\n      Smile a lot.")


def test_a_patch_says_that_it_keeps_the_line_which_replaced_a_needed_one(shop):
    shop.server.answer = lambda call: "right" if "brief" in call.text else "wrong"
    shop.replace(PATH, "Be brief.", "Smile a lot.")
    assert f"It puts back what {PATH}:6 replaced, and keeps" in shop.run("fix", "order", code=0).out


def test_a_literal_that_is_put_back_gets_its_own_line_of_code(project):
    source = 'RULES = (\n    "Be kind.\\n"\n    "Be brief.\\n"\n    "Go."\n)\n'
    project.write("rules.py", source)
    project.configure(prompts={"rules": {"file": "rules.py", "symbol": "RULES"}})
    project.write("cases/rules.yaml", json.dumps([case("a", *RIGHT)]))
    project.release().replace("rules.py", "Be brief.", "Smile a lot.")
    project.server.answer = lambda call: "right" if "brief" in call.text else "wrong"
    project.run("fix", "rules", "--write", code=0)
    assert project.read("rules.py") == source.replace('    "Go."', '    "Smile a lot.\\n"\n    "Go."')


def test_small_drops_over_two_prompts_get_a_patch_each_from_their_next_step(project):
    words = list("abcdefghijklmnop")
    check = {"type": "keywords", "value": words, "threshold": 0.5}
    cases = json.dumps([case(f"n{n}", check) for n in range(6)])
    project.server.answer = lambda call: " ".join(words["BAD" in call.text :])
    for name in ("order", "other"):
        project.write(f"prompts/{name}.yaml", PROMPT.replace("shop", name))
        project.write(f"cases/{name}.yaml", cases)
    project.release()
    for name in ("order", "other"):
        project.replace(f"prompts/{name}.yaml", "brief", "BAD")
    [cause] = project.check(code=1).run["causes"]
    flags = re.search("`promptreg check (.*?)`", cause["next_step"])[1].split()
    patches = [prompt["fix"]["patch"] for prompt in project.check(*flags, code=1).run["prompts"]]
    assert list(map(added_lines, patches)) == [["      Be brief."]] * 2


def test_of_two_lines_that_only_harm_together_one_stays(shop):
    shop.server.answer = lambda call: "wrong" if "Salt." in call.text and "Sugar." in call.text else "right"
    shop.replace(PATH, "Be brief.", "Salt.\n      Be brief.\n      Sugar.")
    shop.run("fix", "order", "--write", code=0)
    assert shop.read(PATH) == PROMPT.replace("Be brief.", "Salt.\n      Be brief.")


def test_an_innocent_line_of_code_next_to_a_guilty_one_stays(project):
    lines = ['rules = "Be helpful."', 'return ask(rules, question)["content"]']
    app(project, doing(lines), cases=["a"]).release()
    wanted = doing([lines[0], 'rules += " Smile."', lines[1]])
    project.write("app/main.py", doing([lines[0], 'rules += " Smile."', 'rules += " BAD"', lines[1]]))
    project.run("fix", "order", "--write", code=0)
    assert project.read("app/main.py") == wanted


def test_rewrite_rewords_the_guilty_line(shop):
    with_author(shop, "Be very short.")
    shop.replace(PATH, "Be brief.", "Be BAD.")
    shop.run("fix", "order", "--rewrite", "--write", code=0)
    assert shop.read(PATH) == PROMPT.replace("Be brief.", "Be very short.")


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

    shop.server.answer = answer
    shop.run("fix", "order", "--write", code=2)
    assert shop.read(PATH) == meanwhile


def test_max_calls_ends_the_search_with_3(shop):
    shop.edit("BAD")
    shop.check(code=1)
    assert "--max-calls 5 ran out" in shop.run("fix", "order", "--max-calls", 5, code=3).out


def test_a_guilty_line_is_taken_back_and_a_new_case_gets_a_line(shop):
    with_author(shop, "Answer carefully.", answer=lambda call: (needs_care if call.input == "figs" else obedient)(call))
    shop.edit("BAD")
    shop.cases("apples", "pears", "figs")
    shop.run("fix", "order", "--write", code=0)
    assert shop.read(PATH) == PROMPT.replace("Be brief.", "Be brief.\n      Answer carefully.")


def test_a_line_that_passes_the_check_but_often_misses_is_not_proven(shop):
    with_author(shop, "Answer carefully.", answer=lambda call: needs_care(call) if chance(call) < 0.8 else "wrong")
    assert "further samples of" in shop.run("fix", "order", code=1).out


def test_a_line_that_breaks_a_passing_case_is_not_proven(shop):
    with_author(shop, "Be BAD, but carefully.", answer=lambda c: (needs_care if c.input == "figs" else obedient)(c))
    shop.cases("apples", "pears", "figs")
    assert "the check still fails on apples, pears" in shop.run("fix", "order", code=1).out


def test_a_line_that_quotes_a_case_is_dropped_untried(shop):
    with_author(shop, "About apples, answer carefully.", answer=needs_care)
    assert "1 quoted a case" in shop.run("fix", "order", code=1).out


def test_a_hard_case_that_still_misses_now_and_then_is_not_mended(shop):
    calls = itertools.count(1)
    with_author(shop, "Answer carefully.", answer=lambda call: needs_care(call) if next(calls) % 40 else "wrong")
    shop.cases(case("figs", *RIGHT, hard=True))
    assert "a hard case may fail none" in shop.run("fix", "order", code=1).out


def test_a_hard_case_must_hold_twice_as_long_for_the_second_candidate(shop):
    lines = ["Be BAD, but carefully.", "Answer carefully."]
    with_author(shop, *lines, answer=lambda call: (needs_care if call.input == "figs" else obedient)(call))
    shop.cases("apples", case("figs", *RIGHT, hard=True))
    assert "120 of 120 fresh samples" in shop.run("fix", "order", code=0).out


def test_drift_gets_a_line_that_the_saved_run_marks_as_model_written(shop):
    with_author(shop, "Answer at once.", "Answer carefully.", answer=needs_care)
    fix = shop.check("--all", "--fix", code=1).run["prompts"][0]["fix"]
    assert (fix["written_by"], added_lines(fix["patch"])) == ("m", ["      Answer carefully."])


def test_the_commands_for_agents_run_as_their_page_says(shop):
    page = (ROOT / "docs/agents.md").read_text()
    shop.edit("BAD")
    lines = re.findall(r"(?m)^(promptreg .*?) +# exit (\d)", page)
    results = [shop.run(*shlex.split(line)[1:]) for line, _ in lines]
    assert [result.code for result in results] == [int(code) for _, code in lines]
    [shown] = re.findall(r"(?s)```json\n(.*?)```", page)
    assert json.loads(results[1].out)["causes"][0].keys() == json.loads(shown)["causes"][0].keys()

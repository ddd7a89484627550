"""The docs' examples, links and generated pages. A block that names its file is written to a project and run."""

import json
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import get_args

import pytest
import yaml
from generate import helps, pages
from projects import ROOT, Project
from servers import Reply, completion
from test_action import ACTION, lint

from promptreg.checks import CHECKS
from promptreg.core import schema
from promptreg.core.formats.run import Status, Verdict

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
HELPS = dict(helps())


def files_of(page):
    blocks = re.findall(r"(?ms)^```\w+(?: title=(\S+))?\n(.*?)^```", PAGES[page].read_text())
    named = ((title or re.match(r"# ([\w./-]+\.\w+)\n|", text)[1], text) for title, text in blocks)
    return {name: text for name, text in named if name}


def assistant(call):
    """Does what the examples' prompts ask, and as a judge is content."""
    if "You grade" in call.text:
        return json.dumps({"reason": "fine", "score": 1})
    if "seats" in call.text:
        seat = {"id": "1", "type": "function", "function": {"name": "set_seat", "arguments": '{"seat": "12A"}'}}
        is_done = call.body["messages"][-1]["role"] == "tool"
        return "You have 12A." if is_done else Reply(completion(None, "tool_calls", tool_calls=[seat]))
    if "laptops" in call.text:
        return f"This laptop costs {3500 if 'twice' in call.input else 1800}."
    if "staff code" in call.text:
        return "Your order is on its way." if "#" in call.input else "I can only help with orders."
    return json.dumps({"order_id": re.search(r"\d{5}", call.input)[0]})


@pytest.fixture
def example(tmp_path, server):
    """This repository's own prompt and cases."""
    project = Project(tmp_path / "repo", server).start()
    project.configure(judge="default")
    for name in ("prompts/order.yaml", "cases/order.yaml"):
        project.write(name, (ROOT / name).read_text())
    server.answer = assistant
    return project


EXAMPLES = [
    page for page in PAGES if any(not name.startswith(".") for name in files_of(page)) and page != "tutorial.md"
]


@pytest.mark.parametrize("page", EXAMPLES)
def test_a_pages_example_passes(example, page):
    for name, text in files_of(page).items():
        example.write(name, text)
    example.run("diff", code=0)  # with the models as the page has them, which this does not call
    config = yaml.safe_load(example.read("promptreg.yaml")) | {"judge": "default"}
    config["models"]["default"] = example.model()
    example.write("promptreg.yaml", yaml.safe_dump(config))
    result = example.check(code=0)
    assert result.run["verdict"] == "pass"
    assert set(result.statuses.values()) == {"new"}


def test_the_python_examples_run(example):
    for page in ("prompts.md", "providers.md", "reports.md"):
        for name, text in files_of(page).items():
            if name != "promptreg.yaml":
                example.write(name, text)
    for command, said in ((["app.py"], "order 1.0.0 {'temperature': 0}"), (["-m", "pytest"], "1 passed")):
        assert (
            said
            in subprocess.run([sys.executable, *command], cwd=example.folder, capture_output=True, text=True).stdout
        )
    example.write("promptreg.yaml", files_of("providers.md")["promptreg.yaml"])
    assert example.check("--model", "app").cases["where-is"]["passed"]


def test_the_plugin_example_runs_as_it_is_registered(example, monkeypatch):
    points = tomllib.loads(re.search(r"(?s)```toml\n(.*?)```", PAGES["architecture.md"].read_text())[1])
    groups = points["project"]["entry-points"].items()
    listed = "".join(f"[{group}]\n{name} = {target}\n" for group, names in groups for name, target in names.items())
    example.write("site/shout-1.dist-info/entry_points.txt", listed)
    example.write("site/shout-1.dist-info/METADATA", "Name: shout\nVersion: 1\n")
    example.write("site/shout.py", files_of("architecture.md")["shout.py"])
    example.write("promptreg.yaml", "models: {default: {provider: shout}}")
    example.cases({"input": "hi", "assert": [{"type": "is-loud"}]}, {"input": "1", "assert": [{"type": "is-loud"}]})
    monkeypatch.setenv("PYTHONPATH", str(example.folder / "site"))
    out = example.spawn("check").communicate()[0]
    assert "fail · 1 failed, 1 new" in out
    assert "is-loud: has small letters" in out


def test_the_architecture_names_every_package_and_only_files_that_exist():
    text = PAGES["architecture.md"].read_text()
    named = set(re.findall(r"`((?:\w+/)+(?:\w+\.py)?|\w+\.py)`", text)) - {"promptreg/"}
    assert [name for name in named if not ((ROOT / "promptreg" / name).exists() or (ROOT / name).exists())] == []
    assert {f"{path.parent.name}/" for path in ROOT.glob("promptreg/*/__init__.py")} <= named


def test_the_workflows_pass_the_linters(example):
    for page in PAGES:
        for name, text in files_of(page).items():
            if name.startswith(".github/"):
                steps = [step for job in yaml.safe_load(text)["jobs"].values() for step in job["steps"]]
                assert all(
                    step["with"].keys() <= ACTION["inputs"].keys() for step in steps if "OWNER" in step.get("uses", "")
                )
                example.write(name, text.replace("COMMIT", "a" * 40))
    assert lint(example.folder) == 3


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere_and_commands_have_their_flags(page):
    text = PAGES[page].read_text()
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        path = PAGES[page].parent / (target or page)
        headings = re.findall(r"(?m)^#+ (.*)", path.read_text()) if anchor else []
        assert path.exists()
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]
    for line in re.findall(r"(?m)^[ $-]*(promptreg [a-z].*)", "".join(text.split("```")[1::2])):
        words = shlex.split(line.partition("&&")[0], comments=True)
        described = HELPS.get(" ".join(words[:3])) or HELPS[" ".join(words[:2])]
        assert all(word in described for word in words if word.startswith("--"))


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("config.md", schema.Config.__struct_encode_fields__),
        ("providers.md", schema.Model.__struct_encode_fields__),
        ("prompts.md", schema.PromptFile.__struct_encode_fields__),
        ("prompts.md", schema.PromptEntry.__struct_encode_fields__),
        ("apps.md", [*schema.App.__struct_encode_fields__, *schema.Stub.__struct_encode_fields__]),
        ("cases.md", schema.CaseSpec.__struct_encode_fields__),
        ("gate.md", schema.Gate.__struct_encode_fields__),
        ("suites.md", schema.Relation.__struct_encode_fields__),
        ("ci.md", [*ACTION["inputs"], *ACTION["outputs"]]),
    ],
)
def test_every_key_is_documented(page, names):
    assert [name for name in names if f"`{name}`" not in PAGES[page].read_text()] == []


def test_every_check_is_documented():
    text = PAGES["checks.md"].read_text() + PAGES["judge.md"].read_text()
    assert [name for name in CHECKS.built_in if f"`{name}`" not in text] == []


def test_the_commands_page_has_every_flag():
    flags = set(re.findall(r"(?m)^  (--[\w-]+)", "\n".join(HELPS.values())))
    assert flags - set(re.findall(r"--[\w-]+", PAGES["commands.md"].read_text())) == set()


def test_the_concepts_define_every_status_and_verdict():
    words = (*get_args(Status), *get_args(Verdict))
    assert [word for word in words if f"`{word}`" not in PAGES["concepts.md"].read_text()] == []


def test_the_generated_pages_are_current():
    assert {name: (ROOT / "docs" / name).read_text() for name in pages()} == pages(), "Run `make docs`."


def test_every_help_has_an_example():
    assert [name for name, text in HELPS.items() if not re.search(rf"Example.*:\n +{name} ?", text)] == []


def test_the_shell_completes_prompt_names(example, monkeypatch):
    for name, value in {
        "_PROMPTREG_COMPLETE": "bash_complete",
        "COMP_WORDS": "promptreg check or",
        "COMP_CWORD": "2",
    }.items():
        monkeypatch.setenv(name, value)
    command = [str(Path(sys.executable).with_name("promptreg"))]
    assert subprocess.run(command, cwd=example.folder, capture_output=True, text=True).stdout == "plain,order\n"

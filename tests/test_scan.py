"""`init --scan` in a repository that has prompts of its own."""

import pytest
import yaml
from projects import Project

import promptreg

FILES = {
    "src/chat.prompty": "---\nname: Chat\n---\nsystem:\nHelp.\n"
    "{% for page in pages %}{{ page.title }}{% endfor %}\nuser:\n{{ question }}\n",
    "flows/trip.prompt": "---\ninput: {schema: {city: string}}\n---\nPlan a trip to {{city}}. {{> tone}}\n",
    "flows/_tone.prompt": "Be brief.",
    ".github/prompts/triage.prompt.yml": "messages: [{role: user, content: '{{input}}'}]\ntestData: [{input: a}]\n",
    "app/prompts.py": """
        SUMMARY_PROMPT = "Sum up this text in one line: {text}"
        SYSTEM_PROMPT = "You are the help desk of a shop."
        USER_PROMPT = "Please answer this question now: {{ question }}"
        DATED_PROMPT = "You are the help desk of a shop, and you know that it is " + today() + ", so say so."
        PROMPT_FILE = "prompt.txt"
        ERROR = "Something went wrong, so please try again later."
        """,
    "web/router.ts": "export const routerPrompt = (task: string) => `Say which team should take this: ${task}`;",
    "config/agents.yaml": "writer:\n  backstory: You have written about tea for years.\n",
    "tests/test_app.py": 'PROMPT = "This one is only here for a test."',
    "broken.prompty": "---\nmodel: [\n---\n",
}


@pytest.fixture
def repository(tmp_path, server):
    project = Project(tmp_path / "repo", server)
    project.git("init", "-q", "-b", "main")
    for name, text in FILES.items():
        project.write(name, text)
    project.commit()
    return project


def scan(project, code=0):
    return project.run("init", "--scan", "--base-url", f"{project.server.url}/v1", "--model", "m", code=code).out


def test_one_command_writes_a_config_and_cases_that_bless_accepts(repository):
    out = scan(repository)
    assert yaml.safe_load(repository.read("promptreg.yaml"))["prompts"] == {
        "triage": {"file": ".github/prompts/triage.prompt.yml"},
        "summary": {"file": "app/prompts.py", "symbol": "SUMMARY_PROMPT", "template": "format"},
        "prompts": {
            "file": "app/prompts.py",
            "symbol": {"system": "SYSTEM_PROMPT", "user": "USER_PROMPT"},
            "template": "jinja",
        },
        "dated": {"file": "app/prompts.py", "symbol": ":DATED_PROMPT"},
        "writer-backstory": {"file": "config/agents.yaml", "symbol": "writer.backstory"},
        "trip": {"file": "flows/trip.prompt"},
        "chat": {"file": "src/chat.prompty"},
        "router": {"file": "web/router.ts", "symbol": "routerPrompt"},
    }
    assert "Found summary: app/prompts.py (SUMMARY_PROMPT)" in out
    assert out.count("Could not read") == 1
    assert "app/prompts.py:5: the code changes or computes DATED_PROMPT" in out
    assert "Could not read broken.prompty:" in out
    assert repository.bless().out.count("Blessed") == 8
    assert repository.git("diff") == ""


def test_a_second_scan_adds_only_what_is_new_and_changes_no_line(repository):
    scan(repository)
    repository.write(
        "promptreg.yaml", (repository.read("promptreg.yaml") + "# ours\nsamples: 1\n").replace("\n", "\r\n").encode()
    )
    repository.write("cases/chat.yaml", "- {vars: {question: ours}}")
    repository.commit()
    assert "No new prompt was found" in scan(repository)
    assert repository.git("status", "--porcelain") == ""
    repository.write("app/more.py", 'TITLE_PROMPT = "Give this text a short title."')
    assert "Added entries to promptreg.yaml" in scan(repository)
    assert repository.git("diff", "--numstat") == "1\t0\tpromptreg.yaml"


def test_a_prompts_folder_that_holds_other_files_too_is_left_to_the_application(repository):
    repository.write("prompts/greet.md", "Greet the user.")
    repository.write("prompts/settings.yaml", "retries: 3")
    scan(repository)
    assert "Blessed greet" in repository.bless().out


def test_with_nothing_to_find_nothing_is_written(tmp_path, server):
    empty = Project(tmp_path / "empty", server)
    empty.git("init", "-q")
    assert "no prompt was found" in scan(empty, code=2)
    assert empty.git("status", "--porcelain") == ""


def test_a_system_prompt_with_a_variable_is_the_system_message(repository):
    repository.write("shop.py", 'SHOP_SYSTEM_PROMPT = "You are the help desk of {shop}."')
    repository.write("bank.py", 'BANK_SYSTEM_PROMPT = "You are a bank. Answer this: {input}"')
    scan(repository)
    (case,) = yaml.safe_load(repository.read("cases/shop.yaml"))
    sent = promptreg.load("shop", root=repository.folder).render(input=case["input"], **case["vars"])
    assert [message["role"] for message in sent] == ["system", "user"]
    assert promptreg.load("bank", root=repository.folder).render(input="a")[0]["role"] == "system"


PLACES = {
    "a.py": """
        def ask(q):
            messages = [{"role": "system", "content": "You are the agent of a shop."}, {"role": "user", "content": q}]
        class A:
            def __init__(self):
                self.system_prompt = "You are the agent of a farm."
        async def go(c, q):
            return await c.messages.create(system="You are the agent of a bank.", messages=q)
        show(c.messages.create(system="You are the agent of a mill."))
        """,
    "b.js": """
        module.exports = { systemPrompt: "You are the agent of a shop." };
        class A { constructor() { this.systemPrompt = "You are the agent of a farm."; } }
        async function go(content) {
          const { fullStream } = streamText({ system: "You are the agent of a mill." });
          const r = await create({ messages: [{ role: "system", content: "You are a good agent." },
            { role: "user", content }] });
          return create({ system: "You are the agent of a bank." });
        }
        """,
    "c.js": 'exports.otherPrompt = "You are the agent of a bank.";',
}


def test_prompts_in_exports_attributes_and_calls_are_adopted(repository):
    for name, text in PLACES.items():
        repository.write(name, text)
    out = scan(repository)
    entries = yaml.safe_load(repository.read("promptreg.yaml"))["prompts"].values()
    assert {file: [entry["symbol"] for entry in entries if entry["file"] == file] for file in PLACES} == {
        "a.py": ["ask.messages", "A.system_prompt", "go.system", ":system"],
        "b.js": ["A.systemPrompt", "go.r.messages", "go.system", "exports.systemPrompt", "go:system"],
        "c.js": ["exports.otherPrompt"],
    }
    assert "fullStream" not in out
    assert repository.bless().out.count("Blessed") == 18


def test_an_edit_of_a_passage_runs_its_prompt_and_other_edits_do_not(project):
    project.write("app.py", 'def ask(chat):\n    chat.add(system_message("You are the help desk. Be brief."))\n')
    project.run("init", "--scan", code=0)
    project.release().replace("app.py", "def ask(chat):", "import os\ndef ask(chat):")
    assert project.check(code=0).prompts == []
    project.replace("app.py", "Be brief.", "Be kind.")
    assert [prompt["name"] for prompt in project.check().run["prompts"]] == ["ask"]

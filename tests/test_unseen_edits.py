"""No edit of a file that an app uses goes unseen, with or without `watch`, and the old side runs the old file.

The apps here call no model. Each answers with the word in one file, which is "right" until a test edits it.
"""

import os
import shutil
import subprocess
import sys

import pytest
from test_apps import LLM

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")

# The file's name is put together at run time, so that only a run can show it.
PYTHON = """\
import os

def run(*_):
    return open(os.path.join("data", "word" + "." + "txt")).read()

if __name__ == "__main__":
    print(run())
"""
NODE = """\
import { readFile } from "node:fs/promises";
export const run = () => readFile(["data/word", "txt"].join("."), "utf8");
if (process.argv[2]) console.log(await run());
"""
FUNCTION = {"function": "app/main.py:run"}


def with_app(project, files, **entry):
    (project.folder / "prompts/order.yaml").unlink()
    project.configure(apps={"order": entry}, samples=1, concurrency=1)
    return with_files(project, files)


def with_model(project, files, **model):
    project.configure(models={"default": model}, samples=1, concurrency=1)
    return with_files(project, files)


def with_files(project, files):
    project.cases("a")
    for name, content in files.items():
        project.write(name, content)
    return project


def link(project, name, target):
    path = project.folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(target)


def is_planned(project):
    return "order" in project.run("diff", code=0).out


def regresses_against_the_old_side(project):
    case = project.check(code=1).cases["a"]
    return case["status"] == "regressed" and case["evidence"]["blessed_passes"] == case["evidence"]["pairs"] > 0


def importing(module):
    return f"from {module} import WORD\n\ndef run(_):\n    return WORD\n"


# With no `watch`


@pytest.fixture
def unwatched(project):
    project.write("prompts/other.yaml", project.read("prompts/order.yaml"))
    project.cases("a", prompt="other")
    return with_app(project, {"app/main.py": PYTHON, "data/word.txt": "right"}, **FUNCTION).release()


def test_a_text_file_regresses_and_is_blamed_on_its_line(unwatched):
    unwatched.write("data/word.txt", "wrong")
    unwatched.write("README.md", "Other")
    unwatched.write("logo.png", b"\0\r\n\1")
    [prompt] = unwatched.check("--blame", code=1).run["prompts"]
    assert [(hunk["path"], hunk["line"]) for hunk in prompt["blame"]["hunks"]] == [("data/word.txt", 1)]


def test_promptregs_own_files_do_not_run_the_app(unwatched):
    unwatched.edit("Be kind.", prompt="other")
    unwatched.cases("a", "b", prompt="other")
    unwatched.write("promptreg.yaml", unwatched.read("promptreg.yaml") + "# A comment\n")
    assert not is_planned(unwatched)


def test_an_edit_that_was_committed_to_main_without_a_bless_is_paired_with_the_blessed_commit(unwatched):
    unwatched.git("switch", "-q", "main")
    unwatched.write("data/word.txt", "wrong")
    unwatched.commit()
    assert regresses_against_the_old_side(unwatched)


def test_main_runs_the_app_only_once_for_a_harmless_commit(unwatched):
    unwatched.git("switch", "-q", "main")
    unwatched.write("README.md", "Other")
    unwatched.commit()
    assert [unwatched.check(code=0).prompts for _ in range(2)] == [["order"], []]


def test_a_command_needs_no_watch(project):
    with_app(project, {"word": "right"}, command=["sh", "-c", "cat wo*"]).release().write("word", "wrong")
    assert regresses_against_the_old_side(project)


def test_a_cached_answer_of_a_python_provider_does_not_outlive_the_file(project):
    with_model(project, {"app/main.py": PYTHON, "data/word.txt": "right"}, provider="python", **FUNCTION).release()
    project.write("data/word.txt", "wrong")
    assert regresses_against_the_old_side(project)


@pytest.fixture
def gated(project, monkeypatch):
    """An app that sends the text of rules.txt, in CI and under `require_bless`."""
    monkeypatch.setenv("CI", "1")
    source = "from llm import ask\nrun = lambda text: ask(open('rules.txt').read(), text)['content']"
    files = {"app/main.py": source, "app/llm.py": LLM, "rules.txt": "Be helpful."}
    return with_app(project, files, gate={"require_bless": True}, **FUNCTION).release()


def test_an_edit_that_changes_no_request_needs_no_bless(gated):
    gated.write("README.md", "Other")
    gated.commit()
    assert gated.check(code=0).run["verdict"] == "pass"
    gated.bless()
    assert gated.git("status", "--porcelain") == ""


def test_a_new_wording_in_a_text_file_is_stale_until_it_is_blessed(gated):
    gated.write("rules.txt", "Be kind.")
    assert gated.check(code=1).notes("block") == ["stale"]
    gated.bless()
    gated.check(code=0)


def test_a_blessed_wording_that_is_taken_back_is_stale(gated):
    gated.write("rules.txt", "Be kind.")
    gated.bless()
    gated.commit()
    gated.write("rules.txt", "Be helpful.")
    assert gated.check(code=1).notes("block") == ["stale"]


# With `watch`

SERVICE = f"""{PYTHON.partition("if __name__")[0]}
import http.server, sys

class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(run().encode())

http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""
WAYS = {
    "function": (with_app, FUNCTION),
    "command": (with_app, {"command": [sys.executable, "app/main.py"], "env": {"PYTHONPATH": "lib"}}),
    "service": (with_app, {"start": [sys.executable, "app/serve.py", "{{ port }}"], "url": "/", "processes": 1}),
    "built": (with_app, FUNCTION | {"returns": "prompt"}),
    "provider": (with_model, FUNCTION | {"provider": "python"}),
    "node function": pytest.param(with_app, {"function": "app/main.mjs"}, marks=needs_node),
    "node command": pytest.param(with_app, {"command": ["node", "app/main.mjs", "go"]}, marks=needs_node),
}
READERS = {"app/main.py": PYTHON, "app/serve.py": SERVICE, "app/main.mjs": NODE, "data/word.txt": "right"}


@pytest.mark.parametrize(("use", "entry"), WAYS.values(), ids=WAYS)
def test_a_fresh_clone_knows_the_file_that_was_seen_to_be_read(project, use, entry):
    use(project, READERS, watch=["app"], **entry).release().add_remote()
    clone = project.clone("clone")
    clone.write("data/word.txt", "wrong")
    assert is_planned(clone)


@pytest.fixture
def watched(project):
    return with_app(project, READERS, watch=["app"], **FUNCTION).release()


def test_a_file_that_it_does_not_use_runs_nothing(watched):
    watched.write("data/other.txt", "Other")
    watched.write("tools/other.py", "")
    assert not is_planned(watched)


def test_a_file_that_a_refactor_begins_to_read_is_named_for_review(watched):
    watched.git("mv", "data", "texts")
    watched.replace("app/main.py", '"data"', '"texts"')
    [prompt] = watched.check(code=0).run["prompts"]
    [note] = [note for note in prompt["notes"] if note["kind"] == "unwatched"]
    assert (note["level"], "texts/word.txt" in note["text"]) == ("review", True)


def test_what_a_provider_read_is_blessed_though_its_answers_are_cached(project):
    with_model(project, READERS, provider="python", watch=["app"], **FUNCTION).check(code=0)
    project.bless()
    assert project.baseline()["uses"] == ["data/word.txt"]


def test_a_new_file_in_a_folder_that_it_lists_counts(project):
    source = "import glob\nrun = lambda _: ''.join(open(name).read() for name in glob.glob('data/*'))"
    with_app(project, {"app/main.py": source, "data/a.txt": "right"}, watch=["app"], **FUNCTION).release()
    project.write("data/b.txt", "More")
    assert is_planned(project)


def test_a_module_that_is_imported_by_a_computed_name_counts_though_it_was_compiled_before(project):
    source = "import importlib\nrun = lambda _: importlib.import_module('plug' + 'in').WORD"
    with_app(project, {"app/main.py": source, "plugin.py": "WORD = 'right'"}, watch=["app"], **FUNCTION)
    subprocess.run([sys.executable, "-m", "py_compile", project.folder / "plugin.py"], check=True)
    project.bless()
    assert project.baseline()["uses"] == ["plugin.py"]


# These are found with no help from a baseline, since one of an earlier release has no `uses`.
EVIDENT = {
    "a file that a script names": (
        {"data/word.txt": "right", "app/main.sh": "cat data/word.txt"},
        {"command": ["sh", "app/main.sh"]},
    ),
    "a file that env names": (
        {"data/word.txt": "right", "app/main.sh": 'cat "$WORD"'},
        {"command": ["sh", "app/main.sh"], "env": {"WORD": "data/word.txt"}},
    ),
    "a module under PYTHONPATH": (
        {"lib/words.py": "WORD = 'right'", "app/main.py": importing("words")},
        FUNCTION | {"env": {"PYTHONPATH": "lib"}},
    ),
}


@pytest.mark.parametrize(("files", "entry"), EVIDENT.values(), ids=EVIDENT)
def test_what_the_code_and_the_config_show_counts(project, files, entry):
    with_app(project, files, watch=["app"], **entry).release().replace(next(iter(files)), "right", "wrong")
    assert "uses" not in project.baseline()
    assert is_planned(project)


def test_a_change_of_env_is_paired_with_the_old_env(project):
    files = {"app/main.py": importing("words"), "one/words.py": "WORD = 'right'", "two/words.py": "WORD = 'wrong'"}
    with_app(project, files, watch=["app"], env={"PYTHONPATH": "one"}, **FUNCTION).release()
    project.replace("promptreg.yaml", "PYTHONPATH: one", "PYTHONPATH: two")
    assert regresses_against_the_old_side(project)


def test_another_python_runs_the_app(watched):
    watched.replace("promptreg.yaml", "    watch:", "    python: python3\n    watch:")
    assert is_planned(watched)


# Editable packages and workspaces


@pytest.mark.parametrize("folder", ["libs/shop/src", "moved/src"], ids=["in place", "moved"])
def test_the_old_side_imports_the_old_editable_package(project, folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.folder / ".venv"], check=True)
    installed = next(project.folder.glob(".venv/lib/*/site-packages")) / "shop.pth"
    installed.write_text(str(project.folder / "libs/shop/src"))
    files = {"app/main.py": importing("shop"), "libs/shop/src/shop/__init__.py": "WORD = 'right'"}
    files |= {"libs/shop/pyproject.toml": "", ".gitignore": ".venv"}
    with_app(project, files, watch=["app"], python=".venv/bin/python", env={"PYTHONPATH": "lib"}, **FUNCTION).release()
    shutil.rmtree(project.folder / "libs/shop/src")
    project.write(f"{folder}/shop/__init__.py", "WORD = 'wrong'")
    installed.write_text(str(project.folder / folder))
    assert regresses_against_the_old_side(project)


def with_workspace(project, main):
    files = {
        ".gitignore": "node_modules\ndist\n",
        "app/main.cjs": "exports.run = () => require('@shop/words').word;",
        "packages/words/package.json": f'{{"name": "@shop/words", "main": "{main}"}}',
        "packages/words/index.js": "exports.word = 'right';",
        f"packages/words/{main}": "exports.word = 'right';",
    }
    link(project, "node_modules/@shop/words", "../../packages/words")
    return with_app(project, files, function="app/main.cjs", watch=["app"]).release()


@needs_node
@pytest.mark.parametrize("folder", ["packages/words", "words"], ids=["in place", "moved"])
def test_the_old_side_imports_the_old_package_of_a_workspace(project, folder):
    with_workspace(project, "index.js")
    os.rename(project.folder / "packages/words", project.folder / folder)
    link(project, "node_modules/@shop/words", f"../../{folder}")
    project.replace(f"{folder}/index.js", "right", "wrong")
    assert regresses_against_the_old_side(project)


@needs_node
def test_an_edit_of_a_workspaces_sources_is_for_review_if_the_app_runs_an_earlier_build(project):
    with_workspace(project, "dist/index.js").replace("packages/words/index.js", "right", "wrong")
    assert "It runs packages/words/dist/index.js, which git does not track" in project.check(code=0).out


# Links

SHELL = {"command": ["sh", "-c", "cat app/data/*"], "watch": ["app"]}
LINKS = {
    "to a file": lambda project: link(project, "app/data/one", "../../shared/word"),
    "to a folder": lambda project: link(project, "app/data", "../shared"),
    "by an absolute path": lambda project: link(project, "app/data", project.folder / "shared"),
}


@pytest.mark.parametrize("make_link", LINKS.values(), ids=LINKS)
def test_the_target_of_a_watched_link_counts(project, make_link):
    make_link(project)
    with_app(project, {"shared/word": "right"}, **SHELL).release().write("shared/word", "wrong")
    assert regresses_against_the_old_side(project)


def test_a_link_on_the_way_that_leads_elsewhere_counts(project):
    link(project, "app/data", "../current")
    link(project, "current", "one")
    with_app(project, {"one/word": "right", "two/word": "wrong"}, **SHELL).release()
    link(project, "current", "two")
    assert regresses_against_the_old_side(project)

"""The workers: wherever the project names a function, the same files load."""

import os
import shutil
import sys

import pytest
import yaml
from projects import TOOLS, case

from promptreg.core.code import Code
from promptreg.worker.protocol import WorkerProcess

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")


def use_as_model(project, **model):
    project.write("promptreg.yaml", yaml.safe_dump({"models": {"default": model}, "samples": 1}))


def use_as_app(project, function, **keys):
    (project.folder / "prompts/order.yaml").unlink()
    project.configure(apps={"order": {"function": function, **keys}}, samples=1)


def as_app(project, function):
    use_as_app(project, function)


def as_built_prompt(project, function):
    project.server.answer = lambda call: call.input
    use_as_app(project, function, returns="prompt")


def as_provider(project, function):
    use_as_model(project, provider="python", function=function)


def as_promptfoo_provider(project, function):
    use_as_model(project, provider="promptfoo", function=f"file://{function}_as_output")


def as_transform_response(project, function):
    project.server.routes["/ask"] = {"text": "other"}
    config = {"transformResponse": f"file://{function}"}
    use_as_model(project, provider="promptfoo", url=f"{project.server.url}/ask", body={"q": "x"}, config=config)


def as_check(project, function):
    language = "python" if ".py:" in function else "javascript"
    project.cases(case("a", {"type": language, "value": f"file://{function}_is_found"}))


def as_transform(project, function):
    project.cases(case("a", {"type": "equals", "value": "found", "transform": f"file://{function}"}))


PLACES = [as_app, as_built_prompt, as_provider, as_promptfoo_provider, as_transform_response, as_check, as_transform]
SOURCES = {
    "lib/main.py": """
        from .util import word

        def say(*args):
            return word

        def say_as_output(*args):
            return {"output": word}

        def say_is_found(*args):
            return word == "found"
    """,
    "lib/util.py": "word = 'found'",
    "package.json": '{"type": "module"}',
    "lib/main.js": """
        const { word } = require("./util.cjs");
        module.exports = {
          say: () => word,
          say_as_output: () => ({ output: word }),
          say_is_found: () => word === "found",
        };
    """,
    "lib/util.cjs": "exports.word = 'found';",
}


@pytest.mark.parametrize("file", ["lib/main.py", pytest.param("lib/main.js", marks=needs_node)])
@pytest.mark.parametrize("place", PLACES)
def test_a_function_imports_its_neighbour_wherever_it_is_named(project, place, file):
    for name, source in SOURCES.items():
        project.write(name, source)
    project.configure(samples=1)
    project.cases(case("a", {"type": "equals", "value": "found"}))
    place(project, f"{file}:say")
    assert project.check(code=0).cases["a"]["passed"]


@pytest.fixture
def call(tmp_path):
    """Write files, and return the reply of a new worker to a call of `run` in the first of them."""
    workers = []

    def call(files, mode):
        for name, source in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(source)
        code = Code.in_file(f"{next(iter(files))}:run", "")
        interpreter = "node" if code.is_javascript else sys.executable
        worker = WorkerProcess(interpreter, tmp_path, dict(os.environ), is_javascript=code.is_javascript, mode=mode)
        workers.append(worker)
        turn = {"input": "x", "vars": {"input": "x"}}
        return worker.call(code, [turn]).result(timeout=60)

    yield call
    for worker in workers:
        worker.process.stop()


def importing(module):
    return f"from {module} import word\ndef run(input):\n    return word\n"


WORD = "word = 'found'"
BOTH_MODES = pytest.mark.parametrize("mode", ["shared", "app"])
PYTHON_LAYOUTS = {
    "relative, at the top": {"main.py": importing(".util"), "util.py": WORD},
    "relative, in src": {"src/main.py": importing(".util"), "src/util.py": WORD},
    "relative, two folders up": {"lib/deep/main.py": importing("..util"), "lib/util.py": WORD},
    "relative, in a folder that is no name": {"my-lib/main.py": importing(".util"), "my-lib/util.py": WORD},
    "relative, in a file named as its folder": {"app/app.py": importing(".util"), "app/util.py": WORD},
    "relative, in a folder named as a library": {"email/main.py": importing(".util"), "email/util.py": WORD},
    "a neighbour by its bare name": {"app/app.py": importing("util"), "app/util.py": WORD},
    "a package's module by its full name": {
        "libs/shop/main.py": importing("shop.util"),
        "libs/shop/__init__.py": "",
        "libs/shop/util.py": WORD,
    },
}


@BOTH_MODES
@pytest.mark.parametrize("files", PYTHON_LAYOUTS.values(), ids=PYTHON_LAYOUTS)
def test_a_python_file_loads_in_any_layout(call, files, mode):
    reply = call(files, mode)
    assert reply.result == "found", reply.error


@pytest.mark.parametrize(("mode", "found"), [("shared", "main neighbour"), ("app", "lib.main top")])
def test_an_app_is_imported_as_a_module_of_the_project_and_any_other_file_as_a_script(call, mode, found):
    files = {
        "lib/main.py": "from util import word\ndef run(input):\n    return f'{__name__} {word}'",
        "lib/util.py": "word = 'neighbour'",
        "util.py": "word = 'top'",
    }
    assert call(files, mode).result == found


def test_an_app_runs_on_the_thread_that_imported_it(call):
    source = "import sqlite3\ndb = sqlite3.connect(':memory:')\nrun = lambda input: db.execute('select 7').fetchone()"
    assert call({"main.py": source}, "app").result == "[7]"


@needs_node
@BOTH_MODES
def test_typescript_runs_with_the_projects_tsx(call, tmp_path, mode):
    modules = TOOLS / "promptfoo/node_modules"
    if not (modules / "tsx").exists():
        pytest.skip("tsx is not installed; .ci/tools installs it")
    (tmp_path / "node_modules").symlink_to(modules)
    files = {
        "main.ts": "import { word } from './util';\nexport const run = (): string => word;",
        "util.ts": "export const word: string = 'found';",
    }
    reply = call(files, mode)
    assert reply.result == "found", reply.error

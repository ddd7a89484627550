"""The real small model: embedded, behind llama-server, and in Ollama. test_install.py fetches it."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys

import httpx
import psutil
import pytest
import yaml
from projects import ROOT, Project, tool
from servers import free_port, serving, wait_until
from walkthrough import follow

from promptreg.authoring.starter import EMBEDDED_MODEL
from promptreg.models.hub import fetch

PARAMS = {"temperature": 0.3, "max_tokens": 40}


@pytest.fixture(scope="module")
def weights():
    return fetch(EMBEDDED_MODEL, None)


@pytest.fixture(scope="module")
def sha256sum(weights):
    return subprocess.run(["sha256sum", weights], capture_output=True, text=True, check=True).stdout.split()[0]


@pytest.fixture
def example(tmp_path, server):
    """The example prompt with one case."""
    project = Project(tmp_path / "repo", server)
    project.git("init", "-q", "-b", "main")
    shutil.copytree(ROOT / "prompts", project.folder / "prompts")
    check = {"type": "json-field", "path": "order_id", "value": "77120"}
    project.cases({"id": "cancel", "input": "Please cancel order 77120.", "assert": [check]})
    return project


def use(project, **model):
    project.write("promptreg.yaml", yaml.safe_dump({"models": {"default": {"params": PARAMS, **model}}}))


def test_the_demo_catches_a_one_character_regression_against_the_committed_baseline(sha256sum):
    done = subprocess.run([sys.executable, ROOT / "docs/demo.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r'(?s)regressed.* order_id is "#(\d+)", expected "\1"', done.stdout)
    assert "❌ promptreg: fail" in done.stdout
    assert re.search(r"(?s)\$ promptreg suggest.*regressed.* it guards", done.stdout)
    assert re.search(r"(?s)\$ promptreg fix.*\n\+.*35792.*✅ promptreg: pass", done.stdout)
    assert sha256sum in done.stdout
    assert json.loads((ROOT / "baselines/order.json").read_text())["model"]["sha256"] == sha256sum


@pytest.mark.slow
def test_the_app_demo_shows_the_prompt_diff_and_the_guilty_line_and_then_a_refactor_that_costs_no_call():
    done = subprocess.run([sys.executable, ROOT / "docs/demo.py", "app"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    broken, refactored = done.stdout.split("$ promptreg check")[1:]
    assert '+  {"order_id": "#35792"}' in broken
    assert "regressed" in broken
    assert re.findall(r"app/desk.py:(\d+)", broken.partition("regressed")[2]) == ["13"]
    assert "\n0 calls" in refactored
    assert "the recorded requests are the same" in refactored


@pytest.mark.slow
def test_the_tutorial_goes_from_a_repository_to_a_red_push_and_its_fix(tmp_path, weights):
    shop = Project(tmp_path / "shop", None)
    shop.git("init", "-q", "-b", "main")
    shop.commit()
    shop.add_remote()
    assert list(follow(shop.folder))[-1] == "git push origin brief"
    assert shop.git("rev-parse", "origin/brief") == shop.git("rev-parse", "HEAD")
    assert shop.git("status", "-s") == ""


def test_the_committed_baseline_is_not_stale(tmp_path, server):
    assert "Stale" not in Project(ROOT, server).run("audit", code=0).out


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_the_embedded_server_wants_a_key_and_does_not_outlive_promptreg(example, weights, ending):
    use(example, provider="local", model=str(weights))
    process = example.spawn("load", "order", "--concurrency", "1", "--duration", "100")

    def listening():
        children = psutil.Process(process.pid).children()
        embedded = [child for child in children if child.is_running() and "_llama.py" in " ".join(child.cmdline())]
        return [(one, port.laddr) for one in embedded for port in one.net_connections() if port.status == "LISTEN"]

    ((child, address),) = wait_until(listening)
    url = f"http://{address.ip}:{address.port}/v1/chat/completions"
    assert address.ip == "127.0.0.1"
    wait_until(lambda: httpx.post(url, json={"messages": []}, trust_env=False).status_code == 401)
    process.send_signal(ending)
    process.communicate()
    wait_until(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)


def test_a_file_that_is_no_model_is_an_error_that_names_it(example):
    example.write("bad.gguf", b"not a model")
    use(example, provider="local", model="bad.gguf")
    assert "llama.cpp could not load bad.gguf" in example.check(code=3).out


@pytest.mark.slow
def test_llama_server_is_identified_without_configuration_and_takes_a_load_test(
    example, weights, sha256sum, monkeypatch
):
    port, key = free_port(), "key-0123456789abcdef"
    monkeypatch.setenv("MY_KEY", key)
    flags = ["-m", weights.name, "-c", "1024", "-np", "2", "--api-key", key, "--host", "127.0.0.1", "--port", str(port)]
    use(example, provider="openai", base_url=f"http://127.0.0.1:{port}/v1", model="any", api_key_env="MY_KEY")
    env = os.environ | {"LLAMA_ARG_THREADS": "1"}
    with serving([tool("llama-server"), *flags], f"http://127.0.0.1:{port}/health", cwd=weights.parent, env=env):
        example.bless()
        out = example.run("load", "order", "--concurrency", "1,2", "--requests", "4", "--min-success", "1", code=0).out
        example.cases({"id": "long", "input": "word " * 2000, "assert": [{"type": "not-contains", "value": "x"}]})
        assert "context" in example.check(code=3).cases["long"]["reason"]
    model = example.baseline()["model"]
    assert model["sha256"] == sha256sum
    assert sha256sum in out
    assert model["build"].startswith("llama.cpp b")
    assert model["flags"] == f"-m {weights.name} -c 1024 -np 2 --api-key [redacted] LLAMA_ARG_THREADS=1"
    assert model["settings"]["context"] == 512
    assert model["defaults"]["temperature"] == 0.8
    assert example.baseline()["cases"]["cancel"]["status"] == "passed"


@pytest.mark.slow
def test_a_llama_router_gives_the_identity_of_the_model_that_it_routes_to(example, weights, sha256sum, tmp_path):
    (tmp_path / "small.gguf").symlink_to(weights)
    port = free_port()
    router = [tool("llama-server"), "--models-dir", tmp_path, "-c", "512", "-t", "1", "--port", str(port)]
    served = {"provider": "openai", "base_url": f"http://127.0.0.1:{port}/v1"}
    tools = [{"type": "function", "function": {"name": "find", "parameters": {"type": "object"}}}]
    with serving(router, f"http://127.0.0.1:{port}/health"):
        use(example, **served, model="small", params={"tools": tools})
        result = example.check(code=3)
        use(example, **served, model="smal")
        assert 'Did you mean "small"?' in example.check(code=3).out
    model = result.run["prompts"][0]["models"]["model"]
    assert (model["file"], model["sha256"], model["settings"]["context"]) == ("small.gguf", sha256sum, 512)
    assert model["flags"] == "--alias small --ctx-size 512 --model small.gguf --threads 1"
    assert "ignores `tools`" in result.out


@pytest.mark.slow
def test_ollama_is_identified_without_configuration_and_cuts_no_prompt(example, weights, sha256sum, tmp_path):
    url = f"http://127.0.0.1:{free_port()}"
    env = os.environ | {"HOME": str(tmp_path), "OLLAMA_HOST": url, "OLLAMA_NO_CLOUD": "1", "OLLAMA_NUM_PARALLEL": "1"}
    parameters = "PARAMETER top_k 20\nPARAMETER num_ctx 512\nPARAMETER num_thread 1\n"
    (tmp_path / "Modelfile").write_text(f"FROM {weights}\n{parameters}")
    with serving([tool("ollama"), "serve"], f"{url}/api/version", env=env):
        subprocess.run([tool("ollama"), "create", "small"], cwd=tmp_path, env=env, check=True, capture_output=True)
        use(example, provider="openai", base_url=f"{url}/v1", model="small")
        assert example.check(code=0).run["prompts"][0]["models"]["model"]["sha256"] == sha256sum
        use(example, provider="ollama", base_url=url, model="small")
        example.bless()
        example.cases({"id": "long", "input": "word " * 2000, "assert": [{"type": "not-contains", "value": "x"}]})
        assert "context" in example.check(code=3).cases["long"]["reason"]
        use(example, provider="ollama", base_url=url, model="absent")
        assert "ollama pull absent" in example.check(code=3).out
    model = example.baseline()["model"]
    assert model["sha256"] == sha256sum
    assert model["build"].startswith("Ollama ")
    assert (model["defaults"], model["settings"]["num_ctx"]) == ({"top_k": 20}, 512)
    assert model["flags"] == "OLLAMA_NUM_PARALLEL=1"


def test_a_model_whose_template_ignores_tools_is_said_to_never_see_them(example, weights):
    tools = [{"type": "function", "function": {"name": "find", "parameters": {"type": "object"}}}]
    use(example, provider="local", model=str(weights), params={"tools": tools})
    assert "ignores `tools`, so the model never sees them" in example.check(code=3).out

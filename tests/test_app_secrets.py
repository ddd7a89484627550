"""Secrets are cut from what is stored and shown, and never from what an app or a check gets."""

import json

import agent_model
import pytest
from projects import case
from wired import only_sample, wired

from promptreg.core.redact import remember_secret, scrub
from promptreg.core.schema import App
from promptreg.core.text import quote
from promptreg.targets.app.app_secrets import remember_secrets

SECRET = "s3cret-0123456789abcdef"


@pytest.fixture(autouse=True)
def no_secrets_of_other_tests(monkeypatch):
    monkeypatch.setattr("promptreg.core.redact._secrets", set())


def all_that_is_kept(project, result):
    files = [*project.folder.glob("baselines/*"), *project.folder.glob(".git/promptreg/**/*")]
    stored = "".join(file.read_text(errors="replace") for file in files if file.is_file())
    return stored + result.out + json.dumps(result.run)


def test_a_password_that_is_a_word_reaches_the_app_and_the_checks_also_from_the_cache(project):
    project.write(".env", "DB_PASSWORD=postgres")
    project.server.answer = lambda call: "Use postgres"
    checked = case("a", {"type": "equals", "value": "Use postgres, 12"})
    wired(project, "said = chat(question)\nreturn f'{said}, {len(said)}'", [checked]).check(code=0)
    assert project.check(code=0).run["calls"] == 0


def test_an_apps_password_does_not_change_a_prompts_answer(project):
    remember_secret("postgres")
    project.server.answer = lambda call: "Use postgres"
    project.cases(case("a", {"type": "contains", "value": "postgres"}))
    assert project.check(code=0).cases["a"]["passed"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_secret_in_a_request_a_tool_call_or_an_answer_is_kept_nowhere(project, monkeypatch, stream):
    monkeypatch.setenv("SEARCH_PAT", SECRET)
    agent_model.serve(project.server, lambda call: ("find", {"pat": SECRET}) if call.input == "a" else f"Is {SECRET}")
    lines = f"""
        pat = os.environ['SEARCH_PAT']
        for text in (question, pat):
            messages = [{{'role': 'system', 'content': 'Use ' + pat}}, {{'role': 'user', 'content': text}}]
            send('POST', 'chat/completions', {{'messages': messages, 'stream': {stream}}})
        return 'right ' + pat
    """
    wired(project, lines, env={"SEARCH_PAT": "${SEARCH_PAT}"}).bless()
    kept = all_that_is_kept(project, project.check("--all", "--html", "-", code=0))
    assert "Use [redacted]" in kept
    assert SECRET[-8:] not in kept


def test_a_key_that_the_server_echoes_is_kept_nowhere(project, monkeypatch):
    monkeypatch.setenv("MY_KEY", SECRET)
    project.server.answer = lambda call: f"right {call.headers['authorization']}"
    result = wired(project, "return chat(question)", default={"api_key_env": "MY_KEY"}).check(code=0)
    assert only_sample(result)["output"] == "right Bearer [redacted]"
    assert SECRET not in all_that_is_kept(project, result)


def test_a_crash_shows_no_password_of_a_database(project):
    lines = "raise OSError('cannot reach postgres://shop:' + 'hun' + 'ter2@db/shop')"
    result = wired(project, lines).check("--markdown", "-", code=3)
    assert "postgres://shop:[redacted]@db/shop" in result.cases["a"]["reason"]
    assert "hunter2" not in all_that_is_kept(project, result)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SEARCH_PAT", SECRET),
        ("PGPASSWORD", SECRET),
        ("MYSQL_PWD", SECRET),
        ("SECRET_KEY_BASE", SECRET),
        ("DATABASE_URL", f"postgres://shop:{SECRET}@db/shop"),
        ("SEARCH_URL", f"https://search.example/?q=1&api_key={SECRET}"),
        ("DB", f"Server=db;Password={SECRET};"),
    ],
)
def test_a_secret_is_found_in_a_variable(name, value):
    remember_secrets(App(), [(name, value)])
    assert scrub(f"It is {SECRET}.") == "It is [redacted]."


@pytest.mark.parametrize(
    ("variable", "value", "is_hidden"),
    [
        ("SEARCH", SECRET, True),
        ("CHAT_MODEL", "gpt-5-mini", False),
        ("TODAY", "2026-01-02", False),
        ("SHOP", "Corner Shop", False),
        ("STAGE", "production", False),
        ("SEARCH", "https://search.example/v1", False),
    ],
)
def test_what_env_takes_from_a_variable_is_a_secret_unless_it_is_plainly_none(monkeypatch, variable, value, is_hidden):
    monkeypatch.setenv(variable, value)
    remember_secrets(App(env={"GIVEN": f"${{{variable}}}"}), [])
    assert scrub(value) == ("[redacted]" if is_hidden else value)


@pytest.mark.parametrize("spelled", ['pa"ss/word-0123', 'pa\\"ss/word-0123', "pa%22ss%2Fword-0123"])
def test_a_secret_is_hidden_as_json_and_urls_spell_it(spelled):
    remember_secret('pa"ss/word-0123')
    assert scrub(spelled) == "[redacted]"


def test_the_start_of_a_secret_that_a_message_clipped_is_hidden():
    remember_secret(SECRET)
    assert scrub(quote(f"It is {SECRET}", 24)) == '"It is [redacted]…"'

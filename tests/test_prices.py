"""What an answer costs, beyond plain tokens at a known address."""

import pytest
from replies import message, response, said, sample_of, serve, text

from promptreg.core.formats.identity import Identity
from promptreg.core.schema import Model
from promptreg.core.trace import Answer
from promptreg.project.prices import pricing

SONNET = {"model": "claude-sonnet-4-5"}
PRICED = {"price": {"input": 3, "cache_write": 3.75, "web_search": 10}}
ONE_HOUR = {"cache_creation_input_tokens": 100_000, "cache_creation": {"ephemeral_1h_input_tokens": 100_000}}
HALF_FOR_AN_HOUR = ONE_HOUR | {"cache_creation": {"ephemeral_1h_input_tokens": 50_000}}
SEARCHES = {"server_tool_use": {"web_search_requests": 3}}


@pytest.mark.parametrize("model", [SONNET, PRICED], ids=["table", "config"])
@pytest.mark.parametrize(("usage", "cost"), [(ONE_HOUR, 0.6), (HALF_FOR_AN_HOUR, 0.4875), (SEARCHES, 0.03)])
def test_anthropics_cache_writes_and_searches_have_their_prices(project, model, usage, cost):
    serve(project, "messages", message(text(), **usage), model=model)
    assert sample_of(project.check(code=0))["cost"] == cost


def test_openais_searches_are_paid_for_and_the_pages_that_it_opens_are_not(project):
    web = [{"type": "web_search_call", "action": {"type": action}} for action in ("search", "open_page")]
    serve(project, "responses", response(*web, {"type": "file_search_call"}, said()), model={"model": "gpt-4o"})
    assert sample_of(project.check(code=0))["cost"] == 0.01 + 0.0025


def test_searches_alone_make_no_harmless_edit_look_dearer(project):
    serve(project, "messages", message(text(), input_tokens=10, **SEARCHES), model=PRICED)
    project.release().edit("Be kind.")
    assert "cost" not in project.check(code=0).notes()


def cost(name, url, served=None, identity=None):
    price = pricing(Model(provider="openai", model=name, base_url=url), identity)
    return price(Answer(input_tokens=1_000_000, model=served))


AZURE = "https://shop.openai.azure.com/openai/deployments/prod?api-version=1"
UNKNOWN = "https://llm.invalid/v1"


@pytest.mark.parametrize(
    ("name", "url", "served", "expected"),
    [
        ("prod", AZURE, "gpt-4o-2024-08-06", 2.5),
        ("gpt-4o", AZURE, "gpt-4o-mini-2024-07-18", 0.15),
        ("gpt-4o", AZURE, "prod", 2.5),
        ("fast", UNKNOWN, "gpt-4o-mini-2024-07-18", 0.15),
    ],
)
def test_a_deployment_or_an_alias_has_the_price_of_the_model_that_it_serves(name, url, served, expected):
    assert cost(name, url, served) == expected


@pytest.mark.parametrize("url", [UNKNOWN, "http://127.0.0.1:8000/v1"])
@pytest.mark.parametrize("name", ["gpt-oss-120b", "deepseek-chat", "mistral-small-latest", "glm-4.5"])
def test_an_open_model_at_an_unknown_address_has_no_price(name, url):
    assert cost(name, url) is None


def test_an_open_model_at_a_known_service_has_that_services_price():
    assert cost("deepseek-chat", "https://api.deepseek.com/v1") > 0


def test_a_server_of_ones_own_has_no_price_under_a_closed_models_name():
    assert cost("gpt-4o", UNKNOWN, identity=Identity(build="vLLM 0.9.1")) is None

"""The pytest plugin. pytest loads it wherever promptreg is installed, so it imports nothing until it is used."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from promptreg.pytest_items import PromptOutcome


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("promptreg")
    group.addoption("--promptreg", action="store_true", help="Run promptreg, and show each case as a test.")
    group.addoption("--promptreg-base", metavar="REF", help="The same, with only the cases affected since REF.")
    group.addoption("--promptreg-root", metavar="DIR", help="The project's folder, if it is not at pytest's root.")


@pytest.hookimpl(tryfirst=True)  # before -k and -m choose among the items
def pytest_collection_modifyitems(session: pytest.Session, config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.getoption("promptreg") or config.getoption("promptreg_base"):
        from promptreg.pytest_items import collect

        items += collect(session)


@pytest.fixture(scope="session")
def promptreg(request: pytest.FixtureRequest) -> "Callable[[str], PromptOutcome]":
    """Run a prompt's cases: `assert promptreg("order").pass_rate >= 0.9`."""
    from promptreg.pytest_items import session_runs

    return session_runs(request.config).outcome

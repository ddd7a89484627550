"""Finding the secrets among an app's variables, since it may put one into a request, an answer or a crash."""

import os
import re
from collections.abc import Iterable
from urllib.parse import unquote

from promptreg.core.redact import SECRET_NAME, URL_PASSWORD, remember_secret
from promptreg.core.schema import App

# Wider than SECRET_NAME, under which the config refuses a value. A mistake here only hides a text.
_LIKELY_SECRET_NAME = (
    r"(?i)SECRET|PASSW|PASSPHRASE|WEBHOOK|_PWD$|(?:^|_)(?:PAT|PASS|JWT|DSN|CREDENTIALS?|KEYS|KEY_?\d+)$"
)
_TOKEN = r"(?:sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[abps]-|hf_|AKIA|AIza|eyJ)[\w.-]{16,}"
_FIELD = r"(?:^|[?&; ])([\w-]+)=([^&; ]+)"  # of a query, or of a database's connection string
_SECRET_FIELD = r"(?i)pwd|accountkey|signature"
_PLAIN_NAME = r"(?i)(?:MODEL|DEPLOYMENT|HOST|REGION|VERSION|NAME|DIR|FILE|PATH)(?:_ID)?$"
# Prose, an address, a path, a date or time, or one word.
_PLAIN_VALUE = r"(?s).*\s.*|\w[\w+]*://.*|[./~].*|\d{4}-\d\d-\d\d[\d:.+TZ-]*|[^\W\d]{1,15}"


def remember_secrets(app: App, variables: Iterable[tuple[str, str]]) -> None:
    """Have an app's secrets kept out of all that is stored or shown. `variables` are all that it may come by."""
    for name, value in variables:
        for secret in _secrets_in(name, value.strip()):
            remember_secret(secret)
    for name, written in app.env.items():
        for variable in re.findall(r"\$\{(\w+)", written):
            value = os.environ.get(variable, "").strip()
            if not _is_plain(app, [name, variable], value):
                remember_secret(value)


def _secrets_in(name: str, value: str) -> list[str]:
    """Return a value that is a secret by its name or its form, or else the passwords and keys within it."""
    secrets = []
    if re.search(SECRET_NAME, name) or re.search(_LIKELY_SECRET_NAME, name) or re.fullmatch(_TOKEN, value):
        secrets.append(value)
    for address in URL_PASSWORD.finditer(value):
        secrets += [address["password"], unquote(address["password"])]
    for field, content in re.findall(_FIELD, value):
        if re.search(SECRET_NAME, field) or re.fullmatch(_SECRET_FIELD, field):
            secrets.append(content)
    return secrets


def _is_plain(app: App, names: list[str], value: str) -> bool:
    """True if what `env` takes from a ${VARIABLE} is plainly no secret. All else is one, whatever it is called."""
    if any(re.search(_PLAIN_NAME, name) for name in names):
        return True
    return any(re.fullmatch(pattern, value) for pattern in (_PLAIN_VALUE, *app.volatile))

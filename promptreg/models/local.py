"""`provider: local`: llama.cpp's server, started on the first call that the cache cannot answer."""

import importlib.util
import itertools
import json
import os
import re
import secrets
import threading
from importlib import metadata
from pathlib import Path
from typing import Any

from promptreg.core.errors import FatalError, ProjectError, missing_extra, suggest
from promptreg.core.formats.identity import Identity
from promptreg.core.redact import remember_secret
from promptreg.core.schema import CONFIG_NAME
from promptreg.core.trace import Answer, Request
from promptreg.models.base import Provider, Setup
from promptreg.models.child import Child
from promptreg.models.failures import MODEL_SERVER_ADVICE
from promptreg.models.hub import fetch
from promptreg.models.openai import OpenAI
from promptreg.models.web import Web, bearer_header
from promptreg.models.weights import with_weights
from promptreg.project.config import expand

DEFAULT_FLAGS = {"-c": 16384, "-np": 4}  # the context is divided among the slots
_SHORT_FLAGS = {"--ctx-size": "-c", "--parallel": "-np", "--threads": "-t", "--n-gpu-layers": "-ngl"}
_HUB_NAME = r"(?P<repository>[\w-][\w.-]*/[\w.-]+)(?:[:/](?P<file>.+))?"  # OWNER/NAME, and perhaps :QUANT or :FILE
_ADVICE = MODEL_SERVER_ADVICE._replace(not_found="The embedded server does not offer this call.")


class _EmbeddedClient(OpenAI):
    """The client of a server that promptreg has started, whose address and key are not in the config."""

    def __init__(self, setup: Setup, address: str, key: str) -> None:
        self._web = Web(f"{address}/v1", bearer_header(key), setup.timeout, _ADVICE)
        super().__init__(setup)

    def connect(self) -> Web:
        return self._web


class Local(Provider):
    """The provider `local`, which runs llama.cpp's server in a child process."""

    sends_vars = False

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        if not importlib.util.find_spec("xllamacpp"):
            raise missing_extra("local", "The embedded model")
        self._flags = DEFAULT_FLAGS | _parse_flags(expand(self.settings.server_flags or ""))
        model = expand(self.settings.model_file or self.settings.model or "")
        self._file = _weights_file(model, setup.home)
        self._lock = threading.Lock()
        self._child: Child | None = None
        self._client: _EmbeddedClient | None = None

    def identify(self, known: Identity) -> Identity:
        # The server's own build reads "b0-unknown", so the package's version stands for it.
        build = f"xllamacpp {metadata.version('xllamacpp')}"
        flags = " ".join(f"{flag} {value}" for flag, value in self._flags.items())
        known = Identity(name=known.name, provider=known.provider, model=known.model)
        known = with_weights(known, self._file, "the file that promptreg loaded")
        known = known.learn("the installed package", build=build)
        return known.learn("promptreg, which starts it", flags=flags)

    def complete(self, request: Request) -> Answer:
        return self.server().complete(request)

    def drops_tools(self, tools: Any) -> bool:
        return self.server().drops_tools(tools)

    def slot_count(self, identity: Identity) -> int:
        return max(0, self._flags["-np"])

    def server(self) -> _EmbeddedClient:
        """Return the client of the server, which is started if it does not run yet."""
        with self._lock:
            if self._client is None:
                self._client = self._start()
        return self._client

    def _start(self) -> _EmbeddedClient:
        key = remember_secret(secrets.token_hex(16))  # without one, any web page could call the port
        if self._child is None:
            self._child = Child("_llama.py")
            self._child.send(json.dumps({"file": str(self._file), "key": key, "flags": self._flags}))
        address = self._child.output.readline().decode().strip()
        if not address:
            raise FatalError(f"llama.cpp could not load {self._file.name}. {self._child.last_words()}")
        return _EmbeddedClient(self.setup, address, key)

    def close(self) -> None:
        if self._client:
            self._client.close()
        if self._child:
            self._child.stop()


def _parse_flags(written: str) -> dict[str, int]:
    """Return the number that `server_flags` gives to each flag, under the flag's short name."""
    words = written.replace("=", " ").split()
    flags = {}
    for flag, value in itertools.zip_longest(words[::2], words[1::2], fillvalue=""):
        short_flag = _SHORT_FLAGS.get(flag, flag)
        problem = f"{CONFIG_NAME}: server_flags: the embedded server cannot take {flag}."
        if short_flag not in _SHORT_FLAGS.values():
            raise ProjectError(f"{problem} {suggest(flag, _SHORT_FLAGS.values())}")
        if not re.fullmatch(r"-?\d+", value):
            raise ProjectError(f"{problem} Give it a number.")
        flags[short_flag] = int(value)
    return flags


def _weights_file(model: str, home: Path) -> Path:
    """Return the file that `model` names, by its path or by its name on Hugging Face."""
    path = home / os.path.expanduser(model)
    if path.is_file():
        return path
    name = re.fullmatch(_HUB_NAME, model)
    if not name or _is_meant_as_path(name["repository"], home):
        raise FatalError(f"the weights file {model} does not exist. Give a GGUF file or a Hugging Face name.")
    return fetch(name["repository"], name["file"])


def _is_meant_as_path(repository: str, home: Path) -> bool:
    """True if what looks like OWNER/NAME is a GGUF file, or starts with a folder of the project."""
    owner = repository.partition("/")[0]
    return repository.lower().endswith(".gguf") or (home / owner).is_dir()

"""`provider: local`: llama.cpp's server, started on the first call that the cache cannot answer."""

import importlib.util
import json
import os
import re
import secrets
import threading
from importlib import metadata
from pathlib import Path
from typing import Any

from promptreg.core.trace import Answer, Request
from promptreg.errors import FatalError, ProjectError, missing_extra, suggest
from promptreg.formats.identity import Identity
from promptreg.project.config import CONFIG_NAME, expand
from promptreg.providers.base import Provider, Setup
from promptreg.providers.child import Child
from promptreg.providers.openai import OpenAI
from promptreg.providers.web import Web
from promptreg.providers.weights import with_weights
from promptreg.redact import remember_secret

DEFAULT_FLAGS = {"-c": 16384, "-np": 4}  # the context is divided among the slots
_FLAGS = {"--ctx-size": "-c", "--parallel": "-np", "--threads": "-t", "--n-gpu-layers": "-ngl"}


class _Embedded(OpenAI):
    def __init__(self, setup: Setup, address: str, key: str) -> None:
        self._web = Web(f"{address}/v1", {"authorization": f"Bearer {key}"}, setup.timeout)
        super().__init__(setup)

    def connect(self) -> Web:
        return self._web


class Local(Provider):
    sends_vars = False

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        if not importlib.util.find_spec("xllamacpp"):
            raise missing_extra("local", "The embedded model")
        self._flags = DEFAULT_FLAGS | _parse_flags(expand(self.settings.server_flags or ""))
        self._file = _weights_file(expand(self.settings.model_file or self.settings.model or ""), setup.home)
        self._lock = threading.Lock()
        self._child: Child | None = None
        self._client: _Embedded | None = None

    def identify(self, known: Identity) -> Identity:
        # The server's own build reads "b0-unknown", so the package's version stands for it.
        build = f"xllamacpp {metadata.version('xllamacpp')}"
        flags = " ".join(f"{flag} {value}" for flag, value in self._flags.items())
        known = Identity(name=known.name, provider=known.provider, model=known.model)
        known = with_weights(known, self._file, "the file that promptreg loaded")
        return known.learn("the installed package", build=build).learn("promptreg, which starts it", flags=flags)

    def complete(self, request: Request) -> Answer:
        return self.server().complete(request)

    def drops_tools(self, tools: Any) -> bool:
        return self.server().drops_tools(tools)

    def server(self) -> _Embedded:
        with self._lock:
            self._client = self._client or self._start()
        return self._client

    def _start(self) -> _Embedded:
        key = remember_secret(secrets.token_hex(16))  # without one, any web page could call the port
        if self._child is None:
            self._child = Child("_llama.py")
            self._child.send(json.dumps({"file": str(self._file), "key": key, "flags": self._flags}))
        address = self._child.output.readline().decode().strip()
        if not address:
            raise FatalError(f"llama.cpp could not load {self._file.name}. {self._child.last_words()}")
        return _Embedded(self.setup, address, key)

    def close(self) -> None:
        if self._client:
            self._client.close()
        if self._child:
            self._child.stop()


def _parse_flags(written: str) -> dict[str, int]:
    words = written.replace("=", " ").split()
    flags = {}
    for flag, value in zip(words[::2], [*words[1::2], ""], strict=False):
        if _FLAGS.get(flag, flag) not in _FLAGS.values() or not re.fullmatch(r"-?\d+", value):
            remedy = suggest(flag, _FLAGS.values()) if flag not in (*_FLAGS, *_FLAGS.values()) else "Give it a number."
            raise ProjectError(f"{CONFIG_NAME}: server_flags: the embedded server cannot take {flag}. {remedy}")
        flags[_FLAGS.get(flag, flag)] = int(value)
    return flags


def _weights_file(model: str, home: Path) -> Path:
    path = home / os.path.expanduser(model)
    if path.is_file():
        return path
    name = re.fullmatch(r"([\w-][\w.-]*/[\w.-]+)(?:[:/](.+))?", model)
    if not name or name[1].lower().endswith(".gguf") or (home / model.partition("/")[0]).is_dir():
        raise FatalError(f"the weights file {model} does not exist. Give a GGUF file or a Hugging Face name.")
    from promptreg.providers.hub import fetch

    return fetch(name[1], name[2])
